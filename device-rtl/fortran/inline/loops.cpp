// Worksharing loops, under names that LLVM's OpenMP optimiser assumes nothing about.

#include "../../openmp/fortran_loops.h"

extern "C" {
int omp_get_num_threads(), omp_get_thread_num();
}

struct CallingTeam {
  static u32 size() { return omp_get_num_threads(); }
  static u32 threadNumber() { return omp_get_thread_num(); }
};

extern "C" {

#define NOTHING(entry, body)
#define DEFINE_INLINE_LOOPS(suffix, Index, Signed)                                                 \
  DEFINE_FORTRAN_LOOPS(__omptarget_rs_fortran_, suffix, Index, CallingTeam, NOTHING)
FOR_EACH_LOOP_TYPE(DEFINE_INLINE_LOOPS)
}
