//! `target` regions: map and launch. The construct unmaps once the kernel has finished.

use omptarget_plugin_api::{self as plugin, DeviceAddress, Direction, Label};

use super::construct::{Construct, Deferred, Timing};
use super::storage;
use crate::error::{Error, Result};
use crate::events::{ConstructKind, is_observed};
use crate::geometry::{EnvironmentArgument, Geometry, LaunchRequest, Sizing};
use crate::lane::{Lane, Prepared, Stage};
use crate::mapping::{self, Hold, MOST_RESULT_BYTES, MapFlags, MapItem, Segment, Source};
use crate::memory::{Claim, Request};
use crate::source::Name;
use crate::streams::Window;

/// What kernels that need no launch environment are given instead.
const NO_ENVIRONMENT: u64 = u64::MAX;
/// The launch environment (two counters and a pointer) is followed by the records, at this offset.
const RECORDS_OFFSET: usize = 256;
/// Where the launch environment is laid out again for clang 23: the pointer, and then zeros.
const ENVIRONMENT_OF_23: usize = 16;
/// Upstream's device runtime goes round this many records, however few teams there are.
const MIN_RECORDS: usize = 1024;

/// Runs a region. It returns a handle only if `timing` allows and work is left.
///
/// # Safety
/// The items are those that the compiler made for this region, and valid until it has ended.
pub unsafe fn run_region(
    construct: &mut Construct,
    request: &LaunchRequest,
    timing: Timing,
) -> Result<Option<Deferred>> {
    construct.run(ConstructKind::Target, timing, |construct| {
        let Lane {
            site,
            plan,
            kernels,
            stream,
            ..
        } = &mut *construct.lane;
        let kernel = kernels.select(&construct.open.modules, stream, request)?;
        site.kernel = kernel.name;
        plan.variables
            .extend(kernel.shared_variables.iter().copied());
        let record_bytes = kernel
            .configuration
            .map_or(0, |known| known.reduction_bytes as usize);
        let geometry =
            choose_geometry(construct, request).map_err(|error| construct.blame_kernel(error))?;
        let prepared = Prepared {
            request: *request,
            geometry,
            environment: launch_environment(construct, request, &geometry, record_bytes)?,
        };
        // SAFETY: the caller's promise, throughout.
        unsafe {
            if (1..=MOST_RESULT_BYTES).contains(&record_bytes) {
                use_results_in_place(construct, record_bytes);
            }
            construct.enter(Hold::Region)?;
            if construct.lane.stream.is_carrying() {
                construct.lane.prepared = Some(prepared);
                return Ok(Stage::Copies);
            }
            construct.start_kernel(&prepared)
        }
    })
}

/// Listeners expect to hear of the results' mappings and copies, so with any it does nothing.
///
/// # Safety
/// The items are valid host memory.
unsafe fn use_results_in_place(construct: &mut Construct, record_bytes: usize) {
    let (runtime, open, lane) = (
        construct.device.runtime,
        construct.open,
        &mut *construct.lane,
    );
    let is_mistaken = |item: &MapItem| {
        item.has(MapFlags::TO)
            && item.bytes <= record_bytes
            && runtime.gpu_holding(item.begin).is_some()
    };
    if is_observed() || lane.policy.shares_memory || lane.plan.items.iter().any(is_mistaken) {
        return;
    }
    if let Some(window) = *lane.window.get_or_insert_with(|| Window::open(open.handle)) {
        mapping::set_results_aside(
            &mut lane.plan,
            &open.table.lock(),
            record_bytes,
            window.device,
        );
        // SAFETY: the caller's promise, and the lane's last kernel with results has finished.
        unsafe { window.fill(&lane.plan.in_place) };
    }
}

fn choose_geometry(construct: &mut Construct, request: &LaunchRequest) -> plugin::Result<Geometry> {
    if construct.lane.stream.is_synchronous() {
        return Ok(Geometry::as_requested(request));
    }
    let (kernel, settings) = (
        construct.lane.kernels.latest(),
        &construct.device.runtime.settings,
    );
    let Some(configuration) = kernel.configuration.filter(|_| !request.is_exact) else {
        return Ok(Geometry::exactly(request, settings));
    };
    let sizing = Sizing {
        request,
        configuration,
        kernel: *kernel.handle.info(),
        device: construct.device.info(),
        settings,
        controls: &construct.open.controls,
    };
    sizing.choose(|threads, shared_bytes| kernel.resident_blocks(threads, shared_bytes))
}

/// For a teams reduction: zeroed counters, and a record for every team.
fn launch_environment(
    construct: &mut Construct,
    request: &LaunchRequest,
    geometry: &Geometry,
    record: usize,
) -> Result<u64> {
    if record == 0 {
        return Ok(NO_ENVIRONMENT);
    }
    let records = record.saturating_mul((geometry.teams() as usize).max(MIN_RECORDS));
    let bytes = records
        .saturating_add(RECORDS_OFFSET)
        .min(isize::MAX as usize);
    let space = match construct.lane.reduction {
        Some(space) if space.request.bytes >= bytes => space,
        _ => grow_reduction_space(construct, bytes)?,
    };
    let is_of_23 = request.environment == EnvironmentArgument::Last;
    Ok((space.address.0 + if is_of_23 { ENVIRONMENT_OF_23 } else { 0 }) as u64)
}

#[cold]
fn grow_reduction_space(construct: &mut Construct, bytes: usize) -> Result<Claim> {
    let open = construct.open;
    if let Some(old) = construct.lane.reduction.take() {
        storage::catch_up(construct.device)?;
        storage::label(open, Label::Retired, old.address, old.request.bytes, "");
        open.pool.release(&mut [old.block])?;
    }
    let mut claims = [Claim::new(Request::aligned(bytes, RECORDS_OFFSET))];
    storage::with_all_memory(construct.device, || open.pool.provide(&mut claims)).map_err(
        |error| {
            Error::refused(format!(
                "cannot allocate {bytes} bytes for a teams reduction: {error}"
            ))
        },
    )?;
    let space = *construct.lane.reduction.insert(claims[0]);
    storage::label(
        open,
        Label::Live,
        space.address,
        bytes,
        "the records of a teams reduction",
    );

    let word = |offset: usize, value: DeviceAddress| Segment {
        device: space.address + offset,
        bytes: 8,
        source: Source::Pointer(value),
        pack: space.pack,
        pack_is_new: true,
        may_be_constant: false,
        name: Name::default(),
    };
    let words = [
        word(0, DeviceAddress(0)),
        word(8, space.address + RECORDS_OFFSET),
        word(ENVIRONMENT_OF_23, space.address + RECORDS_OFFSET),
        word(ENVIRONMENT_OF_23 + 8, DeviceAddress(0)),
        word(ENVIRONMENT_OF_23 + 16, DeviceAddress(0)),
        word(ENVIRONMENT_OF_23 + 24, DeviceAddress(0)),
    ];
    let (stream, origin) = construct.lane.stream();
    // SAFETY: the block is new, and values need no host memory.
    unsafe { stream.transfer_unheard(Direction::ToDevice, &words) }?;
    // The kernel may go to another stream.
    stream.wait(origin)?;
    Ok(space)
}
