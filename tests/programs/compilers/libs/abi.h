// The structures that compilers emit, for tests that call the library as they would.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { TO = 1, FROM = 2, ARGUMENT = 0x20, RETURN = 0x40, PRIVATE = 0x80, LITERAL = 0x100 };
enum { ATTACH = 0x4000, NULL_IF_UNMAPPED = 0x8000 };
#define NON_CONTIGUOUS (1L << 44)

typedef struct {
  uint64_t zero;
  uint16_t version, kind;
  uint32_t flags;
  void *address;
  const char *name;
  uint64_t size, data, auxiliary;
} Entry;

typedef struct { const char *start, *end; Entry *first, *last; } Image;
typedef struct { int count; Image *images; Entry *first, *last; } Descriptor;

typedef struct {
  uint32_t version, count;
  void **bases, **begins;
  int64_t *sizes, *types;
  void **names, **mappers;
  uint64_t trips, flags;
  int32_t teams[3], threads[3];
  uint32_t shared_bytes;
} KernelArgs;

#define ARRAYS int, void **, void **, int64_t *, int64_t *
void __tgt_register_lib(Descriptor *);
int __tgt_target_kernel(void *, int64_t, int, int, void *, KernelArgs *);
int __tgt_target(int64_t, void *, ARRAYS);
int __tgt_target_teams_nowait_mapper(void *, int64_t, void *, ARRAYS, void *, void *, int, int, int, void *, int, void *);
void __tgt_target_data_begin(int64_t, ARRAYS), __tgt_target_data_update(int64_t, ARRAYS), __tgt_target_data_end(int64_t, ARRAYS);

// Registers an image whose kernels have these names. A kernel's id is the address of its name.
static inline void register_image(const char *start, size_t size, const char **kernels, int count) {
  static Entry entries[8];
  static Image image;
  static Descriptor descriptor;
  // Another language's entry, which has to be skipped.
  entries[0] = (Entry){0, 1, 2, 0, entries, "cuda_variable", 8};
  for (int k = 0; k < count; k++)
    entries[k + 1] = (Entry){0, 1, 1, 0, &kernels[k], kernels[k]};
  image = (Image){start, start + size, entries, entries + count + 1};
  descriptor = (Descriptor){1, &image, image.first, image.last};
  __tgt_register_lib(&descriptor);
}
