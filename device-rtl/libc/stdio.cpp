// Output to stdout and stderr. There are no other files.

#include "libc.h"

#if defined(__NVPTX__)

// The driver has one stream. Its vprintf takes the arguments packed as in a struct, which is also
// what a va_list points to.
extern "C" int vprintf(const char *format, __builtin_va_list arguments);

static int printTo(bool /*toError*/, const char *format, __builtin_va_list arguments) {
  return vprintf(format, arguments);
}

/// What clang 19 turns printf into.
extern "C" int __llvm_omp_vprintf(const char *format, __builtin_va_list arguments, u32) {
  return vprintf(format, arguments);
}

#else

#include "print_ring.h"

static int printTo(bool toError, const char *format, __builtin_va_list arguments) {
  return print_ring::append(toError ? print_ring::Error : print_ring::Output, format,
                            print_ring::VariadicArguments{arguments});
}

extern "C" int __llvm_omp_vprintf(const char *format, const char *arguments, u32) {
  return print_ring::append(print_ring::Output, format, print_ring::PackedArguments{arguments});
}

REPLACEABLE int vprintf(const char *format, __builtin_va_list arguments) {
  return printTo(false, format, arguments);
}

#endif

/// Never read: clang 19 passes the host's own `stdout` and `stderr`.
struct File {};

static File standardFiles[2];

extern "C" {
[[gnu::weak]] File *stdout = &standardFiles[0];
[[gnu::weak]] File *stderr = &standardFiles[1];
}

REPLACEABLE int vfprintf(File *file, const char *format, __builtin_va_list arguments) {
  return printTo(file == &standardFiles[1], format, arguments);
}

REPLACEABLE int fprintf(File *file, const char *format, ...) {
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  int result = vfprintf(file, format, arguments);
  __builtin_va_end(arguments);
  return result;
}

#if !defined(__NVPTX__)
// For NVIDIA the compiler itself turns printf into vprintf.
REPLACEABLE int printf(const char *format, ...) {
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  int result = vprintf(format, arguments);
  __builtin_va_end(arguments);
  return result;
}
#endif

REPLACEABLE int fputs(const char *text, File *file) { return fprintf(file, "%s", text); }
REPLACEABLE int puts(const char *text) { return fprintf(stdout, "%s\n", text); }

REPLACEABLE int fputc(int character, File *file) {
  return fprintf(file, "%c", character) < 0 ? -1 : u8(character);
}
REPLACEABLE int putc(int character, File *file) { return fputc(character, file); }
REPLACEABLE int putchar(int character) { return fputc(character, stdout); }

/// The host prints when it next waits for the device.
REPLACEABLE int fflush(File *) { return 0; }
