// What other compilers pass, written out by hand: KernelArgs 1 to 5, the entry points from before
// them, and clang 23's encodings.
// TARGETS: host
// LIB: conventions_image.c
// FINDS: overwritten-by-copy
// FINDS: stale-on-host.*unnamed
#include "check.h"
#include "libs/abi.h"

static const char *kernels[] = {"without_environment", "environment_first", "slot_addresses", "through_private_pointer"};

static void each_version(void) {
  const int kernel_of_version[] = {-1, 0, 0, 1, 2, 2};
  for (int version = 1; version <= 5; version++) {
    long value = 1;
    void *bases[] = {&value, (void *)10, 0};
    int64_t sizes[] = {8, 8, 0}, types[] = {TO | FROM | ARGUMENT, LITERAL | ARGUMENT, LITERAL | ARGUMENT};
    KernelArgs arguments = {version, version < 4 ? 2 : 3, bases, bases, sizes, types, .teams = {-1}};
    CHECK(__tgt_target_kernel(0, -1, -1, 0, &kernels[kernel_of_version[version]], &arguments) == 0);
    CHECK(value == 11);
  }
}

static void legacy_entry_points(void) {
  long value = 1;
  void *bases[] = {&value, (void *)10};
  int64_t sizes[] = {8, 8}, types[] = {TO | FROM | ARGUMENT, LITERAL | ARGUMENT}, from[] = {FROM};
  __tgt_target_data_begin(0, 1, bases, bases, sizes, types);
  CHECK(__tgt_target(0, &kernels[0], 2, bases, bases, sizes, types) == 0 && value == 1);
  __tgt_target_data_update(0, 1, bases, bases, sizes, from);
  CHECK(value == 11);
  CHECK(__tgt_target_teams_nowait_mapper(0, 0, &kernels[0], 2, bases, bases, sizes, types, 0, 0, 4, 8, 0, 0, 0, 0) == 0);
  __tgt_target_data_end(0, 1, bases, bases, sizes, types);
  CHECK(value == 21);
}

static void clang_23(void) {
  long grid[4][6] = {0}, *p = &grid[1][3], unmapped;
  void *whole[] = {grid};
  int64_t size[] = {sizeof grid}, both[] = {TO | FROM};
  __tgt_target_data_begin(0, 1, whole, whole, size, both);

  void *bases[] = {&p, (void *)5, 0}, *begins[] = {p, (void *)5, 0};
  int64_t sizes[] = {8, 8, 0}, types[] = {PRIVATE | ATTACH | ARGUMENT, LITERAL | ARGUMENT, LITERAL | ARGUMENT};
  KernelArgs arguments = {5, 3, bases, begins, sizes, types, .teams = {-1}};
  CHECK(__tgt_target_kernel(0, 0, -1, 0, &kernels[3], &arguments) == 0 && grid[1][3] == 0);

  // update from(grid[1:2:2][1:2:2]), an outer stride with an offset.
  uint64_t records[][3] = {{48, 2, 96}, {8, 2, 16}, {0, 8, 1}};
  int64_t count[] = {3}, strided[] = {FROM | NON_CONTIGUOUS};
  grid[3][1] = grid[2][1] = grid[1][2] = -1;
  __tgt_target_data_update(0, 1, whole, (void *[]){records}, count, strided);
  CHECK(grid[1][3] == 5 && grid[3][1] == 0 && grid[2][1] == -1 && grid[1][2] == -1);

  void *pointers[] = {&unmapped, &unmapped};
  __tgt_target_data_begin(0, 2, pointers, (void *[]){&unmapped, &unmapped}, (int64_t[]){0, 0}, (int64_t[]){RETURN, RETURN | NULL_IF_UNMAPPED});
  CHECK(pointers[0] == &unmapped && pointers[1] == NULL);
}

int main(int argc, char **argv) {
  static char image[1 << 20];
  FILE *file = fopen(argv[1], "rb");
  CHECK(argc == 2 && file);
  register_image(image, fread(image, 1, sizeof image, file), kernels, 4);
  each_version();
  legacy_entry_points();
  clang_23();
}
