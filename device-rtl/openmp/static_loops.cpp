// `for schedule(static)`, `sections` and `distribute`, as clang emits them: one call gives a thread
// or a team its first chunk and the distance to its next.

#include "merged_chunks.h"
#include "schedule.h"
#include "team_size.h"

namespace static_loop {

/// Leaving the usual chunks as they are keeps them constants.
constexpr u32 mostHarmlessChunk = gpu::maxBlockSize;

/// The step of a loop is always 1. `omptarget cc` passes this instead to both calls of a
/// `distribute parallel for` that can be a grid-stride loop (src/mend/clang/loops/nests.rs).
constexpr i32 acrossGridStep = 0;

/// The caller's variables. `lower` and `upper` arrive holding the whole range.
template <class Index, class Signed> struct Loop {
  using Unsigned = __make_unsigned(Index);

  i32 &runsLast;
  Index &lower, &upper;
  Signed &stride;

  Unsigned trips() const { return Unsigned(upper) - Unsigned(lower) + 1; }

  void takeOnly(Span<Unsigned> span) const {
    runsLast = span.length != 0 && span.start + span.length == trips();
    stride = trips() - span.start;
    lower = Unsigned(lower) + span.start;
    upper = Unsigned(lower) + span.length - 1;
  }

  void takeEveryIteration(u32 member, u32 members) const {
    runsLast = (trips() - 1) % members == member;
    stride = members;
    upper = lower = Unsigned(lower) + member;
  }

  /// Stays just past the end where it can, as the caller's additions must not overflow.
  void takeEveryChunk(u32 member, u32 members, Unsigned chunk) const {
    Unsigned total = trips();
    runsLast = (total - 1) / chunk % members == member;
    if (chunk > mostHarmlessChunk)
      chunk = min(chunk, total);
    u64 start = u64(member) * chunk, distance = u64(members) * chunk;
    if (sizeof(Index) < sizeof(u64)) {
      start = min(start, u64(total));
      distance = min(distance, total - start);
    }
    stride = distance;
    lower = Unsigned(lower) + start;
    upper = Unsigned(lower) + chunk - 1;
  }

  /// Each thread of the grid takes every so many iterations, with teams of `threads`.
  void takeAcrossGrid(u32 thread, u32 threads) const {
    u64 member = u64(gpu::blockId()) * threads + thread;
    u64 members = gridStride(threads);
    runsLast = (trips() - 1) % Unsigned(members) == member;
    stride = members;
    // A thread that has no part starts past the end.
    lower = member < members ? Unsigned(lower) + member : Unsigned(upper) + 1;
  }

  /// Fewer threads take part if the last stride would overflow the counter.
  u64 gridStride(u32 threads) const {
    constexpr Unsigned largest = ~Unsigned{0} >> __is_signed(Index);
    return min<u64>(u64(gpu::gridSize()) * threads, largest - Unsigned(upper));
  }

  /// Keeps the whole range, for one region whose loop calls `takeAcrossGrid`.
  void leaveToThreads(u32 threads) const {
    runsLast = (trips() - 1) % Unsigned(gridStride(threads)) / threads == gpu::blockId();
    stride = trips();
  }

  void divide(Schedule schedule, Signed chunk, u32 member, u32 members) const {
    if (schedule == Schedule::Static || schedule == Schedule::Distribute || chunk < 1)
      takeOnly(evenPart(trips(), member, members));
    else if (schedule != Schedule::DistributeChunked && chunk == 1)
      // Compiled code counts on single iterations here, even with the `simd` modifier.
      takeEveryIteration(member, members);
    else if (schedule == Schedule::StaticSimd)
      takeEveryChunk(member, members, simdChunk(chunk, members));
    else
      takeEveryChunk(member, members, chunk);
  }

  /// An even part, rounded up to a multiple of the vector length.
  Unsigned simdChunk(Unsigned multiple, u32 members) const {
    return divideRoundingUp(divideRoundingUp(trips(), Unsigned(members)), multiple) * multiple;
  }

  ALWAYS_INLINE void amongThreads(Schedule schedule, Signed step, Signed chunk) const {
    if (step == acrossGridStep || (schedule == Schedule::AcrossGrid && chunk == 1))
      return takeAcrossGrid(team::threadNumber(), team::size());
    if (schedule != Schedule::Static && schedule != Schedule::StaticChunked &&
        schedule != Schedule::StaticSimd)
      refuseSchedule();
    if (thread::has(thread::InDoacross))
      return onFirstThread(schedule, chunk);
    divide(schedule, chunk, team::threadNumber(), team::size());
    if (merged_chunks::active && team::inOutermostRegion() && team::members == team::wholeBlock &&
        schedule == Schedule::StaticChunked && chunk == 1) {
      stride = merged_chunks::stride();
      merged_chunks::innerLoopStrides = true;
    }
  }

  /// In order, so that every dependence is met with no waiting.
  void onFirstThread(Schedule schedule, Signed chunk) const {
    if (team::threadNumber() == 0)
      divide(schedule, chunk, 0, 1);
    else
      takeOnly({trips(), 0});
  }

  ALWAYS_INLINE void amongTeams(Schedule schedule, Signed step, Signed chunk) const {
    if (step == acrossGridStep) {
      // The chunk is the region's `num_threads`.
      u32 members = team::chooseMembers(true, chunk);
      return leaveToThreads(members == team::wholeBlock ? gpu::blockSize() : members);
    }
    if (schedule != Schedule::Distribute && schedule != Schedule::DistributeChunked)
      refuseSchedule();
    Index last = upper;
    Unsigned total = trips();
    divide(schedule, chunk, gpu::blockId(), gpu::gridSize());
    if (!merged_chunks::possible)
      return;
    // A block of one thread may be `distribute simd`. Small loops have one chunk per team anyway,
    // and in the largest the inner loop's counter would overflow.
    u64 gridThreads = u64(gpu::gridSize()) * gpu::blockSize();
    bool merges = schedule == Schedule::DistributeChunked && chunk > 1 &&
                  Unsigned(chunk) == gpu::blockSize() && gridThreads < total &&
                  gridThreads <= __INT32_MAX__ && total + gridThreads <= ~Unsigned{0} / 2;
    merged_chunks::active = merges;
    merged_chunks::innerLoopStrides = false;
    if (merges) {
      upper = last;
      stride = last - lower + 1;
    }
  }
};

} // namespace static_loop

extern "C" {

#define DEFINE_STATIC_INIT(name, among, Index, Signed)                                             \
  void name(Location *, i32, i32 schedule, i32 &runsLast, Index &lower, Index &upper,              \
            Signed &stride, Signed step, Signed chunk) {                                           \
    static_loop::Loop<Index, Signed>{runsLast, lower, upper, stride}.among(                        \
        withoutModifiers(schedule), step, chunk);                                                  \
  }
#define DEFINE_STATIC_INITS(suffix, Index, Signed)                                                 \
  [[gnu::always_inline]] DEFINE_STATIC_INIT(__kmpc_for_static_init_##suffix, amongThreads, Index,  \
                                            Signed)                                                \
      [[gnu::always_inline]] DEFINE_STATIC_INIT(__kmpc_distribute_static_init_##suffix,            \
                                                amongTeams, Index, Signed)
FOR_EACH_LOOP_TYPE(DEFINE_STATIC_INITS)

void __kmpc_for_static_fini(Location *, i32) {}
void __kmpc_distribute_static_fini(Location *, i32) {}

// `ordered(n)`. Lanes that run in step cannot wait for each other, so one thread runs the loop.
void __kmpc_doacross_init(Location *, i32, i32, void *) {
  thread::allowState();
  thread::set(thread::InDoacross);
}
void __kmpc_doacross_wait(Location *, i32, const i64 *) {}
void __kmpc_doacross_post(Location *, i32, const i64 *) {}
void __kmpc_doacross_fini(Location *, i32) { thread::clear(thread::InDoacross); }
}
