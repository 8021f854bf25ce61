// C's conversions, with the results that glibc gives. NVIDIA's driver could do most of them, but it
// gets some wrong, stops at 32 arguments and cannot say how much it wrote.
#pragma once

#include "decimal.h"

namespace format {

/// Counts all of the text, and keeps `capacity` bytes of it from `first` on.
struct Sink {
  char *buffer;
  usize capacity;
  usize first = 0, count = 0;

  OWN_REGISTERS void put(char c, int times = 1) {
    for (; times > 0; --times, ++count)
      if (count - first < capacity)
        buffer[count - first] = c;
  }

  OWN_REGISTERS void putAll(const char *start, const char *end) {
    while (start < end)
      put(*start++);
  }
};

struct Arguments {
  __builtin_va_list list;
  /// If set, they are laid out as in a struct instead, which is how clang 19 passes printf's.
  const char *packed = nullptr;

  /// An `int` comes with zeros above it.
  OWN_REGISTERS u64 take(bool isLong) { return isLong ? take<u64>() : take<u32>(); }

  template <class T> T take() {
    if (__clang_major__ > 19 || !packed)
      return __builtin_va_arg(list, T);
    packed = (const char *)alignUp(usize(packed), sizeof(T)) + sizeof(T);
    return ((const T *)packed)[-1];
  }
};

struct Conversion {
  bool leftAligned = false, zeroPadded = false, alternative = false;
  /// What a number that is not negative starts with.
  char sign = 0;
  int width = 0;
  /// Negative if there is none.
  int precision = -1;
  /// The size of an integer's type.
  u32 bytes = sizeof(int);
  char letter = 0;

  bool isUpper() const { return letter < 'a'; }
  char inCase(char lower) const { return isUpper() && lower >= 'a' ? lower - ('a' - 'A') : lower; }
  char digit(u32 value) const { return inCase(value < 10 ? '0' + value : 'a' + value - 10); }
};

/// Starts a field whose body, after `sign` and "0" `radix`, has `length` bytes. Returns the spaces
/// that must follow the body.
OWN_REGISTERS int startField(Sink &out, const Conversion &how, int length, char sign = 0,
                             char radix = 0) {
  int padding = how.width - length - (sign != 0) - 2 * (radix != 0);
  out.put(' ', how.leftAligned || how.zeroPadded ? 0 : padding);
  out.put(sign, sign != 0);
  out.put('0', radix != 0);
  out.put(radix, radix != 0);
  out.put('0', !how.leftAligned && how.zeroPadded ? padding : 0);
  return how.leftAligned ? padding : 0;
}

OWN_REGISTERS int countDigits(u64 value, u32 base) {
  int count = 0;
  for (; value; ++count)
    value = base == 10 ? value / 10 : value >> __builtin_ctz(base);
  return count;
}

OWN_REGISTERS u32 digitAt(u64 value, u32 base, int place) {
  while (place--)
    value = base == 10 ? value / 10 : value >> __builtin_ctz(base);
  return base == 10 ? value % 10 : value & (base - 1);
}

OWN_REGISTERS void putDigits(Sink &out, const Conversion &how, u64 value, u32 base, int atLeast) {
  int count = countDigits(value, base);
  out.put('0', atLeast - count);
  while (count--)
    out.put(how.digit(digitAt(value, base, count)));
}

OWN_REGISTERS void putInteger(Sink &out, Conversion &how, u64 value) {
  char lower = how.letter | ('a' - 'A');
  u32 base = lower == 'x' ? 16 : lower == 'o' ? 8 : lower == 'b' ? 2 : 10;
  u32 unusedBits = 64 - 8 * how.bytes;
  value <<= unusedBits;
  bool isSigned = lower == 'd' || lower == 'i', isNegative = isSigned && i64(value) < 0;
  value = (isNegative ? -value : value) >> unusedBits;

  int digits = countDigits(value, base) + (how.alternative && base == 8);
  digits = max(digits, how.precision < 0 ? 1 : how.precision);
  how.zeroPadded &= how.precision < 0;
  bool showsRadix = how.alternative && value && (base == 16 || base == 2);
  char sign = isNegative ? '-' : isSigned ? how.sign : 0;
  int spaces = startField(out, how, digits, sign, showsRadix ? how.letter : 0);
  putDigits(out, how, value, base, digits);
  out.put(' ', spaces);
}

static int utf8Length(u32 code) {
  return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

/// Wide characters come out as UTF-8.
struct Text {
  const void *start;
  bool isWide = false;
  /// At most this many characters. If it is negative, a NUL ends them.
  int count = -1;

  OWN_REGISTERS u32 at(int i) const {
    return isWide ? ((const u32 *)start)[i] : ((const u8 *)start)[i];
  }
  int bytesOf(u32 code) const { return isWide ? utf8Length(code) : 1; }

  /// Drops the characters that do not fit in `room` bytes, and returns the bytes of the others.
  OWN_REGISTERS int cutTo(u32 room) {
    u32 length = 0;
    int i = 0;
    for (; length < room && i != count; ++i) {
      u32 code = at(i);
      if ((count < 0 && !code) || length + bytesOf(code) > room)
        break;
      length += bytesOf(code);
    }
    count = i;
    return length;
  }

  OWN_REGISTERS void putCharacter(Sink &out, int i) const {
    u32 code = at(i);
    int rest = bytesOf(code) - 1;
    out.put(rest ? (0xff80 >> rest | code >> 6 * rest) : code);
    while (rest--)
      out.put(0x80 | (code >> 6 * rest & 0x3f));
  }
};

OWN_REGISTERS void putText(Sink &out, Conversion &how, Text &&text, char sign = 0) {
  how.zeroPadded = false;
  int spaces = startField(out, how, text.cutTo(how.precision), sign);
  for (int i = 0; i < text.count; ++i)
    text.putCharacter(out, i);
  out.put(' ', spaces);
}

OWN_REGISTERS void putExponent(Sink &out, const Conversion &how, char letter, int exponent,
                               int digits) {
  out.put(how.inCase(letter));
  out.put(exponent < 0 ? '-' : '+');
  putDigits(out, how, __builtin_abs(exponent), 10, digits);
}

constexpr int fractionBits = 52;

OWN_REGISTERS void putHexadecimal(Sink &out, const Conversion &how, char sign, u64 significand,
                                  int exponent) {
  int digits = fractionBits / 4;
  if (how.precision < 0) {
    for (; digits && significand % 16 == 0; --digits)
      significand /= 16;
  } else if (how.precision < digits) {
    u32 dropped = 4 * (digits - how.precision);
    u64 isOdd = significand >> dropped & 1;
    significand = (significand + (u64{1} << (dropped - 1)) - 1 + isOdd) >> dropped;
    digits = how.precision;
  }
  int shown = max(digits, how.precision);
  bool hasPoint = shown || how.alternative;
  int length = 3 + hasPoint + shown + max(countDigits(__builtin_abs(exponent), 10), 1);
  int spaces = startField(out, how, length, sign, how.inCase('x'));
  out.put(how.digit(significand >> 4 * digits));
  out.put('.', hasPoint);
  putDigits(out, how, significand & ((u64{1} << 4 * digits) - 1), 16, digits);
  out.put('0', shown - digits);
  putExponent(out, how, 'p', exponent, 1);
  out.put(' ', spaces);
}

/// The places of a number's digits that are shown.
struct Places {
  int first, units, last;
  bool hasExponent;
};

OWN_REGISTERS Places roundFor(const Conversion &how, Decimal &number) {
  char style = how.letter | ('a' - 'A');
  int decimals = how.precision < 0 ? 6 : how.precision;
  if (style == 'g')
    decimals = max(decimals - 1, 0);
  number.roundAt((style == 'f' ? 0 : number.leadingPlace()) - decimals);
  int leading = number.leadingPlace();
  bool hasExponent = style == 'e' || (style == 'g' && (leading < -4 || leading > decimals));
  int units = hasExponent ? leading : 0;
  int last = (style == 'g' ? leading : units) - decimals;
  while (style == 'g' && !how.alternative && last < units && !number.digit(last))
    ++last;
  return {max(leading, units), units, last, hasExponent};
}

OWN_REGISTERS void putPlaces(Sink &out, const Decimal &number, int first, int last) {
  for (int place = first; place >= last; --place)
    out.put('0' + number.digit(place));
}

OWN_REGISTERS void putDecimal(Sink &out, const Conversion &how, char sign, const Decimal &number,
                              const Places &shown) {
  bool hasPoint = shown.last < shown.units || how.alternative;
  int length = shown.hasExponent ? 2 + max(countDigits(__builtin_abs(shown.units), 10), 2) : 0;
  int spaces = startField(out, how, length + shown.first - shown.last + 1 + hasPoint, sign);
  putPlaces(out, number, shown.first, shown.units);
  out.put('.', hasPoint);
  putPlaces(out, number, shown.units - 1, shown.last);
  if (shown.hasExponent)
    putExponent(out, how, 'e', shown.units, 2);
  out.put(' ', spaces);
}

OWN_REGISTERS void putReal(Sink &out, Conversion &how, u64 bits) {
  constexpr int bias = 1023, notFinite = 2047;
  char sign = i64(bits) < 0 ? '-' : how.sign;
  int biased = bits >> fractionBits & notFinite;
  u64 significand = bits & ((u64{1} << fractionBits) - 1);
  if (biased == notFinite) {
    how.precision = -1;
    return putText(out, how,
                   {&"infINFnanNAN"[6 * (significand != 0) + 3 * how.isUpper()], false, 3}, sign);
  }
  significand |= u64(biased != 0) << fractionBits;
  int exponent = significand ? max(biased, 1) - bias : 0;
  if (how.letter == 'a' || how.letter == 'A')
    return putHexadecimal(out, how, sign, significand, exponent);
  Decimal number;
  number.set(significand, exponent - fractionBits);
  putDecimal(out, how, sign, number, roundFor(how, number));
}

OWN_REGISTERS int readNumber(const char *&at, Arguments &arguments) {
  if (*at == '*')
    return ++at, arguments.take(false);
  u32 value = 0;
  for (; *at >= '0' && *at <= '9'; ++at)
    value = value * 10 + (*at - '0');
  return value;
}

/// Reads what follows a `%`, and leaves `at` on the letter.
OWN_REGISTERS void readConversion(Conversion &how, const char *&at, Arguments &arguments) {
  for (;; ++at) {
    if (*at == '-')
      how.leftAligned = true;
    else if (*at == '0')
      how.zeroPadded = true;
    else if (*at == '#')
      how.alternative = true;
    else if (*at == '+' || *at == ' ')
      how.sign = max(how.sign, *at);
    else if (*at != '\'')
      break;
  }
  int width = readNumber(at, arguments);
  how.leftAligned |= width < 0;
  how.width = __builtin_abs(width);
  if (*at == '.')
    how.precision = max(readNumber(++at, arguments), -1);
  for (;; ++at) {
    if (*at == 'h')
      how.bytes = max(how.bytes / 2, 1u);
    else if (*at == 'l' || *at == 'L' || *at == 'q' || *at == 'j' || *at == 'z' || *at == 't')
      how.bytes = sizeof(u64);
    else
      break;
  }
  how.letter = *at;
}

OWN_REGISTERS void storeCount(u8 *variable, u32 bytes, usize count) {
  for (; bytes--; count >>= 8)
    *variable++ = count;
}

/// Returns false for a letter that C does not define.
OWN_REGISTERS bool convert(Sink &out, Conversion &how, Arguments &arguments) {
  bool isLong = how.bytes == sizeof(u64);
  switch (how.letter) {
  case '%':
    out.put('%');
    return true;
  case 'd':
  case 'i':
  case 'u':
  case 'o':
  case 'x':
  case 'X':
  case 'b':
  case 'B':
    putInteger(out, how, arguments.take(isLong));
    return true;
  case 'f':
  case 'F':
  case 'e':
  case 'E':
  case 'g':
  case 'G':
  case 'a':
  case 'A':
    putReal(out, how, arguments.take(true));
    return true;
  case 'c': {
    u32 code = arguments.take(false);
    how.precision = -1;
    putText(out, how, {&code, isLong, 1});
    return true;
  }
  case 's':
    if (u64 text = arguments.take(true))
      putText(out, how, {(const void *)text, isLong});
    else
      putText(out, how, {u32(how.precision) < sizeof "(null)" - 1 ? "" : "(null)"});
    return true;
  case 'p':
    how.letter = 'x', how.alternative = true, how.bytes = sizeof(u64);
    if (u64 address = arguments.take(true))
      putInteger(out, how, address);
    else
      how.precision = -1, putText(out, how, {"(nil)"});
    return true;
  case 'n':
    storeCount((u8 *)arguments.take(true), how.bytes, out.count);
    return true;
  }
  return false;
}

/// From a conversion that C does not define, the format is kept as it is.
OWN_REGISTERS void write(Sink &out, const char *format, const Arguments &given) {
  Arguments arguments = given;
  for (; *format; ++format) {
    if (*format != '%') {
      out.put(*format);
      continue;
    }
    Conversion how;
    const char *letter = format + 1;
    readConversion(how, letter, arguments);
    if (!convert(out, how, arguments))
      break;
    format = letter;
  }
  for (; *format; ++format)
    out.put(*format);
}

} // namespace format
