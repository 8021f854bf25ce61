// The parts of <complex.h> that need no math library. For amdgcn, clang leaves them as calls.

#include "../gpu/basics.h"

REPLACEABLE double creal(_Complex double z) { return __real__ z; }
REPLACEABLE float crealf(_Complex float z) { return __real__ z; }
REPLACEABLE double cimag(_Complex double z) { return __imag__ z; }
REPLACEABLE float cimagf(_Complex float z) { return __imag__ z; }
REPLACEABLE _Complex double conj(_Complex double z) { return ~z; }
REPLACEABLE _Complex float conjf(_Complex float z) { return ~z; }
