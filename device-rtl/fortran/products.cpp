// `dot_product` and `matmul`.

#include "elements.h"

namespace fortran {

template <class T> static T conjugate(T x) { return x; }
static Complex conjugate(Complex x) { return ~x; }

/// For logical arrays, how many pairs are true.
template <class T>
[[gnu::noinline]] static T sumOfProducts(const Descriptor &x, Line row, const Descriptor &y,
                                         Line column, bool conjugates) {
  if (row.length != column.length)
    fail("the arguments of `dot_product` or `matmul` have shapes that do not fit");
  T sum = 0;
  for (i64 i = 0; i < row.length; ++i) {
    T left = get<T>(x, row[i]);
    sum += times(conjugates ? conjugate(left) : left, get<T>(y, column[i]));
  }
  return sum;
}

template <class T> static T dotProduct(const Descriptor &x, const Descriptor &y) {
  return sumOfProducts<T>(x, Line::whole(x), y, Line::whole(y), true);
}

#define DEFINE_DOT_PRODUCT(name, Result, Wide)                                                     \
  ENTRY(Result, DotProduct##name)(const Descriptor &x, const Descriptor &y, PLACE) {               \
    return dotProduct<Wide>(x, y);                                                                 \
  }
DEFINE_DOT_PRODUCT(Integer1, i8, i64)
DEFINE_DOT_PRODUCT(Integer2, i16, i64)
DEFINE_DOT_PRODUCT(Integer4, i32, i64)
DEFINE_DOT_PRODUCT(Integer8, i64, i64)
DEFINE_DOT_PRODUCT(Real4, float, double)
DEFINE_DOT_PRODUCT(Real8, double, double)
DEFINE_DOT_PRODUCT(Logical, bool, i64)

ENTRY(void, CppDotProductComplex4)(_Complex float &result, const Descriptor &x, const Descriptor &y,
                                   PLACE) {
  result = dotProduct<Complex>(x, y);
}
ENTRY(void, CppDotProductComplex8)(Complex &result, const Descriptor &x, const Descriptor &y,
                                   PLACE) {
  result = dotProduct<Complex>(x, y);
}

/// That of `x * y`.
inline void describeProduct(Descriptor &result, const Descriptor &x, const Descriptor &y,
                            int rank) {
  bool isComplex = x.isComplex() || y.isComplex(), isReal = x.isReal() || y.isReal();
  auto kindOf = [&](const Descriptor &array) -> int {
    return (isComplex || isReal) && array.isInteger()
               ? 0
               : array.elementBytes / (array.isComplex() ? 2 : 1);
  };
  int kind = max(kindOf(x), kindOf(y));
  Category category = isComplex       ? Category::Complex
                      : isReal        ? Category::Real
                      : x.isLogical() ? Category::Logical
                                      : Category::Integer;
  result.describe(typeOf(category, kind), kind * (isComplex ? 2 : 1), rank);
}

OUT_OF_LINE void multiply(Descriptor &result, const Descriptor &x, const Descriptor &y,
                          bool isTransposed) {
  int summed = x.rank == 2 && !isTransposed ? 2 : 1;
  i64 rows = x.rank == 1 ? 1 : x.extent(2 - summed), columns = y.rank == 1 ? 1 : y.extent(1);
  describeProduct(result, x, y, x.rank + y.rank - 2);
  result.setBounds(result.rank - 1, 1, columns);
  if (x.rank == 2)
    result.setBounds(0, 1, rows);
  result.allocate();
  withWideType(result, [&]<class T>(T) {
    for (i64 i = 0; i < rows * columns; ++i) {
      T sum = sumOfProducts<T>(x, Line::along(x, summed, i % rows), y, Line::along(y, 1, i / rows),
                               false);
      result.isLogical() ? put(result, i, i64(sum != T(0))) : put(result, i, sum);
    }
  });
}

// The compiler has a name for each pair of types.
#define DEFINE_MATMUL(x, y)                                                                        \
  ENTRY(void, Matmul##x##y)(Descriptor & result, const Descriptor &a, const Descriptor &b,         \
                            PLACE) {                                                               \
    multiply(result, a, b, false);                                                                 \
  }                                                                                                \
  ENTRY(void, MatmulTranspose##x##y)(Descriptor & result, const Descriptor &a,                     \
                                     const Descriptor &b, PLACE) {                                 \
    multiply(result, a, b, true);                                                                  \
  }
#define DEFINE_NUMERIC_MATMULS(x)                                                                  \
  DEFINE_MATMUL(x, Integer4)                                                                       \
  DEFINE_MATMUL(x, Integer8)                                                                       \
  DEFINE_MATMUL(x, Real4)                                                                          \
  DEFINE_MATMUL(x, Real8) DEFINE_MATMUL(x, Complex4) DEFINE_MATMUL(x, Complex8)
DEFINE_NUMERIC_MATMULS(Integer4)
DEFINE_NUMERIC_MATMULS(Integer8)
DEFINE_NUMERIC_MATMULS(Real4)
DEFINE_NUMERIC_MATMULS(Real8)
DEFINE_NUMERIC_MATMULS(Complex4)
DEFINE_NUMERIC_MATMULS(Complex8)
DEFINE_MATMUL(Integer1, Integer1)
DEFINE_MATMUL(Integer2, Integer2)
DEFINE_MATMUL(Logical1, Logical1)
DEFINE_MATMUL(Logical4, Logical4)

} // namespace fortran
