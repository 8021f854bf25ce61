// assert, abort, and the runtime's own fatal errors.

#include "../gpu/gpu.h"
#include "libc.h"

#if defined(__NVPTX__)

extern "C" {
// Unlike a trap, this makes the driver print a message.
[[gnu::leaf]] void __assertfail(const char *text, const char *file, u32 line, const char *function,
                                usize characterSize);
}

REPLACEABLE [[noreturn]] void __assert_fail(const char *text, const char *file, u32 line,
                                            const char *function) {
  __assertfail(text, file, line, function, sizeof(char));
  __builtin_trap();
}

static void fail(const char *reason) { __assert_fail(reason, "OpenMP device runtime", 0, ""); }

#else

#include "print_ring.h"

REPLACEABLE [[noreturn]] void __assert_fail(const char *text, const char *file, u32 line,
                                            const char *function) {
  print_ring::print(print_ring::Error, "%s:%u: %s: team %u, thread %u: Assertion `%s' failed.\n",
                    file, line, function, gpu::blockId(), gpu::threadId(), text);
  __builtin_trap();
}

static void fail(const char *reason) {
  print_ring::print(print_ring::Error, "OpenMP device runtime: team %u, thread %u: %s\n",
                    gpu::blockId(), gpu::threadId(), reason);
  __builtin_trap();
}

#endif

REPLACEABLE [[noreturn]] void abort() { fail("abort was called"); }
