// `reduction` on `parallel`, `for` and `teams`. The runtime never sees the values: it steers
// functions that the compiler wrote. The entry points return 1 in the one thread whose list holds
// the total, and that thread updates the original variables.

#include "callbacks.h"
#include "team.h"

namespace reduction {

/// The addresses of a thread's private copies.
using List = void *;
/// Fetches the list from `offset` lanes higher, and does with it what `algorithm` says.
using Shuffle = void (*)(List, i16 lane, i16 offset, i16 algorithm);
/// The compiler's way between warps, which takes two barriers for every four bytes. It is not used.
using GatherWarps = void (*)(List, i32 warps);
/// Copies or combines between a list and one record of the buffer.
using RecordAccess = void (*)(void *records, i32 index, List);

/// The compiler also has one that copies the fetched list, which flang gets wrong for a pointer or
/// an allocatable. It knows 0 to 2, and does nothing for any other.
enum Algorithm : i16 { Combine = 0, Ignore = 3 };

PER_BLOCK(u64) wordsOfWarps[16];

/// What a shuffle by a negative offset does: the first `distance` warps each fetch from lane 0 of
/// the warp that is so many higher.
ALWAYS_INLINE static u64 fetchFromWarp(u64 word, u32 distance) {
  u32 warp = gpu::threadId() / gpu::warpSize();
  if (gpu::threadId() == gpu::firstThreadOfWarp() && warp - distance < distance)
    wordsOfWarps[warp - distance] = word;
  team::barrier();
  word = wordsOfWarps[min(warp, distance - 1)];
  team::barrier();
  return word;
}

/// Folds `count` lanes or warps into the first `left`, in halves. `sign` says which they are.
ALWAYS_INLINE static void fold(List list, Shuffle shuffle, i32 sign, i32 self, i32 count,
                               i32 left) {
#pragma nounroll
  while (count > left) {
    i16 half = (count + 1) >> 1;
    __builtin_assume(half > 0);
    shuffle(list, 0, sign * half, self + half < count ? Combine : Ignore);
    count = half;
  }
}

/// Combines the block's first `count` threads into thread 0. The whole team calls this.
ALWAYS_INLINE static void acrossThreads(List list, Shuffle shuffle, u32 count) {
  constexpr i32 ofLanes = 1, ofWarps = -1;
  u32 warpStart = gpu::firstThreadOfWarp();
  i32 fromThisWarp = count - warpStart;
  if (__builtin_expect(fromThisWarp >= i32(gpu::warpSize()), true)) {
    for (u32 offset = gpu::warpSize() / 2; offset > 0; offset /= 2)
      shuffle(list, 0, offset, Combine);
  } else {
    fold(list, shuffle, ofLanes, gpu::threadId() - warpStart, fromThisWarp, 1);
  }
  if (count <= gpu::warpSize())
    return;
  // The last step needs no loop, and is the only one in a team of two warps.
  fold(list, shuffle, ofWarps, gpu::threadId() / gpu::warpSize(), gpu::warpsFor(count), 2);
  shuffle(list, 0, ofWarps, Combine);
}

/// The lanes that take part in a shuffle.
static gpu::Lanes shufflingLanes() {
  return team::lanesAmongFirst(team::inRegion ? team::outermostSize() : gpu::blockSize());
}

/// Counts a team whose record is stored, and returns whether it was the last.
ALWAYS_INLINE static bool finishTeam(u32 &teamsFinished) {
  gpu::fence<gpu::Device>();
  if (gpu::fetchAdd<gpu::Device>(&teamsFinished, 1u) != gpu::gridSize() - 1)
    return false;
  gpu::fence<gpu::Device>();
  teamsFinished = 0;
  return true;
}

/// Stores a team's result where there may be fewer records than teams, and finishes the team.
ALWAYS_INLINE static bool contribute(List list, void *records, u32 recordCount, RecordAccess store,
                                     RecordAccess combineInto) {
  auto &launch = kernel::launch->untilClang22;
  // With too few records, teams share them in rounds. They go by arrival, so that a team only
  // ever waits for teams that are already running.
  u32 turn = gpu::gridSize() <= recordCount ? gpu::blockId()
                                            : gpu::fetchAdd<gpu::Device>(&launch.teamsArrived, 1u);
  if (turn < recordCount) {
    store(records, turn, list);
  } else {
    u32 record = turn % recordCount;
    while (gpu::load<gpu::Device>(&launch.teamsFinished) < turn - record)
      gpu::pause();
    gpu::fence<gpu::Device>();
    combineInto(records, record, list);
  }
  bool isLast = finishTeam(launch.teamsFinished);
  if (isLast)
    launch.teamsArrived = 0;
  return isLast;
}

PER_BLOCK(bool) isLastTeam;

/// Called by every thread in SPMD mode, where only thread 0's list counts, and by the main thread
/// in generic mode. `contribute` stores the team's result, and says whether it was the last team to
/// do so. That team combines the records, in a fixed order.
template <class Contribute>
ALWAYS_INLINE static bool acrossTeams(List list, Shuffle shuffle, void *records, u32 recordCount,
                                      RecordAccess load, RecordAccess combineFrom,
                                      Contribute contribute) {
  // In a kernel that the optimiser made SPMD, the threads share one list, or have already exited.
  // flang calls this inside `distribute parallel do`, whose team may not be the whole block.
  bool allHelp = kernel::isSpmdAsWritten && (!team::inRegion || team::members == team::wholeBlock);
  u32 self = kernel::isSpmd ? gpu::threadId() : team::threadNumber();
  u32 threads = allHelp ? gpu::blockSize() : 1;
  if (gpu::gridSize() == 1 || self >= threads)
    return self == 0;

  if (self == 0)
    isLastTeam = contribute();
  if (allHelp)
    gpu::syncBlockAligned();
  if (!isLastTeam)
    return false;

  u32 used = min(recordCount, gpu::gridSize());
  if (self < used)
    load(records, self, list);
#pragma nounroll
  for (u32 record = self + threads; record < used; record += threads)
    combineFrom(records, record, list);
  if (allHelp)
    acrossThreads(list, shuffle, min(used, threads));
  return self == 0;
}

} // namespace reduction

extern "C" {

u32 __kmpc_shuffle_int32(u32 value, i16 delta, i16 /*width*/) {
  if (delta < 0)
    return reduction::fetchFromWarp(value, -delta);
  return gpu::shuffleDown(reduction::shufflingLanes(), value, delta, gpu::noGroups);
}

u64 __kmpc_shuffle_int64(u64 value, i16 delta, i16 /*width*/) {
  if (delta < 0)
    return reduction::fetchFromWarp(value, -delta);
  return gpu::shuffleDown64(reduction::shufflingLanes(), value, delta, gpu::noGroups);
}

[[gnu::always_inline]] i32 __kmpc_nvptx_parallel_reduce_nowait_v2(Location *, usize,
                                                                  reduction::List list,
                                                                  reduction::Shuffle shuffle,
                                                                  reduction::GatherWarps) {
  hideCallers<__kmpc_nvptx_parallel_reduce_nowait_v2>(shuffle);
  if (!team::inOutermostRegion() || team::members == 1)
    return true;
  reduction::acrossThreads(list, shuffle, team::outermostSize());
  return gpu::threadId() == 0;
}

void *__kmpc_reduction_get_fixed_buffer() { return kernel::launch->untilClang22.records; }

/// What clang emits before version 23.
[[gnu::always_inline]] i32 __kmpc_nvptx_teams_reduce_nowait_v2(
    Location *, void *records, u32 recordCount, usize, reduction::List list,
    reduction::Shuffle shuffle, reduction::GatherWarps, reduction::RecordAccess store,
    reduction::RecordAccess combineInto, reduction::RecordAccess load,
    reduction::RecordAccess combineFrom) {
  using namespace reduction;
  hideCallers<__kmpc_nvptx_teams_reduce_nowait_v2>(shuffle);
  if (__omptarget_rs_record_per_team)
    recordCount = gpu::gridSize();
  return acrossTeams(list, shuffle, records, recordCount, load, combineFrom,
                     [=]() __attribute__((always_inline)) {
                       return contribute(list, records, recordCount, store, combineInto);
                     });
}

[[gnu::always_inline]] i32
__kmpc_gpu_xteam_reduce_nowait(Location *, reduction::List list, reduction::Shuffle shuffle,
                               reduction::GatherWarps, reduction::RecordAccess store,
                               reduction::RecordAccess load, reduction::RecordAccess combineFrom) {
  using namespace reduction;
  hideCallers<__kmpc_gpu_xteam_reduce_nowait>(shuffle);
  auto &launch = kernel::launch->fromClang23;
  return acrossTeams(list, shuffle, launch.records, gpu::gridSize(), load, combineFrom,
                     [=, &launch]() __attribute__((always_inline)) {
                       store(launch.records, gpu::blockId(), list);
                       return finishTeam(launch.teamsFinished);
                     });
}
}
