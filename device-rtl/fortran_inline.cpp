// What `omptarget fc` has Fortran code call (src/mend/flang/). It is no member of the archive: each
// source file takes what it uses, so the optimiser sees it early and the vendor's math library,
// which is linked the same way, is within reach. It must hold no state.

#include "fortran/inline/complex.cpp"
#include "fortran/inline/critical.cpp"
#include "fortran/inline/loops.cpp"
#include "fortran/inline/numbers.cpp"
#include "fortran/inline/storage.cpp"
