// Intrinsics that put an array's elements in other places: `reshape`, `cshift`, `pack` and their
// kin.

#include "derived_types.h"
#include "elements.h"

namespace fortran {

inline void allocateVector(Descriptor &result, const Descriptor &like, i64 length) {
  result.describeLike(like, 1);
  result.setBounds(0, 1, length);
  result.allocate();
}

inline void allocateShaped(Descriptor &result, const Descriptor &like, const Descriptor &shaped) {
  result.describeLike(like, shaped.rank);
  result.takeShape(shaped, false);
  result.allocate();
}

ENTRY(void, Transpose)(Descriptor &result, const Descriptor &matrix, PLACE) {
  i64 rows = matrix.extent(1), columns = matrix.extent(0);
  result.describeLike(matrix, 2);
  result.setBounds(0, 1, rows);
  result.setBounds(1, 1, columns);
  result.allocate();
  for (i64 i = 0; i < rows * columns; ++i)
    copyElement(result.at(i), matrix, i / rows + i % rows * columns);
}

ENTRY(void, Reshape)(Descriptor &result, const Descriptor &source, const Descriptor &shape,
                     const Descriptor *pad, const Descriptor *order, PLACE) {
  result.describeLike(source, shape.count());
  for (int i = 0; i < result.rank; ++i)
    result.setBounds(i, 1, get<i64>(shape, i));
  result.allocate();
  i64 count = result.count(), given = source.count();
  if (count > given && !(pad && pad->count()))
    fail("`reshape`: the source has too few elements");
  for (i64 i = 0; i < count; ++i) {
    char *element = result.base;
    for (i64 k = 0, left = i; k < result.rank; ++k) {
      int dimension = order ? get<i64>(*order, k) : k + 1;
      checkDimension(dimension, result.rank);
      element += left % result.extent(dimension - 1) * result.dimension(dimension - 1).stride;
      left /= result.extent(dimension - 1);
    }
    i < given ? copyElement(element, source, i)
              : copyElement(element, *pad, (i - given) % pad->count());
  }
}

ENTRY(void, Spread)(Descriptor &result, const Descriptor &source, int dimension, i64 copies,
                    PLACE) {
  checkDimension(dimension, source.rank + 1);
  result.describeLike(source, source.rank + 1);
  for (int i = 0; i < result.rank; ++i)
    result.setBounds(i, 1, i == dimension - 1 ? copies : source.extent(i - (i >= dimension)));
  result.allocate();
  for (i64 i = 0, count = source.count(); i < count; ++i)
    for (i64 k = 0; k < copies; ++k)
      copyElement(result.at(Line::along(result, dimension, i)[k]), source, i);
}

/// `cshift` and `eoshift`.
struct Shift {
  /// One for each line; or null, and all move by `distance`.
  const Descriptor *distances;
  i64 distance;
  bool isCircular;
  const Descriptor *boundary = nullptr;

  [[gnu::noinline]] void apply(Descriptor &result, const Descriptor &source, int dimension) const {
    checkDimension(dimension, source.rank);
    allocateShaped(result, source, source);
    i64 length = source.extent(dimension - 1), lines = length ? source.count() / length : 0;
    for (i64 i = 0; i < lines; ++i) {
      Line line = Line::along(source, dimension, i);
      i64 offset = distances ? get<i64>(*distances, i) : distance;
      for (i64 k = 0; k < length; ++k) {
        char *element = result.at(line[k]);
        i64 from = isCircular ? (k + offset % length + length) % length : k + offset;
        if (from >= 0 && from < length)
          copyElement(element, source, line[from]);
        else if (boundary)
          copyElement(element, *boundary, i);
        else
          fillBytes(element, source.type == Character ? ' ' : 0, source.elementBytes);
      }
    }
  }
};

ENTRY(void, Cshift)(Descriptor &result, const Descriptor &source, const Descriptor &distances,
                    int dimension, PLACE) {
  Shift{&distances, 0, true}.apply(result, source, dimension);
}
ENTRY(void, CshiftVector)(Descriptor &result, const Descriptor &source, i64 distance, PLACE) {
  Shift{nullptr, distance, true}.apply(result, source, 1);
}
ENTRY(void, Eoshift)(Descriptor &result, const Descriptor &source, const Descriptor &distances,
                     const Descriptor *boundary, int dimension, PLACE) {
  Shift{&distances, 0, false, boundary}.apply(result, source, dimension);
}
ENTRY(void, EoshiftVector)(Descriptor &result, const Descriptor &source, i64 distance,
                           const Descriptor *boundary, PLACE) {
  Shift{nullptr, distance, false, boundary}.apply(result, source, 1);
}

ENTRY(void, Pack)(Descriptor &result, const Descriptor &source, const Descriptor &mask,
                  const Descriptor *rest, PLACE) {
  i64 count = source.count(), selected = 0, filled = 0;
  for (i64 i = 0; i < count; ++i)
    selected += isSelected(&mask, i);
  if (rest && rest->count() < selected)
    fail("`pack`: the vector has too few elements");
  allocateVector(result, source, rest ? rest->count() : selected);
  for (i64 i = 0; i < count; ++i)
    if (isSelected(&mask, i))
      copyElement(result.at(filled++), source, i);
  for (; filled < result.extent(0); ++filled)
    copyElement(result.at(filled), *rest, filled);
}

ENTRY(void, Unpack)(Descriptor &result, const Descriptor &vector, const Descriptor &mask,
                    const Descriptor &field, PLACE) {
  allocateShaped(result, vector, mask);
  for (i64 i = 0, count = mask.count(), used = 0; i < count; ++i) {
    if (!isSelected(&mask, i))
      copyElement(result.at(i), field, i);
    else if (used < vector.count())
      copyElement(result.at(i), vector, used++);
    else
      fail("`unpack`: the vector has too few elements");
  }
}

OUT_OF_LINE void fillWithBytesOf(const Descriptor &result, const Descriptor &source) {
  usize left = result.count() * result.elementBytes;
  char *to = result.base;
  for (i64 i = 0, count = source.count(); i < count && left; ++i) {
    usize bytes = min(left, source.elementBytes);
    copyBytes(to, source.at(i), bytes);
    to += bytes, left -= bytes;
  }
  fillBytes(to, 0, left);
}

ENTRY(void, TransferSize)(Descriptor &result, const Descriptor &source, const Descriptor &mold,
                          PLACE, i64 length) {
  allocateVector(result, mold, length);
  fillWithBytesOf(result, source);
}

ENTRY(void, Transfer)(Descriptor &result, const Descriptor &source, const Descriptor &mold, PLACE) {
  result.describeLike(mold, mold.rank > 0);
  if (mold.rank)
    result.setBounds(0, 1,
                     divideRoundingUp<usize>(source.count() * source.elementBytes,
                                             max(mold.elementBytes, usize{1})));
  result.allocate();
  fillWithBytesOf(result, source);
}

} // namespace fortran
