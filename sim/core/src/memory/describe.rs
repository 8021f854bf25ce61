//! Says what a bad address is, in the user's terms.

use super::{Memory, POISON, host_has};
use crate::{Cause, FaultKind};
use std::ops::Range;

const NAMES_SHOWN: usize = 6;

/// A variable, a buffer or an allocation, as a user thinks of it.
struct Object {
    range: Range<u64>,
    title: String,
    live: bool,
}

impl Object {
    fn distance(&self, address: u64) -> u64 {
        let after = address.saturating_add(1).saturating_sub(self.range.end);
        self.range.start.saturating_sub(address).max(after)
    }
}

impl Memory {
    fn objects(&self) -> Vec<Object> {
        let mut objects = Vec::new();
        for allocation in self.allocations() {
            match &allocation.parts {
                Some(parts) => objects.extend(parts.values().map(|part| Object {
                    range: part.range.clone(),
                    title: part.title(),
                    live: part.live,
                })),
                None => objects.push(Object {
                    range: allocation.range(),
                    title: allocation.title(),
                    live: true,
                }),
            }
        }
        objects.extend(self.freed.iter().rev().map(|(range, title)| Object {
            range: range.clone(),
            title: title.clone(),
            live: false,
        }));
        objects
    }

    /// The summary completes the sentence "the address is ...".
    pub(super) fn describe(&self, address: u64, size: u64) -> Cause {
        let cause = |summary: &str| Cause::new(FaultKind::IllegalAddress, summary);
        if address < 1 << 16 {
            return self.list_variables(cause("a null pointer, or an offset from one"));
        }
        if (address >> 32) as u32 == POISON {
            return cause("a pointer that was read from uninitialised memory");
        }
        if !self.is_device_address(address) && self.find(address.saturating_sub(size)).is_none() {
            return self.list_variables(match host_has(address, 1) {
                true => cause("host memory that is not mapped to the device")
                    .note("a pointer was used without a map clause for what it points to"),
                false => cause("neither device nor host memory"),
            });
        }
        let objects = self.objects();
        let nearest = objects
            .iter()
            .filter(|object| object.live || object.distance(address) == 0)
            .min_by_key(|object| object.distance(address));
        let Some(Object { range, title, live }) = nearest else {
            return cause("device memory that is not allocated");
        };
        cause(&if !live {
            format!(
                "{} bytes into {title}, which was unmapped or freed",
                address - range.start
            )
        } else if address < range.start {
            format!(
                "{} bytes before the start of {title}",
                range.start - address
            )
        } else if address >= range.end {
            format!("{} bytes past the end of {title}", address - range.end)
        } else if address + size > range.end {
            format!("partly past the end of {title}")
        } else {
            format!("{} bytes into {title}", address - range.start)
        })
    }

    /// An address outside device memory is near no variable, so name those that are mapped.
    fn list_variables(&self, cause: Cause) -> Cause {
        let pools = self
            .allocations()
            .filter_map(|allocation| allocation.parts.as_ref());
        let mut named = pools
            .flat_map(|parts| parts.values())
            .filter(|part| part.live && !part.name.is_empty());
        let shown: Vec<_> = named
            .by_ref()
            .take(NAMES_SHOWN)
            .map(|part| part.title())
            .collect();
        match (shown.join(", "), named.count()) {
            (list, _) if list.is_empty() => cause,
            (list, 0) => cause.note(format!("mapped now: {list}")),
            (list, more) => cause.note(format!("mapped now: {list} and {more} more")),
        }
    }
}
