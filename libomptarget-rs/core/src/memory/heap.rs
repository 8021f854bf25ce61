//! Cuts blocks from slabs by best fit, and joins them again as they are released.
//!
//! It records only what is free. A live block thus costs no host memory, and blocks that were cut
//! side by side can go one at a time, neither of which the sub-allocator crates offer.

use std::cmp::Reverse;

use super::claim::{Block, Claim, GRANULE, Pack, Request};
use crate::sorted_map::SortedMap;

/// Larger blocks have slabs of their own kind, so that no small survivor holds one of those.
const LARGEST_SMALL: usize = 256 << 10;
/// Slabs for small blocks grow in this range, so that many mappings take few calls.
const SMALL_SLAB_BYTES: (usize, usize) = (2 << 20, 16 << 20);
/// A slab beyond this size serves only blocks of a quarter of it or more.
const LARGEST_SHARED_SLAB: usize = 32 << 20;
/// Claims up to this size are placed side by side, so that one copy can move them all.
const LARGEST_PACKED: usize = 16 << 10;
const MOST_PACKED_CLAIMS: usize = 4096;
/// How many close fits are tried for their alignment, before one that is sure to have room.
const CLOSE_FITS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Larger blocks go straight back to the driver. Zero turns pooling off.
    pub largest_pooled: usize,
    /// The most memory to keep in idle slabs.
    pub cap: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Tier {
    #[default]
    Small,
    Large,
    /// It holds one block, and goes with it.
    Unpooled,
}

const POOLED: [Tier; 2] = [Tier::Large, Tier::Small];

/// One allocation of the driver's.
#[derive(Clone, Copy)]
struct Slab {
    whole: Block,
    tier: Tier,
}

fn may_serve(slab_bytes: usize, block_bytes: usize) -> bool {
    slab_bytes <= LARGEST_SHARED_SLAB || slab_bytes / 4 <= block_bytes
}

/// Orders free ranges by size, and then by address.
fn size_key(range: Block) -> u128 {
    (range.bytes() as u128) << 64 | range.start as u128
}

pub struct Heap {
    limits: Limits,
    /// What the driver aligns a slab to.
    slab_alignment: usize,
    /// From each one's start to its end.
    slabs: SortedMap<usize, (usize, Tier)>,
    /// From each free range's start to its end. No two in one slab touch.
    free: SortedMap<usize, usize>,
    /// The same ranges, for small and for large slabs.
    by_size: [SortedMap<u128, ()>; 2],
    next_pack: Pack,
    small_slab_bytes: usize,
    /// In slabs that are wholly free.
    idle_bytes: usize,
    /// Slabs that the pool is to give back.
    pub(super) surplus: Vec<Block>,
}

impl Heap {
    pub fn new(limits: Limits, slab_alignment: usize) -> Self {
        Self {
            limits,
            slab_alignment,
            slabs: SortedMap::default(),
            free: SortedMap::default(),
            by_size: Default::default(),
            next_pack: Pack::FIRST,
            small_slab_bytes: 0,
            idle_bytes: 0,
            surplus: Vec::new(),
        }
    }

    fn slab_holding(&self, address: usize) -> Option<Slab> {
        let (start, (end, tier)) = self.slabs.at_or_below(address)?;
        (address < end).then_some(Slab {
            whole: Block { start, end },
            tier,
        })
    }

    /// Whether `address` is device memory of this heap, in use or not.
    pub fn holds(&self, address: usize) -> bool {
        self.slab_holding(address).is_some()
    }

    fn tier_of(&self, request: &Request) -> Tier {
        match request.bytes {
            bytes if bytes > self.limits.largest_pooled => Tier::Unpooled,
            ..=LARGEST_SMALL => Tier::Small,
            _ => Tier::Large,
        }
    }

    /// Places the claims that have no storage yet, in order. False if it stopped for lack of room.
    pub fn place(&mut self, claims: &mut [Claim]) -> bool {
        claims
            .chunks_mut(MOST_PACKED_CLAIMS)
            .all(|claims| self.place_closely(claims))
    }

    /// Holes are filled before the heap grows, with as many claims together as they take.
    fn place_closely(&mut self, claims: &mut [Claim]) -> bool {
        if claims.len() == 1 || self.place_pack(claims) {
            return claims
                .iter_mut()
                .all(|claim| claim.is_placed() || self.place_alone(claim));
        }
        let (first, second) = claims.split_at_mut(claims.len() / 2);
        self.place_closely(first) && self.place_closely(second)
    }

    fn largest_packed(&self) -> usize {
        LARGEST_PACKED.min(self.limits.largest_pooled)
    }

    /// Places all the packable claims in one free range, or none of them.
    fn place_pack(&mut self, claims: &mut [Claim]) -> bool {
        let largest = self.largest_packed();
        let is_member = |claim: &Claim| !claim.is_placed() && claim.request.bytes <= largest;
        let members = claims.iter().filter(|claim| is_member(claim));
        let bytes: usize = members.map(|claim| claim.request.padded_bytes()).sum();
        if bytes == 0 {
            return true;
        }
        let Some(range) = self.ranges_from(Tier::Small, bytes).next() else {
            return false;
        };
        let mut pack = None;
        for claim in claims.iter_mut().filter(|claim| is_member(claim)) {
            let mut block = claim
                .request
                .block_from(pack.map_or(range.start, |p: Block| p.end));
            // Padding goes with the claim that needs it, which is at least as large.
            let pack = pack.get_or_insert(Block {
                end: block.start,
                ..block
            });
            (block.start, pack.end) = (pack.end, block.end);
            claim.settle(block, Some(self.next_pack));
        }
        self.next_pack.0 -= 1;
        self.cut(range, pack.expect("it has members"));
        true
    }

    fn place_alone(&mut self, claim: &mut Claim) -> bool {
        let request = claim.request;
        let tier = self.tier_of(&request);
        let range = self.best_fit(tier, &request, |range| {
            tier == Tier::Small || may_serve(self.slab_of(*range).whole.bytes(), request.bytes)
        });
        range.map(|range| self.place_in(range, claim)).is_some()
    }

    /// The last resort, when the driver has no more: any range that is large enough.
    pub(super) fn place_anywhere(&mut self, claim: &mut Claim) -> bool {
        let mut tiers = POOLED.into_iter();
        let range = tiers.find_map(|tier| self.best_fit(tier, &claim.request, |_| true));
        range.map(|range| self.place_in(range, claim)).is_some()
    }

    fn place_in(&mut self, range: Block, claim: &mut Claim) {
        let block = claim.request.block_from(range.start);
        claim.settle(block, None);
        self.cut(range, block);
    }

    /// The free ranges of at least that size, smallest first.
    fn ranges_from(&self, tier: Tier, bytes: usize) -> impl Iterator<Item = Block> {
        self.by_size[tier as usize]
            .above((bytes as u128) << 64)
            .map(|(key, ())| {
                let (bytes, start) = ((key >> 64) as usize, key as usize);
                Block {
                    start,
                    end: start + bytes,
                }
            })
    }

    fn best_fit(
        &self,
        tier: Tier,
        request: &Request,
        is_allowed: impl Fn(&Block) -> bool,
    ) -> Option<Block> {
        if tier == Tier::Unpooled {
            return None;
        }
        let from = |bytes| self.ranges_from(tier, bytes).filter(&is_allowed);
        let mut close_fits = from(request.block_bytes()).take(CLOSE_FITS);
        (close_fits.find(|range| request.block_from(range.start).end <= range.end))
            .or_else(|| from(request.padded_bytes()).next())
    }

    fn slab_of(&self, block: Block) -> Slab {
        self.slab_holding(block.start).expect("blocks lie in slabs")
    }

    /// Takes `block` out of the free `range`. What it calls is inlined for the floor of `map_small`.
    fn cut(&mut self, range: Block, block: Block) {
        let slab = self.slab_of(range);
        self.remove_range(slab, range);
        self.add_range(
            slab,
            Block {
                end: block.start,
                ..range
            },
        );
        self.add_range(
            slab,
            Block {
                start: block.end,
                ..range
            },
        );
    }

    #[inline(always)]
    fn add_range(&mut self, slab: Slab, range: Block) {
        if range.start < range.end {
            self.free.insert(range.start, range.end);
            self.by_size[slab.tier as usize].insert(size_key(range), ());
            self.idle_bytes += if range == slab.whole {
                range.bytes()
            } else {
                0
            };
        }
    }

    #[inline(always)]
    fn remove_range(&mut self, slab: Slab, range: Block) {
        self.free.remove(range.start);
        self.by_size[slab.tier as usize].remove(size_key(range));
        self.idle_bytes -= if range == slab.whole {
            range.bytes()
        } else {
            0
        };
    }

    /// Takes back the blocks, which no unfinished work uses.
    pub(super) fn release(&mut self, blocks: &mut [Block]) {
        // A construct releases its last block first.
        blocks.sort_unstable_by_key(|block| Reverse(block.start));
        for run in blocks.chunk_by(|block, next| next.end == block.start) {
            let (mut start, end) = (run[run.len() - 1].start, run[0].end);
            // Slabs may touch too.
            while start < end {
                let slab = self.slab_of(Block { start, end });
                let part = Block {
                    start,
                    end: end.min(slab.whole.end),
                };
                self.release_in(slab, part);
                start = part.end;
            }
        }
    }

    fn release_in(&mut self, slab: Slab, mut block: Block) {
        if slab.tier == Tier::Unpooled {
            return self.discard(slab);
        }
        for (start, end) in self.free.neighbours(block.start).into_iter().flatten() {
            let touches = end == block.start || start == block.end;
            if touches && slab.whole.start <= start && end <= slab.whole.end {
                self.remove_range(slab, Block { start, end });
                block = Block {
                    start: start.min(block.start),
                    end: end.max(block.end),
                };
            }
        }
        // One small slab is always kept, or every construct would call the driver.
        let cap = self.limits.cap.max(SMALL_SLAB_BYTES.0);
        if block == slab.whole && self.idle_bytes + block.bytes() > cap {
            let excess = self.idle_bytes + block.bytes() - cap;
            if block.bytes() > cap {
                return self.discard(slab);
            }
            self.discard_idle(&POOLED, excess, |_| true);
        }
        self.add_range(slab, block);
    }

    /// The slab has no recorded range.
    fn discard(&mut self, slab: Slab) {
        self.slabs.remove(slab.whole.start);
        self.small_slab_bytes -= if slab.tier == Tier::Small {
            slab.whole.bytes()
        } else {
            0
        };
        self.surplus.push(slab.whole);
    }

    /// Makes surplus of the unwanted idle slabs until that is `bytes`, and says how much it is.
    fn discard_idle(
        &mut self,
        tiers: &[Tier],
        bytes: usize,
        is_unwanted: impl Fn(usize) -> bool,
    ) -> usize {
        let ranges = tiers.iter().flat_map(|&tier| self.ranges_from(tier, 0));
        let idle =
            ranges.filter_map(|range| Some(self.slab_of(range)).filter(|slab| slab.whole == range));
        let mut discarded = 0;
        let is_needed = |slab: &Slab| {
            discarded += slab.whole.bytes();
            discarded - slab.whole.bytes() < bytes
        };
        let chosen: Vec<_> = idle
            .filter(|slab| is_unwanted(slab.whole.bytes()))
            .take_while(is_needed)
            .collect();
        for &slab in &chosen {
            self.remove_range(slab, slab.whole);
            self.discard(slab);
        }
        chosen.iter().map(|slab| slab.whole.bytes()).sum()
    }

    pub(super) fn discard_all_idle(&mut self) {
        self.discard_idle(&POOLED, usize::MAX, |_| true);
    }

    /// The smallest slab that serves the request, wherever the driver puts it.
    pub(super) fn least_slab(&self, request: &Request) -> usize {
        let slack = request.alignment.saturating_sub(self.slab_alignment);
        let padding = request.block_from(0).start % self.slab_alignment + slack;
        match self.tier_of(request) {
            // To the byte, for valgrind.
            Tier::Unpooled => padding + request.exact_bytes(),
            _ => padding + request.block_bytes(),
        }
    }

    /// The size of slab to get for a request that found no room. Idle slabs that this one makes
    /// needless become surplus.
    pub(super) fn prepare_to_grow(&mut self, request: &Request) -> usize {
        let (least, bytes) = (self.least_slab(request), request.block_bytes());
        match self.tier_of(request) {
            Tier::Unpooled => least,
            Tier::Small => (3 * self.small_slab_bytes)
                .clamp(SMALL_SLAB_BYTES.0, SMALL_SLAB_BYTES.1)
                .max(least),
            Tier::Large => {
                let is_outgrown = |size| size < least && may_serve(least, size);
                let outgrown = self.discard_idle(&[Tier::Large], least, is_outgrown);
                // An array that has outgrown its slab is likely to grow again.
                let headroom = (outgrown.min(bytes) / 8).next_multiple_of(GRANULE);
                // Blocks with a large alignment share the padding.
                let padding = least - bytes;
                least + headroom + 8 * padding / bytes * bytes
            }
        }
    }

    /// Takes a new slab for `claims[0]`, and places that one at least.
    pub(super) fn grow(&mut self, whole: Block, claims: &mut [Claim]) {
        let tier = self.tier_of(&claims[0].request);
        self.slabs.insert(whole.start, (whole.end, tier));
        if tier == Tier::Unpooled {
            claims[0].settle(claims[0].request.block_from(whole.start), None);
            claims[0].block = whole;
            return;
        }
        self.small_slab_bytes += if tier == Tier::Small {
            whole.bytes()
        } else {
            0
        };
        self.add_range(Slab { whole, tier }, whole);
        // A pack that does not include it could take the room that it needs.
        if claims[0].request.bytes <= self.largest_packed() {
            self.place(claims);
        }
        if !claims[0].is_placed() {
            self.place_in(whole, &mut claims[0]);
        }
    }
}
