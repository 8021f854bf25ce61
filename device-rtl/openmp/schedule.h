// How iterations are dealt out (OpenMP 5.2, sections 11.5.3 and 11.6.1).
//
// Compilers normalise every loop, so bounds are inclusive, never negative, and the step is 1.
#pragma once

#include "../libc/libc.h"

/// The compiler's code for a schedule clause.
enum class Schedule : i32 {
  StaticChunked = 33,
  Static = 34,
  Dynamic = 35,
  Guided = 36,
  Runtime = 37,
  Auto = 38,
  StaticSimd = 45,
  GuidedSimd = 46,
  RuntimeSimd = 47,
  DistributeChunked = 91,
  Distribute = 92,
  /// From clang 23: one call shares out the loop of `distribute parallel for` among the grid.
  AcrossGrid = 93,
};

/// An `ordered` clause adds this to the codes from StaticChunked to Auto.
constexpr i32 orderedScheduleOffset = 32;

inline Schedule withoutModifiers(i32 code) { return Schedule(code & ~(3 << 29)); }

// Inlined, since LLVM 19 crashes for AMD on a function whose last call goes in code generation.
[[noreturn, gnu::always_inline]] inline void refuseSchedule() {
  fail("the compiler asks for a loop schedule that this device runtime does not know");
}

/// The iterations `start` to `start + length - 1`, counted from the loop's first.
template <class Unsigned> struct Span {
  Unsigned start, length;
};

/// One of `parts` nearly equal parts.
template <class Unsigned> static Span<Unsigned> evenPart(Unsigned trips, u32 part, u32 parts) {
  // A GPU divides in software, and a launch mostly has a team for each iteration.
  if (trips == parts)
    return {part, 1};
  Unsigned length = trips / parts, longerParts = trips % parts;
  return {part * length + min(Unsigned(part), longerParts), length + (part < longerParts)};
}

/// Expands `define(suffix, Index, Signed)` for each type of loop counter.
#define FOR_EACH_LOOP_TYPE(define)                                                                 \
  define(4, i32, i32) define(4u, u32, i32) define(8, i64, i64) define(8u, u64, i64)
