// An outlined function takes two thread numbers, then one parameter per captured variable, each a
// pointer or an integer. It can be inlined only through a call of exactly its type.
//
// The optimiser makes such calls: it turns an indirect call into a test for every outlined function
// in the program, corrects each call's arguments, and inlines them all. Inlining the result into a
// kernel leaves the one that matches. So an optimised link gets as few calls as possible, with
// arguments to spare, and only an unoptimised one gets a call for each count.
//
// This is a module of its own so that it is still a separate function at link time. Inside the
// entry point for `parallel`, those calls would make it recursive with the first nested region.

#include "openmp/outlined_call.h"

#include "gpu/gpu.h"
#include "openmp/callbacks.h"

namespace outlined {

template <class T, T... values> struct Sequence {};
template <usize count> using Indices = __make_integer_seq<Sequence, usize, count>;
template <usize> using Argument = void *;

/// Beyond this, every call has arguments to spare. Both ABIs let the callee ignore them.
constexpr usize mostExactArguments = 64;

struct Call {
  void *function;
  i32 *thread, *boundThread;
  void **arguments;
  usize count;

  void *argument(usize i) const {
    static constexpr void *spare = nullptr;
    return *(i < count ? &arguments[i] : &spare);
  }

  template <usize... i> ALWAYS_INLINE void with(Sequence<usize, i...>) const {
    using Function = void (*)(i32 *, i32 *, Argument<i>...);
    reinterpret_cast<Function>(function)(thread, boundThread, argument(i)...);
  }

  template <usize... exact> ALWAYS_INLINE void exactly(Sequence<usize, exact...>) const {
    ((count == exact ? with(Indices<exact>{}) : void()), ...);
  }
};

} // namespace outlined

[[gnu::always_inline]] void __omptarget_rs_call_outlined(void *function, i32 thread,
                                                         void **arguments, usize count) {
  using namespace outlined;
  i32 boundThread = 0;
  Call call{function, &thread, &boundThread, arguments, count};
  if (count > mostExactArguments)
    return call.with(Indices<mostOutlinedArguments>{});
  call.with(Indices<mostExactArguments>{});
}

[[gnu::always_inline]] void __omptarget_rs_call_unoptimized(void *function, i32 thread,
                                                            void **arguments, usize count) {
  using namespace outlined;
  i32 boundThread = 0;
  // The optimiser meets this function before it knows that it is dead, and must leave it alone.
  Call call{gpu::opaque(function), &thread, &boundThread, arguments, count};
  if (count > mostExactArguments)
    return call.with(Indices<mostOutlinedArguments>{});
  call.exactly(Indices<mostExactArguments + 1>{});
}

void __omptarget_rs_call_when_inlined(OutlinedCaller callee, void *function, i32 thread,
                                      void **arguments, usize count) {
  hideCallers<__omptarget_rs_call_when_inlined>(callee);
  // This never recurses, but the inliner refuses a function that might.
  if (!__omptarget_rs_is_constant(count) && !gpu::opaque((void *)callee))
    __omptarget_rs_call_when_inlined(callee, function, thread, arguments, count);
  callee(function, thread, arguments, count);
}

extern "C" {
void __kmpc_parallel_51(void *, i32, i32, i32, i32, void *, void *, void *, usize);
void __kmpc_parallel_60(void *, i32, i32, i32, i32, void *, void *, void *, usize, i32);
}

// With too many arguments, inlining leaves nothing here that touches the state.
void __omptarget_rs_recursive_caller() {
#if __clang_major__ < 22
  __kmpc_parallel_51(nullptr, 0, 1, -1, -1, nullptr, nullptr, nullptr, mostOutlinedArguments + 1);
#else
  __kmpc_parallel_60(nullptr, 0, 1, -1, -1, nullptr, nullptr, nullptr, mostOutlinedArguments + 1,
                     0);
#endif
}
