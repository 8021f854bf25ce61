// A Rust program that was built against the first release finds its calls where they were.
// The declarations below are that release's. They stand for built programs, so they never change.
// TARGETS: sm_90
// COMPILERS: 22
// BUNDLE: no
// FINDS: stale-on-host
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "check.h"

enum { FIRST_RELEASE = 2 << 16 | 1, HOST = -1 };
enum { DEVICE_MEMORY, PINNED_MEMORY };
enum { TO_DEVICE, FROM_DEVICE };
enum { ENTER, UPDATE_DEVICE, UPDATE_HOST, EXIT };
enum { OUT_OF_MEMORY = 1 };

typedef struct Failure { uint32_t kind; const char *message; size_t length; void (*release)(struct Failure *); } Failure;
#define OUTCOME(T) struct { int failed; union { T value; Failure *failure; }; }
#define DONE(call) ({ __auto_type outcome = call; CHECK(!outcome.failed); outcome.value; })

typedef struct { const void *start; size_t length; } Slice;
typedef struct { uint8_t length; char bytes[127]; } Text;
typedef struct {
  Text name, architecture, uid;
  uint32_t features;
  uint64_t memory_bytes, allocation_alignment, clock_hz;
  uint32_t compute_units, warp_size, threads_per_unit, max_threads, default_threads, max_blocks, max_shared_bytes;
} Info;
typedef struct { uint32_t direction; void *destination; const void *source; size_t bytes; } Transfer;
typedef struct { uint32_t grid[3], block[3], shared_bytes, convention; Slice arguments; } Launch;
typedef struct { void *device, *context, *stream; } Native;
typedef struct { int absent; struct { void *address; size_t bytes; } global; } MaybeGlobal;
typedef struct { void *handle; uint32_t max_threads, static_shared_bytes; } FoundKernel;
typedef OUTCOME(void *) Pointer;

typedef struct {
  uint32_t version;
  void *for_the_library[8];
  Pointer (*create_stream)(void *);
  Pointer (*adopt_stream)(void *, void *);
  void (*drop_stream)(void *);
  Failure *(*wait)(void *, void *);
  OUTCOME(bool) (*is_idle)(void *, void *);
  Native (*native_handles)(void *, void *);
  Failure *(*copy)(void *, void *, const Transfer *);
  void *copy_rectangle, *copy_from_peer;
  Failure *(*fill)(void *, void *, void *, uint8_t, size_t);
  Pointer (*create_event)(void *, bool);
  void (*drop_event)(void *);
  Failure *(*record)(void *, void *, void *);
  Failure *(*wait_in_stream)(void *, void *, void *);
  Failure *(*wait_for_event)(void *, void *);
  OUTCOME(uint64_t) (*elapsed_ns)(void *, void *, void *);
  void *load, *drop_module, *run_constructors;
  Failure *(*run_destructors)(void *, void *);
  OUTCOME(MaybeGlobal) (*global)(void *, void *, Slice);
  OUTCOME(FoundKernel) (*kernel)(void *, void *, Slice);
  void (*drop_kernel)(void *);
  void *resident_blocks;
  Failure *(*launch)(void *, void *, void *, const Launch *);
} Plugin;

typedef struct { const Plugin *calls; void *raw; const Info *info; } Device;
typedef struct { Device device; void *raw, *drop; } Module;
typedef struct { const Module *module; void *owner; } Loaded;
typedef struct { Slice family; size_t index; const Info *info; } Description;

typedef struct {
  OUTCOME(int32_t) (*discover)(void);
  int32_t (*default_device)(void);
  Description (*describe)(int32_t);
  OUTCOME(Device) (*open)(int32_t);
  Pointer (*allocate)(int32_t, uint32_t, size_t);
  Failure *(*free)(int32_t, void *);
  Failure *(*zero)(int32_t, void *, size_t);
  Failure *(*copy)(int32_t, void *, int32_t, const void *, size_t);
  Pointer (*map)(int32_t, uint32_t, void *, size_t);
  OUTCOME(Loaded) (*load)(int32_t, Slice);
  void (*unload)(const Loaded *);
} Runtime;

const Runtime *omptarget_rs_table(uint32_t version);

static Slice text(const char *string) { return (Slice){string, strlen(string)}; }

static const char IMAGE[] = ".version 8.0\n.target sm_90\n.address_size 64\n"
                            ".visible .global .align 4 .u32 step = 5;\n"
                            ".visible .entry add_step(.param .u64 cell) {\n"
                            "  .reg .b32 %r<3>;\n  .reg .b64 %rd<2>;\n"
                            "  ld.param.u64 %rd1, [cell];\n  ld.u32 %r1, [%rd1];\n  ld.global.u32 %r2, [step];\n"
                            "  add.u32 %r1, %r1, %r2;\n  st.u32 [%rd1], %r1;\n  ret;\n}\n";

int main(void) {
  need_separate_memory();
  CHECK(!omptarget_rs_table(FIRST_RELEASE + 1000) && !omptarget_rs_table(FIRST_RELEASE + (1000 << 16)));
  const Runtime *runtime = omptarget_rs_table(FIRST_RELEASE);
  CHECK(runtime && DONE(runtime->discover()) >= 1 && runtime->default_device() == 0);
  const Description description = runtime->describe(0);
  CHECK(description.family.length == 4 && !memcmp(description.family.start, "cuda", 4) && description.index == 0);
  CHECK(!memcmp(description.info->architecture.bytes, "sm_90", 5));
  CHECK(description.info->warp_size == 32 && description.info->max_threads == 1024);

  const Pointer refused = runtime->allocate(0, DEVICE_MEMORY, 1L << 50);
  CHECK(refused.failed && refused.failure->kind == OUT_OF_MEMORY && refused.failure->length > 0);
  refused.failure->release(refused.failure);

  const Device device = DONE(runtime->open(0));
  const Plugin *calls = device.calls;
  const Loaded loaded = DONE(runtime->load(0, text(IMAGE)));
  void *gpu = device.raw, *module = loaded.module->raw;
  CHECK(loaded.module->device.calls == calls && loaded.module->device.raw == gpu);
  CHECK(DONE(calls->global(gpu, module, text("step"))).global.bytes == 4);
  CHECK(DONE(calls->global(gpu, module, text("other"))).absent);
  const FoundKernel kernel = DONE(calls->kernel(gpu, module, text("add_step")));
  CHECK(kernel.max_threads == 1024);

  int mapped = 10, *pinned = DONE(runtime->allocate(0, PINNED_MEMORY, 8));
  int *cell = DONE(runtime->map(0, ENTER, &mapped, 4)), *scratch = DONE(runtime->allocate(0, DEVICE_MEMORY, 8));
  DONE(runtime->map(0, UPDATE_DEVICE, &mapped, 4));
  CHECK(!runtime->zero(0, scratch, 8));

  void *first = DONE(calls->create_stream(gpu));
  void *second = DONE(calls->adopt_stream(gpu, calls->native_handles(gpu, first).stream));
  void *start = DONE(calls->create_event(gpu, true)), *end = DONE(calls->create_event(gpu, true));
  CHECK(!calls->record(gpu, first, start));
  CHECK(!calls->launch(gpu, first, kernel.handle, &(Launch){{1, 1, 1}, {1, 1, 1}, 0, 0, {&cell, 1}}));
  CHECK(!calls->fill(gpu, first, scratch, 1, 4) && !calls->record(gpu, first, end));
  CHECK(!calls->wait_in_stream(gpu, second, end));
  CHECK(!calls->copy(gpu, second, &(Transfer){FROM_DEVICE, pinned, scratch, 8}));
  CHECK(!calls->wait_for_event(gpu, end) && !calls->wait(gpu, second) && DONE(calls->is_idle(gpu, first)));
  CHECK(DONE(calls->elapsed_ns(gpu, start, end)) > 0 && pinned[0] == 0x01010101 && pinned[1] == 0);

  int seen = 0;
  CHECK(!runtime->copy(HOST, &seen, 0, cell, 4) && seen == 15 && mapped == 10);
  DONE(runtime->map(0, UPDATE_HOST, &mapped, 4));
  DONE(runtime->map(0, EXIT, &mapped, 4));
  CHECK(mapped == 15);

  calls->drop_event(start), calls->drop_event(end), calls->drop_stream(second), calls->drop_stream(first);
  calls->drop_kernel(kernel.handle);
  CHECK(!calls->run_destructors(gpu, module));
  runtime->unload(&loaded);
  CHECK(!runtime->free(0, scratch) && !runtime->free(0, pinned));
}
