//! What the driver is told as storage comes and goes.

use omptarget_plugin_api::{self as plugin, DeviceAddress, ErrorKind, Features, Label};

use crate::device::{Device, Open};
use crate::error::{Error, Result, Variable};
use crate::mapping::Plan;
use crate::settings::Locking;

/// Allocates, and if memory is short gives back what is idle and tries again. Devices of one family
/// may share their memory, as the host's do.
pub fn with_all_memory<T>(
    device: &Device,
    mut allocate: impl FnMut() -> plugin::Result<T>,
) -> plugin::Result<T> {
    match allocate() {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            let relatives = device
                .runtime
                .numbered_devices()
                .filter(|other| other.family() == device.family());
            for relative in relatives {
                drain_backlog(relative)?;
                relative.if_open().map_or(Ok(()), |open| open.pool.trim())?;
            }
            allocate()
        }
        result => result,
    }
}

/// Waits for the constructs that have run ahead on the device, and frees what they kept.
pub fn catch_up(device: &Device) -> Result<()> {
    drain_backlog(device).map_err(|error| device.blame(error.into()))
}

fn drain_backlog(device: &Device) -> plugin::Result<()> {
    let Some((open, backlog)) = device
        .if_open()
        .and_then(|open| Some((open, open.backlog.as_ref()?)))
    else {
        return Ok(());
    };
    let mut plan = Plan::default();
    backlog.lock().drain(&mut plan)?;
    retire(device, open, &plan)?;
    open.pool.release(&mut plan.released)
}

fn checks_labels(open: &Open) -> bool {
    open.handle
        .info()
        .features
        .contains(Features::CHECKS_LABELS)
}

/// Tells a driver that checks accesses what kernels may now use, or no longer.
pub fn label(open: &Open, label: Label, address: DeviceAddress, bytes: usize, name: &str) {
    if checks_labels(open) {
        open.handle.label(label, address, bytes, name);
    }
}

/// `LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS`: host memory is page-locked for as long as it is mapped.
fn locks_host_memory(device: &Device) -> bool {
    device.runtime.settings.locking != Locking::Off && !device.has(Features::SYNCHRONOUS)
}

/// Makes what an entry step created ready for use.
///
/// # Safety
/// What it has mapped is valid host memory until it is unmapped.
pub unsafe fn admit(device: &Device, open: &Open, plan: &Plan) -> Result<()> {
    if checks_labels(open) {
        for new in plan.created() {
            label(
                open,
                Label::Live,
                new.device,
                new.bytes,
                &new.name.expression().unwrap_or_default(),
            );
        }
    }
    if !locks_host_memory(device) {
        return Ok(());
    }
    for new in plan.created_mappings() {
        // SAFETY: the caller's promise.
        match unsafe { open.handle.pin(new.host, new.bytes) } {
            Ok(_) => drop(open.locked.lock().insert(new.device.0)),
            Err(error) if device.runtime.settings.locking == Locking::Mandatory => {
                let variable = Variable::new(new.name, new.host, new.bytes);
                return Err(Error::refused(format!(
                    "cannot lock {variable}, and LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS is mandatory: {error}"
                )));
            }
            Err(_) => {}
        }
    }
    Ok(())
}

/// Takes the removed mappings out of use. Their copies have finished.
pub fn retire(device: &Device, open: &Open, plan: &Plan) -> plugin::Result<()> {
    if !checks_labels(open) && !locks_host_memory(device) {
        return Ok(());
    }
    for old in &plan.removed {
        label(open, Label::Retired, old.device, old.bytes, "");
        if locks_host_memory(device) && open.locked.lock().remove(&old.device.0) {
            // SAFETY: we pinned the range, and nothing uses it any more.
            match unsafe { open.handle.unpin(old.host) } {
                Err(error) if error.kind() != ErrorKind::ShutDown => return Err(error),
                _ => {}
            }
        }
    }
    Ok(())
}
