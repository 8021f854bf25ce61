// Objects of derived types, by the tables that flang makes of `__fortran_type_info`'s types.
#pragma once

#include "descriptor.h"

namespace fortran {

/// A pointer in the tables.
template <int linkRank, bool isToDerivedType = true> struct Link : Descriptor {
  Dimension dimensions[linkRank];
  u64 addendum[isToDerivedType ? 2 : 0];
};

struct Bound {
  u64 genre;
  i64 value;
};

struct Component {
  enum Genre : u8 { Data = 1, Pointer, Allocatable };

  Link<0, false> name;
  Genre genre;
  u8 category, kind, rank;
  u64 offset;
  Bound characterLength;
  Link<0> derived;
  Link<1> lengthParameters;
  Link<2> bounds;
  const void *initialValue;

  const DerivedType *type() const { return (const DerivedType *)derived.base; }

  /// For data.
  i64 count() const {
    i64 count = 1;
    for (const Bound *bound = (const Bound *)bounds.base, *end = bound + 2 * rank; bound != end;
         bound += 2)
      count *= max<i64>(bound[1].value - bound[0].value + 1, 0);
    return count;
  }
};

struct DerivedType {
  Link<1> bindings;
  Link<0, false> name;
  u64 bytes;
  Link<0> uninstantiated;
  Link<1, false> kindParameters, lengthParameterKinds;
  Link<1> components, procedurePointers, specialBindings;
  u32 specialBindingSet;
  bool hasParent, needsNoInitialization, needsNoDestruction, needsNoFinalization,
      hasNoDefinedAssignment;
};

inline bool ownsStorage(const DerivedType *type) { return type && !type->needsNoDestruction; }

/// Recursion would give every kernel that assigns an array a stack of unknown size.
constexpr int deepestNesting = 5;

/// What to do to each allocatable component, at any depth.
enum class Visit {
  /// Deallocate it.
  Release,
  /// It is a bitwise copy of another's; give it storage of its own.
  Separate,
};

template <int depth = 0>
[[gnu::noinline]] static void visit(Visit what, const DerivedType *type, char *objects, i64 count) {
  if (!ownsStorage(type))
    return;
  if constexpr (depth == deepestNesting) {
    fail("on a GPU, Fortran's allocatable components may be nested at most 5 deep");
  } else {
    if (!type->needsNoFinalization)
      fail("Fortran's final procedures are not supported on GPUs");
    for (char *object = objects; count--; object += type->bytes)
      for (i64 i = 0; i < type->components.count(); ++i) {
        auto &component = *(const Component *)type->components.at(i);
        char *part = object + component.offset;
        auto &array = *(Descriptor *)part;
        if (component.genre == Component::Data)
          visit<depth + 1>(what, component.type(), part, component.count());
        if (component.genre != Component::Allocatable || !array.base)
          continue;
        char *old = array.base;
        if (what == Visit::Separate) {
          array.allocate();
          copyBytes(array.base, old, array.count() * array.elementBytes);
        }
        // The descriptor's own note of the type may have come from the host.
        if (ownsStorage(component.type()) && array.elementBytes != component.type()->bytes)
          fail("polymorphic components are not supported on GPUs");
        visit<depth + 1>(what, component.type(), array.base, array.count());
        if (what == Visit::Release) {
          free(old);
          array.base = nullptr;
        }
      }
  }
}

/// Into storage that holds no object yet.
OUT_OF_LINE void copyElement(char *to, const Descriptor &from, i64 number) {
  copyBytes(to, from.at(number), from.elementBytes);
  visit(Visit::Separate, from.derivedType(), to, 1);
}

} // namespace fortran
