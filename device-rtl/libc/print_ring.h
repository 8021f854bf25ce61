// Printing where the driver has none: threads append records to a ring in host memory, and the
// amdgpu plugin prints them. docs/internals/formats.md gives the layout.
#pragma once

#include "../gpu/gpu.h"
#include "libc.h"

namespace print_ring {

/// Marks a record that is a length and that many bytes, and not a format and its arguments.
constexpr u32 plainText = 0x100;

struct Ring {
  /// Bytes ever claimed by the device, and ever read by the host.
  u64 reserved, consumed;
  /// In bytes; a power of two.
  u64 capacity;
  u64 droppedRecords;
  /// Unless null, device memory that stands in for `reserved` and `droppedRecords`: the link to
  /// the host carries no atomic updates.
  u64 *counters;
  alignas(64) u64 words[];

  u64 *at(u64 position) { return &words[(position & (capacity - 1)) / sizeof(u64)]; }
};

extern "C" {
/// Null under a host library that does not print.
SET_BY_HOST Ring *__omptarget_rs_output;
/// Its presence tells the host that `output::markKernel` is in use.
SET_BY_HOST [[gnu::used]] u8 __omptarget_rs_marks_printing;
}

/// Appends to a record. With no ring it only measures.
struct Writer {
  Ring *ring;
  u64 position, end;

  void add(u64 word) {
    // A string that another thread lengthens must not spill into the next record.
    if (ring && position < end)
      *ring->at(position) = word;
    position += sizeof(u64);
  }

  [[gnu::noinline]] void add(const char *bytes, usize count) {
    u64 packed = 0;
    for (usize i = 0; i < count; ++i) {
      packed |= u64(u8(bytes[i])) << (i % 8 * 8);
      if (i % 8 == 7) {
        add(packed);
        packed = 0;
      }
    }
    add(packed);
  }

  [[gnu::noinline]] void add(const char *text) { add(text, strlen(text)); }
};

/// Never waits: the host may not read the ring until the kernel ends.
static bool reserve(Ring *ring, u64 length, u64 &start) {
  u64 *counters = ring->counters, *reserved = counters ? &counters[0] : &ring->reserved;
  start = gpu::load<gpu::System>(reserved);
  do {
    if (start + length > gpu::load<gpu::System>(&ring->consumed) + ring->capacity) {
      u64 dropped = gpu::fetchAdd<gpu::System>(counters ? &counters[1] : &ring->droppedRecords, 1u);
      // A lower count may overtake this one, which only makes the warning's figure too small.
      if (counters)
        gpu::store<gpu::System>(&ring->droppedRecords, dropped + 1);
      return false;
    }
  } while (!gpu::replace<gpu::System>(reserved, start, start + length));
  gpu::fence<gpu::System>();
  return true;
}

/// `write` is called twice, the first time only to measure.
template <class Write> static bool append(u32 kind, Write write) {
  Ring *ring = __omptarget_rs_output;
  if (!ring)
    return false;
  Writer measure{nullptr, sizeof(u64), 0};
  write(measure);
  u64 length = measure.position, start;
  if (!reserve(ring, length, start))
    return false;
  Writer body{ring, start + sizeof(u64), start + length};
  write(body);
  // The header comes last: it tells the host that the record is whole.
  gpu::fence<gpu::System>();
  gpu::store<gpu::System>(ring->at(start), u64(kind) << 32 | length);
  gpu::fence<gpu::System>();
  return true;
}

} // namespace print_ring
