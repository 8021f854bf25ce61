//! What the runtime records for the profiler, and the trace that is made of it.
//!
//! A journal is one process's records, which `omptarget profile` reads and deletes. Users never
//! store one, so its layout may change with [`JOURNAL_VERSION`].

#![forbid(unsafe_code)]

pub mod fortran;
pub mod ranks;
pub mod trace;

/// Names the directory in which each process leaves its journal.
pub const JOURNAL_VARIABLE: &str = "OMPTARGET_INTERNAL_JOURNALS";
pub const JOURNAL_VERSION: u64 = 2;

/// A string's place among the [`Kind::Text`] records, from 1. Zero is "unknown".
pub type TextId = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// The room that a process had reserved, but not used, when it ended.
    #[default]
    Unwritten,
    /// `bytes` of UTF-8 follow, padded to whole records.
    Text,
    /// The first after its name. `track` is the process id, and `bytes` the journal's version.
    Process,
    /// `name` is its architecture. It precedes the device's other records.
    Device,
    Construct,
    /// `bytes` is the number of teams.
    Kernel,
    ToDevice,
    FromDevice,
    /// Within a device, or from another one.
    OnDevice,
    /// By a construct or by `omp_target_alloc`.
    Allocated,
    Freed,
    /// A data construct has counted a reference to a mapping that existed, or given one back. The
    /// records of one construct have the same `start`.
    Counted,
    /// A clause has `always` or `delete`, and so acts on what is mapped already.
    Forced,
    /// `target update` found nothing mapped.
    Skipped,
    /// The program knows where `host` is on the device, so libraries may use the mapping.
    Revealed,
    /// The process has run its exit handlers.
    Exited,
    /// By `omp_target_memset`.
    Filled,
    /// The host cannot see the construct's work, so it could have run ahead.
    Unseen,
}

/// What an event is part of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Context {
    #[default]
    Routine,
    Target,
    EnterData,
    ExitData,
    Update,
}

impl Context {
    /// `target data` is an entry and an exit, which the runtime cannot tell from the others.
    pub fn name(self) -> &'static str {
        match self {
            Self::Routine => "routine",
            Self::Target => "target",
            Self::EnterData => "target enter data",
            Self::ExitData => "target exit data",
            Self::Update => "target update",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub kind: Kind,
    pub context: Context,
    pub device: u8,
    /// `track` is one of the device's streams, and not a host thread.
    pub is_on_stream: bool,
    pub track: u32,
    /// `file:line`.
    pub site: TextId,
    /// Of the variable or the kernel.
    pub name: TextId,
    /// Nanoseconds on the monotonic clock.
    pub start: u64,
    pub duration: u64,
    pub host: u64,
    /// On the device.
    pub address: u64,
    pub bytes: u64,
    /// Of a transfer's contents. Zero if there is none.
    pub digest: u64,
}

impl Record {
    pub const BYTES: usize = 64;

    #[inline(always)]
    fn words(&self) -> [u64; Self::BYTES / 8] {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let tags = [
            self.kind as u8,
            self.context as u8,
            self.device,
            self.is_on_stream.into(),
        ];
        // The kind is last, so that a record cut short by a crash stays unwritten.
        [
            self.start,
            self.duration,
            self.host,
            self.address,
            self.bytes,
            self.digest,
            pair(self.site, self.name),
            pair(self.track, u32::from_le_bytes(tags)),
        ]
    }

    #[inline(always)]
    pub fn encode(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        for (index, word) in self.words().iter().enumerate() {
            bytes.as_chunks_mut().0[index] = word.to_le_bytes();
        }
        bytes
    }

    pub fn decode(bytes: &[u8; Self::BYTES]) -> Option<Self> {
        use {Context::*, Kind::*};
        const KINDS: &[Kind] = &[
            Unwritten, Text, Process, Device, Construct, Kernel, ToDevice, FromDevice, OnDevice,
            Allocated, Freed, Counted, Forced, Skipped, Revealed, Exited, Filled, Unseen,
        ];
        const CONTEXTS: &[Context] = &[Routine, Target, EnterData, ExitData, Update];
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        let [.., kind, context, device, is_on_stream] = *bytes;
        Some(Self {
            kind: *KINDS.get(usize::from(kind))?,
            context: *CONTEXTS.get(usize::from(context))?,
            device,
            is_on_stream: is_on_stream != 0,
            track: word(7) as u32,
            site: word(6) as u32,
            name: (word(6) >> 32) as u32,
            start: word(0),
            duration: word(1),
            host: word(2),
            address: word(3),
            bytes: word(4),
            digest: word(5),
        })
    }
}

/// The function and line in a kernel's name, `__omp_offloading_<id>_<id>_<function>_l<line>`.
pub fn function_and_line(kernel: &str) -> Option<(&str, u32)> {
    let rest = kernel.strip_prefix("__omp_offloading_")?;
    let (function, line) = rest.splitn(3, '_').nth(2)?.rsplit_once("_l")?;
    Some((function, line.split('_').next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tag_decodes_to_itself() {
        for kind in 0..=Kind::Unseen as u8 {
            for context in 0..=Context::Update as u8 {
                let mut bytes = std::array::from_fn(|index| index as u8);
                bytes[60..].copy_from_slice(&[kind, context, 200, 1]);
                assert_eq!(Record::decode(&bytes).unwrap().encode(), bytes);
            }
        }
        assert_eq!(Record::decode(&[0xff; 64]), None);
    }

    #[test]
    fn reads_kernel_names() {
        let name = "__omp_offloading_fd00_1a2b_solve_loop_l12_1";
        assert_eq!(function_and_line(name), Some(("solve_loop", 12)));
        assert_eq!(function_and_line("saxpy_l1"), None);
    }
}
