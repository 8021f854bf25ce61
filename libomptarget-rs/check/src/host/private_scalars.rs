//! Scalars of which a region has changed only its own copy. The compiler finds them.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::slice;

use super::{may_be_watched, watch};
use crate::places::Place;
use crate::traps::page_bytes;
use crate::{Checker, with};

const WIDEST: usize = 8;

struct Scalar {
    name: String,
    changed_at: Place,
    /// With what follows it. Code that is not checked may give it another value.
    value: Vec<u8>,
}

/// By address.
#[derive(Default)]
pub struct PrivateScalars(BTreeMap<usize, Scalar>);

impl PrivateScalars {
    pub fn forget(&mut self, range: Range<usize>) {
        for (address, _) in self.0.extract_if(range, |_, _| true) {
            watch(address..address + 1, false);
        }
    }
}

/// `description` is `name;file:line`, or null if the host's value is the right one after all. Part
/// of the released interface.
#[unsafe(no_mangle)]
unsafe extern "C" fn __omptarget_check_private(address: usize, description: *const c_char) {
    let first_byte = address..address.saturating_add(1);
    if description.is_null() && !may_be_watched(&first_byte) {
        return;
    }
    with(|checker| {
        checker.private_scalars.forget(first_byte.clone());
        // SAFETY: the program passes a string, and a variable, so the rest of that page is there.
        let (description, value) = unsafe {
            let bytes = WIDEST.min(page_bytes() - address % page_bytes());
            (
                CStr::from_ptr(description.as_ref()?),
                slice::from_raw_parts(address as *const u8, bytes),
            )
        };
        let description = description.to_string_lossy();
        let (name, place) = description.split_once(';')?;
        let (file, line) = place.rsplit_once(':').unwrap_or_default();
        let changed_at = Place::Site(checker.report.places.site(file, line.parse().unwrap_or(0)));
        watch(first_byte, true);
        checker.private_scalars.0.insert(
            address,
            Scalar {
                name: name.into(),
                changed_at,
                value: value.into(),
            },
        )
    });
}

impl Checker {
    pub(super) fn judge_scalar_read(&mut self, host: Range<usize>, code: usize) {
        if let Some(scalar) = self.private_scalars.0.get(&host.start)
            // SAFETY: the program is about to read it.
            && scalar.value.starts_with(unsafe { slice::from_raw_parts(host.start as *const u8, host.len()) })
        {
            self.report
                .private_copy_changed(&scalar.name, [Place::Code(code), scalar.changed_at]);
        }
    }
}
