// Questions about an array that the compiler cannot answer itself.

#include "elements.h"

namespace fortran {

ENTRY(bool, IsContiguousUpTo)(const Descriptor &array, int rank) {
  bool isContiguous = true;
  i64 stride = array.elementBytes;
  for (int i = 0; i < min<int>(rank, array.rank); stride *= array.extent(i++))
    isContiguous &= array.extent(i) == 1 || array.dimension(i).stride == stride;
  return isContiguous || stride == 0;
}

ENTRY(bool, IsContiguous)(const Descriptor &array) {
  return _FortranAIsContiguousUpTo(array, array.rank);
}

ENTRY(bool, IsAssumedSize)(const Descriptor &array) {
  return array.rank && array.extent(array.rank - 1) == -1;
}

ENTRY(i64, Size)(const Descriptor &array, PLACE) { return array.count(); }

ENTRY(i64, SizeDim)(const Descriptor &array, int dimension, PLACE) {
  checkDimension(dimension, array.rank);
  return array.extent(dimension - 1);
}

ENTRY(i64, LboundDim)(const Descriptor &array, int dimension, PLACE) {
  checkDimension(dimension, array.rank);
  return array.extent(dimension - 1) ? array.dimension(dimension - 1).lower : 1;
}

ENTRY(void, Shape)(char *result, const Descriptor &array, int kind, PLACE) {
  for (int i = 0; i < array.rank; ++i)
    putInteger(result + i * kind, kind, array.extent(i));
}

ENTRY(void, Lbound)(char *result, const Descriptor &array, int kind, PLACE) {
  for (int i = 0; i < array.rank; ++i)
    putInteger(result + i * kind, kind, _FortranALboundDim(array, i + 1, nullptr, 0));
}

ENTRY(void, Ubound)(char *result, const Descriptor &array, int kind, PLACE) {
  for (int i = 0; i < array.rank; ++i)
    putInteger(result + i * kind, kind,
               _FortranALboundDim(array, i + 1, nullptr, 0) + array.extent(i) - 1);
}

} // namespace fortran
