// `new` and `delete` for over-aligned types, which clang's headers leave out. The block's own
// address is kept just before the object.

#include "libc.h"

namespace std {
enum class align_val_t : usize {};
struct nothrow_t;
} // namespace std

namespace aligned_new {

static void *tryAllocate(usize size, std::align_val_t alignment) {
  usize padded;
  bool overflows = __builtin_add_overflow(size, usize(alignment) + sizeof(void *), &padded);
  void *block = overflows ? nullptr : malloc(padded);
  if (!block)
    return nullptr;
  auto **object = (void **)alignUp(usize(block) + sizeof(void *), usize(alignment));
  object[-1] = block;
  return object;
}

static void *allocate(usize size, std::align_val_t alignment) {
  void *object = tryAllocate(size, alignment);
  if (!object)
    fail("the device heap is full; raise LIBOMPTARGET_HEAP_SIZE");
  return object;
}

static void release(void *object) {
  if (object)
    free(((void **)object)[-1]);
}

} // namespace aligned_new

#define DEFINE_ALIGNED_OPERATORS(New, Delete)                                                      \
  [[gnu::weak]] void *operator New(usize size, std::align_val_t alignment) {                       \
    return aligned_new::allocate(size, alignment);                                                 \
  }                                                                                                \
  [[gnu::weak]] void *operator New(usize size, std::align_val_t alignment,                         \
                                   const std::nothrow_t &) noexcept {                              \
    return aligned_new::tryAllocate(size, alignment);                                              \
  }                                                                                                \
  [[gnu::weak]] void operator Delete(void *object, std::align_val_t) noexcept {                    \
    aligned_new::release(object);                                                                  \
  }                                                                                                \
  [[gnu::weak]] void operator Delete(void *object, usize, std::align_val_t) noexcept {             \
    aligned_new::release(object);                                                                  \
  }
DEFINE_ALIGNED_OPERATORS(new, delete)
DEFINE_ALIGNED_OPERATORS(new[], delete[])
