//! All variables, by their addresses on the devices and on the host.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::host;
use crate::places::Place;
use crate::variable::{HostWriters, Variable, host_has};

const RELEASES_REMEMBERED: usize = 4096;

/// What is left of a variable.
pub struct Released {
    pub name: String,
    pub range: Range<usize>,
    pub at: Place,
}

#[derive(Default)]
pub struct Variables {
    /// No two devices use one address, and none is used twice.
    by_address: BTreeMap<usize, Variable>,
    /// From a host address and a device address to the end of the host's range. They may overlap, so
    /// they are kept by their size's class, which says how far back to look.
    by_host: BTreeMap<u32, BTreeMap<(usize, usize), usize>>,
    released: VecDeque<Released>,
    /// By host address.
    declared: BTreeMap<usize, Declared>,
}

/// A `declare target` variable, which the host may write before any device has it.
#[derive(Clone)]
pub struct Declared {
    pub initial_value: Vec<u8>,
    pub writers: HostWriters,
}

/// Sizes in a class are below this power of two.
fn class_of(bytes: usize) -> u32 {
    (bytes.ilog2() + 1).next_multiple_of(3)
}

impl Variables {
    pub fn declare(&mut self, host: usize, initial_value: &[u8]) {
        self.declared.entry(host).or_insert_with(|| {
            host::watch(host..host + initial_value.len(), true);
            Declared {
                initial_value: initial_value.into(),
                writers: HostWriters::default(),
            }
        });
    }

    pub fn undeclare(&mut self, host: usize) {
        if let Some(declared) = self.declared.remove(&host) {
            host::watch(host..host + declared.initial_value.len(), false);
        }
        for address in self.addresses_of(host..host + 1) {
            self.remove(address);
        }
    }

    pub fn declared_at(&self, host: usize) -> Option<&Declared> {
        self.declared.get(&host)
    }

    pub fn note_declared_write(&mut self, host: Range<usize>, code: usize) {
        if let Some((&start, declared)) = self.declared.range_mut(..=host.start).next_back()
            && let bytes = declared.initial_value.len()
            && host.end - start <= bytes
        {
            declared
                .writers
                .note(host.start - start..host.end - start, bytes, code);
        }
    }

    pub fn insert(&mut self, mut variable: Variable) {
        if let Some(host) = variable.host {
            for address in self.addresses_of(host..host + variable.bytes) {
                let old = &self.by_address[&address];
                if old.is_unmapped {
                    variable.inherit(old, |offset| old.device_writer(offset));
                    self.remove(address);
                }
            }
            let class = self.by_host.entry(class_of(variable.bytes)).or_default();
            class.insert((host, variable.address), host + variable.bytes);
            host::watch(host..host + variable.bytes, true);
        }
        self.by_address.insert(variable.address, variable);
    }

    pub fn remove(&mut self, address: usize) {
        let Some(variable) = self.by_address.remove(&address) else {
            return;
        };
        if let Some(host) = variable.first_host
            && let Some(class) = self.by_host.get_mut(&class_of(variable.bytes))
        {
            class.remove(&(host, address));
            host::watch(host..host + variable.bytes, false);
        }
    }

    /// Forgets the variable that starts in the released storage, unless the host may yet read what
    /// it never fetched.
    pub fn release(&mut self, address: usize, at: Place) {
        let Some(variable) = self.by_address.get_mut(&address) else {
            return;
        };
        if self.released.len() == RELEASES_REMEMBERED {
            self.released.pop_front();
        }
        let range = address..address + variable.bytes;
        self.released.push_back(Released {
            name: variable.name.clone(),
            range,
            at,
        });
        match host::is_instrumented() && variable.first_unfetched(0..variable.bytes).is_some() {
            true => variable.unmap(),
            false => self.remove(address),
        }
    }

    /// The program has freed the range of its own memory.
    pub fn forget_host(&mut self, range: Range<usize>) {
        for address in self.addresses_of(range) {
            match self
                .by_address
                .get_mut(&address)
                .filter(|variable| !variable.is_unmapped)
            {
                Some(variable) => variable.host = None,
                None => self.remove(address),
            }
        }
    }

    /// The program has unloaded a library.
    pub fn forget_missing(&mut self) {
        let ranges = self
            .by_address
            .values()
            .filter_map(|variable| Some(variable.host?..variable.host? + variable.bytes));
        let missing: Vec<_> = ranges
            .filter(|range| !host_has(range.start, range.len()))
            .collect();
        missing
            .into_iter()
            .for_each(|range| self.forget_host(range));
    }

    /// The mapped variable that holds the device's byte at `address`.
    pub fn holding(&mut self, address: usize) -> Option<&mut Variable> {
        let (_, variable) = self.by_address.range_mut(..=address).next_back()?;
        (address - variable.address < variable.bytes && !variable.is_unmapped).then_some(variable)
    }

    /// The mapped variables that this launch or a later one has used.
    pub fn used_since(&mut self, launch: u64) -> impl Iterator<Item = &mut Variable> {
        let variables = self.by_address.values_mut();
        variables
            .filter(move |variable| variable.looked_for_launch >= launch && !variable.is_unmapped)
    }

    /// Mapped or not.
    pub fn starting_at(&mut self, address: usize) -> Option<&mut Variable> {
        self.by_address.get_mut(&address)
    }

    /// The device addresses of the variables that overlap the host's range.
    pub fn addresses_of(&self, host: Range<usize>) -> Vec<usize> {
        let nearby = self.by_host.iter().flat_map(|(class, ranges)| {
            ranges.range((host.start.saturating_sub(1 << class), 0)..(host.end, 0))
        });
        nearby
            .filter(|&(_, &end)| end > host.start)
            .map(|(&(_, address), _)| address)
            .collect()
    }

    pub fn released_at(&self, address: usize) -> Option<&Released> {
        self.released
            .iter()
            .rev()
            .find(|old| old.range.contains(&address))
    }

    /// The mapped variable whose storage is nearest to `address`, and how far that is from it.
    pub fn nearest(&self, address: usize) -> Option<(&Variable, usize)> {
        let is_mapped = |variable: &&Variable| !variable.is_unmapped;
        let below = self
            .by_address
            .range(..=address)
            .rev()
            .map(|(_, variable)| variable)
            .find(is_mapped);
        let above = self
            .by_address
            .range(address..)
            .map(|(_, variable)| variable)
            .find(is_mapped);
        let below = below.map(|variable| {
            (
                variable,
                (address - variable.address).saturating_sub(variable.bytes),
            )
        });
        let above = above.map(|variable| (variable, variable.address - address));
        below
            .into_iter()
            .chain(above)
            .min_by_key(|&(_, distance)| distance)
    }
}
