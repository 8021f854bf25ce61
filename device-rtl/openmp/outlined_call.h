// The call of the function that the compiler outlined from a parallel region.
#pragma once

#include "../gpu/basics.h"

constexpr usize mostOutlinedArguments = 256;

extern "C" void __omptarget_rs_call_outlined(void *function, i32 thread, void **arguments,
                                             usize count);

extern "C" bool __omptarget_rs_link_is_optimized();

/// Never called. clang marks outlined functions as not recursive, and if those were all the callers
/// of the entry points for `parallel`, the optimiser would conclude the same of the entry points
/// and miscompile nested regions.
extern "C" void __omptarget_rs_recursive_caller();
