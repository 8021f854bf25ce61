//! A large copy through a ring of pinned chunks, which several threads fill or empty.
//!
//! Only the calling thread talks to the driver, so all goes through one stream, and the others
//! never need the dynamic loader.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin_api::{self as plugin, Direction, MemoryKind, Thread, Transfer, client};

use super::host_memory;
use super::processors::Processors;
use crate::sync::Backoff;

pub const CHUNK_BYTES: usize = if cfg!(test) { 256 } else { 2 << 20 };
const CHUNKS: usize = 8;
/// This many are queued behind the one that is awaited, so that the link never idles.
const CHUNKS_QUEUED: usize = 3;
/// Threads share each chunk, so that the first leaves soon and the caller is never away for long.
const PIECES_PER_CHUNK: usize = 8;
const PIECE_BYTES: usize = CHUNK_BYTES / PIECES_PER_CHUNK;

/// It is never freed.
pub struct Ring {
    address: usize,
    /// Each marks the end of its chunk's latest transfer.
    events: Vec<client::Event>,
}

/// The host's share of one copy.
struct Pieces {
    transfer: Transfer,
    ring: usize,
    /// The first that no thread has taken.
    next: AtomicUsize,
    /// Only those of the chunks before this one may be taken.
    open_chunks: AtomicUsize,
    /// How many are moved, for each place in the ring.
    moved: [AtomicUsize; CHUNKS],
}

impl Ring {
    pub fn new(device: client::Device) -> plugin::Result<Self> {
        let events = (0..CHUNKS).map(|_| device.create_event(false));
        Ok(Self {
            events: events.collect::<Result<_, _>>()?,
            address: device.allocate(MemoryKind::Pinned, CHUNKS * CHUNK_BYTES)?.0,
        })
    }

    /// Copies with that many threads, this one included, and waits for it.
    ///
    /// # Safety
    /// Both sides are valid.
    pub unsafe fn copy(
        &mut self,
        stream: &client::Stream,
        transfer: Transfer,
        (threads, processors): (usize, Processors),
    ) -> plugin::Result<()> {
        let pieces = Arc::new(Pieces {
            transfer,
            ring: self.address,
            next: AtomicUsize::new(0),
            open_chunks: AtomicUsize::new(lead(transfer.direction)),
            moved: Default::default(),
        });
        let start_helper = |_| {
            let pieces = pieces.clone();
            Thread::spawn(0, move || {
                processors.adopt();
                pieces.move_until(|| pieces.are_all_taken());
            })
        };
        let helpers: Vec<_> = (1..threads).flat_map(start_helper).collect();
        // SAFETY: the caller's promise.
        let result = unsafe { self.queue_chunks(stream, &pieces) };
        if result.is_err() {
            pieces.next.store(usize::MAX, Ordering::Relaxed);
        }
        pieces.move_until(|| pieces.are_all_taken());
        drop(helpers);
        result
    }

    unsafe fn queue_chunks(&self, stream: &client::Stream, pieces: &Pieces) -> plugin::Result<()> {
        let transfer = pieces.transfer;
        let (chunks, lead) = (
            transfer.bytes.div_ceil(CHUNK_BYTES),
            lead(transfer.direction),
        );
        for chunk in 0..chunks + CHUNKS_QUEUED {
            if chunk < chunks {
                // This chunk has to be full, or the last one in its place empty.
                if let Some(due) = (chunk + lead).checked_sub(CHUNKS) {
                    pieces.finish_chunk(due);
                }
                let mut part = transfer.part(chunk * CHUNK_BYTES, CHUNK_BYTES);
                *part.host_side() = self.address + chunk % CHUNKS * CHUNK_BYTES;
                // SAFETY: the caller vouches for the device's side, and the place is free.
                unsafe { stream.copy(&part) }?;
                stream.record(&self.events[chunk % CHUNKS])?;
            }
            if let Some(oldest) = chunk.checked_sub(CHUNKS_QUEUED) {
                self.events[oldest % CHUNKS].wait()?;
                pieces
                    .open_chunks
                    .store(oldest + 1 + lead, Ordering::Release);
            }
        }
        Ok(())
    }
}

/// How many chunks the host's share may be ahead of the finished transfers.
fn lead(direction: Direction) -> usize {
    if direction == Direction::ToDevice {
        CHUNKS
    } else {
        0
    }
}

impl Pieces {
    fn count(&self) -> usize {
        self.transfer.bytes.div_ceil(PIECE_BYTES)
    }

    fn are_all_taken(&self) -> bool {
        self.next.load(Ordering::Relaxed) >= self.count()
    }

    fn finish_chunk(&self, chunk: usize) {
        let all = (self.count() - chunk * PIECES_PER_CHUNK).min(PIECES_PER_CHUNK);
        let moved = &self.moved[chunk % CHUNKS];
        self.move_until(|| moved.load(Ordering::Acquire) == all);
        moved.store(0, Ordering::Relaxed);
    }

    fn move_until(&self, is_done: impl Fn() -> bool) {
        let mut backoff = Backoff::default();
        while !is_done() {
            let end =
                (self.open_chunks.load(Ordering::Acquire) * PIECES_PER_CHUNK).min(self.count());
            let take = |next| (next < end).then(|| next + 1);
            let Ok(piece) = self
                .next
                .try_update(Ordering::Relaxed, Ordering::Relaxed, take)
            else {
                backoff.pause();
                continue;
            };
            let mut part = self.transfer.part(piece * PIECE_BYTES, PIECE_BYTES);
            *part.device_side() = self.ring + piece % (CHUNKS * PIECES_PER_CHUNK) * PIECE_BYTES;
            // SAFETY: the piece and its place are this thread's, and the copy's caller vouches for
            // the host's side.
            unsafe { host_memory::copy(part.source, part.destination, part.bytes) };
            self.moved[piece / PIECES_PER_CHUNK % CHUNKS].fetch_add(1, Ordering::Release);
            backoff = Backoff::default();
        }
    }
}
