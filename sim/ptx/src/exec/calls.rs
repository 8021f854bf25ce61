//! Calls, returns and the threads' stacks.

use super::turn::{Trouble, Turn};
use super::warp::{Path, Warp, link, unlink};
use crate::code::{
    CALLER_STACK, Call, Function, LANES, LINK, Mask, Op, Register, STACK_BASE, Source, lanes,
};
use omptarget_sim_core::memory::POISON;
use omptarget_sim_core::{Cause, FaultKind};
use std::ops::Range;

/// Takes poisoned bytes from a lane's stack and gives their local address, if there is room.
fn push(warp: &mut Warp, lane: usize, size: u64, alignment: u64) -> Option<u64> {
    let words = warp.stacks.len() / LANES;
    let start = warp.stack_used[lane].next_multiple_of(alignment);
    let end = start
        .checked_add(size)
        .filter(|&end| end <= 8 * words as u64)?;
    warp.stacks[lane * words..][start as usize / 8..end.div_ceil(8) as usize]
        .fill(u64::from(POISON) * 0x1_0000_0001);
    warp.stack_used[lane] = end;
    Some(warp.stack_origin(lane) + start)
}

/// Makes room for a function's registers and variables. The error is a lane whose stack is full.
pub fn enter_frame(
    warp: &mut Warp,
    function: &Function,
    frame: u32,
    mask: Mask,
) -> Result<(), usize> {
    let rows = (frame + function.rows) as usize;
    if warp.rows.len() < rows {
        warp.rows.resize(rows, [0; LANES]);
    }
    for lane in lanes(mask) {
        warp.row_mut(frame, CALLER_STACK)[lane] = warp.stack_used[lane];
        // Rounded up to the frame's alignment, this stands for the return address.
        warp.stack_used[lane] += 1;
        let base = push(warp, lane, function.local_size, function.local_alignment).ok_or(lane)?;
        warp.row_mut(frame, STACK_BASE)[lane] = base;
    }
    Ok(())
}

/// Copies parameters between frames. A caller may pass more or fewer than the callee declares.
fn pass(
    warp: &mut Warp,
    mask: Mask,
    (from, sources): (u32, &[Range<Register>]),
    (to, targets): (u32, &[Range<Register>]),
) {
    for (source, target) in sources.iter().zip(targets) {
        for (source, target) in source.clone().zip(target.clone()) {
            let values = *warp.row_mut(from, source);
            warp.write(to, target, mask, &values);
        }
    }
}

impl Turn<'_> {
    fn overflow(&self, lane: usize) -> Trouble {
        let cause = Cause::new(
            FaultKind::StackOverflow,
            format!(
                "stack overflow: the thread's {} bytes are used up",
                self.shape.stack_size
            ),
        );
        Trouble::new(
            1 << lane,
            cause.note("if the depth is intended, raise LIBOMPTARGET_STACK_SIZE"),
        )
    }

    pub(super) fn call(&mut self, path: &Path, call: &Call) -> Result<(), Trouble> {
        for (address, group) in self.groups(path, call.target) {
            let Some(function) = self
                .code
                .function_at(address)
                .filter(|function| !function.is_kernel)
            else {
                let cause = Cause::new(
                    FaultKind::InvalidTarget,
                    format!("call through {address:#x}, which is not a device function"),
                );
                return Err(Trouble::new(group.mask, cause.note("a function pointer or virtual table that was made on the host is not valid on the device")));
            };
            if let Some(builtin) = function.builtin {
                self.call_builtin(&group, call, builtin)?;
                self.warp.add(Path {
                    pc: group.pc + 1,
                    ..group
                });
                continue;
            }
            let frame = group.frame + call.frame_rows;
            enter_frame(self.warp, function, frame, group.mask)
                .map_err(|lane| self.overflow(lane))?;
            self.warp
                .write(frame, LINK, group.mask, &[link(&group); LANES]);
            pass(
                self.warp,
                group.mask,
                (group.frame, &call.arguments),
                (frame, &function.parameters),
            );
            self.warp.add(Path {
                pc: function.instructions.start,
                frame,
                ..group
            });
        }
        Ok(())
    }

    pub(super) fn return_to_callers(&mut self, path: &Path) {
        let code = self.code;
        let results = &code.function_holding(path.pc).results;
        for lane in lanes(path.mask) {
            self.warp.stack_used[lane] = self.warp.row_mut(path.frame, CALLER_STACK)[lane];
        }
        for (link, group) in self.groups(path, Source::Register(LINK)) {
            let (pc, frame) = unlink(link);
            let Op::Call(call) = &code.instructions[pc as usize].op else {
                unreachable!("only calls make links")
            };
            pass(
                self.warp,
                group.mask,
                (group.frame, results),
                (frame, &call.results),
            );
            self.warp.add(Path {
                pc: pc + 1,
                frame,
                ..group
            });
        }
    }

    pub(super) fn alloca(
        &mut self,
        path: &Path,
        result: Register,
        size: Source,
        alignment: u64,
    ) -> Result<(), Trouble> {
        for lane in lanes(path.mask) {
            let size = self.row(path, size)[lane];
            self.warp.row_mut(path.frame, result)[lane] =
                push(self.warp, lane, size, alignment).ok_or_else(|| self.overflow(lane))?;
        }
        Ok(())
    }

    pub(super) fn restore_stack(&mut self, path: &Path, pointer: Source) {
        for lane in lanes(path.mask) {
            let used = (self.row(path, pointer)[lane] as u32 as u64)
                .wrapping_sub(self.warp.stack_origin(lane));
            self.warp.stack_used[lane] = self.warp.stack_used[lane].min(used);
        }
    }
}
