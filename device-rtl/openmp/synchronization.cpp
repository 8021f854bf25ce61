// `barrier`, `flush`, `single`, `masked`, `cancel` and `error`.

#include "../libc/libc.h"
#include "../libc/output.h"
#include "task_context.h"

extern "C" {

[[gnu::always_inline]] void __kmpc_barrier(Location *, i32) {
  context::awaitDescendants();
  team::barrier();
}

void __kmpc_flush(Location *) { gpu::fence<gpu::System>(); }

i32 __kmpc_single(Location *, i32) { return team::threadNumber() == 0; }
void __kmpc_end_single(Location *, i32) {}
i32 __kmpc_master(Location *, i32) { return team::threadNumber() == 0; }
void __kmpc_end_master(Location *, i32) {}
i32 __kmpc_masked(Location *, i32, i32 filter) { return team::threadNumber() == u32(filter); }
void __kmpc_end_masked(Location *, i32) {}

// Cancellation is off, as it is by default on the host.
i32 __kmpc_cancel(Location *, i32, i32) { return false; }
i32 __kmpc_cancellationpoint(Location *, i32, i32) { return false; }
i32 __kmpc_cancel_barrier(Location *location, i32 thread) {
  __kmpc_barrier(location, thread);
  return false;
}

/// `error at(execution)`. The message is null with no `message` clause.
void __kmpc_error(Location *, i32 severity, const char *message) {
  constexpr i32 warning = 1;
  if (!message)
    message = "an error directive was reached";
  if (severity != warning)
    fail(message);
  output::markKernel();
  output::print(output::Error, "OpenMP warning: %s\n", message);
}
}
