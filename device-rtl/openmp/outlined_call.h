// The call of the function that the compiler outlined from a parallel region.
#pragma once

#include "../gpu/gpu.h"

constexpr usize mostOutlinedArguments = 256;

extern "C" void __omptarget_rs_call_outlined(void *function, i32 thread, void **arguments,
                                             usize count);

extern "C" void __omptarget_rs_call_unoptimized(void *function, i32 thread, void **arguments,
                                                usize count);

extern "C" bool __omptarget_rs_link_is_optimized();
extern "C" bool __omptarget_rs_is_constant(usize value);

using OutlinedCaller = decltype(&__omptarget_rs_call_outlined);

/// Calls `callee`, and is inlined only where `count` is a constant: in compiled code, not in the
/// entry point for `parallel`. A plain call there would let a nested region make the entry point
/// recursive, and no kernel could inline it. The attribute still shows where `function` goes.
extern "C" [[clang::callback(callee, function, thread, arguments, count)]] void
__omptarget_rs_call_when_inlined(OutlinedCaller callee, void *function, i32 thread,
                                 void **arguments, usize count);

ALWAYS_INLINE static void callOutlined(void *function, i32 thread, void **arguments, usize count) {
  // The second test never holds. LLVM 19's amdgcn back end crashes if a function loses its last
  // use.
  if (__omptarget_rs_link_is_optimized() || !gpu::opaque(function))
    __omptarget_rs_call_when_inlined(__omptarget_rs_call_outlined, function, thread, arguments,
                                     count);
  else
    __omptarget_rs_call_unoptimized(function, thread, arguments, count);
}

/// Never called. clang marks outlined functions as not recursive, and if those were all the callers
/// of the entry points for `parallel`, the optimiser would conclude the same of the entry points
/// and miscompile nested regions.
extern "C" void __omptarget_rs_recursive_caller();
