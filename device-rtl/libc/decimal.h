// The exact decimal digits of a double.
#pragma once

#include "few_registers.h"

/// A number that is not negative. A digit's place is the power of ten that it counts.
class Decimal {
public:
  /// `significand` times two to the power of `exponent`.
  OWN_REGISTERS void set(u64 significand, int exponent) {
    for (; significand; significand /= limbBase)
      limbs[count++] = significand % limbBase;
    // Halving is multiplying by five and moving the point.
    lowestPlace = min(exponent, 0);
    u32 prime = exponent < 0 ? 5 : 2;
    for (int left = exponent < 0 ? -exponent : exponent; left > 0;) {
      u32 factor = 1;
      for (; left > 0 && factor < limbBase / 5; --left)
        factor *= prime;
      multiplyAdd(factor, 0, 0);
    }
  }

  OWN_REGISTERS u32 digit(int place) const {
    u32 index = place - lowestPlace;
    if (place < lowestPlace || index / limbDigits >= count)
      return 0;
    return limbs[index / limbDigits] / powerOfTen(index % limbDigits) % 10;
  }

  /// The place of the first digit that is not zero; for zero itself, 0.
  OWN_REGISTERS int leadingPlace() const {
    for (int place = lowestPlace + count * limbDigits; place-- > lowestPlace;)
      if (digit(place))
        return place;
    return 0;
  }

  /// Makes the digits from `place` up those of the nearest number; a tie goes to the even one.
  OWN_REGISTERS void roundAt(int place) {
    bool isOddOrPastHalf = digit(place) % 2;
    for (int lower = lowestPlace; lower < place - 1 && !isOddOrPastHalf; ++lower)
      isOddOrPastHalf = digit(lower);
    if (digit(place - 1) + isOddOrPastHalf > 5) {
      u32 index = place - 1 - lowestPlace;
      multiplyAdd(1, 5 * powerOfTen(index % limbDigits), index / limbDigits);
    }
  }

private:
  static constexpr u32 limbDigits = 9, limbBase = 1'000'000'000;
  /// A double has at most 767 significant digits.
  u32 limbs[86];
  u32 count = 0;
  int lowestPlace;

  static u32 powerOfTen(u32 exponent) {
    u32 power = 1;
    while (exponent--)
      power *= 10;
    return power;
  }

  /// Returns the rest of `value`, which is to be carried.
  OWN_REGISTERS static u32 keepLow(u32 &limb, u64 value) {
    limb = value % limbBase;
    return value / limbBase;
  }

  OWN_REGISTERS void multiplyAdd(u32 factor, u32 carry, u32 firstLimb) {
    for (u32 i = firstLimb; i < count; ++i)
      carry = keepLow(limbs[i], u64(limbs[i]) * factor + carry);
    if (carry)
      limbs[count++] = carry;
  }
};
