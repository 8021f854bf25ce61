// Built with no passes run, so that the questions are answered when the user's program is linked.

#include "openmp/outlined_call.h"

[[gnu::always_inline]] bool __omptarget_rs_link_is_optimized() {
  int one = 1;
  return __builtin_constant_p(one);
}

[[gnu::always_inline]] bool __omptarget_rs_is_constant(usize value) {
  return __builtin_constant_p(value);
}
