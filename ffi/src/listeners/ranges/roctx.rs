//! `rocprofv3 --marker-trace` preloads its ROCTx library; the older `rocprof` expects the program
//! to bring one.

use std::{env, mem};

use libloading::os::unix::Library;

use super::Profiler;

/// Each generation of profiler sets one of these.
const VARIABLES: [&str; 3] = ["ROCP_TOOL_LIBRARIES", "HSA_TOOLS_LIB", "ROCTRACER_DOMAIN"];
const OLDER_LIBRARY: &str = "libroctx64.so.4";

pub fn find() -> Option<Profiler> {
    VARIABLES.iter().find_map(env::var_os)?;
    // SAFETY: this is AMD's library, whose initialisers are safe to run.
    within(Library::this()).or_else(|| within(unsafe { Library::new(OLDER_LIBRARY) }.ok()?))
}

fn within(library: Library) -> Option<Profiler> {
    let library = mem::ManuallyDrop::new(library);
    // SAFETY: these are the types in `roctx.h`, and the library is never unloaded.
    unsafe {
        Some(Profiler {
            start: *library.get(b"roctxRangeStartA").ok()?,
            end: *library.get(b"roctxRangeStop").ok()?,
        })
    }
}
