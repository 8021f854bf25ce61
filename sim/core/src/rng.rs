//! Seeded choices.

/// A SplitMix64 generator. It is spelled out so that a seed means the same in every build.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// A number in `0..bound`, or 0 if `bound` is 0.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// How many instructions a warp runs before another has a turn. Short turns expose races,
    /// and long ones keep the simulator fast.
    pub fn turn_length(&mut self) -> u32 {
        let longest = [8, 64, 512, 4096][self.below(4)];
        1 + self.below(longest) as u32
    }
}
