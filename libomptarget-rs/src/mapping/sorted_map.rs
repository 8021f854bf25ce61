//! An ordered map from addresses to small values.
//!
//! Two levels of sorted arrays. Unlike `BTreeMap` it finds both neighbours of a key in one search
//! and keeps emptied nodes, so a program that repeats itself allocates nothing.

const LEAF_CAPACITY: usize = 32;

type Leaf<V> = Vec<(usize, V)>;

pub struct SortedMap<V> {
    /// `bounds[i]` separates leaf `i` from leaf `i + 1`: keys from it upwards belong to the latter.
    bounds: Vec<usize>,
    /// Only a sole leaf can be empty.
    leaves: Vec<Leaf<V>>,
    spare: Vec<Leaf<V>>,
}

impl<V> Default for SortedMap<V> {
    fn default() -> Self {
        Self {
            bounds: Vec::new(),
            leaves: Vec::new(),
            spare: Vec::new(),
        }
    }
}

/// The position just after the last entry whose key is at most the one searched for.
#[derive(Clone, Copy)]
pub struct Gap {
    leaf: usize,
    slot: usize,
}

impl<V: Copy> SortedMap<V> {
    #[inline]
    pub fn search(&self, key: usize) -> Gap {
        let leaf = self.bounds.partition_point(|&bound| bound <= key);
        let slot = (self.leaves.get(leaf)).map_or(0, |leaf| leaf.partition_point(|e| e.0 <= key));
        Gap { leaf, slot }
    }

    #[inline]
    pub fn before(&self, gap: Gap) -> Option<(usize, V)> {
        match gap.slot.checked_sub(1) {
            Some(slot) => Some(self.leaves[gap.leaf][slot]),
            None => self.leaves[gap.leaf.checked_sub(1)?].last().copied(),
        }
    }

    #[inline]
    pub fn after(&self, gap: Gap) -> Option<(usize, V)> {
        let same_leaf = self.leaves.get(gap.leaf)?.get(gap.slot);
        (same_leaf.or_else(|| self.leaves.get(gap.leaf + 1)?.first())).copied()
    }

    /// The entries after `gap`, in order.
    pub fn following(&self, gap: Gap) -> impl Iterator<Item = (usize, V)> {
        let (first, rest) = match &self.leaves[gap.leaf..] {
            [first, rest @ ..] => (&first[gap.slot..], rest),
            [] => (&[][..], &[][..]),
        };
        first.iter().chain(rest.iter().flatten()).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, V)> {
        self.leaves.iter().flatten().copied()
    }

    /// Returns the value that it replaces.
    #[inline]
    pub fn insert(&mut self, key: usize, value: V) -> Option<V> {
        if self.leaves.is_empty() {
            self.leaves.push(Leaf::with_capacity(LEAF_CAPACITY));
        }
        let gap = self.search(key);
        let leaf = &mut self.leaves[gap.leaf];
        match leaf[..gap.slot].last_mut() {
            Some(same) if same.0 == key => return Some(std::mem::replace(&mut same.1, value)),
            _ => {}
        }
        if leaf.len() < LEAF_CAPACITY {
            leaf.insert(gap.slot, (key, value));
        } else {
            self.split_and_insert(gap, (key, value));
        }
        None
    }

    #[cold]
    fn split_and_insert(&mut self, gap: Gap, entry: (usize, V)) {
        let is_last = gap.leaf == self.bounds.len();
        let mut upper = (self.spare.pop()).unwrap_or_else(|| Leaf::with_capacity(LEAF_CAPACITY));
        let lower = &mut self.leaves[gap.leaf];
        // Programs mostly map in ascending order, which then leaves full leaves behind.
        let appends = is_last && gap.slot == LEAF_CAPACITY;
        let middle = if appends { gap.slot } else { LEAF_CAPACITY / 2 };
        upper.extend(lower.drain(middle..));
        match gap.slot.checked_sub(middle) {
            Some(slot) => upper.insert(slot, entry),
            None => lower.insert(gap.slot, entry),
        }
        self.bounds.insert(gap.leaf, upper[0].0);
        self.leaves.insert(gap.leaf + 1, upper);
    }

    #[inline]
    pub fn remove(&mut self, key: usize) -> Option<V> {
        let gap = self.search(key);
        let slot = gap.slot.checked_sub(1)?;
        let leaf = &mut self.leaves[gap.leaf];
        let (found, value) = leaf[slot];
        if found != key {
            return None;
        }
        if gap.slot == leaf.len() {
            leaf.pop();
        } else {
            leaf.remove(slot);
        }
        if leaf.is_empty() {
            self.drop_if_empty(gap.leaf);
        }
        Some(value)
    }

    /// Removes the keys in `begin..end`.
    pub fn remove_range(&mut self, begin: usize, end: usize) {
        let Some(last_key) = end.checked_sub(1) else {
            return;
        };
        let first = self.search(begin).leaf;
        for leaf in (first..self.leaves.len().min(self.search(last_key).leaf + 1)).rev() {
            self.leaves[leaf].retain(|entry| !(begin..end).contains(&entry.0));
            self.drop_if_empty(leaf);
        }
    }

    #[inline]
    fn drop_if_empty(&mut self, leaf: usize) {
        if !self.bounds.is_empty() && self.leaves[leaf].is_empty() {
            self.spare.push(self.leaves.remove(leaf));
            self.bounds.remove(leaf.saturating_sub(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(40))]

        #[test]
        fn agrees_with_btree_map(steps in prop::collection::vec((0..20u8, 0..600usize), 0..1500)) {
            let (mut map, mut model) = (SortedMap::default(), BTreeMap::new());
            for (value, (action, key)) in steps.into_iter().enumerate() {
                match action {
                    0..13 => prop_assert_eq!(map.insert(key, value), model.insert(key, value)),
                    13..19 => prop_assert_eq!(map.remove(key), model.remove(&key)),
                    _ => {
                        let end = key + value % 70;
                        map.remove_range(key, end);
                        model.retain(|kept, _| !(key..end).contains(kept));
                    }
                }
                let probe = key * 7 % 600;
                let gap = map.search(probe);
                let pair = |(&key, &value): (&usize, &usize)| (key, value);
                prop_assert_eq!(map.before(gap), model.range(..=probe).next_back().map(pair));
                prop_assert_eq!(map.after(gap), model.range(probe + 1..).next().map(pair));
                let expected = model.range(probe + 1..).map(pair);
                prop_assert!(map.following(gap).take(40).eq(expected.take(40)));
            }
            prop_assert!(map.iter().eq(model));
        }
    }
}
