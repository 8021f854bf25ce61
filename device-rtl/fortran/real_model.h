// The parts of a floating-point number.
#pragma once

#include "../gpu/basics.h"

namespace fortran {

/// A finite number's magnitude is `significand` times two to the power of `exponent`.
template <class Real> struct Parts {
  static constexpr bool isSingle = sizeof(Real) == 4;
  static constexpr int digits = isSingle ? 24 : 53;
  /// That of the smallest numbers.
  static constexpr int leastExponent = isSingle ? -149 : -1074;

  u64 significand;
  int exponent;

  explicit Parts(Real x) {
    u64 bits;
    if constexpr (isSingle)
      bits = __builtin_bit_cast(u32, __builtin_fabsf(x));
    else
      bits = __builtin_bit_cast(u64, __builtin_fabs(x));
    constexpr u64 leadingBit = u64{1} << (digits - 1);
    int field = bits / leadingBit;
    significand = bits % leadingBit + (field ? leadingBit : 0);
    exponent = leastExponent + max(field - 1, 0);
  }

  /// What Fortran's `exponent` gives.
  int modelExponent() const {
    return significand ? exponent + 64 - __builtin_clzll(significand) : 0;
  }
};

} // namespace fortran
