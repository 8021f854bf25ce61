// A short piece of text, built on the stack.
#pragma once

#include "../gpu/basics.h"

namespace fortran {

/// What does not fit is dropped.
template <usize capacity> struct Text {
  usize length = 0;
  char bytes[capacity + 1];

  [[gnu::noinline]] Text &add(char character) {
    if (length < capacity)
      bytes[length++] = character;
    return *this;
  }

  [[gnu::noinline]] Text &add(const char *text, usize count = ~usize{0}) {
    for (usize i = 0; i < count && text[i]; ++i)
      add(text[i]);
    return *this;
  }

  [[gnu::noinline]] Text &addNumber(i64 number) {
    u64 magnitude = number < 0 ? -u64(number) : number, power = 1;
    while (magnitude / 10 >= power)
      power *= 10;
    if (number < 0)
      add('-');
    for (; power; power /= 10)
      add(char('0' + magnitude / power % 10));
    return *this;
  }

  const char *terminated() {
    bytes[length] = 0;
    return bytes;
  }
};

} // namespace fortran
