// The same recursion fits in a larger stack.
// ENV: LIBOMPTARGET_STACK_SIZE=200000
// ENV[gfx90a]: LIBOMPTARGET_STACK_SIZE=100000
#include "check.h"
#include "depth.h"

int main(void) {
  need_separate_memory();
  CHECK(depth_on_device(2000) == 2000);
}
