//! From addresses in an image to functions and source lines.

use gimli::{Dwarf, EndianSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol};
use omptarget_sim_core::Frame;

use super::{Elf, Image};

type Lines<'a> = addr2line::Context<EndianSlice<'a, LittleEndian>>;

impl Image {
    /// The frames at each of `addresses` in turn, inlined calls included.
    pub fn frames(&self, addresses: impl Iterator<Item = u64>) -> Vec<Frame> {
        let Ok(elf) = Elf::parse(&*self.file) else {
            return Vec::new();
        };
        let section = |id: gimli::SectionId| {
            let data = elf
                .section_by_name(id.name())
                .and_then(|section| section.data().ok());
            Ok::<_, gimli::Error>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
        };
        let lines = Dwarf::load(section).and_then(Lines::from_dwarf).ok();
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
