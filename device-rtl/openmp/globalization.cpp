// The optimiser moves most of these variables to the stack or to shared memory. It recognises the
// calls by name, so they must not be inlined before it runs.

#include "globalization.h"

#include "../libc/libc.h"
#include "team.h"

namespace globalization {

alignas(unitBytes) PER_BLOCK(char) stack[stackUnits * unitBytes];

/// Asks only the hardware, as bare kernels and constructors set no state. There `stackTop` starts
/// as junk, which at worst wastes the stack.
static bool ownsStack() {
  return gpu::threadId() == kernel::mainThread() && gpu::threadId(1) == 0 && gpu::threadId(2) == 0;
}

static usize units(usize bytes) { return max(divideRoundingUp(bytes, unitBytes), usize{1}); }

} // namespace globalization

extern "C" {

[[gnu::noinline]] void *__kmpc_alloc_shared(usize bytes) {
  using namespace globalization;
  if (!ownsStack() || stackTop + units(bytes) > stackUnits)
    return allocateOrFail(units(bytes) * unitBytes);
  void *variable = (char *)stack + stackTop * unitBytes;
  stackTop += units(bytes);
  return variable;
}

/// Variables are freed in the reverse order of their allocation.
[[gnu::noinline]] void __kmpc_free_shared(void *variable, usize bytes) {
  using namespace globalization;
  if (usize(variable) - usize((char *)stack) < sizeof stack)
    stackTop -= units(bytes);
  else
    free(variable);
}
}
