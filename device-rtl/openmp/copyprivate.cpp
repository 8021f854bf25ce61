// `single copyprivate` (OpenMP 5.2, section 5.7.2).
//
// The variables are usually on the stack of the thread that ran the block, where no other thread
// can read them, and compiled code does not tell their sizes. So that thread first copies them,
// with the compiler's own function, to the same offsets in an area as large as any stack.

#include "../gpu/spin_lock.h"
#include "../libc/libc.h"
#include "task_context.h"

namespace copyprivate {

/// Assigns each variable of the second list to that of the first.
using Copy = void (*)(void **to, void **from);

constexpr usize largestStack = 512 << 10;
constexpr usize alignment = 256;
/// A class's assignment may read its destination, so this much of each variable starts as zeros.
constexpr usize zeroedBytes = 512;

/// One for the device, and teams take turns.
alignas(alignment) static char stackImage[largestStack + alignment + zeroedBytes];
static u32 stackImageLock;

PER_BLOCK(void **) published;

static void publish(void **variables, usize count, Copy copy) {
  usize lowest = ~usize{0};
  for (usize i = 0; i < count; ++i)
    if (gpu::isOnStack(variables[i]))
      lowest = min(lowest, usize(variables[i]) & ~(alignment - 1));

  auto **list = (void **)allocateOrFail(count * sizeof(void *));
  spin_lock::acquire(&stackImageLock);
  for (usize i = 0; i < count; ++i)
    list[i] = gpu::isOnStack(variables[i])
                  ? __builtin_memset(stackImage + (usize(variables[i]) - lowest), 0, zeroedBytes)
                  : variables[i];
  copy(list, variables);
  published = list;
}

} // namespace copyprivate

extern "C" [[gnu::noinline]] void __kmpc_copyprivate(Location *, i32, usize listBytes,
                                                     void **variables, copyprivate::Copy copy,
                                                     i32 ranTheBlock) {
  using namespace copyprivate;
  context::awaitDescendants();
  if (team::size() == 1)
    return;
  if (ranTheBlock)
    publish(variables, listBytes / sizeof(void *), copy);
  team::barrier();
  if (!ranTheBlock)
    copy(variables, published);
  team::barrier();
  if (ranTheBlock) {
    spin_lock::release(&stackImageLock);
    free(published);
  }
}
