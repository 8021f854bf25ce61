// Fortran's runtime, as far as regions use it. flang's headers in `flang/Runtime/` declare the
// entry points. It stands alone so that a program which calls none of them links nothing of it.
//
// The build optimises it once, and then marks it `optnone`. Otherwise LLVM's OpenMP optimiser would
// follow each descriptor through these routines in every link, which can take minutes.

#include "fortran/allocation.cpp"
#include "fortran/assignment.cpp"
#include "fortran/characters.cpp"
#include "fortran/inquiry.cpp"
#include "fortran/products.cpp"
#include "fortran/rearranging.cpp"
#include "fortran/reductions.cpp"
#include "fortran/stop.cpp"
