// flang's loops, for programs that `omptarget fc` did not build. It uses fortran/inline/loops.cpp.

#include "fortran_loops.h"

#include "callbacks.h"
#include "team.h"

struct RunningTeam {
  static u32 size() { return team::size(); }
  static u32 threadNumber() { return team::threadNumber(); }
};

extern "C" {

#define HIDE_CALLERS(entry, body) hideCallers<entry>(body)
#define DEFINE_LOOPS_OF_RUNTIME(suffix, Index, Signed)                                             \
  DEFINE_FORTRAN_LOOPS(__kmpc_, suffix, Index, RunningTeam, HIDE_CALLERS)
FOR_EACH_LOOP_TYPE(DEFINE_LOOPS_OF_RUNTIME)
}
