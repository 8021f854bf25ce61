// The elements of numeric and logical arrays, widened to `i64`, `double` or `Complex`.
#pragma once

#include "descriptor.h"

namespace fortran {

[[noreturn]] inline void unsupportedKind() {
  fail("Fortran's runtime on a GPU does not support this type or kind");
}

template <class T> T get(const Descriptor &array, i64 number);

template <> [[gnu::noinline]] inline i64 get(const Descriptor &array, i64 number) {
  if (!array.isInteger() && !array.isLogical())
    unsupportedKind();
  const char *at = array.at(number);
  usize bytes = array.elementBytes;
  return bytes == 4   ? *(const i32 *)at
         : bytes == 8 ? *(const i64 *)at
         : bytes == 2 ? *(const i16 *)at
                      : *(const i8 *)at;
}

template <> [[gnu::noinline]] inline double get(const Descriptor &array, i64 number) {
  if (!array.isReal())
    return get<i64>(array, number);
  const char *at = array.at(number);
  return array.type == Real4 ? *(const float *)at : *(const double *)at;
}

template <> [[gnu::noinline]] inline Complex get(const Descriptor &array, i64 number) {
  if (!array.isComplex())
    return get<double>(array, number);
  const char *at = array.at(number);
  return array.type == Complex4 ? *(const _Complex float *)at : *(const Complex *)at;
}

OUT_OF_LINE void putInteger(char *at, usize bytes, i64 value) {
  // GPUs are little-endian.
  copyBytes(at, &value, min(bytes, sizeof value));
  fillBytes(at + sizeof value, value < 0 ? -1 : 0, bytes - min(bytes, sizeof value));
}

inline void put(const Descriptor &array, i64 number, i64 value) {
  putInteger(array.at(number), array.elementBytes, value);
}

inline void put(const Descriptor &array, i64 number, double value) {
  char *at = array.at(number);
  array.type == Real4 ? void(*(float *)at = value) : void(*(double *)at = value);
}

inline void put(const Descriptor &array, i64 number, Complex value) {
  char *at = array.at(number);
  array.type == Complex4 ? void(*(_Complex float *)at = value) : void(*(Complex *)at = value);
}

/// Fortran has no complex infinity, so this needs no check for one.
template <class T> T times(T a, T b) {
#pragma STDC CX_LIMITED_RANGE ON
  return a * b;
}

inline bool isSelected(const Descriptor *mask, i64 number) {
  return !mask || get<i64>(*mask, number);
}

/// Calls `action` with a zero of the type that the elements of `array` widen to.
template <class Action> void withWideType(const Descriptor &array, Action action) {
  array.isComplex() ? action(Complex{}) : array.isReal() ? action(0.0) : action(i64{});
}

/// The numbers of the elements along one dimension, or of all.
struct Line {
  i64 first, step, length;

  static Line whole(const Descriptor &array) { return {0, 1, array.count()}; }

  /// `dimension` counts from 1, and `index` goes through the other dimensions in order.
  static Line along(const Descriptor &array, int dimension, i64 index) {
    i64 step = array.countBelow(dimension - 1), length = array.extent(dimension - 1);
    return {index % step + index / step * step * length, step, length};
  }

  i64 operator[](i64 index) const { return first + index * step; }
};

inline void checkDimension(int dimension, int rank) {
  if (dimension < 1 || dimension > rank)
    fail("the argument `dim` of an intrinsic function is out of range");
}

} // namespace fortran
