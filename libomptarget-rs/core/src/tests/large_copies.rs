//! The pipeline and the choice of a way, with chunks of a few hundred bytes.

use proptest::prelude::*;

use super::fake::{self, Memory, item};
use crate::internal::{ConstructKind, MapFlags, Timing};
use crate::settings::LargeCopies;

proptest! {
    #![proptest_config(super::seeded(40))]

    #[test]
    fn every_byte_goes_there_and_back(
        is_forced: bool,
        copies in prop::collection::vec((0..8usize, 1..20_000usize, any::<bool>()), 1..8),
    ) {
        let choice = if is_forced { LargeCopies::Staged } else { LargeCopies::Fastest };
        let device = fake::device_with(fake::Kind::Checked, choice);
        for (number, (start, bytes, is_deferrable)) in copies.into_iter().enumerate() {
            let sent: Vec<u8> = (number as u8..251).cycle().take(start + bytes + 1).collect();
            let (mut data, mut expected) = (sent.clone(), sent);
            expected[start..start + bytes].iter_mut().for_each(|byte| *byte = !*byte);
            let invert = move |_: &Memory, arguments: &[u64]| {
                // SAFETY: the fake device's memory is the host's, and this is the mapping.
                let copy = unsafe { std::slice::from_raw_parts_mut(arguments[0] as *mut u8, bytes) };
                copy.iter_mut().for_each(|byte| *byte = !*byte);
            };
            let flags = MapFlags::TO | MapFlags::FROM | MapFlags::ARGUMENT;
            let items = [item(data.as_mut_ptr() as usize + start, bytes, flags)];
            let timing = if is_deferrable { Timing::Deferrable } else { Timing::Blocking };
            fake::run(device, ConstructKind::Target, timing, &items, invert).unwrap();
            prop_assert!(data == expected);
        }
    }
}
