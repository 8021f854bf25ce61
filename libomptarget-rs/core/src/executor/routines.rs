//! The device memory routines (OpenMP 5.2, 18.8).

use std::ptr;

use omptarget_plugin_api::{
    self as plugin, DeviceAddress, Direction, ErrorKind, Features, Label, MemoryKind,
};

use super::construct::Construct;
use super::storage;
use crate::device::{Allocation, Device};
use crate::error::{Cause, Error, Result, Variable};
use crate::events::{Event, Reason, Work, is_observed};
use crate::geometry::Geometry;
use crate::mapping::{self, MapItem};
use crate::memory::{Block, Claim, GRANULE, Request};
use crate::source::{KernelName, Location, Name};
use crate::strided::Strided;

/// The most host memory that a copy between unrelated devices takes at once.
const BOUNCE_BYTES: usize = 16 << 20;

impl Device {
    /// Runs a routine on a lane, and waits for what it has queued.
    fn routine<T>(&'static self, run: impl FnOnce(&mut Construct) -> Result<T>) -> Result<T> {
        let mut construct = Construct::begin(self, Location::default())?;
        let result = (construct.follow_backlog()).and_then(|()| run(&mut construct));
        let result = result.and_then(|value| {
            // It may be handing out an address, which another thread's construct has just used.
            construct.follow_backlog()?;
            construct.follow_tickets()?;
            construct.complete().map(|()| value)
        });
        result.map_err(|error| construct.fail(error))
    }

    /// `None` if there is not enough memory.
    pub fn allocate(
        &'static self,
        kind: MemoryKind,
        bytes: usize,
    ) -> Result<Option<DeviceAddress>> {
        self.routine(|construct| {
            let allocated = match kind {
                _ if bytes > isize::MAX as usize => return Ok(None),
                MemoryKind::Device => allocate_pooled(construct, bytes),
                _ => storage::with_all_memory(self, || construct.open.handle.allocate(kind, bytes))
                    .map(|address| (address, Block::NONE)),
            };
            let (address, block) = match allocated {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
                allocated => allocated?,
            };
            let allocation = Allocation { kind, block, bytes };
            construct
                .open
                .allocations
                .lock()
                .insert(address.0, allocation);
            if kind != MemoryKind::Pinned {
                construct.emit(Event::Allocated(address, bytes));
            }
            Ok(Some(address))
        })
    }

    /// Whether `address` came from [`allocate`](Self::allocate) and is not freed yet.
    pub fn owns(&self, address: DeviceAddress) -> bool {
        self.if_open()
            .is_some_and(|open| open.allocations.lock().contains_key(&address.0))
    }

    /// Whether the range lies in pinned or managed memory from [`allocate`](Self::allocate).
    pub fn shares(&self, host: usize, bytes: usize) -> bool {
        self.if_open().is_some_and(|open| {
            let allocations = open.allocations.lock();
            allocations
                .range(..=host)
                .next_back()
                .is_some_and(|(start, allocation)| {
                    allocation.kind != MemoryKind::Device
                        && host - start + bytes <= allocation.bytes
                })
        })
    }

    /// # Safety
    /// No unfinished work uses the memory.
    pub unsafe fn free(&'static self, address: DeviceAddress) -> Result<()> {
        self.routine(|construct| {
            let allocation = construct.open.allocations.lock().remove(&address.0);
            let Allocation { kind, block, bytes } = allocation.ok_or_else(|| {
                Error::refused(format!(
                    "{address:?} was not allocated here, or is already freed"
                ))
            })?;
            if kind != MemoryKind::Pinned {
                construct.emit(Event::Freed(address, bytes));
            }
            if kind != MemoryKind::Device {
                // SAFETY: it is a whole allocation, and the caller is done with it.
                return Ok(unsafe { construct.open.handle.free(kind, address, bytes) }?);
            }
            storage::label(construct.open, Label::Retired, address, bytes, "");
            Ok(construct.open.pool.release(&mut [block])?)
        })
    }

    /// # Safety
    /// The range is valid memory of this device.
    pub unsafe fn fill(
        &'static self,
        address: DeviceAddress,
        value: u8,
        bytes: usize,
    ) -> Result<()> {
        self.routine(|construct| {
            let (stream, origin) = construct.lane.stream();
            // SAFETY: the caller's promise.
            Ok(unsafe { stream.fill(origin, address, value, bytes) }?)
        })
    }

    /// Calls a kernel of a synchronous device, which the listeners hear of as a launch.
    pub fn call_kernel(&'static self, name: &str, call: impl FnOnce()) -> Result<()> {
        if !is_observed() {
            call();
            return Ok(());
        }
        let geometry = Geometry {
            grid: [1; 3],
            block: [1; 3],
            dynamic_shared_bytes: 0,
        };
        let work = || {
            [Work::Launch {
                kernel: KernelName::new(None, name),
                requested_teams: 1,
                geometry,
            }]
        };
        self.routine(|construct| {
            let (stream, origin) = construct.lane.stream();
            // SAFETY: it is no copy.
            unsafe {
                stream.queue(origin, work, |_| {
                    call();
                    Ok(())
                })
            }
        })
    }

    /// # Safety
    /// The range is valid host memory until it is unpinned.
    pub unsafe fn pin(&'static self, host: usize, bytes: usize) -> Result<DeviceAddress> {
        // SAFETY: the caller's promise.
        self.routine(|construct| Ok(unsafe { construct.open.handle.pin(host, bytes) }?))
    }

    /// # Safety
    /// No unfinished work uses the pinned range that starts at `host`.
    pub unsafe fn unpin(&'static self, host: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.routine(|construct| Ok(unsafe { construct.open.handle.unpin(host) }?))
    }

    /// Where the host's byte at `host` is mapped, if it is.
    pub fn mapped_address(&'static self, host: usize) -> Result<Option<DeviceAddress>> {
        self.routine(|construct| {
            construct.emit(Event::Revealed(host));
            construct.plan(|plan, table, context| {
                mapping::look_up_byte(plan, table, context, (host, true))
            })
        })
    }

    /// Unlike [`mapped_address`](Self::mapped_address), it waits for none of the device's work.
    pub fn is_mapped(&'static self, host: usize) -> Result<bool> {
        let mut construct = Construct::begin(self, Location::default())?;
        let found = construct.plan(|plan, table, context| {
            mapping::look_up_byte(plan, table, context, (host, false))
        });
        Ok(found.map_err(|error| construct.fail(error))?.is_some())
    }

    pub fn associate(
        &'static self,
        host: usize,
        device: DeviceAddress,
        bytes: usize,
    ) -> Result<()> {
        let item = MapItem {
            begin: host,
            bytes,
            base: host,
            ..MapItem::default()
        };
        if bytes == 0 || !item.is_possible() || device.0.checked_add(bytes).is_none() {
            return Err(Error::refused(format!(
                "{} is not a possible range",
                item.variable()
            )));
        }
        self.routine(|construct| {
            construct.plan(|plan, table, context| {
                mapping::associate(plan, table, context, &item, device)
            })?;
            construct.emit(Event::Associated(host, device, bytes));
            Ok(())
        })
    }

    pub fn disassociate(&'static self, host: usize) -> Result<()> {
        self.routine(|construct| {
            construct
                .plan(|plan, table, context| mapping::disassociate(plan, table, context, host))?;
            construct.emit(Event::Disassociated(host));
            Ok(())
        })
    }

    unsafe fn copy(&'static self, direction: Direction, copy: &Strided) -> Result<()> {
        self.routine(|construct| {
            let host = match direction {
                Direction::ToDevice => Some(copy.source),
                Direction::FromDevice => Some(copy.destination),
                Direction::WithinDevice => None,
            };
            if let Some(host) = host
                && let Some(owner) = self.runtime.gpu_holding(host)
            {
                let variable = Variable::new(Name::default(), host, copy.bytes());
                return Err(Cause::DeviceAddress(variable, owner.to_string()).into());
            }
            let (stream, origin) = construct.lane.stream();
            // SAFETY: the caller vouches for both sides.
            Ok(unsafe { stream.copy(origin, direction, copy, Name::default(), Reason::Routine) }?)
        })
    }

    /// False, with nothing copied, if the two devices have no direct way.
    unsafe fn copy_from_peer(&'static self, peer: &'static Self, copy: &Strided) -> Result<bool> {
        let peer = (peer.handle()?, peer.number());
        self.routine(|construct| {
            let (stream, origin) = construct.lane.stream();
            // SAFETY: the caller vouches for both sides.
            Ok(unsafe { stream.copy_from_peer(origin, peer, copy) }?)
        })
    }
}

fn allocate_pooled(construct: &Construct, bytes: usize) -> plugin::Result<(DeviceAddress, Block)> {
    // Libraries expect what the driver's own allocator guarantees.
    let alignment = (construct.device.info().allocation_alignment as usize).clamp(GRANULE, 256);
    let red_zones = (0, construct.lane.policy.red_zone);
    let mut claim = [Claim::new(Request {
        red_zones,
        ..Request::aligned(bytes, alignment)
    })];
    storage::with_all_memory(construct.device, || construct.open.pool.provide(&mut claim))?;
    storage::label(
        construct.open,
        Label::Live,
        claim[0].address,
        bytes,
        "omp_target_alloc",
    );
    Ok((claim[0].address, claim[0].block))
}

/// Whose memory an address is.
#[derive(Clone, Copy)]
pub enum Side {
    Host,
    Device(&'static Device),
}

impl Side {
    /// Where maps copy nothing, the program's "device address" is ordinary memory, which the
    /// driver's copies need not take.
    fn holding(self, address: usize) -> Result<Self> {
        let Self::Device(device) = self else {
            return Ok(self);
        };
        let is_ordinary = !device.has(Features::SYNCHRONOUS)
            && device.reaches_host_memory()
            && !device.handle()?.knows_address(address);
        Ok(if is_ordinary { Self::Host } else { self })
    }

    /// # Safety
    /// The range is valid memory of this side.
    pub unsafe fn fill(self, address: usize, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.holding(address)? {
                Self::Device(device) => device.fill(DeviceAddress(address), value, bytes)?,
                Self::Host => ptr::write_bytes(address as *mut u8, value, bytes),
            }
        }
        Ok(())
    }
}

/// Copies, and waits for it.
///
/// # Safety
/// Both sides are valid memory of their devices.
pub unsafe fn copy(to: Side, from: Side, copy: &Strided) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match (to.holding(copy.destination)?, from.holding(copy.source)?) {
            (Side::Host, Side::Host) => {
                copy.for_each_run(|to, from| {
                    ptr::copy(from as *const u8, to as *mut u8, copy.run_bytes)
                });
                Ok(())
            }
            (Side::Device(to), Side::Host) => to.copy(Direction::ToDevice, copy),
            (Side::Host, Side::Device(from)) => from.copy(Direction::FromDevice, copy),
            (Side::Device(to), Side::Device(from)) if ptr::eq(to, from) => {
                to.copy(Direction::WithinDevice, copy)
            }
            (Side::Device(to), Side::Device(from)) => copy_between(to, from, copy),
        }
    }
}

unsafe fn copy_between(to: &'static Device, from: &'static Device, copy: &Strided) -> Result<()> {
    // Many short rows go faster as two rectangles than as one peer copy each.
    let is_fragmented = copy.run_bytes < copy.bytes() && copy.bytes() <= BOUNCE_BYTES;
    // SAFETY: the caller vouches for both sides.
    if !is_fragmented && unsafe { to.copy_from_peer(from, copy) }? {
        return Ok(());
    }
    let mut buffer = Vec::<u8>::with_capacity(copy.bytes().min(BOUNCE_BYTES));
    let mut bounce = |part: &Strided| {
        let (gather, scatter) = part.through(buffer.as_mut_ptr() as usize);
        // SAFETY: the caller vouches for the devices' sides, and the part fits in the buffer.
        unsafe {
            from.copy(Direction::FromDevice, &gather)?;
            to.copy(Direction::ToDevice, &scatter)
        }
    };
    if copy.bytes() <= BOUNCE_BYTES {
        return bounce(copy);
    }
    copy.try_for_each_run(|destination, source| {
        (0..copy.run_bytes)
            .step_by(BOUNCE_BYTES)
            .try_for_each(|done| {
                let bytes = (copy.run_bytes - done).min(BOUNCE_BYTES);
                bounce(&Strided::contiguous(
                    destination + done,
                    source + done,
                    bytes,
                ))
            })
    })
}
