// `allocate`, `deallocate`, `move_alloc`, pointer assignment, and the life of derived types.

#include "derived_types.h"
#include "elements.h"

namespace fortran {

/// The values of `stat=`.
enum Status : int { Success = 0, NotAllocated = 11, AlreadyAllocated = 12, OutOfMemory = 19 };

OUT_OF_LINE int report(Status status, const char *text, bool hasStat, const Descriptor *message) {
  if (!hasStat)
    fail(text);
  if (message) {
    fillBytes(message->base, ' ', message->elementBytes);
    copyBytes(message->base, text, min(strlen(text), message->elementBytes));
  }
  return status;
}

/// Describes a pointer or allocatable component that has no target yet.
OUT_OF_LINE void describe(Descriptor &array, const Component &component) {
  // The tables number the categories as `Category` does.
  auto category = Category(component.category);
  if (category == Category::Derived)
    array.describe(Derived, component.type() ? component.type()->bytes : 0, component.rank,
                   component.type());
  else if (category == Category::Character)
    array.describe(Character, component.characterLength.value, component.rank);
  else
    array.describe(typeOf(category, component.kind),
                   component.kind * (category == Category::Complex ? 2 : 1), component.rank);
  array.attribute = component.genre == Component::Pointer ? Pointer : Allocatable;
}

inline usize bytesOf(const Component &component) {
  auto category = Category(component.category);
  usize each = category == Category::Derived ? component.type()->bytes
               : category == Category::Character
                   ? component.kind * component.characterLength.value
                   : component.kind * (category == Category::Complex ? 2 : 1);
  return each * component.count();
}

template <int depth = 0>
[[gnu::noinline]] static void initialize(const DerivedType *type, char *objects, i64 count) {
  if (!type || type->needsNoInitialization)
    return;
  if constexpr (depth == deepestNesting) {
    fail("on a GPU, Fortran's initialised components may be nested at most 5 deep");
  } else {
    if (type->procedurePointers.base)
      fail("procedure pointer components are not supported on GPUs");
    for (char *object = objects; count--; object += type->bytes)
      for (i64 i = 0; i < type->components.count(); ++i) {
        auto &component = *(const Component *)type->components.at(i);
        char *part = object + component.offset;
        if (component.genre != Component::Data) {
          describe(*(Descriptor *)part, component);
          if (auto *target = (const Descriptor *)component.initialValue)
            copyBytes(part, target, sizeof *target + target->rank * sizeof(Dimension));
        } else if (component.initialValue) {
          copyBytes(part, component.initialValue, bytesOf(component));
        } else {
          initialize<depth + 1>(component.type(), part, component.count());
        }
      }
  }
}

OUT_OF_LINE int allocate(Descriptor &array, const Descriptor *source, bool hasStat,
                         const Descriptor *message) {
  if (array.base && array.attribute == Allocatable)
    return report(AlreadyAllocated, "`allocate`: the variable is already allocated", hasStat,
                  message);
  if (!array.tryAllocate())
    return report(OutOfMemory, "`allocate`: the device heap is full; raise LIBOMPTARGET_HEAP_SIZE",
                  hasStat, message);
  if (!source)
    initialize(array.derivedType(), array.base, array.count());
  else if (source->elementBytes != array.elementBytes)
    fail("`allocate`: the source has another length or type");
  for (i64 i = 0, count = source ? array.count() : 0; i < count; ++i)
    copyElement(array.at(i), *source, i);
  return Success;
}

OUT_OF_LINE int deallocate(Descriptor &array, bool hasStat, const Descriptor *message) {
  if (!array.base)
    return report(NotAllocated, "`deallocate`: the variable is not allocated", hasStat, message);
  visit(Visit::Release, array.derivedType(), array.base, array.count());
  free(array.base);
  array.base = nullptr;
  return Success;
}

OUT_OF_LINE void applyMold(Descriptor &array, const Descriptor &mold, int rank) {
  if (array.base && array.attribute == Allocatable)
    return;
  Attribute attribute = array.attribute;
  array.describeLike(mold, rank);
  array.attribute = attribute;
  if (mold.rank == rank)
    array.takeShape(mold, true);
}

/// `to` keeps its own attribute.
OUT_OF_LINE void copyDescriptor(Descriptor &to, const Descriptor &from) {
  Attribute attribute = to.attribute;
  u8 flags = to.flags;
  copyBytes(&to, &from, sizeof from + from.rank * sizeof(Dimension));
  to.attribute = attribute;
  to.flags = flags;
  to.setDerivedType(from.derivedType());
}

#define DEFINE_ALLOCATION(Kind)                                                                    \
  ENTRY(void, Kind##SetBounds)(Descriptor & array, int index, i64 lower, i64 upper) {              \
    if (!array.base || array.attribute == Pointer)                                                 \
      array.setBounds(index, lower, upper - lower + 1);                                            \
  }                                                                                                \
  ENTRY(void, Kind##ApplyMold)(Descriptor & array, const Descriptor &mold, int rank) {             \
    applyMold(array, mold, rank);                                                                  \
  }                                                                                                \
  ENTRY(int, Kind##AllocateSource)(Descriptor & array, const Descriptor &source, bool hasStat,     \
                                   const Descriptor *message, PLACE) {                             \
    return allocate(array, &source, hasStat, message);                                             \
  }                                                                                                \
  ENTRY(int, Kind##Deallocate)(Descriptor & array, bool hasStat, const Descriptor *message,        \
                               PLACE) {                                                            \
    return deallocate(array, hasStat, message);                                                    \
  }
DEFINE_ALLOCATION(Allocatable)
DEFINE_ALLOCATION(Pointer)

ENTRY(int, AllocatableAllocate)(Descriptor &array, i64 *, bool hasStat, const Descriptor *message,
                                PLACE, void *) {
  return allocate(array, nullptr, hasStat, message);
}

ENTRY(int, PointerAllocate)(Descriptor &array, bool hasStat, const Descriptor *message, PLACE,
                            void *) {
  return allocate(array, nullptr, hasStat, message);
}

ENTRY(void, AllocatableInitCharacterForAllocate)(Descriptor &array, i64 length, int kind, int rank,
                                                 int) {
  if (kind != 1)
    unsupportedKind();
  if (!array.base)
    array.describe(Character, max<i64>(length, 0), rank);
}

ENTRY(void, PointerNullifyCharacter)(Descriptor &array, i64 length, int kind, int rank, int) {
  array.base = nullptr;
  _FortranAAllocatableInitCharacterForAllocate(array, length, kind, rank, 0);
  array.attribute = Pointer;
}

ENTRY(int, MoveAlloc)(Descriptor &to, Descriptor &from, const DerivedType *, bool,
                      const Descriptor *, PLACE) {
  if (&to == &from)
    return Success;
  if (to.base)
    deallocate(to, false, nullptr);
  if (from.base)
    copyDescriptor(to, from);
  from.base = nullptr;
  return Success;
}

ENTRY(void, PointerAssociate)(Descriptor &pointer, const Descriptor &target) {
  copyDescriptor(pointer, target);
}

ENTRY(void, PointerAssociateLowerBounds)(Descriptor &pointer, const Descriptor &target,
                                         const Descriptor &lowerBounds) {
  copyDescriptor(pointer, target);
  for (int i = 0; i < pointer.rank; ++i)
    pointer.dimension(i).lower = pointer.extent(i) ? get<i64>(lowerBounds, i) : 1;
}

ENTRY(bool, PointerIsAssociatedWith)(const Descriptor &pointer, const Descriptor *target) {
  if (!target)
    return pointer.base;
  bool isSame = target->base && pointer.base == target->base && pointer.rank == target->rank &&
                target->count() > 0 && pointer.elementBytes == target->elementBytes;
  for (int i = 0; isSame && i < pointer.rank; ++i)
    isSame = pointer.extent(i) == target->extent(i) &&
             (pointer.extent(i) == 1 || pointer.dimension(i).stride == target->dimension(i).stride);
  return isSame;
}

ENTRY(void, Initialize)(const Descriptor &objects, PLACE) {
  for (i64 i = 0, count = objects.count(); i < count; ++i)
    initialize(objects.derivedType(), objects.at(i), 1);
}

/// A private copy has the allocation status of its original, and may start with any values.
ENTRY(void, InitializeClone)(const Descriptor &copy, const Descriptor &original, PLACE) {
  const DerivedType *type = copy.derivedType();
  for (i64 i = 0, count = ownsStorage(type) ? copy.count() : 0; i < count; ++i)
    for (i64 k = 0; k < type->components.count(); ++k) {
      auto &component = *(const Component *)type->components.at(k);
      char *part = copy.at(i) + component.offset;
      const char *model = original.at(i) + component.offset;
      if (component.genre == Component::Allocatable && ((const Descriptor *)model)->base) {
        auto &array = *(Descriptor *)part;
        array.elementBytes = ((const Descriptor *)model)->elementBytes;
        array.takeShape(*(const Descriptor *)model, true);
        allocate(array, nullptr, false, nullptr);
      } else if (component.genre == Component::Data && ownsStorage(component.type())) {
        copyBytes(part, model, bytesOf(component));
        visit(Visit::Separate, component.type(), part, component.count());
      }
    }
}

ENTRY(void, Destroy)(const Descriptor &objects) {
  for (i64 i = 0, count = objects.base ? objects.count() : 0; i < count; ++i)
    visit(Visit::Release, objects.derivedType(), objects.at(i), 1);
}

ENTRY(void, DestroyWithoutFinalization)(const Descriptor &objects) { _FortranADestroy(objects); }

} // namespace fortran
