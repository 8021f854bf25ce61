//! NVIDIA's ELF files. NVIDIA does not document them; the tests compare with `ptxas -v`.

use crate::elf::Elf;
use crate::error::{ImageError, Result};
use crate::target::{Code, Processor, Reach, Sm, Target};
use crate::{Argument, ArgumentKind, Kernel};
use std::collections::HashMap;

pub const MACHINE: u16 = 190;

/// In a symbol's `st_other`: the function is a kernel.
const ENTRY_POINT: u8 = 0x10;

// Attributes of `.nv.compat`.
const ARCHITECTURE_SPECIFIC: u8 = 0x09;
// Attributes of `.nv.info`, each for the symbol that it names.
const FRAME_SIZE: u8 = 0x11;
const STACK_SIZE: u8 = 0x12;
const REGISTER_COUNT: u8 = 0x2f;
// Attributes of `.nv.info.<kernel>`.
const MAX_THREADS: u8 = 0x05;
/// The driver's functions that the kernel can reach, which the linker lists by symbol.
const EXTERNALS: u8 = 0x0f;
const PARAMETER: u8 = 0x17;
const PARAMETER_BYTES: u8 = 0x19;
const LARGE_PARAMETER: u8 = 0x45;

pub fn target(elf: &Elf<'_>) -> Result<Target> {
    let flags = elf.flags();
    let (number, specific) = match elf.identity().abi_version {
        7 => (flags & 0xff, flags & 0x800 != 0),
        8 => {
            let attributes = attributes(elf.section(".nv.compat"))?;
            (
                flags >> 8 & 0xff,
                attributes.contains(&(ARCHITECTURE_SPECIFIC, &[1, 0])),
            )
        }
        other => {
            return Err(ImageError::Unsupported(format!(
                "cubin ABI version {other}"
            )));
        }
    };
    let reach = if specific {
        Reach::Exact
    } else {
        Reach::AllLater
    };
    let sm = Sm {
        number: number as u16,
        reach,
    };
    Ok(Target {
        processor: Processor::Cuda(Some(sm)),
        code: Code::Machine,
    })
}

pub fn kernels<'a>(elf: &Elf<'a>) -> Result<Vec<Kernel<'a>>> {
    let sections: HashMap<_, _> = elf
        .sections()
        .map(|(name, size, contents)| (name, (size, contents)))
        .collect();
    let section = |prefix, kernel| {
        sections
            .get(format!("{prefix}{kernel}").as_bytes())
            .copied()
            .unwrap_or_default()
    };
    let mut by_symbol = HashMap::new();
    for (attribute, value) in attributes(elf.section(".nv.info"))? {
        if matches!(attribute, STACK_SIZE | REGISTER_COUNT) {
            by_symbol.insert((attribute, word(value, 0)? as usize), word(value, 1)?);
        }
    }

    let print = elf.undefined_symbol("vprintf")?;
    let functions = elf.symbols(object::elf::STT_FUNC)?.into_iter();
    functions
        .filter(|symbol| symbol.entry.st_other & ENTRY_POINT != 0)
        .map(|symbol| {
            let stack = by_symbol.get(&(STACK_SIZE, symbol.index)).copied();
            let mut kernel = Kernel {
                name: symbol.name,
                argument_bytes: Some(0),
                registers: by_symbol.get(&(REGISTER_COUNT, symbol.index)).copied(),
                shared_bytes: section(".nv.shared.", symbol.name).0.try_into().ok(),
                stack_bytes: stack.filter(|&bytes| bytes != u32::MAX),
                dynamic_stack: stack == Some(u32::MAX),
                warp_size: Some(32),
                ..Kernel::default()
            };
            read_kernel_attributes(&mut kernel, section(".nv.info.", symbol.name).1, print)?;
            Ok(kernel)
        })
        .collect()
}

/// The sum of all functions' frames, if the linker could not size some kernel's stack.
pub fn unsized_stack(elf: &Elf<'_>) -> Result<Option<u64>> {
    let (mut frames, mut is_unsized) = (0, false);
    for (attribute, value) in attributes(elf.section(".nv.info"))? {
        match attribute {
            FRAME_SIZE => frames += u64::from(word(value, 1)?),
            STACK_SIZE => is_unsized |= word(value, 1)? == u32::MAX,
            _ => {}
        }
    }
    Ok(is_unsized.then_some(frames))
}

/// `print` is the symbol of the driver's `vprintf`.
fn read_kernel_attributes(
    kernel: &mut Kernel<'_>,
    section: &[u8],
    print: Option<usize>,
) -> Result<()> {
    let mut arguments = Vec::new();
    for (attribute, value) in attributes(section)? {
        match (attribute, value) {
            (MAX_THREADS, _) => {
                let [x, y, z] = [word(value, 0)?, word(value, 1)?, word(value, 2)?];
                kernel.max_threads = Some(x.saturating_mul(y).saturating_mul(z));
            }
            (EXTERNALS, _) => {
                let mut symbols = value.as_chunks().0.iter();
                kernel.may_print |=
                    symbols.any(|&symbol| print == Some(u32::from_le_bytes(symbol) as usize));
            }
            (PARAMETER_BYTES, &[low, high]) => {
                kernel.argument_bytes = Some(u16::from_le_bytes([low, high]).into());
            }
            (PARAMETER | LARGE_PARAMETER, _) => {
                let shape = word(value, 2)?;
                let size = if attribute == PARAMETER {
                    shape >> 18
                } else {
                    shape & 0xffff
                };
                let offset = word(value, 1)? >> 16;
                arguments.push(Argument {
                    offset,
                    size,
                    kind: ArgumentKind::Unknown,
                });
            }
            _ => {}
        }
    }
    arguments.sort_by_key(|argument| argument.offset);
    kernel.arguments = Some(arguments);
    Ok(())
}

fn cut_short() -> ImageError {
    ImageError::damaged("cubin", "an attribute is cut short")
}

/// Splits a section into records: a format, an attribute, and either a value or a value's length.
fn attributes(mut section: &[u8]) -> Result<Vec<(u8, &[u8])>> {
    const SIZED: u8 = 4;
    let mut attributes = Vec::new();
    while !section.is_empty() {
        let (head, rest) = section.split_first_chunk::<4>().ok_or_else(cut_short)?;
        let value;
        (value, section) = if head[0] == SIZED {
            let length = u16::from_le_bytes([head[2], head[3]]);
            rest.split_at_checked(length.into()).ok_or_else(cut_short)?
        } else {
            (&head[2..], rest)
        };
        attributes.push((head[1], value));
    }
    Ok(attributes)
}

fn word(value: &[u8], index: usize) -> Result<u32> {
    value
        .as_chunks()
        .0
        .get(index)
        .copied()
        .map(u32::from_le_bytes)
        .ok_or_else(cut_short)
}
