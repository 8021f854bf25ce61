// Whether any Fortran procedure of the program has a `parallel` construct, whose threads may use
// the variables of the procedure's callers. A source file with one replaces this. It is a constant
// once the program is linked, so other programs keep those variables on the stack at no cost.

#include "../gpu/basics.h"

REPLACEABLE bool __omptarget_rs_fortran_has_orphaned_parallel() { return false; }
