// Structures shared with compiled code and with the host library.
#pragma once

#include "../gpu/basics.h"

/// The source location that most entry points take first. It is followed by a thread number that
/// compiled code caches; the runtime needs neither.
struct Location;

enum ExecutionMode : u8 {
  /// A main thread runs the region, and wakes workers for `parallel`.
  Generic = 1,
  /// Every thread runs the region. With Generic as well: the optimiser made it so.
  Spmd = 2,
};

/// `<kernel>_kernel_environment`, a constant that the compiler emits.
struct KernelEnvironment {
  /// Cleared when the optimiser has given the kernel a worker loop of its own.
  u8 needsWorkerLoop;
  u8 mayNestParallelism;
  u8 mode;
  i32 minThreads, maxThreads;
  i32 minTeams, maxTeams;
  /// Zero without a teams reduction.
  i32 reductionRecordSize;
};

/// An argument of every kernel, valid only with a teams reduction. The host lays it out for the
/// compiler that made the kernel, and each compiler has its own entry point for reductions.
union LaunchEnvironment {
  // The counters are zero at the start, and left so.
  struct {
    u32 teamsFinished, teamsArrived;
    void *records;
  } untilClang22;
  struct {
    /// One for each team.
    void *records;
    void *unused;
    u32 teamsFinished;
  } fromClang23;
};

struct IndirectFunction {
  void *onHost, *onDevice;
};

struct DeviceEnvironment {
  u32 debugKind;
  u32 deviceCount, deviceNumber;
  u32 dynamicSharedBytes;
  u64 clockTicksPerSecond;
  /// Sorted by host address.
  const IndirectFunction *indirectFunctions;
  u64 indirectFunctionCount;
  u64 hardwareParallelism;
};

extern "C" {
SET_BY_HOST
[[gnu::used,
  clang::loader_uninitialized]] CONSTANT_SPACE DeviceEnvironment __omp_rtl_device_environment;
/// Nonzero if the reduction buffer has a record for every team.
SET_BY_HOST u32 __omptarget_rs_record_per_team;
/// The device's `nteams-var` and `teams-thread-limit-var`. Zero is no limit.
SET_BY_HOST u32 __omptarget_rs_team_limits[2];
}
