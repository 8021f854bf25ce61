// OpenMP and what it needs of the C library, as one module: the optimiser adds calls to some
// entry points after the linker has chosen its archive members, so all of them must already be
// loaded.

#include "libc/aligned_new.cpp"
#include "libc/cxx_abi.cpp"
#include "libc/failure.cpp"
#include "libc/strings.cpp"
#if defined(__AMDGPU__)
#include "libc/heap.cpp"
#include "libc/profile.cpp"
#endif
#include "libc/stdlib.cpp"

#include "fortran/orphans.cpp"

#include "openmp/allocators.cpp"
#include "openmp/copyprivate.cpp"
#include "openmp/dynamic_loops.cpp"
#include "openmp/fortran_loops.cpp"
#include "openmp/globalization.cpp"
#include "openmp/kernel.cpp"
#include "openmp/kernel_language.cpp"
#include "openmp/locks.cpp"
#include "openmp/parallel.cpp"
#include "openmp/reduction.cpp"
#include "openmp/routines.cpp"
#include "openmp/static_loops.cpp"
#include "openmp/synchronization.cpp"
#include "openmp/tasks.cpp"

#include "openmp/clang19_lds.cpp"
