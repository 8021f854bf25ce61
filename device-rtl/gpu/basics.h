// Types and attributes that every part uses. There is no C or C++ library to include.
#pragma once

using u8 = __UINT8_TYPE__;
using u16 = __UINT16_TYPE__;
using u32 = __UINT32_TYPE__;
using u64 = __UINT64_TYPE__;
using i8 = __INT8_TYPE__;
using i16 = __INT16_TYPE__;
using i32 = __INT32_TYPE__;
using i64 = __INT64_TYPE__;
using usize = __SIZE_TYPE__;

#define SHARED_SPACE __attribute__((address_space(3)))
#define CONSTANT_SPACE __attribute__((address_space(4)))

/// One copy per block, in shared memory (LDS). It holds junk when a kernel starts.
#define PER_BLOCK(...) [[clang::loader_uninitialized]] static InShared<__VA_ARGS__>
template <class T> using InShared = T SHARED_SPACE;

/// A variable that the host library finds by name and writes after loading the image.
#define SET_BY_HOST [[gnu::weak, gnu::visibility("protected")]]

/// A library function that a program may define for itself.
#define REPLACEABLE extern "C" [[gnu::weak]]

#define ALWAYS_INLINE [[gnu::always_inline]] inline

template <class T> constexpr T min(T a, T b) { return a < b ? a : b; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> constexpr T divideRoundingUp(T a, T b) { return a / b + (a % b != 0); }
constexpr usize alignUp(usize value, usize alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}
