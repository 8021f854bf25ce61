//! Choosing the engine of a copy to or from the host, where the user has asked for two.

use std::sync::atomic::{AtomicU32, Ordering};

use libloading::Library;

use crate::driver::{Checked, Driver, Returned};
use crate::sys::*;

/// The others are made for links between GPUs, and are slow towards the host.
const HOST_ENGINES: [hsa_amd_sdma_engine_id_t; 2] = [HSA_AMD_SDMA_ENGINE_0, HSA_AMD_SDMA_ENGINE_1];

/// The arguments of `hsa_amd_memory_async_copy`.
pub struct AsyncCopy {
    pub to: (usize, hsa_agent_t),
    pub from: (usize, hsa_agent_t),
    pub bytes: usize,
    pub dependencies: (u32, *const hsa_signal_t),
    pub completion: hsa_signal_t,
}

#[derive(Default)]
pub struct Engines {
    copy: hsa_copy_on_engine_call,
    status: hsa_engine_status_call,
    turns: AtomicU32,
}

impl Engines {
    /// # Safety
    /// The library is an HSA runtime, and is never unloaded.
    pub unsafe fn find(library: &Library) -> Self {
        // SAFETY: the types come from the runtime's headers.
        unsafe {
            Self {
                copy: (library.get(b"hsa_amd_memory_async_copy_on_engine"))
                    .map_or(None, |call| *call),
                status: (library.get(b"hsa_amd_memory_copy_engine_status"))
                    .map_or(None, |call| *call),
                turns: AtomicU32::new(0),
            }
        }
    }

    /// One of the engines that are idle and fit for the direction. On gfx90a only one is fit to
    /// copy to the host.
    fn choose(&self, to: hsa_agent_t, from: hsa_agent_t) -> Option<hsa_amd_sdma_engine_id_t> {
        let mut available = 0;
        // SAFETY: the pointer is valid.
        if unsafe { self.status?(to, from, &mut available) } != HSA_STATUS_SUCCESS {
            return None;
        }
        let turn = self.turns.fetch_add(1, Ordering::Relaxed) as usize;
        let in_turn = [0, 1].map(|next| HOST_ENGINES[(turn + next) % 2]);
        in_turn.into_iter().find(|engine| available & engine != 0)
    }

    /// The runtime picks the engine unless `may_choose`, and when we find none.
    ///
    /// # Safety
    /// As for `hsa_amd_memory_async_copy`.
    pub unsafe fn start<'a>(
        &self,
        driver: &'a Driver,
        copy: &AsyncCopy,
        may_choose: bool,
    ) -> Checked<'a> {
        let &AsyncCopy {
            to: (to, to_agent),
            from: (from, from_agent),
            bytes,
            dependencies: (count, list),
            completion,
        } = copy;
        let (to, from) = (to as _, from as _);
        let chosen = self
            .copy
            .filter(|_| may_choose)
            .and_then(|call| Some((call, self.choose(to_agent, from_agent)?)));
        // SAFETY: the caller's promise.
        unsafe {
            match chosen {
                Some((call, engine)) => call(
                    to, to_agent, from, from_agent, bytes as _, count, list, completion, engine,
                    true,
                )
                .check(driver, "hsa_amd_memory_async_copy_on_engine"),
                None => driver.hsa_amd_memory_async_copy(
                    to, to_agent, from, from_agent, bytes, count, list, completion,
                ),
            }
        }
    }
}
