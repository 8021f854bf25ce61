// Arrays as flang passes them: ISO_Fortran_binding.h's structure, and for a derived type more.
//
// One routine serves every type and rank, by numbering elements in array element order. With
// optimisation flang writes the common cases inline, so size matters here more than speed.
#pragma once

#include "../libc/libc.h"

/// Starts the definition of `_FortranANAME`.
#define ENTRY(Result, name) extern "C" Result _FortranA##name
/// The parameters that say where a statement is. Errors name the kernel's line instead.
#define PLACE const char *, int
#define OUT_OF_LINE [[gnu::noinline, maybe_unused]] static

namespace fortran {

using Complex = _Complex double;

enum Type : i8 {
  Integer1 = 7,
  Integer2,
  Integer4,
  Integer8,
  Logical2 = 13,
  Logical4,
  Logical8,
  Real4 = 27,
  Real8,
  Complex4 = 34,
  Complex8,
  Logical1 = 39,
  Character,
  Derived = 42,
};

/// As the compiler's `TypeCategory` numbers them.
enum class Category : int { Integer, Unsigned, Real, Complex, Character, Logical, Derived };

enum Attribute : u8 { Plain, Pointer, Allocatable };

struct DerivedType;

struct Dimension {
  i64 lower, extent;
  /// In bytes.
  i64 stride;
};

struct Descriptor {
  static constexpr i32 currentVersion = 20240719;
  static constexpr u8 hasAddendum = 1;

  char *base;
  usize elementBytes;
  i32 version;
  u8 rank;
  Type type;
  Attribute attribute;
  u8 flags;

  // The dimensions follow, and then the addendum.
  Dimension &dimension(int index) const { return ((Dimension *)(this + 1))[index]; }
  i64 extent(int index) const { return dimension(index).extent; }

  const DerivedType *derivedType() const {
    return flags & hasAddendum ? *(const DerivedType **)&dimension(rank) : nullptr;
  }
  void setDerivedType(const DerivedType *derived) {
    if (flags & hasAddendum)
      *(const DerivedType **)&dimension(rank) = derived;
  }

  /// How far apart neighbours along a dimension are in array element order.
  [[gnu::noinline]] i64 countBelow(int index) const {
    i64 count = 1;
    for (int i = 0; i < index; ++i)
      count *= extent(i);
    return count;
  }
  i64 count() const { return countBelow(rank); }

  /// A scalar stands for each element.
  [[gnu::noinline]] char *at(u64 number) const {
    char *element = base;
    for (int i = 0; i < rank - 1; number /= extent(i++))
      element += i64(number % extent(i)) * dimension(i).stride;
    return rank ? element + i64(number) * dimension(rank - 1).stride : element;
  }

  void setBounds(int index, i64 lower, i64 extent) {
    dimension(index) = {extent > 0 ? lower : 1, max<i64>(extent, 0), 0};
  }

  /// Leaves the bounds to be set, and the array unallocated.
  void describe(Type newType, usize bytes, int newRank, const DerivedType *derived = nullptr) {
    *this = {nullptr, bytes,       currentVersion,        u8(newRank),
             newType, Allocatable, u8(derived != nullptr)};
    setDerivedType(derived);
  }
  void describeLike(const Descriptor &other, int newRank) {
    describe(other.type, other.elementBytes, newRank, other.derivedType());
  }

  [[gnu::noinline]] void takeShape(const Descriptor &other, bool keepsLowerBounds) {
    for (int i = 0; i < rank; ++i)
      setBounds(i, keepsLowerBounds ? other.dimension(i).lower : 1, other.extent(i));
  }

  [[gnu::noinline]] bool tryAllocate() {
    usize bytes = elementBytes;
    for (int i = 0; i < rank; bytes *= extent(i++))
      dimension(i).stride = bytes;
    return (base = (char *)malloc(max(bytes, usize{1})));
  }
  [[gnu::noinline]] void allocate() {
    if (!tryAllocate())
      fail("the device heap is full; raise LIBOMPTARGET_HEAP_SIZE");
  }

  bool isInteger() const { return type >= Integer1 && type <= Integer8; }
  bool isLogical() const { return type == Logical1 || (type >= Logical2 && type <= Logical8); }
  bool isReal() const { return type == Real4 || type == Real8; }
  bool isComplex() const { return type == Complex4 || type == Complex8; }
};

inline Type typeOf(Category category, int kind) {
  int step = __builtin_ctz(kind);
  if (category == Category::Integer && kind <= 8)
    return Type(Integer1 + step);
  if (category == Category::Logical)
    return kind == 1 ? Logical1 : Type(Logical2 + step - 1);
  if ((category == Category::Real || category == Category::Complex) && (kind == 4 || kind == 8))
    return Type((category == Category::Real ? Real4 : Complex4) + kind / 8);
  fail("Fortran's runtime on a GPU does not support this type or kind");
}

OUT_OF_LINE void copyBytes(void *to, const void *from, usize bytes) {
  using Word [[gnu::may_alias]] = u32;
  usize done = 0;
  if ((usize(to) | usize(from)) % sizeof(Word) == 0)
    for (; done + sizeof(Word) <= bytes; done += sizeof(Word))
      *(Word *)((char *)to + done) = *(const Word *)((const char *)from + done);
  for (; done < bytes; ++done)
    ((char *)to)[done] = ((const char *)from)[done];
}

OUT_OF_LINE void fillBytes(char *to, char byte, usize count) {
  while (count--)
    *to++ = byte;
}

} // namespace fortran
