// Calls the function that the compiler outlined from a parallel region. It takes two thread
// numbers, then one parameter per captured variable, so each count needs a call of its own. The
// count is a constant in the caller, and all the other calls vanish on inlining.
#pragma once

#include "../libc/libc.h"

namespace outlined {

template <class T, T... values> struct Sequence {};
template <usize count> using Indices = __make_integer_seq<Sequence, usize, count>;
template <usize> using Argument = void *;

struct ThreadIds {
  i32 global, bound;
};

/// Beyond this, calls are padded to `mostArguments`: both ABIs let a callee ignore the excess.
constexpr usize mostExactArguments = 64;
constexpr usize mostArguments = 256;

template <usize... i>
ALWAYS_INLINE static void callWith(void *function, ThreadIds &ids, void **arguments, usize count,
                                   Sequence<usize, i...>) {
  using Function = void (*)(i32 *, i32 *, Argument<i>...);
  (void)arguments, (void)count;
  reinterpret_cast<Function>(function)(&ids.global, &ids.bound,
                                       arguments[i < mostExactArguments || i < count ? i : 0]...);
}

template <usize... exact>
ALWAYS_INLINE static bool callExactly(void *function, ThreadIds &ids, void **arguments, usize count,
                                      Sequence<usize, exact...>) {
  return ((count == exact && (callWith(function, ids, arguments, count, Indices<exact>{}), 1)) ||
          ...);
}

ALWAYS_INLINE static void call(void *function, i32 thread, void **arguments, usize count) {
  ThreadIds ids{thread, 0};
  if (callExactly(function, ids, arguments, count, Indices<mostExactArguments + 1>{}))
    return;
  if (count > mostArguments)
    fail("a parallel region uses more than 256 variables from outside it");
  callWith(function, ids, arguments, count, Indices<mostArguments>{});
}

} // namespace outlined
