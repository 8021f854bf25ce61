// How a program's text, once formatted, reaches the host.
#pragma once

#include "few_registers.h"
#include "output.h"

namespace output {

// What lives across a call of NVIDIA's driver takes registers above all of the driver's. In these
// functions that is only the return address.
OWN_REGISTERS char *allocateText(usize bytes) { return (char *)malloc(bytes); }
OWN_REGISTERS void freeText(char *text) { free(text); }

#if defined(__NVPTX__)

OWN_REGISTERS int sendPart(const char *format, const void *arguments) {
  return driverPrint(format, arguments);
}

/// `text[length]` is a NUL.
OWN_REGISTERS bool send(Stream, const char *text, usize length) {
  for (const char *end = text + length; text < end;) {
    // A NUL goes on its own, as a character.
    bool isNul = !*text;
    const char *argument = isNul ? nullptr : text;
    if (sendPart(isNul ? "%c" : "%s", &argument) < 0)
      return false;
    do
      ++text;
    while (!isNul && *text);
  }
  return true;
}

#else

static bool send(Stream stream, const char *text, usize length) {
  markKernel();
  return print_ring::append(stream | print_ring::plainText, [&](print_ring::Writer &out) {
    out.add(length);
    out.add(text, length);
  });
}

#endif

} // namespace output
