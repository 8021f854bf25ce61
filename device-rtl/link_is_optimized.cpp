// Built with no passes run, so that the question is answered when the user's program is linked.

#include "openmp/outlined_call.h"

[[gnu::always_inline]] bool __omptarget_rs_link_is_optimized() {
  int one = 1;
  return __builtin_constant_p(one);
}
