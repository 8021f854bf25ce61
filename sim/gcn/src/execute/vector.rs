//! Vector arithmetic: gather the sources, compute a range of lanes, write the active ones.

use std::ops::Range;

use half::f16;

use crate::LANES;
use crate::instruction::{Dpp, EXEC, FIRST_AGPR, M0, Operand, Rest, Source, Vector};
use crate::opcodes::Lanes;
use crate::value::{Type, Value};
use crate::wave::{Wave, lanes_of, span, update_row};

/// The bit of M0 that makes the destination indexed; the sources' bits come before it.
const DESTINATION: usize = 3;

/// Temporaries that outlive instructions, so that none has to clear them.
pub(crate) struct Workspace {
    sources: [Lanes; 4],
    results: [Lanes; 2],
    pub(super) addresses: [Lanes; 2],
    /// Up to four words for each lane, on their way to or from memory.
    pub(super) bytes: [u8; 16 * LANES],
}

impl Workspace {
    pub fn new() -> Box<Self> {
        let lanes = [0; LANES];
        Box::new(Self {
            sources: [lanes; 4],
            results: [lanes; 2],
            addresses: [lanes; 2],
            bytes: [0; 16 * LANES],
        })
    }

    pub(super) fn execute(&mut self, wave: &mut Wave, vector: &Vector) {
        let (active, flags) = self.compute(wave, vector, 0);
        write(wave, vector, &self.results[0], active);
        if vector.op.sets_flag {
            wave.set_pair(vector.flags_to, flags & active);
            if vector.also_sets_exec {
                wave.set_pair(EXEC, flags & active);
            }
        }
    }

    pub(super) fn execute_pair(&mut self, wave: &mut Wave, pair: &[Vector; 2]) {
        let (active, _) = self.compute(wave, &pair[0], 0);
        self.compute(wave, &pair[1], 1);
        for (vector, results) in pair.iter().zip(&self.results) {
            write(wave, vector, results, active);
        }
    }

    /// Fills `results[slot]`, and returns the lanes to write and their flags.
    fn compute(&mut self, wave: &Wave, vector: &Vector, slot: usize) -> (u64, u64) {
        let mut active = wave.exec();
        let lanes = span(active);
        for (index, (&kind, values)) in vector.op.sources.iter().zip(&mut self.sources).enumerate()
        {
            let source = &vector.sources[index];
            let operand = match source.operand {
                Operand::Vgpr(register) => Operand::Vgpr(indexed(wave, register, index)),
                other => other,
            };
            gather(wave, operand, kind, values, lanes.clone());
            modify(source, kind, &mut values[lanes.clone()]);
        }
        if let Some(dpp) = &vector.dpp {
            active = cross_lanes(dpp, &mut self.sources[0], active);
        }
        let results = &mut self.results[slot];
        let flags = (vector.op.compute)(&self.sources, results, lanes.clone());
        if let Some(kind) = vector.op.result
            && (vector.clamp || vector.scale.is_some())
        {
            results[lanes]
                .iter_mut()
                .for_each(|result| *result = adjust(vector, kind, *result));
        }
        (active, flags)
    }
}

fn indexed(wave: &Wave, register: u16, operand: usize) -> u16 {
    if !wave.indexing || wave.sgpr(M0) >> (12 + operand) & 1 == 0 {
        return register;
    }
    (register + (wave.sgpr(M0) & 0xff) as u16) % (2 * FIRST_AGPR)
}

#[inline]
fn gather(wave: &Wave, operand: Operand, kind: Type, values: &mut Lanes, lanes: Range<usize>) {
    match (operand, kind) {
        (_, Type::Lane) => lanes.for_each(|lane| values[lane] = lane as u64),
        (_, Type::Flag) => {
            let mask = wave.read(operand);
            lanes.for_each(|lane| values[lane] = mask >> lane & 1);
        }
        (Operand::Vgpr(register), _) if kind.is_wide() => {
            let (low, high) = (wave.row(register), wave.row(register + 1));
            lanes
                .for_each(|lane| values[lane] = u64::from(low[lane]) | u64::from(high[lane]) << 32);
        }
        (Operand::Vgpr(register), _) => {
            let row = wave.row(register);
            lanes.for_each(|lane| values[lane] = row[lane].into());
        }
        _ => values[lanes].fill(wave.read(operand)),
    }
}

#[inline]
fn modify(source: &Source, kind: Type, values: &mut [u64]) {
    if let Some(field) = source.field {
        let unused = 64 - field.bits;
        for value in &mut *values {
            let top = *value >> field.shift << unused;
            *value = if source.sign_extend {
                (top as i64 >> unused) as u64
            } else {
                top >> unused
            };
            if source.widen {
                *value = f16::unpack(*value).to_f32().pack();
            }
        }
    }
    if source.abs || source.neg {
        let sign = |wanted: bool| u64::from(wanted) << (kind.bits() - 1);
        let (cleared, flipped) = (sign(source.abs), sign(source.neg));
        values
            .iter_mut()
            .for_each(|value| *value = *value & !cleared ^ flipped);
    }
}

/// Moves `values` between lanes, and returns the lanes that still write.
fn cross_lanes(dpp: &Dpp, values: &mut Lanes, exec: u64) -> u64 {
    let before = *values;
    let mut active = exec & dpp.enabled;
    for lane in lanes_of(active) {
        match dpp.origins[lane].filter(|origin| exec >> origin & 1 != 0) {
            Some(origin) => values[lane] = before[usize::from(origin)],
            None if dpp.zero_fill => values[lane] = 0,
            None => active &= !(1 << lane),
        }
    }
    active
}

/// Applies the output modifiers: a float is scaled and clamped to 0..1, and an integer saturates.
fn adjust(vector: &Vector, kind: Type, result: u64) -> u64 {
    let float = |value: f64| match value * vector.scale.unwrap_or(1.0) {
        value if !vector.clamp => value,
        value if value > 0.0 => value.min(1.0),
        _ => 0.0,
    };
    let saturate = |low: i64, high: i64| match vector.clamp {
        true => (result as i64).clamp(low, high) as u64,
        false => result,
    };
    match kind {
        Type::F16 => f16::from_f64(float(f16::unpack(result).into())).pack(),
        Type::F32 => (float(f32::unpack(result).into()) as f32).pack(),
        Type::F64 => float(f64::unpack(result)).pack(),
        Type::U16 => saturate(0, u16::MAX.into()),
        Type::I16 => saturate(i16::MIN.into(), i16::MAX.into()),
        Type::U32 => saturate(0, u32::MAX.into()),
        Type::I32 => saturate(i32::MIN.into(), i32::MAX.into()),
        _ => result,
    }
}

fn write(wave: &mut Wave, vector: &Vector, results: &Lanes, active: u64) {
    let Some(kind) = vector.op.result else { return };
    let to = indexed(wave, vector.to, DESTINATION);
    if let Some((field, rest)) = vector.part {
        let unused = 32 - field.bits;
        return update_row(wave.row_mut(to), active, |lane, old| {
            let value = results[lane] as u32;
            match rest {
                Rest::Zero => value << field.shift & field.mask(),
                Rest::Sign => (((value << unused) as i32 >> unused) as u32) << field.shift,
                Rest::Kept => value << field.shift & field.mask() | old & !field.mask(),
            }
        });
    }
    update_row(wave.row_mut(to), active, |lane, _| results[lane] as u32);
    if kind.is_wide() {
        update_row(wave.row_mut(to + 1), active, |lane, _| {
            (results[lane] >> 32) as u32
        });
    }
}
