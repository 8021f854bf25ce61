// A real number as flang's list-directed output shows it: the fewest digits that identify it.
#pragma once

#include "../libc/decimal.h"
#include "real_model.h"
#include "text.h"

namespace fortran {

/// Room for a complex number.
using Item = Text<56>;

struct Digits {
  Text<20> text;
  /// The place of the first: 0 for units.
  int leadingPlace;

  /// Of a positive number, which is closer to the result than its neighbours are.
  [[gnu::noinline]] void find(u64 significand, int exponent, bool isNearerToLower) {
    Decimal low, high, exact;
    low.set(4 * significand - (isNearerToLower ? 1 : 2), exponent - 2);
    high.set(4 * significand + 2, exponent - 2);
    exact.set(significand, exponent);
    int place = leadingPlace = high.leadingPlace();
    for (; low.digit(place) == high.digit(place); --place)
      text.add(char('0' + high.digit(place)));
    u32 nearest = exact.digit(place) + (exact.digit(place - 1) >= 5);
    text.add(char('0' + min(max(nearest, low.digit(place) + 1), high.digit(place))));
  }

  char at(int place) const {
    usize index = leadingPlace - place;
    return index < text.length ? text.bytes[index] : '0';
  }
};

/// Positional notation is for numbers from 0.1 with at most `precision` digits before the point.
[[gnu::noinline]] static void addDigits(Item &item, const Digits &digits, int precision) {
  int leading = digits.leadingPlace, last = leading - int(digits.text.length) + 1;
  bool isPositional = leading >= -1 && leading < precision;
  int unitsPlace = isPositional ? 0 : leading;
  for (int place = leading; place >= unitsPlace; --place)
    item.add(digits.at(place));
  item.add('.');
  for (int place = unitsPlace - 1; place >= last; --place)
    item.add(digits.at(place));
  if (!isPositional)
    item.add(leading < 0 ? "E-" : "E+")
        .add("0", leading > -10 && leading < 10)
        .addNumber(max(leading, -leading));
}

template <class Real> [[gnu::noinline]] static void addReal(Item &item, Real x) {
  if (x != x)
    return void(item.add("NaN"));
  item.add("-", __builtin_signbit(x) != 0);
  if (x == 0 || __builtin_isinf(x))
    return void(item.add(x == 0 ? "0." : "Inf"));
  Parts parts(x);
  Digits digits;
  bool isPowerOfTwo = parts.significand == u64{1} << (parts.digits - 1);
  digits.find(parts.significand, parts.exponent,
              isPowerOfTwo && parts.exponent > parts.leastExponent);
  addDigits(item, digits, parts.isSingle ? 6 : 15);
}

} // namespace fortran
