#pragma once

#include "../../gpu/gpu.h"

/// Starts the definition of `__omptarget_rs_fortran_NAME`.
#define HELPER(Result, name) extern "C" [[gnu::always_inline]] Result __omptarget_rs_fortran_##name
