//! An opcode split at its dots.

use super::{Lowered, Refusal};
use crate::syntax::{Space, Type};

/// Every modifier that some decoder heeds, or that cannot change a result here. Any other makes
/// the instruction unsupported, so that none is ignored by accident.
const KNOWN_MODIFIERS: &str = "\
    rn rz rm rp rni rzi rmi rpi ftz sat approx full NaN \
    lo hi wide cc shiftamt l r wrap clamp \
    eq ne lt le gt ge ls hs equ neu ltu leu gtu geu num nan \
    finite infinite number notanumber normal subnormal \
    add and or xor min max inc dec exch cas noftz \
    v2 v4 v8 to uni idx sync aligned warp up down bfly all any ballot \
    volatile weak relaxed acquire release acq_rel sc cta cluster gpu sys gl \
    nc ca cg cs lu cv wb wt L1 L2";

pub struct Opcode<'a> {
    pub name: &'a str,
    pub types: Vec<Type>,
    pub space: Space,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.split('.');
        let mut opcode = Self {
            name: parts.next()?,
            types: Vec::new(),
            space: Space::Generic,
            modifiers: Vec::new(),
        };
        for part in parts {
            if let Some(ty) = Type::named(part) {
                opcode.types.push(ty);
            } else if let Some(space) = Space::named(part) {
                opcode.space = space;
            } else if KNOWN_MODIFIERS.split(' ').any(|known| known == part) {
                opcode.modifiers.push(part);
            } else if !part.starts_with("L1::") && !part.starts_with("L2::") {
                return None;
            }
        }
        Some(opcode)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The modifier at `index`, not counting types and spaces, or the empty string.
    pub fn modifier(&self, index: usize) -> &'a str {
        self.modifiers.get(index).copied().unwrap_or_default()
    }

    /// The value of the first choice that the opcode has.
    pub fn pick<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        choices
            .iter()
            .find(|(modifier, _)| self.has(modifier))
            .map(|&(_, value)| value)
    }

    /// The last type, which is that of the sources.
    pub fn ty(&self) -> Lowered<Type> {
        self.types.last().copied().ok_or(Refusal::Unsupported)
    }
}
