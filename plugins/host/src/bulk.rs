//! Copies that are larger than the caches.

use std::num::NonZero;
use std::{ptr, thread};

use omptarget_plugin_api::{Thread, Transfer};

pub const SMALLEST: usize = 16 << 20;
/// One core cannot fill the memory bus, but a few can.
const MOST_THREADS: usize = 4;

/// # Safety
/// Both ranges are valid, and do not overlap.
#[inline(never)]
pub unsafe fn copy(transfer: &Transfer) {
    let threads = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MOST_THREADS);
    let (transfer, share) = (*transfer, transfer.bytes / threads);
    let copy_share = move |index: usize| {
        let start = index * share;
        let bytes = if index + 1 == threads {
            transfer.bytes - start
        } else {
            share
        };
        // SAFETY: the shares are disjoint parts of the caller's ranges.
        unsafe {
            stream(
                (transfer.source + start) as *const u8,
                (transfer.destination + start) as *mut u8,
                bytes,
            )
        }
    };
    let start = |index| Thread::spawn(0, move || copy_share(index)).map_err(|_| copy_share(index));
    let helpers: Vec<_> = (1..threads).flat_map(start).collect();
    copy_share(0);
    helpers.into_iter().for_each(Thread::join);
}

/// Copies past the caches, which spares reading the destination first. glibc does so only above a
/// size that it takes from the whole processor's cache, often hundreds of megabytes.
#[cfg(target_arch = "x86_64")]
unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    use std::arch::x86_64::{
        _MM_HINT_T0, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128,
    };
    const LINE: usize = 64;
    const AHEAD: usize = 16 * LINE;
    let head = to.align_offset(LINE);
    let tail = head + (bytes - head) / LINE * LINE;
    // SAFETY: the caller vouches for both ranges, and the streamed stores are aligned.
    unsafe {
        ptr::copy_nonoverlapping(from, to, head);
        for line in (head..tail).step_by(LINE) {
            _mm_prefetch::<_MM_HINT_T0>(from.wrapping_add(line + AHEAD).cast());
            for at in [line, line + 16, line + 32, line + 48] {
                _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
        }
        _mm_sfence();
        ptr::copy_nonoverlapping(from.add(tail), to.add(tail), bytes - tail);
    }
}

/// Arm's server cores stream a long run of stores by themselves.
#[cfg(target_arch = "aarch64")]
unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for both ranges.
    unsafe { ptr::copy_nonoverlapping(from, to, bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_cover_a_copy_of_odd_length() {
        let source: Vec<u8> = (1..=250).cycle().take(10_007).collect();
        let mut copied = vec![0u8; source.len()];
        let transfer = Transfer {
            direction: omptarget_plugin_api::Direction::ToDevice,
            destination: copied.as_mut_ptr() as usize,
            source: source.as_ptr() as usize,
            bytes: source.len(),
        };
        // SAFETY: the two vectors have that length.
        unsafe { copy(&transfer) };
        assert_eq!(copied, source);
    }

    #[test]
    fn a_streamed_copy_moves_exactly_its_bytes_at_any_alignment() {
        let source: Vec<u8> = (1..=250).cycle().take(1000).collect();
        for (from, to, bytes) in [(0, 0, 640), (3, 17, 701), (40, 63, 129)] {
            let (mut copied, mut expected) = ([0u8; 1000], [0u8; 1000]);
            expected[to..to + bytes].copy_from_slice(&source[from..from + bytes]);
            // SAFETY: both ranges lie in their arrays.
            unsafe { stream(source[from..].as_ptr(), copied[to..].as_mut_ptr(), bytes) };
            assert_eq!(copied, expected);
        }
    }
}
