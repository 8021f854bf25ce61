// Local variables that other threads may reach, and so cannot live on a thread's stack.
#pragma once

#include "../gpu/basics.h"

namespace globalization {

constexpr usize unitBytes = 16;
constexpr usize stackUnits = 32;

/// Units in use of the main thread's stack in shared memory.
PER_BLOCK(u8) stackTop;

} // namespace globalization
