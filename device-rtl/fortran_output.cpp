// Fortran's `print`. It stands alone, since a link keeps all of the formatter once it has any.

#include "fortran/output.cpp"
