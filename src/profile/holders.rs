//! Follows which constructs hold each mapping, to name the one that never let go.

use std::collections::BTreeMap;

use omptarget_record::{Context, Kind, Record};

#[derive(Default)]
pub struct Holders {
    /// By device address.
    mappings: BTreeMap<u64, Mapping>,
}

struct Mapping {
    bytes: u64,
    /// Each line's first record and its references, the latest line last.
    holders: Vec<(Record, u64)>,
    /// A construct counts once, however many of its items lie in the mapping.
    counted_at: u64,
}

impl Holders {
    pub fn see(&mut self, record: &Record) {
        match record.kind {
            Kind::Allocated if record.context != Context::Routine => {
                // A region gives its reference back without a record.
                let lasts = record.context != Context::Target;
                let mapping = Mapping {
                    bytes: record.bytes,
                    holders: vec![(*record, lasts.into())],
                    counted_at: 0,
                };
                self.mappings.insert(record.address, mapping);
            }
            Kind::Freed => drop(self.mappings.remove(&record.address)),
            Kind::Counted => {
                if let Some((start, mapping)) =
                    self.mappings.range_mut(..=record.address).next_back()
                    && record.address < start + mapping.bytes
                    && mapping.counted_at != record.start
                {
                    mapping.count(record);
                }
            }
            _ => {}
        }
    }

    /// For each mapping that is left: its oldest holder, and the references of all of them.
    pub fn left(self) -> impl Iterator<Item = (Record, u64)> {
        self.mappings.into_values().map(|mapping| {
            let holders = &mapping.holders;
            let (oldest, _) = holders.iter().find(|it| it.1 > 0).unwrap_or(&holders[0]);
            let blamed = Record {
                kind: Kind::Allocated,
                bytes: mapping.bytes,
                duration: 0,
                ..*oldest
            };
            (blamed, holders.iter().map(|it| it.1).sum())
        })
    }
}

impl Mapping {
    fn count(&mut self, record: &Record) {
        self.counted_at = record.start;
        let own = (self.holders.iter()).position(|(holder, _)| holder.site == record.site);
        if record.context == Context::EnterData {
            let references = own.map_or(0, |own| self.holders.remove(own).1);
            self.holders.push((*record, references + 1));
        } else if let Some(released) = own
            // `target data` ends at the line where it began. `exit data` undoes the latest entry.
            .filter(|&own| self.holders[own].1 > 0)
            .or_else(|| self.holders.iter().rposition(|it| it.1 > 0))
        {
            self.holders[released].1 -= 1;
        }
    }
}
