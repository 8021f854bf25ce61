//! Exchanges between lanes through the LDS crossbar. An inactive lane gives 0.

use crate::LANES;
use crate::fault::{Cause, Outcome};
use crate::instruction::Permutation;
use crate::wave::{Wave, lanes_of, update_row};

pub(super) fn execute(wave: &mut Wave, to: u16, from: u16, pattern: &Permutation) -> Outcome {
    let exec = wave.exec();
    let value = |lane: usize| {
        if exec >> lane & 1 != 0 {
            wave.row(from)[lane]
        } else {
            0
        }
    };
    let addressed = |address, offset, lane: usize| {
        wave.row(address)[lane].wrapping_add(offset) as usize / 4 % LANES
    };
    let mut results = [0; LANES];
    for lane in lanes_of(exec) {
        match *pattern {
            Permutation::Gather { address, offset } => {
                results[lane] = value(addressed(address, offset, lane))
            }
            Permutation::Scatter { address, offset } => {
                results[addressed(address, offset, lane)] = value(lane)
            }
            Permutation::Swizzle(control) => {
                results[lane] = value(swizzle(control as usize, lane)?)
            }
        }
    }
    update_row(wave.row_mut(to), exec, |lane, _| results[lane]);
    Ok(())
}

fn swizzle(control: usize, lane: usize) -> Result<usize, Cause> {
    match control {
        ..0x8000 => {
            let [and, or, xor] = [0, 5, 10].map(|shift| control >> shift & 31);
            Ok(lane & 32 | (lane & and | or) ^ xor)
        }
        0x8000..0xc000 => Ok(lane & !3 | control >> (2 * (lane & 3)) & 3),
        _ => Err(Cause::Unsupported(
            "the rotate and FFT modes of ds_swizzle_b32".to_owned(),
        )),
    }
}
