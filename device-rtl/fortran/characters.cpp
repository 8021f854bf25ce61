// Character intrinsics, for scalars of the default kind.

#include "elements.h"

namespace fortran {

ENTRY(int, CharacterCompareScalar1)(const u8 *x, const u8 *y, usize xLength, usize yLength) {
  for (usize i = 0; i < max(xLength, yLength); ++i) {
    u8 left = i < xLength ? x[i] : ' ', right = i < yLength ? y[i] : ' ';
    if (left != right)
      return left < right ? -1 : 1;
  }
  return 0;
}

ENTRY(usize, LenTrim1)(const char *text, usize length) {
  while (length && text[length - 1] == ' ')
    --length;
  return length;
}

/// The first or last position below `count` that `fits`, from 1; or 0.
template <class Fits> static usize findPosition(usize count, bool isFromBack, Fits fits) {
  for (usize i = 0; i < count; ++i)
    if (usize at = isFromBack ? count - 1 - i : i; fits(at))
      return at + 1;
  return 0;
}

ENTRY(usize, Index1)(const char *text, usize length, const char *part, usize partLength,
                     bool isFromBack) {
  return findPosition(partLength > length ? 0 : length - partLength + 1, isFromBack,
                      [&](usize at) { return memcmp(text + at, part, partLength) == 0; });
}

inline bool isAmong(char character, const char *set, usize size) {
  return findPosition(size, false, [&](usize at) { return set[at] == character; });
}

ENTRY(usize, Scan1)(const char *text, usize length, const char *set, usize size, bool isFromBack) {
  return findPosition(length, isFromBack, [&](usize at) { return isAmong(text[at], set, size); });
}

ENTRY(usize, Verify1)(const char *text, usize length, const char *set, usize size,
                      bool isFromBack) {
  return findPosition(length, isFromBack, [&](usize at) { return !isAmong(text[at], set, size); });
}

/// A result of blanks, with the shape of `text`.
OUT_OF_LINE void allocateText(Descriptor &result, const Descriptor &text, usize length) {
  if (text.type != Character)
    unsupportedKind();
  result.describe(Character, length, text.rank);
  result.takeShape(text, false);
  result.allocate();
  fillBytes(result.base, ' ', length * text.count());
}

ENTRY(void, Trim)(Descriptor &result, const Descriptor &text, PLACE) {
  allocateText(result, text, _FortranALenTrim1(text.base, text.elementBytes));
  copyBytes(result.base, text.base, result.elementBytes);
}

ENTRY(void, Repeat)(Descriptor &result, const Descriptor &text, i64 copies, PLACE) {
  if (copies < 0)
    fail("`repeat`: the number of copies is negative");
  allocateText(result, text, copies * text.elementBytes);
  for (i64 i = 0; i < copies; ++i)
    copyBytes(result.base + i * text.elementBytes, text.base, text.elementBytes);
}

ENTRY(void, Adjustl)(Descriptor &result, const Descriptor &text, PLACE) {
  usize length = text.elementBytes;
  allocateText(result, text, length);
  for (i64 i = 0; i < text.count(); ++i)
    if (usize first = _FortranAVerify1(text.at(i), length, " ", 1, false))
      copyBytes(result.at(i), text.at(i) + first - 1, length - first + 1);
}

ENTRY(void, Adjustr)(Descriptor &result, const Descriptor &text, PLACE) {
  allocateText(result, text, text.elementBytes);
  for (i64 i = 0; i < text.count(); ++i) {
    usize used = _FortranALenTrim1(text.at(i), text.elementBytes);
    copyBytes(result.at(i) + text.elementBytes - used, text.at(i), used);
  }
}

} // namespace fortran
