//! One piece of device memory, and how it differs from the host's.
//!
//! Most is told by value, since few writes are seen. The host has changed what differs from `seen`,
//! the device has changed what differs from that too, and nothing has written what is still poison.

use std::ops::Range;
use std::slice;

use rustc_hash::FxHashSet;

use crate::constructs::Touches;
use crate::places::Place;
use crate::report::FindingId;

/// What the simulators fill new memory with: a NaN, a negative integer and no valid pointer.
pub const POISON: [u8; 4] = 0xfff5_a5a5_u32.to_le_bytes();
/// Changes are judged in pieces of this size, since a number's new value shares bytes with the old.
pub const GRANULE: usize = 8;
/// Equal stretches of this length are passed over quickly.
const STRETCH: usize = 1024;
/// In more data than this, a kernel's own result may equal one word of poison by chance.
const LARGEST_WITHOUT_CHANCE: usize = 4 << 20;

/// The host wrote the byte after the device last did.
const HOST_IS_NEWER: u8 = 1;
/// The two sides are meant to differ, as an attached pointer does.
const DIFFERS_BY_DESIGN: u8 = 2;

/// A kernel wrote the byte in an earlier mapping, which was not fetched, and the host has not since.
const WAS_LOST: u8 = 4;
/// The host has the byte from another device, as when it collects each one's own result in turn.
const IS_FROM_ELSEWHERE: u8 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Clause { is_sent: bool, is_fetched: bool },
    Private,
    DeclareTarget,
    Routine,
}

/// The code that last wrote each word on the host, in a program built with `--check`.
#[derive(Clone, Default)]
pub struct HostWriters(Vec<usize>);

impl HostWriters {
    pub fn note(&mut self, range: Range<usize>, all_bytes: usize, code: usize) {
        if self.0.is_empty() {
            self.0 = vec![0; all_bytes.div_ceil(4)];
        }
        self.0[range.start / 4..range.end.div_ceil(4)].fill(code);
    }

    pub fn at(&self, offset: usize) -> Option<Place> {
        let code = self.0.get(offset / 4).filter(|&&code| code != 0);
        code.map(|&code| Place::Code(code))
    }
}

pub struct Variable {
    /// Empty if it is unknown.
    pub name: String,
    pub origin: Origin,
    pub made_at: Place,
    pub address: usize,
    pub bytes: usize,
    /// Where the host has its counterpart, while it has one.
    pub host: Option<usize>,
    /// Where it had it at first.
    pub first_host: Option<usize>,
    /// Where the device's bytes can be read. Until a simulator has told, that is `stand_in`.
    storage: usize,
    stand_in: Option<Vec<u8>>,
    /// The storage, once it is unmapped.
    last_values: Vec<u8>,
    /// The host's bytes when they were last looked at.
    seen: Vec<u8>,
    marks: Vec<u8>,
    /// Around the bytes where the host is newer: the device's at that time.
    device_was: Vec<u8>,
    /// Libraries may write it without being seen.
    pub is_revealed: bool,
    pub is_unmapped: bool,
    /// The launch for which the host's changes have been looked for.
    pub looked_for_launch: u64,
    /// How many kernels have used it since it was last copied, and the latest.
    pub kernels_since_copy: u32,
    pub used_at: Place,
    pub copied_at: Place,
    /// The narrowest access so far, which stands for the size of an element.
    pub element_bytes: Option<usize>,
    pub widest_write: usize,
    /// The kernel's write behind the marks of [`WAS_LOST`], if there are any.
    pub lost_from: Option<Place>,
    pub host_writers: HostWriters,
    pub touches: Touches,
    /// The reads of unwritten bytes by kernels that may have stored them here.
    pub moved_by: Vec<FindingId>,
    /// The stretches that have had a mark of [`HOST_IS_NEWER`].
    changed_stretches: FxHashSet<usize>,
}

/// Whether all of the range is mapped in this process.
pub fn host_has(start: usize, bytes: usize) -> bool {
    let page = start - start % crate::traps::page_bytes();
    // SAFETY: an asynchronous `msync` touches no memory.
    unsafe { libc::msync(page as *mut _, start + bytes - page, libc::MS_ASYNC) == 0 }
}

impl Variable {
    /// With `is_on_host`, it poisons the storage.
    ///
    /// # Safety
    /// With `is_on_host`, the storage is writable until the variable is dropped or unmapped.
    pub unsafe fn new(
        name: &str,
        origin: Origin,
        made_at: Place,
        range: Range<usize>,
        is_on_host: bool,
    ) -> Self {
        let bytes = range.len();
        let mut stand_in = (!is_on_host).then(|| vec![0; bytes]);
        let storage = stand_in
            .as_mut()
            .map_or(range.start, |copy| copy.as_mut_ptr() as usize);
        if origin != Origin::DeclareTarget {
            // SAFETY: it is the stand-in, or the caller's promise.
            let (words, rest) =
                unsafe { slice::from_raw_parts_mut(storage as *mut u8, bytes) }.as_chunks_mut();
            words.fill(POISON);
            rest.copy_from_slice(&POISON[..rest.len()]);
        }
        Self {
            name: name.into(),
            origin,
            made_at,
            address: range.start,
            bytes,
            host: None,
            first_host: None,
            storage,
            stand_in,
            last_values: Vec::new(),
            seen: Vec::new(),
            marks: Vec::new(),
            device_was: Vec::new(),
            is_revealed: origin == Origin::Routine,
            is_unmapped: false,
            looked_for_launch: 0,
            kernels_since_copy: 0,
            used_at: Place::Unknown,
            copied_at: made_at,
            element_bytes: None,
            widest_write: 0,
            lost_from: None,
            host_writers: HostWriters::default(),
            touches: Touches::default(),
            moved_by: Vec::new(),
            changed_stretches: FxHashSet::default(),
        }
    }

    /// Ties it to the host's memory, which held `seen` when the two were last alike.
    pub fn pair_with(&mut self, host: usize, seen: Vec<u8>) {
        if let (Origin::DeclareTarget, Some(stand_in)) = (self.origin, &mut self.stand_in) {
            stand_in.copy_from_slice(&seen);
        }
        // These cost nothing until they are written.
        (self.marks, self.device_was) = (vec![0; self.bytes], vec![0; self.bytes]);
        (self.host, self.first_host, self.seen) = (Some(host), Some(host), seen);
        if self.origin == Origin::DeclareTarget && self.stand_in.is_none() {
            self.accept_differences();
        }
    }

    /// An image's initial values may hold pointers, and its constructors have run.
    fn accept_differences(&mut self) {
        for offset in differences(self.device(), &self.seen, 0..self.bytes).collect::<Vec<_>>() {
            self.let_differ(self.granule(offset));
        }
    }

    pub fn set_storage(&mut self, storage: usize) {
        if self.stand_in.take().is_some() {
            self.storage = storage;
            if self.origin == Origin::DeclareTarget && self.host.is_some() {
                self.accept_differences();
            }
        }
    }

    /// Whether [`device`](Self::device) is what the device has.
    pub fn is_known(&self) -> bool {
        self.stand_in.is_none() || !self.is_revealed && self.origin != Origin::DeclareTarget
    }

    pub fn has_storage(&self) -> bool {
        self.stand_in.is_none()
    }

    fn device<'a>(&self) -> &'a [u8] {
        // SAFETY: the storage lasts as long as the variable. Racing writes only blur what is read.
        unsafe { slice::from_raw_parts(self.storage as *const u8, self.bytes) }
    }

    fn on_host<'a>(&self) -> Option<&'a [u8]> {
        // SAFETY: `host` is cleared when that memory is freed or found missing.
        (self.host).map(|host| unsafe { slice::from_raw_parts(host as *const u8, self.bytes) })
    }

    fn granule(&self, offset: usize) -> Range<usize> {
        let phase = self.host.unwrap_or(0) % GRANULE;
        let start = (offset + phase) / GRANULE * GRANULE;
        start.saturating_sub(phase)..(start + GRANULE - phase).min(self.bytes)
    }

    fn has_mark(&self, range: Range<usize>, marks: u8) -> bool {
        self.marks[range].iter().any(|mark| mark & marks != 0)
    }

    fn mark_host_as_newer(&mut self, offset: usize) {
        let granule = self.granule(offset);
        let device = &self.device()[granule.clone()];
        self.device_was[granule].copy_from_slice(device);
        self.marks[offset] |= HOST_IS_NEWER;
        self.changed_stretches.insert(offset / STRETCH);
    }

    /// Finds what the host has changed in the range since the last look.
    pub fn look_at_host(&mut self, range: Range<usize>) {
        self.host = self
            .host
            .filter(|&host| host_has(host + range.start, range.len()));
        let Some(host) = self.on_host() else {
            return;
        };
        for start in range.clone().step_by(STRETCH) {
            let stretch = start..(start + STRETCH).min(range.end);
            if host[stretch.clone()] == self.seen[stretch.clone()] {
                continue;
            }
            for offset in stretch.clone() {
                if host[offset] != self.seen[offset] {
                    self.mark_host_as_newer(offset);
                }
            }
            self.seen[stretch.clone()].copy_from_slice(&host[stretch]);
        }
    }

    /// Host code at `code` is about to write the range.
    pub fn note_host_write(&mut self, range: Range<usize>, code: usize) {
        self.host_writers.note(range.clone(), self.bytes, code);
        let (first, last) = (self.granule(range.start), self.granule(range.end - 1));
        let device = &self.device()[first.start..last.end];
        self.device_was[first.start..last.end].copy_from_slice(device);
        // flang stores an attached pointer again before each region. The next look finds a change.
        self.marks[range.clone()]
            .iter_mut()
            .filter(|mark| **mark & DIFFERS_BY_DESIGN == 0)
            .for_each(|mark| *mark = *mark & !(WAS_LOST | IS_FROM_ELSEWHERE) | HOST_IS_NEWER);
        (self.changed_stretches).extend(range.start / STRETCH..range.end.div_ceil(STRETCH));
    }

    /// The kernel's write that the device's byte comes from, as well as it is known.
    pub fn device_writer(&self, offset: usize) -> Place {
        let word = self.touches.at(offset);
        word.map_or(Place::Unknown, |word| Place::Site(word.write.site))
            .or(self.used_at)
    }

    /// The device has the latest value of the range, or is to be taken to have.
    pub fn note_device_write(&mut self, range: Range<usize>) {
        if !self.changed_stretches.is_empty() {
            self.marks[range]
                .iter_mut()
                .for_each(|mark| *mark &= !(HOST_IS_NEWER | WAS_LOST | IS_FROM_ELSEWHERE));
        }
    }

    pub fn let_differ(&mut self, range: Range<usize>) {
        if let Some(host) = self.on_host() {
            self.marks[range.clone()].fill(DIFFERS_BY_DESIGN);
            if self.origin != Origin::DeclareTarget {
                self.seen[range.clone()].copy_from_slice(&host[range]);
            }
        }
    }

    /// A copy from `source`, which is host memory, makes the range what that is.
    ///
    /// # Safety
    /// The source is valid.
    pub unsafe fn note_sending(&mut self, range: Range<usize>, source: usize) {
        // SAFETY: the caller's promise.
        let sent = unsafe { slice::from_raw_parts(source as *const u8, range.len()) };
        if let Some(stand_in) = &mut self.stand_in {
            stand_in[range].copy_from_slice(sent);
        }
    }

    /// A copy has made both sides of the range alike.
    pub fn note_alike(&mut self, range: Range<usize>, place: Place) {
        if let Some(host) = self.on_host() {
            self.seen[range.clone()].copy_from_slice(&host[range.clone()]);
            let marks = &mut self.marks[range.clone()];
            // Untouched pages stay so.
            for stretch in marks
                .chunks_mut(STRETCH)
                .filter(|stretch| stretch.iter().fold(0, |all, mark| all | mark) != 0)
            {
                stretch.iter_mut().for_each(|mark| *mark &= WAS_LOST);
            }
        }
        if range.len() == self.bytes && self.lost_from.is_none() {
            self.changed_stretches.clear();
        }
        (self.copied_at, self.kernels_since_copy) = (place, 0);
    }

    /// Another device's copy has been fetched into this range of host memory.
    pub fn note_fetch_from_elsewhere(&mut self, host: Range<usize>) {
        if let Some(start) = self.host {
            let range = host.start.saturating_sub(start)..(host.end - start).min(self.bytes);
            self.marks[range]
                .iter_mut()
                .for_each(|mark| *mark |= IS_FROM_ELSEWHERE);
        }
    }

    pub fn is_from_elsewhere(&self, offset: usize) -> bool {
        self.marks[offset] & IS_FROM_ELSEWHERE != 0
    }

    /// Takes over what an unmapped variable in the same host memory has left unfetched.
    pub fn inherit(&mut self, old: &Self, writer: impl Fn(usize) -> Place) {
        let (Some(own), Some(theirs)) = (self.host, old.host) else {
            return;
        };
        let mut shared = own.saturating_sub(theirs)..(own + self.bytes - theirs).min(old.bytes);
        while let Some(offset) = old.first_unfetched(shared.clone()) {
            self.lost_from.get_or_insert_with(|| writer(offset));
            self.marks[theirs + offset - own] |= WAS_LOST;
            self.changed_stretches
                .insert((theirs + offset - own) / STRETCH);
            shared.start = offset + 1;
        }
    }

    /// The first byte of the range that is still as the host had it before a kernel's lost write.
    pub fn first_lost(&self, mut range: Range<usize>) -> Option<usize> {
        self.lost_from?;
        range.find(|&offset| {
            self.marks[offset] == WAS_LOST
                && self.device()[self.granule(offset)] == self.seen[self.granule(offset)]
        })
    }

    /// The ranges in which [`first_stale`](Self::first_stale) may find anything.
    pub fn changed_ranges(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let bytes = self.bytes;
        let stretches: Vec<_> = self.changed_stretches.iter().copied().collect();
        stretches
            .into_iter()
            .map(move |stretch| stretch * STRETCH..((stretch + 1) * STRETCH).min(bytes))
    }

    /// The first byte of the range that the host has changed and the device has not.
    pub fn first_stale(&self, mut range: Range<usize>) -> Option<usize> {
        let (host, device) = (
            self.on_host()
                .filter(|_| !self.changed_stretches.is_empty())?,
            self.device(),
        );
        range.find(|&offset| {
            self.marks[offset] & HOST_IS_NEWER != 0
                && device[offset] != host[offset]
                && device[self.granule(offset)] == self.device_was[self.granule(offset)]
        })
    }

    /// The first byte of the range that the device has changed and the host has not.
    pub fn first_unfetched(&self, range: Range<usize>) -> Option<usize> {
        let (host, device) = (
            self.on_host().filter(|_| self.has_storage())?,
            self.device(),
        );
        differences(device, &self.seen, range).find(|&offset| {
            let granule = self.granule(offset);
            !self.has_mark(
                granule.clone(),
                HOST_IS_NEWER | DIFFERS_BY_DESIGN | IS_FROM_ELSEWHERE,
            ) && host[granule.clone()] == self.seen[granule]
                && !self.is_poison(offset / 4)
        })
    }

    /// Whether the word with this index is, as far as the variable reaches.
    pub fn is_poison(&self, word: usize) -> bool {
        let bytes = self.device().get(4 * word..).unwrap_or_default();
        !bytes.is_empty()
            && bytes
                .iter()
                .zip(POISON)
                .all(|(&byte, poison)| byte == poison)
    }

    pub fn holds_poison(&self, range: Range<usize>) -> bool {
        let (words, _) = self.device()[range.start / 4 * 4..range.end].as_chunks();
        words
            .iter()
            .fold(false, |any, word| any | (*word == POISON))
            || self.is_poison((range.end - 1) / 4)
    }

    pub fn is_all_poison(&self, range: Range<usize>) -> bool {
        let (words, _) = self.device()[range.start / 4 * 4..range.end].as_chunks();
        words.iter().all(|word| *word == POISON)
    }

    /// The first byte of the range that nothing has written. `is_one_value` says that the range is
    /// no structure, which could hold padding.
    pub fn first_unwritten(&self, range: Range<usize>, is_one_value: bool) -> Option<usize> {
        // Less than a word of it could be anyone's value.
        let is_unwritten = |word: usize| {
            self.is_poison(word)
                && (4 * word + 4 <= self.bytes
                    || self.bytes < 4 && self.kernels_since_copy <= 1 && !self.was_sent())
        };
        let is_telling = |word: usize| {
            let has_company = self.is_poison(word + 1) || word > 0 && self.is_poison(word - 1);
            // Padding fills the word between a narrow member and the next that is aligned to 8.
            let may_be_padding = word % 2 == 1 && !(1..=4).contains(&self.widest_write);
            let is_beyond_chance =
                self.bytes <= LARGEST_WITHOUT_CHANCE || word == 0 || 4 * word + 4 == self.bytes;
            has_company || is_beyond_chance && (is_one_value || !may_be_padding)
        };
        let stretches = range
            .clone()
            .step_by(STRETCH)
            .map(|start| start..(start + STRETCH).min(range.end));
        let words = stretches
            .filter(|stretch| self.holds_poison(stretch.clone()))
            .flat_map(|stretch| stretch.start / 4..stretch.end.div_ceil(4));
        words
            .filter(|&word| is_unwritten(word) && is_telling(word))
            .map(|word| (4 * word).max(range.start))
            .next()
    }

    /// Whether the unwritten word at `offset` came from the host. An array that a program leaves
    /// uninitialised may hold the pattern, which a simulator has had on the same stack.
    pub fn is_hosts_own_poison(&self, offset: usize) -> bool {
        let word = self.on_host().map(|host| &host[offset / 4 * 4..]);
        self.was_sent() && word.is_some_and(|word| word.starts_with(&POISON))
    }

    fn was_sent(&self) -> bool {
        !matches!(self.origin, Origin::Clause { is_sent: false, .. })
            || self.copied_at != self.made_at
    }

    /// Keeps the device's last values, so that the host can be found to read what it never got.
    pub fn unmap(&mut self) {
        self.last_values = self.device().to_vec();
        (self.storage, self.is_unmapped) = (self.last_values.as_ptr() as usize, true);
    }

    /// For its findings' sake. A wider access takes several elements at once.
    pub fn note_width(&mut self, bytes: usize) {
        if matches!(bytes, 1 | 2 | 4 | 8) {
            self.element_bytes = Some(self.element_bytes.unwrap_or(bytes).min(bytes));
        }
    }
}

/// The offsets within the range at which the two differ.
fn differences<'a>(
    one: &'a [u8],
    other: &'a [u8],
    range: Range<usize>,
) -> impl Iterator<Item = usize> + 'a {
    let stretches = range
        .clone()
        .step_by(STRETCH)
        .map(move |start| start..(start + STRETCH).min(range.end));
    (stretches
        .filter(|stretch| one[stretch.clone()] != other[stretch.clone()])
        .flatten())
    .filter(|&offset| one[offset] != other[offset])
}
