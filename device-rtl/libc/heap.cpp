// malloc and free where the driver has none. A bitmap says which granules are taken. No thread
// ever waits for another, so the lanes of a wavefront cannot deadlock here.

#include "../gpu/gpu.h"
#include "libc.h"

namespace heap {

/// Zeroed memory: the bitmap, then the granules.
struct Region {
  u64 *start;
  u64 bytes;
};

extern "C" {
/// Shared by all images on the device. Null under a host library that supplies no heap.
SET_BY_HOST Region __omptarget_rs_heap;
}

constexpr usize granuleBytes = 32;
/// A page is the granules that one word of the bitmap covers.
constexpr usize granulesPerPage = 64;
constexpr usize pageBytes = granuleBytes * granulesPerPage;
constexpr usize notFound = ~usize{0};

alignas(granuleBytes) static u64 builtIn[(4 << 20) / sizeof(u64)];

struct alignas(heapAlignment) Header {
  usize granules;
};

struct Heap {
  u64 *bitmap;
  usize pages;

  static Heap get() {
    Region region = __omptarget_rs_heap;
    if (!region.start)
      region = {builtIn, sizeof builtIn};
    // An even count keeps the granules aligned.
    return {region.start, region.bytes / (pageBytes + sizeof(u64)) & ~usize{1}};
  }

  char *granules() const { return (char *)(bitmap + pages); }

  /// Takes `count` granules within one page.
  usize claimSmall(u32 count) const {
    // Threads start apart, but in the first quarter, to leave room for large blocks.
    u32 hash = (gpu::blockId() * gpu::maxBlockSize + gpu::threadId()) * 0x9e3779b1u;
    usize page = u64(hash) * u32(pages / 4) >> 32;
    for (usize tried = 0; tried < pages; ++tried, page = page + 1 < pages ? page + 1 : 0) {
      u64 taken = gpu::load<gpu::Device>(&bitmap[page]);
      while (u64 starts = startsOfRuns(~taken, count)) {
        u32 first = __builtin_ctzll(starts);
        if (gpu::replace<gpu::Device>(&bitmap[page], taken, taken | lowBits(count) << first))
          return page * granulesPerPage + first;
      }
    }
    return notFound;
  }

  /// Takes `count` whole pages, from the end of the heap downwards.
  usize claimLarge(usize count) const {
    usize held = 0;
    for (usize page = pages; page-- > 0;) {
      u64 empty = 0;
      if (!gpu::replace<gpu::Device>(&bitmap[page], empty, ~u64{0})) {
        releasePages(page + 1, held);
        held = 0;
      } else if (++held == count) {
        return page * granulesPerPage;
      }
    }
    releasePages(0, held);
    return notFound;
  }

  void release(usize first, usize count) const {
    usize page = first / granulesPerPage;
    if (count > granulesPerPage)
      releasePages(page, divideRoundingUp(count, granulesPerPage));
    else
      gpu::fetchAdd<gpu::Device>(&bitmap[page], -(lowBits(count) << first % granulesPerPage));
  }

private:
  static u64 lowBits(u32 count) { return ~u64{0} >> (64 - count); }

  /// The positions at which `length` set bits in a row begin.
  static u64 startsOfRuns(u64 bits, u32 length) {
    for (u32 covered = 1; covered < length;) {
      u32 step = min(covered, length - covered);
      bits &= bits >> step;
      covered += step;
    }
    return bits;
  }

  void releasePages(usize first, usize count) const {
    for (usize i = 0; i < count; ++i)
      gpu::store<gpu::Device>(&bitmap[first + i], u64{0});
  }
};

} // namespace heap

REPLACEABLE [[gnu::noinline]] void *malloc(usize size) {
  using namespace heap;
  Heap heap = Heap::get();
  if (size >= heap.pages * pageBytes)
    return nullptr;
  usize count = divideRoundingUp(size + sizeof(Header), granuleBytes);
  usize first = count <= granulesPerPage
                    ? heap.claimSmall(count)
                    : heap.claimLarge(divideRoundingUp(count, granulesPerPage));
  if (first == notFound)
    return nullptr;
  gpu::fence<gpu::Device>();
  auto *header = (Header *)(heap.granules() + first * granuleBytes);
  header->granules = count;
  return header + 1;
}

REPLACEABLE [[gnu::noinline]] void free(void *block) {
  using namespace heap;
  if (!block)
    return;
  Heap heap = Heap::get();
  Header *header = (Header *)block - 1;
  usize count = header->granules;
  gpu::fence<gpu::Device>();
  heap.release(usize((char *)header - heap.granules()) / granuleBytes, count);
}
