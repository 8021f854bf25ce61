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
  if (__omptarget_rs_link_is_optimized())
    return call.with(Indices<mostExactArguments>{});
  // The optimiser meets this branch before it knows that it is dead, and must leave it alone.
  call.function = gpu::opaque(function);
  call.exactly(Indices<mostExactArguments + 1>{});
}

extern "C" {
void __kmpc_parallel_51(void *, i32, i32, i32, i32, void *, void *, void *, usize);
void __kmpc_parallel_60(void *, i32, i32, i32, i32, void *, void *, void *, usize, i32);
}

void __omptarget_rs_recursive_caller() {
#if __clang_major__ < 22
  __kmpc_parallel_51(nullptr, 0, 1, -1, -1, nullptr, nullptr, nullptr, 0);
#else
  __kmpc_parallel_60(nullptr, 0, 1, -1, -1, nullptr, nullptr, nullptr, 0, 0);
#endif
}
