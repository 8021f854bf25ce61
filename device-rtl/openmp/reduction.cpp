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

enum Algorithm : i16 {
  /// Every lane combines.
  FullWarp = 0,
  /// Lanes below `offset` combine, and the others take the fetched list.
  LeadingLanes = 1,
};

/// An offset at which thread w fetches from lane 0 of warp w. The whole team must ask for it.
constexpr i16 fromWarps = -1;

/// The largest blocks have room for only half a word from each warp.
constexpr u32 mostWarpsWithWord = 16;
PER_BLOCK(u64) wordsOfWarps[mostWarpsWithWord];

static u32 teamSize() { return team::inRegion ? team::outermostSize() : gpu::blockSize(); }

template <class Word> ALWAYS_INLINE static Word fetchFromWarps(Word word) {
  auto *words = (Word *)wordsOfWarps;
  if (gpu::threadId() == gpu::firstThreadOfWarp())
    words[gpu::threadId() / gpu::warpSize()] = word;
  team::barrier();
  if (gpu::threadId() < gpu::warpsFor(teamSize()))
    word = words[gpu::threadId()];
  team::barrier();
  return word;
}

/// Combines the first `count` lanes of the warp, if there are any, into the first `left`.
ALWAYS_INLINE static void acrossLanes(List list, Shuffle shuffle, i32 count, i32 left) {
#pragma nounroll
  for (; count > left; count = (count + 1) >> 1) {
    i16 offset = count >> 1;
    __builtin_assume(offset != fromWarps);
    shuffle(list, gpu::threadId() - gpu::firstThreadOfWarp(), offset, LeadingLanes);
  }
}

/// Combines the block's first `count` threads into thread 0. The whole team calls this.
ALWAYS_INLINE static void acrossThreads(List list, Shuffle shuffle, u32 count) {
  u32 warpStart = gpu::firstThreadOfWarp();
  i32 fromThisWarp = count - warpStart;
  if (__builtin_expect(fromThisWarp >= i32(gpu::warpSize()), true)) {
    for (u32 offset = gpu::warpSize() / 2; offset > 0; offset /= 2)
      shuffle(list, 0, offset, FullWarp);
  } else {
    acrossLanes(list, shuffle, fromThisWarp, 1);
  }
  if (count <= gpu::warpSize())
    return;
  // No lane is below the offset, so all take what they fetch.
  shuffle(list, fromWarps, fromWarps, LeadingLanes);
  if (warpStart != 0)
    return;
  // The last step needs no loop, and is the only one in a team of two warps.
  acrossLanes(list, shuffle, gpu::warpsFor(count), 2);
  shuffle(list, 0, 1, FullWarp);
}

/// The lanes that take part in a shuffle.
static gpu::Lanes shufflingLanes() { return team::lanesAmongFirst(teamSize()); }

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
  using namespace reduction;
  if (delta != fromWarps)
    return gpu::shuffleDown(shufflingLanes(), value, delta, gpu::noGroups);
  return fetchFromWarps(value);
}

u64 __kmpc_shuffle_int64(u64 value, i16 delta, i16 /*width*/) {
  using namespace reduction;
  if (delta != fromWarps)
    return gpu::shuffleDown64(shufflingLanes(), value, delta, gpu::noGroups);
  if (kernel::mostThreads <= mostWarpsWithWord * gpu::warpSize())
    return fetchFromWarps(value);
  u64 low = fetchFromWarps(u32(value));
  return u64{fetchFromWarps(u32(value >> 32))} << 32 | low;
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
