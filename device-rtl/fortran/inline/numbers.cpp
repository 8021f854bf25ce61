// Arithmetic that a back end lacks.

#include "../remainder.h"
#include "helper.h"
#include "power.h"

HELPER(i32, nint_i32_f32)(float x) { return __builtin_roundf(x); }
HELPER(i64, nint_i64_f32)(float x) { return __builtin_roundf(x); }
HELPER(i32, nint_i32_f64)(double x) { return __builtin_round(x); }
HELPER(i64, nint_i64_f64)(double x) { return __builtin_round(x); }

HELPER(float, remainder_4)(float x, float y) { return fortran::remainder(x, y); }
HELPER(double, remainder_8)(double x, double y) { return fortran::remainder(x, y); }

HELPER(double, power)(double base, i64 exponent) { return integerPower(base, exponent); }
