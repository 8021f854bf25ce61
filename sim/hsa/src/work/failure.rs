//! Reports a failed kernel or queue, and tells the application as ROCr does: on another thread,
//! with completion signals left as they are.

use std::ffi::c_void;
use std::fmt::Display;

use omptarget_sim_core::memory::Access;
use omptarget_sim_core::{Cause, Fault, FaultKind, report_error};
use omptarget_sim_gcn as gcn;

use super::{Dispatch, Place};
use crate::agent::{Agent, HOST};
use crate::runtime::{Handle, Runtime};
use crate::status::Status;

/// `hsa_amd_event_t` for a memory fault.
#[repr(C)]
pub struct Event {
    kind: u32,
    agent: Handle,
    address: u64,
    reasons: u32,
}

const PAGE_NOT_PRESENT: u32 = 1;

pub type EventFunction = unsafe extern "C" fn(event: &Event, data: *mut c_void) -> u32;

#[derive(Clone, Copy)]
pub struct EventHandler {
    pub function: EventFunction,
    pub data: usize,
}

impl Runtime {
    pub(super) fn fail_kernel(&mut self, place: Place, dispatch: &mut Dispatch, fault: gcn::Fault) {
        // A return address belongs to the instruction after the call.
        let addresses =
            std::iter::once(fault.pc).chain(fault.callers.iter().map(|address| address - 1));
        let report = Fault {
            cause: self.explain(&fault.cause, dispatch),
            kernel: dispatch.name().to_owned(),
            team: fault.group,
            thread: fault.item,
            stack: dispatch.image.frames(addresses),
            seed: self.settings.seed,
        };
        let status = match fault.cause {
            gcn::Cause::Refused(request) | gcn::Cause::Misaligned(request) => {
                return self.fail_memory(place.gpu, request.address, report);
            }
            gcn::Cause::BadJump(address) => return self.fail_memory(place.gpu, address, report),
            gcn::Cause::OutsideLds { .. } | gcn::Cause::OutsideScratch { .. } => {
                Status::ApertureViolation
            }
            gcn::Cause::Trap | gcn::Cause::Deadlock => Status::Exception,
            gcn::Cause::Unsupported(_) => Status::IllegalInstruction,
        };
        self.fail_queue(place.queue, status as u32, report);
    }

    fn explain(&self, cause: &gcn::Cause, dispatch: &mut Dispatch) -> Cause {
        let plain = |kind| Cause::new(kind, cause.to_string());
        let access = |request: &gcn::Request| Access {
            address: request.address,
            size: request.size as u64,
            write: request.usage != gcn::Use::Read,
        };
        match cause {
            gcn::Cause::Refused(request) => self.explain_refusal(access(request), dispatch),
            gcn::Cause::Misaligned(request) => {
                let alignment = if request.usage == gcn::Use::Atomic {
                    request.size
                } else {
                    4
                };
                access(request).misaligned(alignment as u64, &self.memory)
            }
            gcn::Cause::OutsideLds { .. } => plain(FaultKind::IllegalAddress),
            gcn::Cause::OutsideScratch { .. }
                if dispatch.launch.descriptor.uses_dynamic_stack() =>
            {
                plain(FaultKind::StackOverflow)
                    .note("LIBOMPTARGET_STACK_SIZE sets the size of the stack")
            }
            gcn::Cause::OutsideScratch { .. } => plain(FaultKind::StackOverflow),
            gcn::Cause::Trap => plain(FaultKind::Trap),
            gcn::Cause::Deadlock => plain(FaultKind::Deadlock)
                .note("a wavefront's threads run in step, so none can wait for another of them"),
            gcn::Cause::BadJump(_) => plain(FaultKind::InvalidTarget),
            gcn::Cause::Unsupported(_) => plain(FaultKind::IllegalInstruction),
        }
    }

    fn explain_refusal(&self, access: Access, dispatch: &mut Dispatch) -> Cause {
        let gpu = dispatch.image.gpu;
        match self.memory.find(access.address) {
            Some(allocation)
                if allocation.device() == HOST && allocation.reachable_from >> gpu & 1 == 0 =>
            {
                access.invalid(format_args!(
                    "in {}, to which GPU {gpu} was given no access",
                    allocation.title()
                ))
            }
            _ => {
                let refusal = dispatch.view.window(&self.memory, 0, access).err();
                refusal.map_or_else(
                    || access.invalid("memory that another thread was mapping"),
                    |cause| *cause,
                )
            }
        }
    }

    fn fail_memory(&mut self, gpu: usize, address: u64, report: impl Display) {
        self.stop(report);
        let event = Event {
            kind: 0,
            agent: Agent::Gpu(gpu).handle(),
            address,
            reasons: PAGE_NOT_PRESENT,
        };
        let handlers = self.objects.event_handlers.clone();
        std::thread::spawn(move || {
            // SAFETY: the application registered each function with its data.
            let statuses = handlers
                .iter()
                .map(|handler| unsafe { (handler.function)(&event, handler.data as _) });
            if statuses
                .filter(|&status| status == Status::Success as u32)
                .count()
                == 0
            {
                std::process::abort();
            }
        });
    }

    pub(super) fn fail_queue(&mut self, queue: Handle, status: u32, report: impl Display) {
        self.stop(report);
        let callback = self
            .objects
            .queues
            .get(&queue)
            .and_then(|queue| queue.on_error);
        std::thread::spawn(move || match callback {
            // SAFETY: the application gave the queue this function with its data.
            Some((function, data)) => unsafe { function(status, queue, data as _) },
            None => std::process::abort(),
        });
    }

    fn stop(&mut self, report: impl Display) {
        report_error(report);
        self.objects.work.failed = true;
        self.objects.work.jobs.clear();
        // The application is likely to abort, which runs no destructor.
        self.write_statistics();
    }
}
