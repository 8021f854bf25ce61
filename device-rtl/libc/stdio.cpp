// Formatting, and output to stdout and stderr. There are no other files.

#include "format.h"
#include "libc.h"
#include "sending.h"

/// Never read: clang 19 passes the host's own `stdout` and `stderr`.
struct File {};

static File standardFiles[2];

extern "C" {
[[gnu::weak]] File *stdout = &standardFiles[0];
[[gnu::weak]] File *stderr = &standardFiles[1];
}

static output::Stream streamOf(File *file) {
  return file == &standardFiles[1] ? output::Error : output::Standard;
}

/// One call's text goes out in one piece, so that other threads' cannot come between. Only when
/// the heap is full does a long text take several.
class Printer {
public:
  explicit Printer(File *file) : stream(streamOf(file)) {}

  /// Takes the whole text, and keeps the part that is to be sent next.
  format::Sink piece{line, lineBytes};
  /// What printf returns.
  int result;

  /// Returns false if the text must be written again.
  OWN_REGISTERS bool finish() {
    if (piece.count > piece.capacity && piece.first == 0 && moveToHeap())
      return false;
    bool isSent = send();
    if (isSent && piece.first < piece.count) {
      piece.count = 0;
      return false;
    }
    result = isSent ? piece.count : -1;
    if (piece.buffer != line)
      output::freeText(piece.buffer);
    return true;
  }

private:
  static constexpr usize lineBytes = 160;
  output::Stream stream;
  char line[lineBytes + 1];

  OWN_REGISTERS bool moveToHeap() {
    auto *block = piece.buffer == line ? output::allocateText(piece.count + 1) : nullptr;
    if (block)
      piece = {block, piece.count};
    return block;
  }

  OWN_REGISTERS bool send() {
    usize length = min(piece.count - piece.first, piece.capacity);
    piece.buffer[length] = 0;
    piece.first += length;
    return output::send(stream, piece.buffer, length);
  }
};

OWN_REGISTERS int printFormatted(File *file, const char *format,
                                 const format::Arguments &arguments) {
  Printer printer(file);
  do
    format::write(printer.piece, format, arguments);
  while (!printer.finish());
  return printer.result;
}

/// The byte `last` follows, unless that is negative.
OWN_REGISTERS int printBytes(File *file, const char *bytes, usize count, int last = -1) {
  Printer printer(file);
  do {
    printer.piece.putAll(bytes, bytes + count);
    printer.piece.put(last, last >= 0);
  } while (!printer.finish());
  return printer.result;
}

REPLACEABLE int vfprintf(File *file, const char *format, __builtin_va_list arguments) {
  return printFormatted(file, format, {arguments});
}

/// include/stdio.h gives vprintf this name, since NVIDIA's driver has the real one.
extern "C" int __omptarget_rs_vprintf(const char *format, __builtin_va_list arguments) {
  return vfprintf(stdout, format, arguments);
}

#if !defined(__NVPTX__)
REPLACEABLE int vprintf(const char *format, __builtin_va_list arguments) {
  return vfprintf(stdout, format, arguments);
}
#endif

/// What clang 19 turns its built-in printf into.
extern "C" int __llvm_omp_vprintf(const char *format, const char *arguments, u32) {
  return printFormatted(stdout, format, {{}, arguments});
}

REPLACEABLE int vsnprintf(char *text, usize size, const char *format, __builtin_va_list arguments) {
  format::Sink out{text, size - (size != 0)};
  format::write(out, format, {arguments});
  if (size)
    text[min(out.count, out.capacity)] = 0;
  return out.count;
}

REPLACEABLE int vsprintf(char *text, const char *format, __builtin_va_list arguments) {
  return vsnprintf(text, ~usize{0}, format, arguments);
}

#define RETURN_WITH_ARGUMENTS(call)                                                                \
  __builtin_va_list arguments;                                                                     \
  __builtin_va_start(arguments, format);                                                           \
  int result = call;                                                                               \
  __builtin_va_end(arguments);                                                                     \
  return result

REPLACEABLE int printf(const char *format, ...) {
  RETURN_WITH_ARGUMENTS(vfprintf(stdout, format, arguments));
}
REPLACEABLE int fprintf(File *file, const char *format, ...) {
  RETURN_WITH_ARGUMENTS(vfprintf(file, format, arguments));
}
REPLACEABLE int snprintf(char *text, usize size, const char *format, ...) {
  RETURN_WITH_ARGUMENTS(vsnprintf(text, size, format, arguments));
}
REPLACEABLE int sprintf(char *text, const char *format, ...) {
  RETURN_WITH_ARGUMENTS(vsprintf(text, format, arguments));
}

REPLACEABLE usize fwrite(const void *items, usize size, usize count, File *file) {
  return size && printBytes(file, (const char *)items, size * count) >= 0 ? count : 0;
}

REPLACEABLE int fputs(const char *text, File *file) { return printBytes(file, text, strlen(text)); }
REPLACEABLE int puts(const char *text) { return printBytes(stdout, text, strlen(text), '\n'); }

REPLACEABLE int fputc(int character, File *file) {
  return printBytes(file, nullptr, 0, u8(character)) < 0 ? -1 : u8(character);
}
REPLACEABLE int putc(int character, File *file) { return fputc(character, file); }
REPLACEABLE int putchar(int character) { return fputc(character, stdout); }

/// The host prints when it next waits for the device.
REPLACEABLE int fflush(File *) { return 0; }
