//! Queues a region's kernel, with the arguments that its plan gives.

use omptarget_plugin_api::{self as plugin, Launch};

use crate::events::Work;
use crate::geometry::EnvironmentArgument;
use crate::lane::{Lane, Prepared};

/// # Safety
/// The items are this kernel's.
pub unsafe fn launch(lane: &mut Lane, prepared: &Prepared) -> plugin::Result<()> {
    let Prepared {
        request,
        geometry,
        environment,
    } = prepared;
    let Lane {
        site,
        plan,
        arguments,
        kernels,
        stream,
        ..
    } = lane;
    arguments.clear();
    if request.environment == EnvironmentArgument::First {
        arguments.push(*environment);
    }
    plan.arguments()
        .for_each(|argument| arguments.push(argument));
    if request.environment == EnvironmentArgument::Last
        && let Some(last) = arguments.last_mut()
    {
        *last = *environment;
    }
    let kernel = kernels.latest();
    let launch = Launch {
        grid: geometry.grid,
        block: geometry.block,
        dynamic_shared_bytes: geometry.dynamic_shared_bytes,
        convention: request.convention,
        arguments: arguments.as_slice().into(),
    };
    let work = || {
        [Work::Launch {
            kernel: kernel.name,
            requested_teams: request.teams[0],
            geometry: *geometry,
        }]
    };
    // SAFETY: the caller's promise.
    unsafe {
        stream.queue(site.origin(plan), work, |stream| {
            stream.handle().launch(&kernel.handle, &launch)
        })
    }
}
