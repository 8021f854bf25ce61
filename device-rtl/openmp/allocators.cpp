// Memory allocators (OpenMP 5.2, chapter 6 and section 18.13). Every memory space is the heap.

#include "task_context.h"

namespace allocator {

/// A predefined allocator's number, or the address of a Custom.
using Handle = usize;
constexpr Handle null = 0;
constexpr Handle lastPredefined = 1023;

struct Trait {
  enum Key : i32 { Alignment = 2, PoolSize = 4, Fallback = 5, FallbackAllocator = 6 } key;
  usize value;
};
constexpr usize defaultTraitValue = ~usize{0};

enum Fallback : usize { ToDefaultMemory = 11, ToNull = 12, ToAbort = 13, ToAllocator = 14 };

struct Custom {
  usize alignment = 1;
  usize poolSize = ~usize{0}, poolUsed = 0;
  Fallback fallback = ToDefaultMemory;
  Handle fallbackAllocator = defaultMemoryAllocator;

  bool reserve(usize size) {
    usize used = gpu::load<gpu::Device>(&poolUsed);
    while (size <= poolSize - used)
      if (gpu::replace<gpu::Device>(&poolUsed, used, used + size))
        return true;
    return false;
  }

  void giveBack(usize size) { gpu::fetchAdd<gpu::Device>(&poolUsed, -size); }
};

/// Precedes each block.
struct alignas(heapAlignment) Header {
  void *heapBlock;
  usize size;
  Handle owner;
};

static Header &header(void *block) { return ((Header *)block)[-1]; }
static Custom *custom(Handle handle) {
  return handle > lastPredefined ? (Custom *)handle : nullptr;
}
static bool isPowerOfTwo(usize value) { return __builtin_popcountll(value) == 1; }

static void *fromHeap(usize alignment, usize size, Handle owner) {
  usize total;
  if (__builtin_add_overflow(size, sizeof(Header) + alignment - heapAlignment, &total))
    return nullptr;
  void *heapBlock = malloc(total);
  if (!heapBlock)
    return nullptr;
  char *block = (char *)heapBlock + sizeof(Header);
  block += -usize(block) & (alignment - 1);
  header(block) = {heapBlock, size, owner};
  return block;
}

[[gnu::noinline]] static void *allocate(usize alignment, usize size, Handle handle) {
  if (size == 0 || !isPowerOfTwo(alignment))
    return nullptr;
  alignment = max(alignment, heapAlignment);
  if (handle == null)
    handle = context::read().defaultAllocator;
  while (Custom *traits = custom(handle)) {
    alignment = max(alignment, traits->alignment);
    if (traits->reserve(size)) {
      if (void *block = fromHeap(alignment, size, handle))
        return block;
      traits->giveBack(size);
    }
    if (traits->fallback == ToNull)
      return nullptr;
    if (traits->fallback == ToAbort)
      fail("an allocator with the abort_fb fallback is out of memory");
    handle = traits->fallback == ToAllocator ? traits->fallbackAllocator : defaultMemoryAllocator;
  }
  return fromHeap(alignment, size, handle);
}

} // namespace allocator

extern "C" {

using allocator::Handle;
using allocator::Trait;

Handle omp_init_allocator(usize /*memorySpace*/, int count, const Trait *traits) {
  allocator::Custom wanted;
  for (const Trait *trait = traits; trait < traits + count; ++trait) {
    if (trait->value == allocator::defaultTraitValue)
      continue;
    if (trait->key == Trait::Alignment)
      wanted.alignment = trait->value;
    else if (trait->key == Trait::PoolSize)
      wanted.poolSize = trait->value;
    else if (trait->key == Trait::Fallback)
      wanted.fallback = allocator::Fallback(trait->value);
    else if (trait->key == Trait::FallbackAllocator)
      wanted.fallbackAllocator = trait->value;
  }
  if (!allocator::isPowerOfTwo(wanted.alignment))
    return allocator::null;
  auto *created = (allocator::Custom *)malloc(sizeof wanted);
  if (created)
    *created = wanted;
  return Handle(created);
}

void omp_destroy_allocator(Handle handle) { free(allocator::custom(handle)); }

void omp_set_default_allocator(Handle handle) {
  context::write().variables.defaultAllocator = handle;
}
Handle omp_get_default_allocator() { return context::read().defaultAllocator; }

void *omp_aligned_alloc(usize alignment, usize size, Handle handle) {
  return allocator::allocate(alignment, size, handle);
}

void *omp_alloc(usize size, Handle handle) { return allocator::allocate(1, size, handle); }

void *omp_aligned_calloc(usize alignment, usize count, usize size, Handle handle) {
  usize bytes;
  if (__builtin_mul_overflow(count, size, &bytes))
    return nullptr;
  void *block = allocator::allocate(alignment, bytes, handle);
  return block ? __builtin_memset(block, 0, bytes) : nullptr;
}

void *omp_calloc(usize count, usize size, Handle handle) {
  return omp_aligned_calloc(1, count, size, handle);
}

void omp_free(void *block, Handle) {
  if (!block)
    return;
  allocator::Header header = allocator::header(block);
  if (allocator::Custom *traits = allocator::custom(header.owner))
    traits->giveBack(header.size);
  free(header.heapBlock);
}

void *omp_realloc(void *old, usize size, Handle handle, Handle oldHandle) {
  if (!old)
    return omp_alloc(size, handle);
  allocator::Header header = allocator::header(old);
  void *block = omp_alloc(size, handle == allocator::null ? header.owner : handle);
  if (block)
    __builtin_memcpy(block, old, min(size, header.size));
  if (block || size == 0)
    omp_free(old, oldHandle);
  return block;
}

// `allocate`, `uses_allocators` and `depobj`.
void *__kmpc_alloc(i32, usize size, Handle handle) { return omp_alloc(size, handle); }
void *__kmpc_aligned_alloc(i32, usize alignment, usize size, Handle handle) {
  return omp_aligned_alloc(alignment, size, handle);
}
void __kmpc_free(i32, void *block, Handle handle) { omp_free(block, handle); }
Handle __kmpc_init_allocator(i32, usize memorySpace, int count, const Trait *traits) {
  return omp_init_allocator(memorySpace, count, traits);
}
void __kmpc_destroy_allocator(i32, Handle handle) { omp_destroy_allocator(handle); }
}
