//! From addresses in an image to functions and source lines.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use gimli::{Dwarf, EndianSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol};
use omptarget_sim_core::Frame;
use omptarget_sim_core::check::{ATOMIC_COLUMN, ATOMICS_ARE_MARKED, Hooks, Sites};
use omptarget_sim_gcn::{Position, Positions};

use super::{Elf, Image};

type Lines<'a> = addr2line::Context<EndianSlice<'a, LittleEndian>>;

impl Image {
    pub fn has_marked_atomics(&self) -> bool {
        let elf = Elf::parse(&*self.file).ok();
        let comment = elf
            .as_ref()
            .and_then(|elf| elf.section_by_name(".comment")?.data().ok());
        let mut lines = comment.unwrap_or_default().split(|&byte| byte == 0);
        lines.any(|line| line == ATOMICS_ARE_MARKED.as_bytes())
    }

    pub fn positions(&self, hooks: &Hooks) -> Positions {
        let read = || -> Positions {
            let (base, ranges) = (
                self.base,
                position_ranges(&self.file, self.base, hooks).unwrap_or_default(),
            );
            Arc::new(move |address| {
                let offset = address.wrapping_sub(base);
                let next = ranges.get(ranges.partition_point(|(range, _)| range.end <= offset));
                let holder = next.filter(|(range, _)| range.contains(&offset));
                holder.map_or_else(Position::default, |&(_, position)| position)
            })
        };
        Arc::clone(self.positions.get_or_init(read))
    }

    /// The frames at each of `addresses` in turn, inlined calls included.
    pub fn frames(&self, addresses: impl Iterator<Item = u64>) -> Vec<Frame> {
        let Ok(elf) = Elf::parse(&*self.file) else {
            return Vec::new();
        };
        let lines = line_tables(&elf);
        let frames_at = |address: u64| {
            let offset = address.wrapping_sub(self.base);
            let mut frames = lines
                .as_ref()
                .and_then(|lines| inlined(lines, offset))
                .unwrap_or_default();
            let holds = |symbol: &object::read::elf::ElfSymbol64<'_, '_, _>| {
                offset.wrapping_sub(symbol.address()) < symbol.size()
            };
            let function = elf
                .symbols()
                .find(holds)
                .and_then(|symbol| symbol.name().ok())
                .unwrap_or("?");
            // The outermost frame is the function that has the symbol.
            let source = frames.pop().and_then(|frame| frame.source);
            frames.push(Frame {
                function: function.to_owned(),
                source,
            });
            frames
        };
        addresses.flat_map(frames_at).collect()
    }
}

fn line_tables<'a>(elf: &Elf<'a>) -> Option<Lines<'a>> {
    let section = |id: gimli::SectionId| {
        let data = elf
            .section_by_name(id.name())
            .and_then(|section| section.data().ok());
        Ok::<_, gimli::Error>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
    };
    Dwarf::load(section).and_then(Lines::from_dwarf).ok()
}

/// The position of each range of offsets that has one, in order.
fn position_ranges(file: &[u8], base: u64, hooks: &Hooks) -> Option<Vec<(Range<u64>, Position)>> {
    let lines = line_tables(&Elf::parse(file).ok()?)?;
    let mut sites = Sites::default();
    let (mut rows, mut calls) = (Vec::new(), HashSet::new());
    for (start, length, place) in lines.find_location_range(0, u64::MAX).ok()? {
        let mut frames = lines.find_frames(start).skip_all_loads().ok()?;
        let stack = std::iter::from_fn(|| frames.next().ok()?).filter_map(|frame| frame.location);
        let stack: Vec<_> = stack.map(|it| (it.file, it.line, it.column)).collect();
        calls.extend(stack.iter().skip(1).copied());
        let site = (stack.iter()).find_map(|&(file, line, _)| sites.get(hooks, file?, line?));
        rows.push((start..start + length, place, site));
    }
    let position = |(range, place, site): (Range<u64>, addr2line::Location<'_>, _)| {
        // Code that has lost its position has none, or gets that of the call which is inlined.
        let is_own =
            place.line.is_some() && !calls.contains(&(place.file, place.line, place.column));
        let position = Position {
            site,
            has_line: true,
            start: is_own.then_some(base + range.start),
            is_atomic: place.column == Some(ATOMIC_COLUMN),
        };
        (range, position)
    };
    let mut ranges: Vec<_> = rows.into_iter().map(position).collect();
    ranges.sort_by_key(|(range, _)| range.start);
    Some(ranges)
}

fn inlined(lines: &Lines<'_>, offset: u64) -> Option<Vec<Frame>> {
    let mut found = lines.find_frames(offset).skip_all_loads().ok()?;
    let mut frames = Vec::new();
    while let Some(frame) = found.next().ok()? {
        let function = frame
            .function
            .map(|function| function.name.to_string_lossy().into_owned());
        let source = frame
            .location
            .and_then(|place| Some((place.file?.to_owned(), place.line?)));
        frames.push(Frame {
            function: function.unwrap_or_default(),
            source,
        });
    }
    Some(frames)
}
