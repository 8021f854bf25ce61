//! Checks the decoder against `llvm-objdump`: mnemonics, lengths and registers.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use omptarget_sim_core::Rng;
use omptarget_testkit::{build_dir, execute, tempdir};

use super::decode;
use crate::Processor;
use crate::instruction::*;
use crate::value::Type;

/// Registers in one numbering: scalar from 0, vector from 256, accumulation from 512.
type Registers = Vec<RangeInclusive<u32>>;

struct Listed {
    text: String,
    words: Vec<u32>,
}

fn tool(name: &str, arguments: &[&str], directory: &Path) -> String {
    let outcome = execute(
        Command::new(format!("{name}-22"))
            .args(arguments)
            .current_dir(directory),
    );
    outcome.assert_success().stdout.clone()
}

/// The valid instructions of `code.o`.
fn listing(directory: &Path) -> Vec<Listed> {
    let parse = |line: &str| {
        let (text, comment) = line.strip_prefix('\t')?.split_once("//")?;
        let words = comment
            .split_whitespace()
            .skip(1)
            .map_while(|word| u32::from_str_radix(word, 16).ok());
        let valid = !text.starts_with('.') && !line.contains("/*") && !line.contains("Warning");
        valid.then(|| Listed {
            text: text.trim().to_owned(),
            words: words.collect(),
        })
    };
    tool("llvm-objdump", &["-d", "code.o"], directory)
        .lines()
        .filter_map(parse)
        .collect()
}

fn listed_registers(text: &str) -> Registers {
    let register = |word: &str| {
        let special = match word {
            "vcc" => Some(106..=107),
            "exec" => Some(126..=127),
            _ => [
                ("vcc_lo", 106),
                ("vcc_hi", 107),
                ("m0", 124),
                ("exec_lo", 126),
                ("exec_hi", 127),
            ]
            .iter()
            .find(|entry| entry.0 == word)
            .map(|entry| entry.1..=entry.1),
        };
        special.or_else(|| {
            let base = 256 * "sva".find(word.chars().next()?)? as u32;
            let numbers = word[1..].trim_matches(['[', ']']);
            let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
            Some(base + first.parse::<u32>().ok()?..=base + last.parse::<u32>().ok()?)
        })
    };
    text.split([' ', ',', '|', '-', '(', ')'])
        .filter_map(register)
        .collect()
}

fn sized(operand: Operand, words: usize) -> Registers {
    match operand {
        Operand::Sgpr(register) => vec![register.into()..=u32::from(register) + words as u32 - 1],
        Operand::Vgpr(register) => {
            vec![256 + u32::from(register)..=255 + u32::from(register) + words as u32]
        }
        _ => Vec::new(),
    }
}

fn typed(operand: Operand, kind: Type) -> Registers {
    sized(operand, if kind.is_wide() { 2 } else { 1 })
}

fn of_vector(vector: &Vector) -> Registers {
    let sources = vector
        .sources
        .iter()
        .zip(vector.op.sources)
        .filter(|(_, kind)| **kind != Type::Lane);
    let mut registers: Registers = sources
        .flat_map(|(source, &kind)| typed(source.operand, kind))
        .collect();
    registers.extend(
        vector
            .op
            .result
            .into_iter()
            .flat_map(|kind| typed(Operand::Vgpr(vector.to), kind)),
    );
    if vector.op.sets_flag {
        registers.extend(sized(Operand::Sgpr(vector.flags_to), 2));
    }
    registers
}

fn of_access(access: &Access, name: &str) -> Registers {
    let (address_words, scalars) = match access.space {
        Space::Flat | Space::Global { base: None } => (2, Vec::new()),
        Space::Global { base: Some(base) } => (1, sized(Operand::Sgpr(base), 2)),
        Space::Scratch { base: Some(base) } => (1, sized(Operand::Sgpr(base), 1)),
        Space::Buffer {
            resource,
            wave_offset,
        } => (
            1,
            [sized(Operand::Sgpr(resource), 4), sized(wave_offset, 1)].concat(),
        ),
        Space::Lds | Space::Scratch { base: None } => (1, Vec::new()),
    };
    let has_second = ["cmpswap", "cmpst", "mskor"]
        .iter()
        .any(|stem| name.contains(stem));
    let data = match access.transfer {
        Transfer::Load { to: register, .. } | Transfer::Store { from: register, .. } => {
            vec![register]
        }
        Transfer::Atomic {
            data, second, to, ..
        } => [Some(data), to, has_second.then_some(second)]
            .into_iter()
            .flatten()
            .collect(),
    };
    let data = data
        .into_iter()
        .flat_map(|register| sized(Operand::Vgpr(register), access.size.div_ceil(4)));
    let address = access
        .address
        .into_iter()
        .flat_map(|register| sized(Operand::Vgpr(register), address_words));
    data.chain(address).chain(scalars).collect()
}

/// The registers of arithmetic and memory instructions. Others have one or two, in fixed places.
fn decoded_registers(instruction: &Instruction) -> Option<Registers> {
    Some(match &instruction.action {
        Action::Scalar(Scalar { op, to, sources }) => {
            let result = op.result.map(|kind| (Operand::Sgpr(*to), kind));
            sources
                .iter()
                .copied()
                .zip(op.sources.iter().copied())
                .chain(result)
                .flat_map(|(operand, kind)| typed(operand, kind))
                .collect()
        }
        &Action::SaveExec { source, saved, .. } => {
            [sized(source, 2), sized(Operand::Sgpr(saved), 2)].concat()
        }
        &Action::ScalarLoad {
            to,
            words,
            base,
            register,
            ..
        } => [
            sized(Operand::Sgpr(to), words),
            sized(Operand::Sgpr(base), 2),
            sized(register, 1),
        ]
        .concat(),
        Action::Vector(vector) => of_vector(vector),
        Action::VectorPair(pair) => pair.iter().flat_map(of_vector).collect(),
        Action::Access(access) => of_access(access, &instruction.name),
        Action::AccessPair(pair) => pair
            .iter()
            .flat_map(|access| of_access(access, &instruction.name))
            .collect(),
        _ => return None,
    })
}

fn same_registers(instruction: &Instruction, text: &str) -> bool {
    let Some(decoded) = decoded_registers(instruction) else {
        return true;
    };
    let mut listed = listed_registers(text);
    if text.starts_with("v_div_fmas") {
        listed.push(106..=107);
    }
    let each = |ranges: &Registers| ranges.iter().cloned().flatten().collect::<BTreeSet<_>>();
    // A packed instruction may read only one half of a pair.
    if text.starts_with("v_pk_") {
        return each(&decoded).is_subset(&each(&listed))
            && listed
                .into_iter()
                .all(|mut range| range.any(|register| each(&decoded).contains(&register)));
    }
    each(&decoded) == each(&listed)
}

fn mnemonic(text: &str) -> &str {
    let suffixes = ["_e32", "_e64", "_sdwa", "_dpp"];
    let name = text.split(' ').next().unwrap_or(text);
    suffixes.into_iter().fold(name, str::trim_end_matches)
}

/// Describes each instruction that is decoded differently.
fn disagreements(processor: Processor, listing: &[Listed]) -> Vec<String> {
    let compare = |Listed { text, words }: &Listed| {
        let instruction = decode(processor, words);
        let agrees = instruction.name == mnemonic(text)
            && (!instruction.is_supported()
                || instruction.words == words.len() && same_registers(&instruction, text));
        (!agrees).then(|| {
            format!(
                "{words:08x?}: {text}, not {} {:?}",
                instruction.name,
                decoded_registers(&instruction)
            )
        })
    };
    listing.iter().filter_map(compare).collect()
}

/// For each format: fixed bits, the opcode's place and count, and bits that may vary. The last keep
/// registers even and low, as tuples need.
const FORMATS: [(u64, u32, u64, u64); 23] = [
    (0x8000_0000, 23, 96, 0x001e_9e9e),                      // SOP2
    (0xb000_0000, 23, 29, 0x001e_00ff),                      // SOPK
    (0xbe80_0000, 8, 64, 0x001e_009e),                       // SOP1
    (0xbf00_0000, 16, 32, 0x0000_0e9e),                      // SOPC
    (0xbf80_0000, 16, 32, 0x0000_0001),                      // SOPP
    (0xc000_0000, 18, 256, 0x0000_001c_0002_0c0e),           // SMEM
    (0x0000_0000, 25, 62, 0x003c_3d1e),                      // VOP2
    (0x7e00_0000, 9, 96, 0x003c_011e),                       // VOP1
    (0x7c00_0000, 17, 256, 0x0000_3d1e),                     // VOPC
    (0x0000_00f9, 25, 62, 0x8181_011e_003c_3c00),            // VOP2 with SDWA
    (0x7c00_00f9, 17, 256, 0x8181_9e1e_0000_3c00),           // VOPC with SDWA
    (0x0000_00fa, 25, 62, 0xff00_ff1e_003c_3c00),            // VOP2 with DPP
    (0xd000_0000, 16, 896, 0x0000_011e_0000_001e),           // VOP3 with one source
    (0xd000_0000, 16, 896, 0x0002_3d1e_0000_001e),           // and two
    (0xd000_0000, 16, 896, 0x047a_3d1e_0000_001e),           // and three
    (0xd000_0000, 16, 896, 0x0078_3d1e_0000_1e1e),           // and a flag result
    (0x1802_0100_d380_4000, 16, 128, 0x0400_3c1e_0000_001e), // VOP3P
    (0x0402_0100_d380_0000, 16, 128, 0x0000_3c1e_0000_001e), // MFMA
    (0xd800_0000, 17, 256, 0x1e1e_1e1e_0200_00ff),           // DS
    (0xdc00_0000, 18, 128, 0x1e9e_1e1e_0001_e0ff),           // FLAT
    (0xe000_0000, 18, 128, 0x1e83_1e1e_0000_50ff),           // MUBUF
    (0xe800_0000, 15, 16, 0x0003_1e00_0000_0000),            // MTBUF
    (0xf000_1100, 18, 128, 0x0000_1e1e_0000_0000),           // MIMG
];

/// What LLVM makes of some encodings of every opcode. They are the same for each processor.
fn sample_for(processor: Processor) -> Vec<Listed> {
    let (mut rng, mut source) = (Rng::new(1), String::new());
    for (fixed, place, count, free) in FORMATS {
        for code in 0..count {
            for _ in 0..8 {
                // Whole bytes are left zero at random, since unused fields must be.
                let kept = u64::from_le_bytes(
                    rng.bits()
                        .to_le_bytes()
                        .map(|byte| if byte < 64 { 0 } else { 0xff }),
                );
                let bits = fixed | code << place | rng.bits() & free & kept;
                // A new symbol restarts the disassembler, and s_nop fills up a short instruction.
                let second = if bits >> 32 == 0 && fixed >> 30 != 3 {
                    0xbf80_0000
                } else {
                    bits >> 32
                };
                writeln!(
                    source,
                    "at{}: .long {}, {second}, 0xbf800000",
                    source.len(),
                    bits as u32
                )
                .unwrap();
            }
        }
    }
    let directory = tempdir().unwrap();
    std::fs::write(directory.path().join("code.s"), source).unwrap();
    tool(
        "llvm-mc",
        &[
            "-triple=amdgcn-amd-amdhsa",
            &format!("-mcpu={}", processor.name()),
            "-filetype=obj",
            "code.s",
            "-o",
            "code.o",
        ],
        directory.path(),
    );

    listing(directory.path())
}

fn agrees_with_llvm(processor: Processor, listing: &[Listed]) {
    let supported = listing
        .iter()
        .map(|listed| decode(processor, &listed.words))
        .filter(Instruction::is_supported);
    let names: BTreeSet<_> = supported.map(|instruction| instruction.name).collect();
    assert!(
        names.len() > 800,
        "only {} mnemonics were compared",
        names.len()
    );
    let wrong = disagreements(processor, listing);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_opcode_agrees_with_llvm() {
    let samples = Processor::ALL.map(sample_for);
    for (processor, listing) in Processor::ALL.into_iter().zip(&samples) {
        agrees_with_llvm(processor, listing);
        // What only the other processor has must not run here.
        let own: BTreeSet<_> = listing
            .iter()
            .map(|listed| mnemonic(&listed.text))
            .collect();
        let borrowed: BTreeSet<_> = (samples.iter().flatten())
            .map(|listed| (mnemonic(&listed.text), decode(processor, &listed.words)))
            .filter(|(name, ours)| ours.is_supported() && ours.name == *name && !own.contains(name))
            .map(|(name, _)| name)
            .collect();
        assert!(borrowed.is_empty(), "{processor:?} runs {borrowed:?}");
    }
}

#[test]
fn all_of_rocms_math_library_is_supported() {
    Processor::ALL.into_iter().for_each(supports_math_library);
}

fn supports_math_library(processor: Processor) {
    let directory = tempdir().unwrap();
    let library = build_dir().join("rocm/lib/amdgcn/bitcode/ocml.bc");
    let module = tool(
        "llvm-dis",
        &[library.to_str().unwrap(), "-o", "-"],
        directory.path(),
    );
    std::fs::write(
        directory.path().join("code.ll"),
        module.replace("define linkonce_odr", "define"),
    )
    .unwrap();
    tool(
        "llc",
        &[
            "-O1",
            &format!("-mcpu={}", processor.name()),
            "-filetype=obj",
            "code.ll",
            "-o",
            "code.o",
        ],
        directory.path(),
    );

    let listing = listing(directory.path());
    assert!(
        listing.len() > 10_000,
        "only {} instructions were found",
        listing.len()
    );
    let unsupported = listing
        .iter()
        .filter(|listed| !decode(processor, &listed.words).is_supported());
    let wrong: Vec<_> = unsupported
        .map(|listed| listed.text.clone())
        .chain(disagreements(processor, &listing))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
