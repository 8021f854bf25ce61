//! Recognises a wavefront that spins for ever, by running a copy of it.

use crate::execute::{self, Spaces, Work, Workspace};
use crate::wave::{State, Wave};
use crate::{Memory, Program};

/// The longest loop that is recognised, in instructions.
const LONGEST_LOOP: usize = 2000;

/// Whether the wavefront comes back to its present state without changing any memory.
pub(crate) fn is_endless(
    wave: &Wave,
    program: &Program,
    memory: &mut dyn Memory,
    lds: &[u8],
    private_size: usize,
    workspace: &mut Workspace,
) -> bool {
    let (mut copy, mut lds_copy) = (wave.clone(), lds.to_vec());
    let mut spaces = Spaces {
        global: &mut Unchanging(memory),
        lds: &mut lds_copy,
        private_size,
        checking: None,
    };
    for _ in 0..LONGEST_LOOP {
        let outcome = execute::run(
            &mut copy,
            program,
            &mut spaces,
            workspace,
            &mut Work::default(),
            1,
        );
        if outcome.is_err() || copy.state != State::Ready || spaces.lds != lds {
            return false;
        }
        if copy.pc == wave.pc && copy == *wave {
            return true;
        }
    }
    false
}

/// Refuses any access that would change the memory.
struct Unchanging<'a>(&'a mut dyn Memory);

impl Memory for Unchanging<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.0.read(address, bytes)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        let mut old = vec![0; bytes.len()];
        self.read(address, &mut old).filter(|()| old == bytes)
    }

    fn update(&mut self, address: u64, size: usize, change: &dyn Fn(u64) -> u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes[..size])?;
        let old = u64::from_le_bytes(bytes);
        (change(old).to_le_bytes()[..size] == bytes[..size]).then_some(old)
    }
}
