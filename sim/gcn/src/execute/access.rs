//! Loads, stores and atomics of a whole wavefront.

use omptarget_sim_core::memory::POISON;

use super::{Spaces, Workspace};
use crate::LANES;
use crate::descriptor::PER_LANE_BUFFER;
use crate::fault::{Cause, Outcome, Request, Use};
use crate::instruction::{Access, Instruction, PRIVATE_APERTURE, SHARED_APERTURE, Space, Transfer};
use crate::opcodes::Lanes;
use crate::wave::{Wave, has_gaps, lanes_of, span, update_row};

pub(super) fn scalar_load(
    wave: &mut Wave,
    instruction: &Instruction,
    spaces: &mut Spaces<'_>,
    to: u8,
    words: usize,
    address: u64,
) -> Outcome {
    let request = Request {
        usage: Use::Read,
        address,
        size: 4 * words,
    };
    if !address.is_multiple_of(4) {
        return Err(Cause::Misaligned(request).into());
    }
    // Compilers round an aligned load up to a power of two of words, so its end may
    // lie past the object without any fault of the program.
    let needed = match words {
        4.. if address.is_multiple_of(request.size as u64) => request.size / 2 + 4,
        _ => request.size,
    };
    if let Some(checking) = &mut spaces.checking {
        checking.show_scalar_load(wave, instruction, spaces.global, address, needed);
    }
    let mut loaded = [POISON.to_le_bytes(); 16];
    let bytes = loaded.as_flattened_mut();
    (needed..=request.size)
        .rev()
        .step_by(4)
        .find_map(|size| spaces.global.read(address, &mut bytes[..size]))
        .ok_or(Cause::Refused(request))?;
    for (register, word) in (to..).zip(&loaded[..words]) {
        wave.set_sgpr(register, u32::from_le_bytes(*word));
    }
    Ok(())
}

pub(super) fn execute(
    wave: &mut Wave,
    instruction: &Instruction,
    spaces: &mut Spaces<'_>,
    workspace: &mut Workspace,
    accesses: &[Access],
) -> Outcome {
    if wave.exec() == 0 {
        return Ok(());
    }
    for (access, addresses) in accesses.iter().zip(&mut workspace.addresses) {
        locate(wave, access, addresses)?;
    }
    for (access, addresses) in accesses.iter().zip(&workspace.addresses) {
        if !move_stack_rows(wave, spaces, access, addresses)? {
            if let Some(checking) = &mut spaces.checking {
                let memory = (&mut *spaces.global as _, &*spaces.lds);
                checking.show_access(wave, instruction, memory, access, addresses);
            }
            transfer(wave, spaces, access, addresses, &mut workspace.bytes)?;
        }
    }
    Ok(())
}

/// Finds each active lane's flat address.
fn locate(wave: &Wave, access: &Access, addresses: &mut Lanes) -> Outcome {
    let lanes = span(wave.exec());
    let low = access
        .address
        .map_or(&[0; LANES], |register| wave.row(register));
    let (aperture, base) = match access.space {
        Space::Flat | Space::Global { base: None } => {
            let high = access
                .address
                .map_or(&[0; LANES], |register| wave.row(register + 1));
            for lane in lanes {
                let address = u64::from(low[lane]) | u64::from(high[lane]) << 32;
                addresses[lane] = address.wrapping_add_signed(access.offset);
            }
            return Ok(());
        }
        Space::Global { base: Some(base) } => {
            let base = wave.pair(base).wrapping_add_signed(access.offset);
            lanes.for_each(|lane| addresses[lane] = base.wrapping_add(low[lane].into()));
            return Ok(());
        }
        Space::Lds => (SHARED_APERTURE, 0),
        Space::Scratch { base } => (PRIVATE_APERTURE, base.map_or(0, |base| wave.sgpr(base))),
        Space::Buffer {
            resource,
            wave_offset,
        } => {
            if wave.sgpr(resource + 3) & PER_LANE_BUFFER == 0 {
                return Err(
                    Cause::Unsupported("buffer resources other than the stack".to_owned()).into(),
                );
            }
            // These two count the bytes of all lanes.
            let bytes = wave
                .sgpr(resource)
                .wrapping_add(wave.read(wave_offset) as u32);
            (PRIVATE_APERTURE, bytes / LANES as u32)
        }
    };
    let base = base.wrapping_add(access.offset as u32);
    lanes.for_each(|lane| {
        addresses[lane] = aperture << 32 | u64::from(base.wrapping_add(low[lane]))
    });
    Ok(())
}

/// Handles the commonest access of unoptimised code, whole words at the same place in every
/// lane's stack, by copying rows. Returns whether this was one.
fn move_stack_rows(
    wave: &mut Wave,
    spaces: &Spaces<'_>,
    access: &Access,
    addresses: &Lanes,
) -> Outcome<bool> {
    let exec = wave.exec();
    let address = addresses[span(exec).start];
    let applies = address >> 32 == PRIVATE_APERTURE
        && address.is_multiple_of(4)
        && access.size >= 4
        && (addresses[span(exec)]
            .iter()
            .fold(0, |differs, other| differs | other ^ address)
            == 0
            || lanes_of(exec).all(|lane| addresses[lane] == address));
    let (usage, register) = match access.transfer {
        Transfer::Load { to, .. } if applies => (Use::Read, to),
        Transfer::Store { from, .. } if applies => (Use::Write, from),
        _ => return Ok(false),
    };
    let first = spaces.reach(
        &mut wave.scratch,
        Request {
            usage,
            address,
            size: access.size,
        },
    )? / 4;
    let mut scratch = std::mem::take(&mut wave.scratch);
    for (register, slot) in (register..).zip(&mut scratch[first..first + access.size / 4]) {
        let row = wave.row_mut(register);
        let (to, from) = if usage == Use::Read {
            (row, slot)
        } else {
            (slot, row)
        };
        update_row(to, exec, |lane, _| from[lane]);
    }
    wave.scratch = scratch;
    Ok(true)
}

fn transfer(
    wave: &mut Wave,
    spaces: &mut Spaces<'_>,
    access: &Access,
    addresses: &Lanes,
    bytes: &mut [u8],
) -> Outcome {
    let (exec, size) = (wave.exec(), access.size);
    let lanes = span(exec);
    let place = |lane: usize| lane * size..(lane + 1) * size;
    // Neighbouring elements are tried as one access. If that is refused, each lane has its turn.
    let first = addresses[lanes.start];
    let adjacent = first >> 32 != PRIVATE_APERTURE
        && !has_gaps(exec)
        && addresses[lanes.clone()]
            .windows(2)
            .all(|pair| pair[1].wrapping_sub(pair[0]) == size as u64);
    let all = lanes.start * size..lanes.end * size;

    match access.transfer {
        Transfer::Load { to, signed, half } => {
            if !adjacent
                || spaces
                    .read((&mut wave.scratch, 0), first, &mut bytes[all])
                    .is_err()
            {
                for lane in lanes_of(exec) {
                    let outcome = spaces.read(
                        (&mut wave.scratch, lane),
                        addresses[lane],
                        &mut bytes[place(lane)],
                    );
                    outcome.map_err(|cause| cause.in_lane(lane))?;
                }
            }
            for (register, word) in (to..).zip(0..size / 4) {
                let words = bytes.as_chunks().0;
                update_row(wave.row_mut(register), exec, |lane, _| {
                    u32::from_le_bytes(words[lane * (size / 4) + word])
                });
            }
            if size < 4 {
                update_row(wave.row_mut(to), exec, |lane, old| {
                    let value = extend(&bytes[place(lane)], signed);
                    half.map_or(value, |half| {
                        value << half.shift & half.mask() | old & !half.mask()
                    })
                });
            }
        }
        Transfer::Store { from, shift } => {
            for (register, word) in (from..).zip(0..size / 4) {
                let (row, words) = (wave.row(register), bytes.as_chunks_mut().0);
                lanes
                    .clone()
                    .for_each(|lane| words[lane * (size / 4) + word] = row[lane].to_le_bytes());
            }
            if size < 4 {
                for lane in lanes {
                    bytes[place(lane)]
                        .copy_from_slice(&(wave.row(from)[lane] >> shift).to_le_bytes()[..size]);
                }
            }
            if !adjacent
                || spaces
                    .write((&mut wave.scratch, 0), first, &bytes[all])
                    .is_err()
            {
                for lane in lanes_of(exec) {
                    let outcome = spaces.write(
                        (&mut wave.scratch, lane),
                        addresses[lane],
                        &bytes[place(lane)],
                    );
                    outcome.map_err(|cause| cause.in_lane(lane))?;
                }
            }
        }
        Transfer::Atomic {
            op,
            data,
            second,
            to,
        } => {
            for lane in lanes_of(exec) {
                let (data, second) = (wave.lane_pair(data, lane), wave.lane_pair(second, lane));
                let outcome =
                    spaces.update((&mut wave.scratch, lane), addresses[lane], size, &|old| {
                        op(old, data, second)
                    });
                let old = outcome.map_err(|cause| cause.in_lane(lane))?;
                let Some(to) = to else { continue };
                for word in 0..size as u16 / 4 {
                    wave.row_mut(to + word)[lane] = (old >> (32 * word)) as u32;
                }
            }
        }
    }
    Ok(())
}

/// Widens one or two bytes to a word.
fn extend(bytes: &[u8], signed: bool) -> u32 {
    let negative = signed && bytes.last().is_some_and(|&top| top >= 0x80);
    bytes
        .iter()
        .rfold(if negative { u32::MAX } else { 0 }, |word, &byte| {
            word << 8 | u32::from(byte)
        })
}
