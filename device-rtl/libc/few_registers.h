// Keeps the formatter from lowering the occupancy of every kernel that might print.
//
// A kernel gets as many registers as any function that it can reach. ptxas gives a function that it
// sees for certain registers above those of its callees, so they add up along the deepest chain of
// calls. A weak function keeps to the calling convention instead, and only the largest counts.
#pragma once

#include "../gpu/basics.h"

/// For a function that needs few values at a time. The tag keeps its name from a program's.
#if defined(__NVPTX__)
#define OWN_REGISTERS [[gnu::noinline, gnu::weak, gnu::used, gnu::leaf, gnu::abi_tag("omptarget")]]
#else
#define OWN_REGISTERS [[gnu::noinline, gnu::abi_tag("omptarget")]]
#endif
