// A program that is not position-independent and takes the address of exit can still run a region
// in a destructor function, even if that is its first.
// FLAGS: -fno-pie -no-pie -Xarch_device -fPIC
// ARGS: first
// ARGS: again
// STDOUT: ^late$
// FINDS: stale-on-host.*'on_device'
#include <signal.h>

#include "check.h"

#pragma omp begin declare target
int on_device = 1;
#pragma omp end declare target
static int expected = 1;

__attribute__((destructor)) static void late(void) {
  int seen;
#pragma omp target map(from : seen)
  seen = on_device++;
  CHECK(seen == expected && on_device == 1);
  puts("late");
}

int main(int argc, char **argv) {
  signal(SIGINT, exit);
  if (argv[1][0] == 'a') {
#pragma omp target
    on_device++;
    expected++;
  }
}
