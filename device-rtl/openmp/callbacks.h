// For entry points that call functions which compiled code passes them.
//
// Once such an entry point is inlined, each call has one known target. But the optimiser looks at
// it first. If it sees every caller, it expands each call into a test for every callback in the
// program, and link time grows with the square of their number.
#pragma once

#include "../gpu/basics.h"

template <auto entry> static volatile auto escapedAddress = entry;

/// Makes the callers of `entry` unknown, by a use of its address that vanishes on inlining.
template <auto entry, class Callback> ALWAYS_INLINE static void hideCallers(Callback callback) {
  if (!callback)
    (void)+escapedAddress<entry>;
}
