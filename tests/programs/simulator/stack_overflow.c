// Deep recursion overflows the stack, and the report says how to allow it.
// OPT: O0 O2
// FAILS-WITH: stack overflow
// STDERR: LIBOMPTARGET_STACK_SIZE
// STDERR: depth.h:\d+ in depth
#include "depth.h"

int main(void) { return depth_on_device(2000) != 2000; }
