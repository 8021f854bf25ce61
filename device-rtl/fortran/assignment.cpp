// Assignment of arrays and derived types, copies of arguments, and array constructors.

#include "derived_types.h"
#include "elements.h"

namespace fortran {

struct Extent {
  const char *begin, *end;
};

OUT_OF_LINE Extent storageOf(const Descriptor &array) {
  Extent extent{array.base, array.base + array.elementBytes};
  for (int i = 0; i < array.rank; ++i) {
    i64 reach = (array.extent(i) - 1) * array.dimension(i).stride;
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

inline bool mayOverlap(const Descriptor &a, const Descriptor &b) {
  Extent first = storageOf(a), second = storageOf(b);
  return first.begin < second.end && second.begin < first.end;
}

inline bool differInShape(const Descriptor &to, const Descriptor &from) {
  for (int i = 0; i < from.rank; ++i)
    if (to.extent(i) != from.extent(i))
      return true;
  return false;
}

enum Assignment {
  Ordinary,
  /// The variable keeps its length even if it is allocatable.
  OfFixedLength,
  /// The variable holds no value yet.
  OfTemporary,
};

OUT_OF_LINE void assign(Descriptor &to, const Descriptor &from, Assignment how) {
  // The variable's own note of its type may have come from the host.
  const DerivedType *type = from.derivedType();
  if (type && how != OfTemporary && !type->hasNoDefinedAssignment)
    fail("defined assignment of a component is not supported on GPUs");
  if (!from.base && from.attribute != Plain)
    fail("the right side of an assignment is not allocated");
  bool takesLength = to.type == Character && how != OfFixedLength;
  bool reallocates =
      to.attribute == Allocatable && (!to.base || differInShape(to, from) ||
                                      (takesLength && to.elementBytes != from.elementBytes));
  if (!reallocates && to.count() != from.count() && from.rank)
    fail("the two sides of an array assignment have different shapes");
  if (!to.base && to.rank > from.rank)
    fail("a scalar is assigned to an array that is not allocated");

  // The old value goes only once the new one is safe, since that may be a part of it.
  bool releases = to.base && how != OfTemporary && ownsStorage(type);
  usize bytes = from.elementBytes;
  i64 values = from.count();
  char *saved = nullptr;
  if (to.base && (releases || mayOverlap(to, from))) {
    saved = (char *)allocateOrFail(max<usize>(values * bytes, 1));
    for (i64 i = 0; i < values; ++i)
      copyElement(saved + i * bytes, from, i);
  }
  for (i64 i = 0, count = releases ? to.count() : 0; i < count; ++i)
    visit(Visit::Release, type, to.at(i), 1);
  if (reallocates) {
    if (to.base)
      free(to.base);
    if (takesLength)
      to.elementBytes = bytes;
    if (from.rank)
      to.takeShape(from, true);
    to.allocate();
  }
  for (i64 i = 0, count = to.count(); i < count; ++i) {
    char *element = to.at(i);
    usize common = min(bytes, to.elementBytes);
    copyBytes(element, !saved ? from.at(i) : from.rank ? saved + i * bytes : saved, common);
    if (common < to.elementBytes)
      fillBytes(element + common, ' ', to.elementBytes - common);
    if (type)
      visit(Visit::Separate, type, element, 1);
  }
  if (saved) {
    visit(Visit::Release, type, saved, values);
    free(saved);
  }
}

ENTRY(void, Assign)(Descriptor &to, const Descriptor &from, PLACE) { assign(to, from, Ordinary); }
ENTRY(void, AssignTemporary)(Descriptor &to, const Descriptor &from, PLACE) {
  assign(to, from, OfTemporary);
}
ENTRY(void, AssignExplicitLengthCharacter)(Descriptor &to, const Descriptor &from, PLACE) {
  assign(to, from, OfFixedLength);
}

ENTRY(void, ShallowCopyDirect)(const Descriptor &to, const Descriptor &from, PLACE) {
  for (i64 i = 0, count = from.count(); i < count; ++i)
    copyBytes(to.at(i), from.at(i), from.elementBytes);
}

/// For an argument that must be contiguous, and is not.
ENTRY(void, CopyInAssign)(Descriptor &copy, const Descriptor &variable, PLACE) {
  copy.describeLike(variable, variable.rank);
  copy.takeShape(variable, true);
  copy.allocate();
  _FortranAShallowCopyDirect(copy, variable, nullptr, 0);
}

ENTRY(void, CopyOutAssign)(Descriptor *variable, Descriptor &copy, PLACE) {
  if (variable)
    _FortranAShallowCopyDirect(*variable, copy, nullptr, 0);
  free(copy.base);
}

/// The compiler sets 80 bytes aside for this.
struct ArrayConstructor {
  Descriptor *array;
  i64 filled, capacity;
  bool takesLengthOfValue;
  /// Otherwise the compiler knew the size, and has allocated the array.
  bool grows;

  [[gnu::noinline]] char *append() {
    usize bytes = array->elementBytes;
    if (filled == capacity) {
      capacity = 2 * capacity + 8;
      char *old = array->base;
      array->base = (char *)allocateOrFail(max<usize>(capacity * bytes, 1));
      copyBytes(array->base, old, filled * bytes);
      if (old)
        free(old);
    }
    if (grows)
      array->dimension(0) = {1, filled + 1, i64(bytes)};
    return array->base + filled++ * bytes;
  }
};

ENTRY(void, InitArrayConstructorVector)(ArrayConstructor &constructor, Descriptor &array,
                                        bool takesLengthOfValue, PLACE) {
  constructor = {&array, 0, array.base ? array.extent(0) : 0, takesLengthOfValue, !array.base};
  if (!array.base)
    array.setBounds(0, 1, 0);
}

ENTRY(void, PushArrayConstructorValue)(ArrayConstructor &constructor, const Descriptor &values) {
  Descriptor &array = *constructor.array;
  if (constructor.takesLengthOfValue && !array.base)
    array.elementBytes = values.elementBytes;
  for (i64 i = 0, count = values.count(); i < count; ++i) {
    char *element = constructor.append();
    fillBytes(element, ' ', array.type == Character ? array.elementBytes : 0);
    copyBytes(element, values.at(i), min(array.elementBytes, values.elementBytes));
    visit(Visit::Separate, values.derivedType(), element, 1);
  }
}

ENTRY(void, PushArrayConstructorSimpleScalar)(ArrayConstructor &constructor, const void *value) {
  copyBytes(constructor.append(), value, constructor.array->elementBytes);
}

} // namespace fortran
