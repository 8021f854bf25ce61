// How the runtime's messages reach the host: through NVIDIA's driver, or on AMD through a ring of
// our own.
#pragma once

#include "libc.h"

namespace output {

enum Stream : u32 { Standard = 1, Error = 2 };

/// For the runtime's own messages, whose arguments are all strings and `%u`.
template <class... Arguments> static void print(Stream, const char *format, Arguments...);

} // namespace output

#if defined(__NVPTX__)

/// The arguments are packed as in a struct. The driver has one stream.
extern "C" int driverPrint(const char *format, const void *arguments) asm("vprintf");

template <class... Arguments>
static void output::print(Stream, const char *format, Arguments... arguments) {
  const char *strings[] = {arguments...};
  driverPrint(format, strings);
}

#else

#include "print_ring.h"

template <class... Arguments>
static void output::print(Stream stream, const char *format, Arguments... arguments) {
  print_ring::append(stream, [&](print_ring::Writer &out) {
    out.add(format);
    (out.add(arguments), ...);
  });
}

#endif
