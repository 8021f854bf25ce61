//! An ordered map of small keys and values, as two levels of sorted arrays.
//!
//! Unlike `BTreeMap` it keeps emptied nodes, so a program that repeats itself allocates nothing,
//! and it finds both neighbours of a key in one search.

use std::mem;

const LEAF_CAPACITY: usize = 32;

/// How many of the sorted keys are at most `key`. It cuts in four where a bisection would wait for
/// one load after another. Most maps have one leaf, and never get here.
#[cold]
fn rank<K: Copy + Ord>(mut keys: &[K], key: K) -> usize {
    let count = |keys: &[K]| keys.iter().filter(|&&other| other <= key).count();
    let mut skipped = 0;
    while keys.len() > 8 {
        let quarter = keys.len() / 4;
        let start = count(&[1, 2, 3].map(|cut| keys[cut * quarter - 1])) * quarter;
        (keys, skipped) = (&keys[start..][..keys.len() - 3 * quarter], skipped + start);
    }
    skipped + count(keys)
}

#[repr(C)]
struct Leaf<K, V> {
    length: usize,
    keys: [K; LEAF_CAPACITY],
    values: [V; LEAF_CAPACITY],
}

impl<K: Copy + Ord, V: Copy> Leaf<K, V> {
    /// How many keys are at most `key`. A construct adds its keys in ascending order and removes
    /// them in reverse, so that is often all of them.
    #[inline]
    fn rank(&self, key: K) -> usize {
        match &self.keys[..self.length] {
            // A bisection would wait for one cache miss after another.
            [others @ .., last] if *last > key => {
                others.iter().filter(|&&other| other <= key).count()
            }
            all => all.len(),
        }
    }

    fn get(&self, slot: usize) -> Option<(K, V)> {
        (slot < self.length).then(|| (self.keys[slot], self.values[slot]))
    }

    fn insert(&mut self, slot: usize, key: K, value: V) {
        if slot < self.length {
            self.keys.copy_within(slot..self.length, slot + 1);
            self.values.copy_within(slot..self.length, slot + 1);
        }
        (self.keys[slot], self.values[slot]) = (key, value);
        self.length += 1;
    }

    fn remove(&mut self, slot: usize) {
        self.length -= 1;
        if slot < self.length {
            self.keys.copy_within(slot + 1..=self.length, slot);
            self.values.copy_within(slot + 1..=self.length, slot);
        }
    }
}

pub struct SortedMap<K, V> {
    /// `bounds[i]` separates leaf `i` from leaf `i + 1`: keys from it upwards belong to the latter.
    bounds: Vec<K>,
    /// Only a sole leaf can be empty.
    leaves: Vec<Box<Leaf<K, V>>>,
    spare: Vec<Box<Leaf<K, V>>>,
}

impl<K: Copy + Ord + Default, V: Copy + Default> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self {
            bounds: Vec::new(),
            leaves: vec![Self::new_leaf()],
            spare: Vec::new(),
        }
    }
}

impl<K: Copy + Ord + Default, V: Copy + Default> SortedMap<K, V> {
    fn new_leaf() -> Box<Leaf<K, V>> {
        Box::new(Leaf {
            length: 0,
            keys: [K::default(); _],
            values: [V::default(); _],
        })
    }

    /// The leaf and slot just after the last entry whose key is at most `key`.
    #[inline]
    fn search(&self, key: K) -> (usize, usize) {
        let leaf = match self.bounds.is_empty() {
            true => 0,
            false => rank(&self.bounds, key),
        };
        (leaf, self.leaves[leaf].rank(key))
    }

    fn before(&self, (leaf, slot): (usize, usize)) -> Option<(K, V)> {
        if slot > 0 {
            return self.leaves[leaf].get(slot - 1);
        }
        let previous = &self.leaves[leaf.checked_sub(1)?];
        previous.get(previous.length - 1)
    }

    pub fn at_or_below(&self, key: K) -> Option<(K, V)> {
        self.before(self.search(key))
    }

    /// The last entry whose key is at most `key`, and the one after it.
    #[inline(always)]
    pub fn neighbours(&self, key: K) -> [Option<(K, V)>; 2] {
        let (leaf, slot) = self.search(key);
        let next_leaf = || self.leaves.get(leaf + 1)?.get(0);
        [
            self.before((leaf, slot)),
            self.leaves[leaf].get(slot).or_else(next_leaf),
        ]
    }

    /// The entries whose keys are greater than `key`, in order.
    pub fn above(&self, key: K) -> impl Iterator<Item = (K, V)> {
        self.starting_at(self.search(key))
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, V)> {
        self.starting_at((0, 0))
    }

    fn starting_at(&self, (mut leaf, mut slot): (usize, usize)) -> impl Iterator<Item = (K, V)> {
        std::iter::from_fn(move || {
            if slot == self.leaves.get(leaf)?.length {
                (leaf, slot) = (leaf + 1, 0);
            }
            slot += 1;
            self.leaves.get(leaf)?.get(slot - 1)
        })
    }

    /// Returns the value that it replaces.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let (place, slot) = self.search(key);
        let leaf = &mut self.leaves[place];
        if slot > 0 && leaf.keys[slot - 1] == key {
            return Some(mem::replace(&mut leaf.values[slot - 1], value));
        }
        if leaf.length < LEAF_CAPACITY {
            leaf.insert(slot, key, value);
        } else {
            self.split_and_insert(place, slot, key, value);
        }
        None
    }

    #[cold]
    fn split_and_insert(&mut self, place: usize, slot: usize, key: K, value: V) {
        // Programs mostly map in ascending or descending order, which then leaves full leaves behind.
        let middle = match slot {
            LEAF_CAPACITY if place == self.bounds.len() => LEAF_CAPACITY,
            0 if place == 0 => 1,
            _ => LEAF_CAPACITY / 2,
        };
        let mut upper = self.spare.pop().unwrap_or_else(Self::new_leaf);
        let lower = &mut self.leaves[place];
        (lower.length, upper.length) = (middle, LEAF_CAPACITY - middle);
        upper.keys[..LEAF_CAPACITY - middle].copy_from_slice(&lower.keys[middle..]);
        upper.values[..LEAF_CAPACITY - middle].copy_from_slice(&lower.values[middle..]);
        match slot.checked_sub(middle) {
            Some(slot) => upper.insert(slot, key, value),
            None => lower.insert(slot, key, value),
        }
        self.bounds.insert(place, upper.keys[0]);
        self.leaves.insert(place + 1, upper);
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let (place, slot) = self.search(key);
        let leaf = &mut self.leaves[place];
        let (_, value) = leaf
            .get(slot.checked_sub(1)?)
            .filter(|entry| entry.0 == key)?;
        leaf.remove(slot - 1);
        if leaf.length == 0 && !self.bounds.is_empty() {
            self.spare.push(self.leaves.remove(place));
            self.bounds.remove(place.saturating_sub(1));
        }
        Some(value)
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
        fn agrees_with_btree_map(steps in prop::collection::vec((0..24u8, 0..600usize), 0..1500)) {
            let (mut map, mut model) = (SortedMap::default(), BTreeMap::new());
            for (value, (action, key)) in steps.into_iter().enumerate() {
                match action {
                    0..17 => prop_assert_eq!(map.insert(key, value), model.insert(key, value)),
                    17..23 => prop_assert_eq!(map.remove(key), model.remove(&key)),
                    _ => for key in key..key + value % 70 {
                        prop_assert_eq!(map.remove(key), model.remove(&key));
                    },
                }
                let probe = key * 7 % 600;
                let pair = |(&key, &value): (&usize, &usize)| (key, value);
                let above = || model.range(probe + 1..).map(pair);
                let below = model.range(..=probe).next_back().map(pair);
                prop_assert_eq!(map.neighbours(probe), [below, above().next()]);
                prop_assert!(map.above(probe).take(40).eq(above().take(40)));
            }
            prop_assert!(map.iter().eq(model));
        }
    }
}
