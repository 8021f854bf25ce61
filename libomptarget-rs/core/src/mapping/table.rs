//! A device's disjoint mapped ranges, and the pointers that are attached in them.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use super::entry::{Attachment, Details, Entry, Mapping};
use crate::error::Variable;
use crate::sorted_map::SortedMap;
use crate::source::Name;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EntryId(u32);

#[derive(Clone, Copy)]
pub enum Found {
    Inside(EntryId),
    Overlapping(EntryId),
    Nothing,
}

#[derive(Default)]
pub struct Table {
    entries: Vec<Entry>,
    details: Vec<Details>,
    /// The entries that are neither mapped nor pinned.
    vacancies: Vec<EntryId>,
    /// By the first host address.
    index: SortedMap<usize, EntryId>,
    revealed: usize,
    /// By the host address of the pointer.
    pub(super) attachments: SortedMap<usize, Attachment>,
}

impl Table {
    /// Looks up a non-empty range.
    #[inline(always)]
    pub(super) fn find(&self, begin: usize, end: usize) -> Found {
        match self.index.neighbours(begin) {
            [Some((_, id)), _] if end <= self[id].end => Found::Inside(id),
            [Some((_, id)), _] if begin < self[id].end => Found::Overlapping(id),
            [_, Some((next, id))] if next < end => Found::Overlapping(id),
            _ => Found::Nothing,
        }
    }

    /// The entry that holds the byte at `address`.
    #[inline]
    pub(super) fn find_byte(&self, address: usize) -> Option<EntryId> {
        let (_, id) = self.index.at_or_below(address)?;
        (address < self[id].end).then_some(id)
    }

    /// The entry that a pointer with this value matches (OpenMP 5.2, 5.8.6): the one that holds the
    /// address, or else the nearer of those that have it between their base and their range.
    #[inline]
    pub(super) fn find_pointee(&self, address: usize) -> Option<EntryId> {
        let [below, above] = self.index.neighbours(address);
        if let Some((_, id)) = below.filter(|&(_, id)| address < self[id].end) {
            return Some(id);
        }
        let below = below.filter(|&(_, id)| address <= self.details(id).base);
        let above = above.filter(|&(_, id)| address != 0 && self.details(id).base <= address);
        let nearer = below
            .into_iter()
            .chain(above)
            .min_by_key(|(begin, _)| begin.abs_diff(address));
        nearer.map(|(_, id)| id)
    }

    /// Adds an entry whose range is free.
    #[inline(always)]
    pub(super) fn insert(&mut self, entry: Entry, details: Details) -> EntryId {
        let id = self.vacancies.pop().unwrap_or_else(|| {
            self.entries.push(entry);
            self.details.push(details);
            EntryId(
                (self.entries.len() - 1)
                    .try_into()
                    .expect("memory runs out first"),
            )
        });
        (self[id], self.details[id.0 as usize]) = (entry, details);
        self.index.insert(entry.begin, id);
        id
    }

    /// Makes the entry's range absent. The entry itself stays until it is removed.
    #[inline(always)]
    pub(super) fn unmap(&mut self, id: EntryId) {
        let Entry {
            begin,
            end,
            has_attachments,
            is_revealed,
            ..
        } = self[id];
        self.revealed -= usize::from(is_revealed);
        self[id].is_indexed = false;
        self.index.remove(begin);
        while has_attachments
            && let Some((pointer, _)) = self.attachments.at_or_below(end - 1)
            && pointer >= begin
        {
            self.attachments.remove(pointer);
        }
    }

    /// Notes that the program knows where the entry is on the device.
    pub(super) fn reveal(&mut self, id: EntryId) {
        self.revealed += usize::from(!std::mem::replace(&mut self[id].is_revealed, true));
    }

    pub fn has_revealed_entries(&self) -> bool {
        self.revealed > 0
    }

    /// The entry is unmapped, and has no pins.
    pub(super) fn remove(&mut self, id: EntryId) {
        self.vacancies.push(id);
    }

    /// Copies every name, because the module that some of them lie in is about to be unloaded.
    pub fn keep_names(&mut self) {
        let mut kept: HashMap<Name, Name> = HashMap::new();
        for (entry, Details { name, .. }) in self.entries.iter().zip(&mut self.details) {
            if entry.is_indexed || entry.pins > 0 {
                *name = *kept.entry(*name).or_insert_with_key(Name::kept);
            }
        }
    }

    pub(super) fn details(&self, id: EntryId) -> &Details {
        &self.details[id.0 as usize]
    }

    pub(super) fn describe(&self, id: EntryId) -> Mapping {
        self[id].describe(self.details(id).name)
    }

    /// For a message.
    pub(super) fn variable(&self, id: EntryId) -> Variable {
        let Mapping {
            name, host, bytes, ..
        } = self.describe(id);
        Variable::new(name, host, bytes)
    }

    /// Every mapping, by host address.
    pub fn mappings(&self) -> Vec<Mapping> {
        self.index.iter().map(|(_, id)| self.describe(id)).collect()
    }
}

impl Index<EntryId> for Table {
    type Output = Entry;

    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id.0 as usize]
    }
}

impl IndexMut<EntryId> for Table {
    fn index_mut(&mut self, id: EntryId) -> &mut Entry {
        &mut self.entries[id.0 as usize]
    }
}
