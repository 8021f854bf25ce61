// `for schedule(static)`, `sections` and `distribute`, as clang emits them: one call gives a thread
// or a team its first chunk and the distance to its next.

#include "merged_chunks.h"
#include "schedule.h"
#include "team.h"

namespace static_loop {

/// Leaving the usual chunks as they are keeps them constants.
constexpr u32 mostHarmlessChunk = gpu::maxBlockSize;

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

  void divide(Schedule schedule, Signed chunk, u32 member, u32 members) const {
    if (schedule == Schedule::Static || schedule == Schedule::Distribute || chunk < 1)
      takeOnly(evenPart(trips(), member, members));
    else if (schedule == Schedule::StaticSimd)
      takeEveryChunk(member, members, simdChunk(chunk, members));
    else if (schedule == Schedule::StaticChunked && chunk == 1)
      takeEveryIteration(member, members);
    else
      takeEveryChunk(member, members, chunk);
  }

  /// An even part, rounded up to a multiple of the vector length.
  Unsigned simdChunk(Unsigned multiple, u32 members) const {
    return divideRoundingUp(divideRoundingUp(trips(), Unsigned(members)), multiple) * multiple;
  }

  ALWAYS_INLINE void amongThreads(Schedule schedule, Signed chunk) const {
    if (thread::has(thread::InDoacross))
      return onFirstThread();
    divide(schedule, chunk, team::threadNumber(), team::size());
    if (merged_chunks::active && team::inOutermostRegion() && team::members == team::wholeBlock &&
        schedule == Schedule::StaticChunked && chunk == 1) {
      stride = merged_chunks::stride();
      merged_chunks::innerLoopStrides = true;
    }
  }

  /// In order, so that every dependence is met with no waiting.
  void onFirstThread() const {
    Unsigned total = trips();
    takeOnly(team::threadNumber() == 0 ? Span<Unsigned>{0, total} : Span<Unsigned>{total, 0});
  }

  ALWAYS_INLINE void amongTeams(Schedule schedule, Signed chunk) const {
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
            Signed &stride, Signed /*step*/, Signed chunk) {                                       \
    static_loop::Loop<Index, Signed>{runsLast, lower, upper, stride}.among(                        \
        withoutModifiers(schedule), chunk);                                                        \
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
