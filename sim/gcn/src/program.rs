//! Loaded machine code, decoded as it is reached.

use std::sync::OnceLock;

use crate::{Instruction, Processor, decode};

pub struct Program {
    processor: Processor,
    address: u64,
    words: Vec<u32>,
    decoded: Vec<OnceLock<Box<Instruction>>>,
}

impl Program {
    /// The code `bytes`, as loaded at `address`.
    pub fn new(processor: Processor, address: u64, bytes: &[u8]) -> Self {
        let words: Vec<_> = bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect();
        let decoded = words.iter().map(|_| OnceLock::new()).collect();
        Self {
            processor,
            address,
            words,
            decoded,
        }
    }

    /// The first word of the instruction at `pc`, which has been fetched.
    pub(crate) fn word(&self, pc: u64) -> u32 {
        self.words[((pc - self.address) / 4) as usize]
    }

    #[inline]
    pub(crate) fn fetch(&self, pc: u64) -> Option<&Instruction> {
        let index = (pc.wrapping_sub(self.address) / 4) as usize;
        Some(
            self.decoded
                .get(index)?
                .get_or_init(|| Box::new(decode(self.processor, &self.words[index..]))),
        )
    }
}
