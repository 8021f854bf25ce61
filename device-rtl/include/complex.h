/* The functions of <complex.h> for GPUs. They are in a header because the vendor's math library is
   linked into each source file, and only what that file uses. */
#ifdef __cplusplus
/* Otherwise clang's own wrappers declare `stderr` with the wrong linkage. */
#include <stdio.h>
#endif
#include_next <complex.h>

#if (defined(__NVPTX__) || defined(__AMDGPU__)) && defined(_Complex_I) &&                          \
    !defined(__OMPTARGET_COMPLEX_H)
#define __OMPTARGET_COMPLEX_H

#ifdef __cplusplus
extern "C" {
#endif

#include <bits/omptarget_complex.h>

#ifdef __cplusplus
}
#endif
#endif
