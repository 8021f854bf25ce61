// What `omptarget cc` puts before a call whose result may not go to the stack. Its
// src/mend/clang/results.rs says why.

#include "../gpu/gpu.h"
#include "libc.h"

extern "C" int omp_get_level();

extern "C" bool __omptarget_rs_is_in_parallel() { return omp_get_level() > 0; }

extern "C" void __omptarget_rs_expect_on_stack(const void *result) {
  if (!gpu::isOnStack(result))
    fail("this compiler cannot put a function's result straight into an object that is on the heap "
         "or shared between threads; make the object first, and assign the result to it");
}
