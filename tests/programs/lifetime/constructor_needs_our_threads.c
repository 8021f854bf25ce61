// While the loader holds its lock, a constructor does all for which the runtime
// starts threads: a large copy, a region inside a team, and a long trace.
// LIB: busy_constructor.c
// ENV: LIBOMPTARGET_PROFILE=trace.json

#include <dlfcn.h>

#include "check.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  need_separate_memory();
  void *library = dlopen(argv[1], RTLD_NOW);
  CHECK(library != NULL);
  CHECK(*(int *)dlsym(library, "regions_run") == 10002);
}
