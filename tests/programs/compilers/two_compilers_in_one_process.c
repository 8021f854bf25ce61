// A library from clang 19 and a program from clang 22 share devices and mappings, though their
// entries and their attachments are encoded differently.
// LIB: list_lib.c 19
// ENV[apu]: HSA_XNACK=0
// FINDS: stale-on-host.*'list.values
#include <dlfcn.h>
#include <omp.h>

#include "check.h"
#include "libs/list.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  need_separate_memory();
  int (*add_calls)(List *) = dlsym(dlopen(argv[1], RTLD_NOW), "add_calls"), values[2] = {10, 20};
  List list = {2, values};
#pragma omp target data map(list, list.values[0 : 2])
  {
    CHECK(add_calls(&list) == 1);
#pragma omp target
    list.values[1] *= 2;
    CHECK(add_calls(&list) == 2 && values[1] == 20);
  }
  CHECK(values[1] == 44 && list.values == values && !omp_target_is_present(&list, 0));
}
