// Fortran's numeric intrinsics. They stand apart from fortran_library.cpp so that they are inlined.

#include "fortran/numbers.cpp"
