//! Checked loads, stores and atomic operations.

use super::turn::{Trouble, Turn};
use super::warp::Path;
use crate::code::{
    Alu, LANES, LOCAL_BASE, Place, Register, SHARED_BASE, STACK_BITS, Source, lanes,
};
use omptarget_sim_core::Cause;
use omptarget_sim_core::memory::{Access, Window};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

#[inline(always)]
pub(super) fn within(aperture: u64, address: u64) -> bool {
    address >> 32 == aperture >> 32
}

impl Turn<'_> {
    /// Checks one lane's access to any state space, and gives a window that holds it.
    #[inline(always)]
    pub(super) fn window(
        &mut self,
        site: u32,
        lane: usize,
        access: Access,
    ) -> Result<Window, Box<Cause>> {
        if within(LOCAL_BASE, access.address) {
            let stack = Window {
                start: LOCAL_BASE + self.warp.stack_origin(lane),
                size: self.warp.stack_used[lane],
                host: self.warp.stacks.as_mut_ptr() as usize
                    + lane * self.shape.stack_size as usize,
                on_host: false,
            };
            stack
                .get(access.address, access.size)
                .map(|_| stack)
                .ok_or_else(|| self.outside_stack(lane, access))
        } else if within(SHARED_BASE, access.address) {
            self.shared_window(access)
        } else {
            self.view.window(self.memory, site as usize, access)
        }
    }

    #[cold]
    fn outside_stack(&self, lane: usize, access: Access) -> Box<Cause> {
        let offset = access.address - LOCAL_BASE;
        Box::new(match offset >> STACK_BITS {
            owner if owner == self.warp.stack_origin(lane) >> STACK_BITS => access.invalid(
                "in this thread's stack, but outside the variables of its running functions",
            ),
            owner => access.invalid(format!(
                "in the stack of thread {owner}, which no other thread can reach"
            )),
        })
    }

    fn shared_window(&mut self, access: Access) -> Result<Window, Box<Cause>> {
        let offset = access.address - SHARED_BASE;
        let variables = &self.code.shared;
        let (name, range) = match variables
            .partition_point(|variable| variable.range.start <= offset)
            .checked_sub(1)
        {
            _ if offset >= self.code.dynamic_shared => (
                "dynamic shared memory",
                self.code.dynamic_shared
                    ..self.code.dynamic_shared + u64::from(self.shape.dynamic_shared),
            ),
            Some(index) => (
                variables[index].name.as_str(),
                variables[index].range.clone(),
            ),
            None => {
                return Err(Box::new(
                    access.invalid("in shared memory, before every variable"),
                ));
            }
        };
        let size = range.end - range.start;
        if offset + access.size > range.end {
            return Err(Box::new(access.invalid(format!(
                "in shared memory, {} bytes from the start of {name} ({size} bytes)",
                offset - range.start
            ))));
        }
        Ok(Window {
            start: SHARED_BASE + range.start,
            size,
            host: self.shared.as_mut_ptr() as usize + range.start as usize,
            on_host: false,
        })
    }

    /// Checks the access of each lane in turn, and passes `visit` the lane and its `place.size`
    /// valid bytes. Gives the last window, which stands for the kind of memory touched.
    #[inline(always)]
    fn each_lane(
        &mut self,
        path: &Path,
        place: &Place,
        write: bool,
        mut visit: impl FnMut(&mut Self, usize, *mut u8),
    ) -> Result<Window, Trouble> {
        let (size, alignment) = (u64::from(place.size), u64::from(place.alignment));
        let mut window = Window::default();
        for lane in lanes(path.mask) {
            let address = place.address(self.row(path, place.base)[lane]);
            let access = Access {
                address,
                size,
                write,
            };
            let bytes = match window.get(address, size) {
                Some(bytes) => bytes,
                None => {
                    window = self
                        .window(path.pc, lane, access)
                        .map_err(|cause| Trouble { lane, cause })?;
                    (window.host + (address - window.start) as usize) as *mut u8
                }
            };
            if address & (alignment - 1) != 0 {
                return Err(Trouble::new(
                    1 << lane,
                    access.misaligned(alignment, self.memory),
                ));
            }
            visit(self, lane, bytes);
            // One lane's stack must not pass as checked for the next.
            if within(LOCAL_BASE, address) {
                window.size = 0;
            }
        }
        Ok(window)
    }

    fn note_poll(&mut self, window: &Window) {
        self.warp.polled = true;
        self.outcome.polled_outside |= window.on_host;
    }

    fn note_change(&mut self) {
        self.warp.wrote = true;
        self.outcome.changed_memory = true;
    }

    #[inline(always)]
    fn load_as<T: Copy + Into<i128>>(
        &mut self,
        path: &Path,
        result: Register,
        place: &Place,
    ) -> Result<Window, Trouble> {
        self.each_lane(path, place, false, |turn, lane, bytes| {
            // SAFETY: the bytes were checked, and the caller matched `T` to their number.
            turn.warp.row_mut(path.frame, result)[lane] =
                unsafe { bytes.cast::<T>().read_volatile() }.into() as u64;
        })
    }

    pub(super) fn load(
        &mut self,
        path: &Path,
        result: Register,
        place: &Place,
        signed: bool,
        polls: bool,
    ) -> Result<(), Trouble> {
        let window = match (place.size, signed) {
            (1, false) => self.load_as::<u8>(path, result, place),
            (1, true) => self.load_as::<i8>(path, result, place),
            (2, false) => self.load_as::<u16>(path, result, place),
            (2, true) => self.load_as::<i16>(path, result, place),
            (4, false) => self.load_as::<u32>(path, result, place),
            (4, true) => self.load_as::<i32>(path, result, place),
            _ => self.load_as::<u64>(path, result, place),
        }?;
        if polls && !within(LOCAL_BASE, window.start) {
            self.note_poll(&window);
        }
        Ok(())
    }

    #[inline(always)]
    fn store_as<T>(
        &mut self,
        path: &Path,
        value: Source,
        place: &Place,
        narrow: impl Fn(u64) -> T,
    ) -> Result<Window, Trouble> {
        self.each_lane(path, place, true, |turn, lane, bytes| {
            // SAFETY: the bytes were checked, and the caller matched `T` to their number.
            unsafe {
                bytes
                    .cast::<T>()
                    .write_volatile(narrow(turn.row(path, value)[lane]))
            };
        })
    }

    pub(super) fn store(
        &mut self,
        path: &Path,
        value: Source,
        place: &Place,
    ) -> Result<(), Trouble> {
        let window = match place.size {
            1 => self.store_as(path, value, place, |value| value as u8),
            2 => self.store_as(path, value, place, |value| value as u16),
            4 => self.store_as(path, value, place, |value| value as u32),
            _ => self.store_as(path, value, place, |value| value),
        }?;
        if !within(LOCAL_BASE, window.start) {
            self.note_change();
        }
        Ok(())
    }

    /// Uses the host's atomics, since host threads may share the memory.
    pub(super) fn atomic(
        &mut self,
        path: &Path,
        result: Register,
        place: &Place,
        operands: [Source; 2],
        update: &dyn Alu,
    ) -> Result<(), Trouble> {
        let mut changed = false;
        let mut olds = [0; LANES];
        let window = self.each_lane(path, place, true, |turn, lane, bytes| {
            let [a, b] = operands.map(|source| turn.row(path, source)[lane]);
            macro_rules! apply {
                ($atomic:ty, $int:ty) => {{
                    // SAFETY: the bytes were checked, and are aligned to their number.
                    let cell = unsafe { <$atomic>::from_ptr(bytes.cast()) };
                    let next = |old: $int| {
                        Some(update.lane(old.into(), a, b) as $int).filter(|&new| new != old)
                    };
                    let outcome = cell.fetch_update(SeqCst, SeqCst, next);
                    changed |= outcome.is_ok();
                    outcome.unwrap_or_else(|old| old).into()
                }};
            }
            olds[lane] = match place.size {
                2 => apply!(AtomicU16, u16),
                4 => apply!(AtomicU32, u32),
                _ => apply!(AtomicU64, u64),
            };
        })?;
        self.warp.write(path.frame, result, path.mask, &olds);
        self.note_poll(&window);
        if changed {
            self.note_change();
        }
        Ok(())
    }

    /// Reads up to eight bytes on behalf of a function that the driver supplies.
    pub(super) fn peek(&mut self, lane: usize, address: u64, size: u64) -> Result<u64, Box<Cause>> {
        let window = self.window(
            0,
            lane,
            Access {
                address,
                size,
                write: false,
            },
        )?;
        let bytes = window
            .get(address, size)
            .expect("the window holds the access");
        let mut word = [0; 8];
        // SAFETY: the bytes were checked, and the slice bounds the destination.
        unsafe { bytes.copy_to(word[..size as usize].as_mut_ptr(), size as usize) };
        Ok(u64::from_le_bytes(word))
    }
}
