// Printing where the driver has none: threads append unformatted records to a ring in host memory,
// and the amdgpu plugin formats them. docs/device-runtime.md gives the layout.
#pragma once

#include "../gpu/gpu.h"

namespace print_ring {

enum Stream : u32 { Output = 1, Error = 2 };

struct Ring {
  /// Bytes ever claimed by the device, and ever read by the host.
  u64 reserved, consumed;
  /// In bytes; a power of two.
  u64 capacity;
  u64 droppedRecords;
  alignas(64) u64 words[];

  u64 *at(u64 position) { return &words[(position & (capacity - 1)) / sizeof(u64)]; }
};

extern "C" {
/// Null under a host library that does not print.
SET_BY_HOST Ring *__omptarget_rs_output;
}

/// Arguments laid out as in a struct, which is how clang 19 passes printf's.
struct PackedArguments {
  const char *next;

  template <class T> T take() {
    next = (const char *)alignUp(usize(next), sizeof(T)) + sizeof(T);
    return ((const T *)next)[-1];
  }
};

struct VariadicArguments {
  __builtin_va_list list;

  template <class T> T take() { return __builtin_va_arg(list, T); }
};

/// Arguments that each fill a word.
struct WordArguments {
  const u64 *next;

  template <class T> T take() { return T(*next++); }
};

/// Appends to a record. With no ring it only measures.
struct Writer {
  Ring *ring;
  u64 position, end;

  void word(u64 value) {
    // A string that another thread lengthens must not spill into the next record.
    if (ring && position < end)
      *ring->at(position) = value;
    position += sizeof(u64);
  }

  [[gnu::noinline]] void text(const char *text, u32 limit) {
    u64 packed = 0;
    for (u32 i = 0; i < limit && text[i]; ++i) {
      packed |= u64(u8(text[i])) << (i % 8 * 8);
      if (i % 8 == 7) {
        word(packed);
        packed = 0;
      }
    }
    word(packed);
  }
};

constexpr u32 wholeText = ~0u;

static bool isDigit(char c) { return c >= '0' && c <= '9'; }
static bool isFlag(char c) {
  return c == '-' || c == '+' || c == ' ' || c == '#' || c == '0' || c == '\'';
}
static bool isWideModifier(char c) {
  return c == 'l' || c == 'L' || c == 'q' || c == 'j' || c == 'z' || c == 't';
}
static bool takesWholeWord(char conversion) {
  char lower = conversion | 0x20;
  return lower == 'a' || (lower >= 'e' && lower <= 'g') || conversion == 'p' || conversion == 'n';
}

/// Reads a width or a precision, and records it if an argument gives it.
template <class Arguments> static u32 number(const char *&at, Arguments &arguments, Writer &out) {
  i32 value = 0;
  if (*at == '*') {
    ++at;
    value = arguments.template take<i32>();
    out.word(i64(value));
  }
  for (; isDigit(*at); ++at)
    value = u32(value) * 10 + (*at - '0');
  return value < 0 ? wholeText : value;
}

template <class Arguments>
[[gnu::noinline]] static void encode(const char *at, Arguments arguments, Writer &out) {
  out.text(at, wholeText);
  while (*at) {
    if (*at++ != '%')
      continue;
    while (isFlag(*at))
      ++at;
    number(at, arguments, out);
    u32 precision = *at == '.' ? number(++at, arguments, out) : wholeText;
    bool wide = false;
    for (; *at == 'h' || isWideModifier(*at); ++at)
      wide = *at != 'h';
    if (!*at)
      break;
    char conversion = *at++;
    if (conversion == 's') {
      auto *text = (const char *)arguments.template take<u64>();
      out.text(text ? text : "(null)", precision);
    } else if (conversion != '%') {
      out.word(wide || takesWholeWord(conversion) ? arguments.template take<u64>()
                                                  : i64(arguments.template take<i32>()));
    }
  }
}

/// Never waits: the host may not read the ring until the kernel ends.
static bool reserve(Ring *ring, u64 length, u64 &start) {
  start = gpu::load<gpu::System>(&ring->reserved);
  do {
    if (start + length > gpu::load<gpu::System>(&ring->consumed) + ring->capacity) {
      gpu::fetchAdd<gpu::System>(&ring->droppedRecords, u64{1});
      return false;
    }
  } while (!gpu::replace<gpu::System>(&ring->reserved, start, start + length));
  gpu::fence<gpu::System>();
  return true;
}

template <class Arguments>
static int append(Stream stream, const char *format, Arguments arguments) {
  Ring *ring = __omptarget_rs_output;
  if (!ring || !format)
    return -1;
  Writer measure{nullptr, sizeof(u64), 0};
  encode(format, arguments, measure);
  u64 length = measure.position, start;
  if (!reserve(ring, length, start))
    return -1;
  Writer body{ring, start + sizeof(u64), start + length};
  encode(format, arguments, body);
  // The header comes last: it tells the host that the record is whole.
  gpu::fence<gpu::System>();
  gpu::store<gpu::System>(ring->at(start), u64(stream) << 32 | length);
  gpu::fence<gpu::System>();
  return 0;
}

/// For the runtime's own messages, whose arguments are all integers and strings.
template <class... Arguments>
static void print(Stream stream, const char *format, Arguments... arguments) {
  const u64 words[] = {u64(arguments)...};
  append(stream, format, WordArguments{words});
}

} // namespace print_ring
