// `sum`, `maxval`, `maxloc`, `count` and their kin.

#include "elements.h"

namespace fortran {

enum class Fold {
  Sum,
  Product,
  Largest,
  Smallest,
  Norm,
  AllBits,
  AnyBits,
  OddBits,
  Count,
  All,
  Any,
  Parity
};

/// The index in `line` of the first or last of the largest or smallest elements, or -1. A NaN
/// counts only if there is nothing else.
template <class T>
[[gnu::noinline]] static i64 findExtreme(Fold fold, const Descriptor &array, Line line,
                                         const Descriptor *mask, bool prefersLast) {
  i64 found = -1;
  T best = 0;
  for (i64 i = 0; i < line.length; ++i) {
    if (!isSelected(mask, line[i]))
      continue;
    T value = get<T>(array, line[i]);
    bool isBetter = fold == Fold::Largest ? value > best : value < best;
    if (found < 0 || isBetter || (prefersLast && value == best) ||
        (best != best && (prefersLast || value == value)))
      found = i, best = value;
  }
  return found;
}

OUT_OF_LINE i64 foldIntegers(Fold fold, const Descriptor &array, Line line,
                             const Descriptor *mask) {
  if (fold == Fold::Largest || fold == Fold::Smallest) {
    i64 found = findExtreme<i64>(fold, array, line, mask, false);
    i64 huge = ~u64{0} >> (65 - 8 * array.elementBytes);
    return found >= 0 ? get<i64>(array, line[found]) : fold == Fold::Smallest ? huge : -huge - 1;
  }
  u64 total = fold == Fold::AllBits ? ~u64{0} : fold == Fold::Product || fold == Fold::All;
  for (i64 i = 0; i < line.length; ++i) {
    if (!isSelected(mask, line[i]))
      continue;
    u64 value = get<i64>(array, line[i]);
    if (array.isLogical())
      value = value != 0;
    total = fold == Fold::Sum || fold == Fold::Count     ? total + value
            : fold == Fold::Product                      ? total * value
            : fold == Fold::AllBits || fold == Fold::All ? total & value
            : fold == Fold::AnyBits || fold == Fold::Any ? total | value
                                                         : total ^ value;
  }
  return total;
}

template <class T>
[[gnu::noinline]] static T sumOrProduct(Fold fold, const Descriptor &array, Line line,
                                        const Descriptor *mask) {
  T total = fold == Fold::Product;
  for (i64 i = 0; i < line.length; ++i)
    if (isSelected(mask, line[i]))
      total = fold == Fold::Product ? times(total, get<T>(array, line[i]))
                                    : total + get<T>(array, line[i]);
  return total;
}

/// The squares are of fractions of the largest element, so they cannot overflow.
inline double norm(const Descriptor &array, Line line) {
  double largest = 0, sum = 0;
  for (i64 i = 0; i < line.length; ++i)
    largest = max(largest, __builtin_fabs(get<double>(array, line[i])));
  double unit = largest > 0 && largest < __builtin_inf() ? largest : 1;
  for (i64 i = 0; i < line.length; ++i) {
    double fraction = get<double>(array, line[i]) / unit;
    sum += fraction * fraction;
  }
  return unit * __builtin_elementwise_sqrt(sum);
}

OUT_OF_LINE double foldReals(Fold fold, const Descriptor &array, Line line,
                             const Descriptor *mask) {
  if (fold == Fold::Norm)
    return norm(array, line);
  if (fold == Fold::Sum || fold == Fold::Product)
    return sumOrProduct<double>(fold, array, line, mask);
  i64 found = findExtreme<double>(fold, array, line, mask, false);
  double huge = array.type == Real4 ? __FLT_MAX__ : __DBL_MAX__;
  return found >= 0 ? get<double>(array, line[found]) : fold == Fold::Smallest ? huge : -huge;
}

/// `result` has been described, with one dimension fewer than `array`.
OUT_OF_LINE void allocateWithout(Descriptor &result, const Descriptor &array, int dimension) {
  checkDimension(dimension, array.rank);
  for (int i = 0; i < result.rank; ++i)
    result.setBounds(i, 1, array.extent(i + (i >= dimension - 1)));
  result.allocate();
}

/// The result has the type of `array`, or is an integer of `kind`.
OUT_OF_LINE void foldAlong(Fold fold, Descriptor &result, const Descriptor &array, int dimension,
                           const Descriptor *mask, int kind = 0) {
  kind ? result.describe(typeOf(Category::Integer, kind), kind, array.rank - 1)
       : result.describeLike(array, array.rank - 1);
  allocateWithout(result, array, dimension);
  for (i64 i = 0, count = result.count(); i < count; ++i) {
    Line line = Line::along(array, dimension, i);
    array.isComplex() ? put(result, i, sumOrProduct<Complex>(fold, array, line, mask))
    : array.isReal()  ? put(result, i, foldReals(fold, array, line, mask))
                      : put(result, i, foldIntegers(fold, array, line, mask));
  }
}

#define DEFINE_WHOLE(name, Result, folder, fold)                                                   \
  ENTRY(Result, name)(const Descriptor &array, PLACE, int, const Descriptor *mask) {               \
    return folder(Fold::fold, array, Line::whole(array), mask);                                    \
  }
#define DEFINE_FOR_INTEGERS(name, stem, fold)                                                      \
  DEFINE_WHOLE(stem##1, i8, foldIntegers, fold)                                                    \
  DEFINE_WHOLE(stem##2, i16, foldIntegers, fold)                                                   \
  DEFINE_WHOLE(stem##4, i32, foldIntegers, fold)                                                   \
  DEFINE_WHOLE(stem##8, i64, foldIntegers, fold)                                                   \
  ENTRY(void, name##Dim)(Descriptor & result, const Descriptor &array, int dimension, PLACE,       \
                         const Descriptor *mask) {                                                 \
    foldAlong(Fold::fold, result, array, dimension, mask);                                         \
  }
#define DEFINE_FOR_REALS(name, fold)                                                               \
  DEFINE_FOR_INTEGERS(name, name##Integer, fold)                                                   \
  DEFINE_WHOLE(name##Real4, float, foldReals, fold)                                                \
  DEFINE_WHOLE(name##Real8, double, foldReals, fold)
#define DEFINE_FOR_COMPLEX(name, kind, Result)                                                     \
  ENTRY(void, Cpp##name##Complex##kind)(Result & result, const Descriptor &array, PLACE, int,      \
                                        const Descriptor *mask) {                                  \
    result = sumOrProduct<Complex>(Fold::name, array, Line::whole(array), mask);                   \
  }
#define DEFINE_FOR_NUMBERS(name)                                                                   \
  DEFINE_FOR_REALS(name, name)                                                                     \
  DEFINE_FOR_COMPLEX(name, 4, _Complex float) DEFINE_FOR_COMPLEX(name, 8, Complex)
#define DEFINE_FOR_LOGICALS(name)                                                                  \
  ENTRY(bool, name)(const Descriptor &array, PLACE, int) {                                         \
    return foldIntegers(Fold::name, array, Line::whole(array), nullptr);                           \
  }                                                                                                \
  ENTRY(void, name##Dim)(Descriptor & result, const Descriptor &array, int dimension, PLACE) {     \
    foldAlong(Fold::name, result, array, dimension, nullptr);                                      \
  }

DEFINE_FOR_NUMBERS(Sum)
DEFINE_FOR_NUMBERS(Product)
DEFINE_FOR_REALS(Maxval, Largest)
DEFINE_FOR_REALS(Minval, Smallest)
DEFINE_FOR_INTEGERS(IAll, IAll, AllBits)
DEFINE_FOR_INTEGERS(IAny, IAny, AnyBits)
DEFINE_FOR_INTEGERS(IParity, IParity, OddBits)
DEFINE_FOR_LOGICALS(All)
DEFINE_FOR_LOGICALS(Any)
DEFINE_FOR_LOGICALS(Parity)

ENTRY(i64, Count)(const Descriptor &array, PLACE, int) {
  return foldIntegers(Fold::Count, array, Line::whole(array), nullptr);
}
ENTRY(void, CountDim)(Descriptor &result, const Descriptor &array, int dimension, int kind, PLACE) {
  foldAlong(Fold::Count, result, array, dimension, nullptr, kind);
}

ENTRY(float, Norm2_4)(const Descriptor &array, PLACE, int) {
  return foldReals(Fold::Norm, array, Line::whole(array), nullptr);
}
ENTRY(double, Norm2_8)(const Descriptor &array, PLACE, int) {
  return foldReals(Fold::Norm, array, Line::whole(array), nullptr);
}
ENTRY(void, Norm2Dim)(Descriptor &result, const Descriptor &array, int dimension, PLACE) {
  foldAlong(Fold::Norm, result, array, dimension, nullptr);
}

/// What `maxloc`, `minloc` or `findloc` looks for.
struct Search {
  Fold fold;
  /// Only for `findloc`.
  const Descriptor *value;
  const Descriptor *mask;
  bool prefersLast;

  bool isAt(const Descriptor &array, i64 number) const {
    if (array.isLogical())
      return !get<i64>(array, number) == !get<i64>(*value, 0);
    if (array.isInteger() && value->isInteger())
      return get<i64>(array, number) == get<i64>(*value, 0);
    return get<Complex>(array, number) == get<Complex>(*value, 0);
  }

  /// An index in `line`, or -1.
  [[gnu::noinline]] i64 in(const Descriptor &array, Line line) const {
    if (!value)
      return (array.isReal() ? findExtreme<double>(fold, array, line, mask, prefersLast)
                             : findExtreme<i64>(fold, array, line, mask, prefersLast));
    for (i64 i = 0; i < line.length; ++i)
      if (i64 at = prefersLast ? line.length - 1 - i : i;
          isSelected(mask, line[at]) && isAt(array, line[at]))
        return at;
    return -1;
  }

  [[gnu::noinline]] void locate(Descriptor &result, const Descriptor &array, int kind) const {
    result.describe(typeOf(Category::Integer, kind), kind, 1);
    result.setBounds(0, 1, array.rank);
    result.allocate();
    i64 number = in(array, Line::whole(array));
    for (int i = 0; i < array.rank; ++i)
      put(result, i, number < 0 ? 0 : number / array.countBelow(i) % array.extent(i) + 1);
  }

  [[gnu::noinline]] void locateAlong(Descriptor &result, const Descriptor &array, int kind,
                                     int dimension) const {
    result.describe(typeOf(Category::Integer, kind), kind, array.rank - 1);
    allocateWithout(result, array, dimension);
    for (i64 i = 0, count = result.count(); i < count; ++i)
      put(result, i, in(array, Line::along(array, dimension, i)) + 1);
  }
};

#define DEFINE_LOCATION(name, fold)                                                                \
  ENTRY(void, name)(Descriptor & result, const Descriptor &array, int kind, PLACE,                 \
                    const Descriptor *mask, bool back) {                                           \
    Search{Fold::fold, nullptr, mask, back}.locate(result, array, kind);                           \
  }
#define DEFINE_LOCATIONS(name, fold)                                                               \
  DEFINE_LOCATION(name##Integer1, fold)                                                            \
  DEFINE_LOCATION(name##Integer2, fold)                                                            \
  DEFINE_LOCATION(name##Integer4, fold)                                                            \
  DEFINE_LOCATION(name##Integer8, fold)                                                            \
  DEFINE_LOCATION(name##Real4, fold)                                                               \
  DEFINE_LOCATION(name##Real8, fold)                                                               \
  ENTRY(void, name##Dim)(Descriptor & result, const Descriptor &array, int kind, int dimension,    \
                         PLACE, const Descriptor *mask, bool back) {                               \
    Search{Fold::fold, nullptr, mask, back}.locateAlong(result, array, kind, dimension);           \
  }
DEFINE_LOCATIONS(Maxloc, Largest)
DEFINE_LOCATIONS(Minloc, Smallest)

ENTRY(void, Findloc)(Descriptor &result, const Descriptor &array, const Descriptor &value, int kind,
                     PLACE, const Descriptor *mask, bool back) {
  Search{{}, &value, mask, back}.locate(result, array, kind);
}

ENTRY(void, FindlocDim)(Descriptor &result, const Descriptor &array, const Descriptor &value,
                        int kind, int dimension, PLACE, const Descriptor *mask, bool back) {
  Search{{}, &value, mask, back}.locateAlong(result, array, kind, dimension);
}

} // namespace fortran
