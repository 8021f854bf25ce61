// The start and end of every `target` region, and the workers of generic mode.

#include "globalization.h"
#include "merged_chunks.h"
#include "workers.h"

// The optimiser writes calls to these functions when it gives a kernel its own worker loop or turns
// it into SPMD mode. If one is gone by then, it silently leaves the kernel with no workers. One
// that touches shared memory cannot be `used` on amdgcn, and lives by the call in `work`.
#define KEPT_FOR_OPTIMIZER [[gnu::noinline, gnu::used]]

extern "C" {

KEPT_FOR_OPTIMIZER u32 __kmpc_get_hardware_num_threads_in_block() { return gpu::blockSize(); }
KEPT_FOR_OPTIMIZER u32 __kmpc_get_warp_size() { return gpu::warpSize(); }
KEPT_FOR_OPTIMIZER void __kmpc_barrier_simple_generic(Location *, i32) { gpu::syncBlock(); }
KEPT_FOR_OPTIMIZER void __kmpc_barrier_simple_spmd(Location *, i32) { gpu::syncBlockAligned(); }

/// In a kernel that the optimiser has made SPMD, all threads repeat the sequential code, and ask
/// this before each of its stores, which only thread 0 makes. It puts a barrier after the store but
/// none before, so a slower thread would load the new value and take another branch.
[[gnu::noinline]] u32 __kmpc_get_hardware_thread_id_in_block() {
  if (kernel::isSpmd && !kernel::isSpmdAsWritten && !team::inRegion)
    gpu::syncBlockAligned();
  return gpu::threadId();
}

/// Gives a worker the published region, and says whether it is in the team.
[[gnu::noinline]] bool __kmpc_kernel_parallel(workers::Region *region) {
  *region = workers::region;
  if (!*region || gpu::threadId() >= workers::members)
    return false;
  workers::joinTeam();
  return true;
}

[[gnu::noinline]] void __kmpc_kernel_end_parallel() { context::endImplicitTask(); }

void __kmpc_get_shared_variables(void ***arguments) { *arguments = workers::arguments; }
}

static void work() {
  for (;;) {
    gpu::syncBlock();
    workers::Region region;
    bool isMember = __kmpc_kernel_parallel(&region);
    if (!region)
      return;
    if (isMember) {
      // Not `gpu::threadId`, so that the function lives.
      region(0, __kmpc_get_hardware_thread_id_in_block());
      __kmpc_kernel_end_parallel();
    }
    gpu::syncBlock();
  }
}

static void exposeSharedVariables();

/// In SPMD mode all threads store the same values, so that the optimiser sees each store precede
/// its loads.
ALWAYS_INLINE static void startTeam(const KernelEnvironment &environment,
                                    LaunchEnvironment *launch) {
  kernel::isSpmd = environment.mode & Spmd;
  kernel::isSpmdAsWritten = environment.mode == Spmd;
  kernel::launch = launch;
  team::inRegion = false;
  team::members = team::wholeBlock;

  thread::anyHasState = environment.mayNestParallelism;
  merged_chunks::possible = environment.mode == Spmd && environment.reductionRecordSize != 0;
  merged_chunks::active = false;
  globalization::stackTop = 0;
  exposeSharedVariables();
}

extern "C" {

/// Returns -1 to the threads that run the region's code.
[[gnu::always_inline]] i32 __kmpc_target_init(const KernelEnvironment &environment,
                                              LaunchEnvironment *launch) {
  constexpr i32 runsUserCode = -1;
  thread::states[gpu::threadId()] = 0;
  if (environment.mode & Spmd) {
    startTeam(environment, launch);
    gpu::syncBlockAligned();
    return runsUserCode;
  }
  if (gpu::threadId() == kernel::mainThread()) {
    startTeam(environment, launch);
    return runsUserCode;
  }
  if (environment.needsWorkerLoop && gpu::threadId() < kernel::workerCount())
    work();
  return gpu::threadId();
}

[[gnu::always_inline]] void __kmpc_target_deinit() {
  context::endImplicitTask();
  if (!kernel::isSpmd)
    workers::dismiss();
}

i8 __kmpc_is_spmd_exec_mode() { return kernel::isSpmd; }
}
