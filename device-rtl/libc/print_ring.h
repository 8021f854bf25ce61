// Printing where the driver has none: threads append unformatted records to a ring in host memory,
// and the amdgpu plugin formats them. docs/device-runtime.md gives the layout.
#pragma once

#include "../gpu/basics.h"

namespace print_ring {

enum Stream : u32 { Output = 1, Error = 2 };

/// Like printf, but `%s` is the only conversion that reads memory.
template <class... Arguments> static void print(Stream, const char *format, Arguments...);

} // namespace print_ring
