#pragma once

#include "../../gpu/basics.h"

template <class T> ALWAYS_INLINE static T integerPower(T base, i64 exponent) {
  T power = 1;
  for (u64 left = exponent < 0 ? -u64(exponent) : exponent; left; left /= 2, base *= base)
    if (left % 2)
      power *= base;
  return exponent < 0 ? T(1) / power : power;
}
