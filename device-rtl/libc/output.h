// How the runtime's messages reach the host: through NVIDIA's driver, or on AMD through a ring of
// our own.
#pragma once

#include "libc.h"

namespace output {

enum Stream : u32 { Standard = 1, Error = 2 };

/// For the runtime's own messages, whose arguments are all strings and `%u`.
template <class... Arguments> static void print(Stream, const char *format, Arguments...);
/// Shows the host that the kernel can print and go on, so that it never runs ahead of that kernel.
[[maybe_unused]] static void markKernel();

} // namespace output

#if defined(__NVPTX__)

/// The arguments are packed as in a struct. The driver has one stream.
extern "C" int driverPrint(const char *format, const void *arguments) asm("vprintf");

template <class... Arguments>
static void output::print(Stream, const char *format, Arguments... arguments) {
  const char *strings[] = {arguments...};
  driverPrint(format, strings);
}

/// The linker lists the driver's functions that each kernel can reach.
static void output::markKernel() {}

#else

#include "print_ring.h"

template <class... Arguments>
static void output::print(Stream stream, const char *format, Arguments... arguments) {
  print_ring::append(stream, [&](print_ring::Writer &out) {
    out.add(format);
    (out.add(arguments), ...);
  });
}

/// The compiler lists the hostcall buffer among the hidden arguments of just the kernels that read
/// it.
ALWAYS_INLINE static void output::markKernel() {
  constexpr u32 hostcallBuffer = 80 / sizeof(u64);
  (void)((const volatile CONSTANT_SPACE u64 *)__builtin_amdgcn_implicitarg_ptr())[hostcallBuffer];
}

#endif
