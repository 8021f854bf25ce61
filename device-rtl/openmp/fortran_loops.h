// `do` and `distribute` as flang emits them: the runtime drives the loop, and calls its body with
// each iteration number from zero.
#pragma once

#include "../gpu/gpu.h"
#include "schedule.h"

struct Location;

namespace fortran_loop {

/// `Team` has the functions `size` and `threadNumber`.
template <class Index, class Team> struct Loop {
  using Unsigned = __make_unsigned(Index);

  void (*body)(Index iteration, void *captures);
  void *captures;

  /// Runs a member's chunks of `span`. A chunk of zero means single iterations, which keeps the
  /// accesses of neighbouring threads together.
  ALWAYS_INLINE void run(Span<Unsigned> span, u64 member, u64 members, Unsigned chunk) const {
    forEachChunk(span, member, members, chunk, [&](Span<Unsigned> mine) {
      for (Unsigned i = 0; i < mine.length; ++i)
        body(mine.start + i, captures);
    });
  }

  template <class Action>
  ALWAYS_INLINE static void forEachChunk(Span<Unsigned> span, u64 member, u64 members,
                                         Unsigned chunk, Action action) {
    // `omptarget fc` passes all ones for one block each.
    if (chunk == ~Unsigned{0})
      chunk = divideRoundingUp<u64>(span.length, members);
    chunk = max(chunk, Unsigned{1});
    for (u64 at = member * chunk; at < span.length; at += members * chunk)
      action({Unsigned(span.start + at), chunk == 1 ? 1 : min<Unsigned>(chunk, span.length - at)});
  }

  /// With `onePerMember` (no-loop mode) the launch has a member for every iteration.
  ALWAYS_INLINE void among(Unsigned trips, u64 member, u64 members, Unsigned chunk,
                           bool onePerMember) const {
    if (!onePerMember || chunk > 1)
      run({0, trips}, member, members, chunk);
    else if (member < trips)
      body(member, captures);
  }

  ALWAYS_INLINE void amongAll(Unsigned trips, Unsigned teamChunk, Unsigned chunk,
                              bool onePerMember) const {
    u64 threads = Team::size(), thread = Team::threadNumber();
    if (teamChunk == 0)
      return among(trips, gpu::blockId() * threads + thread, gpu::gridSize() * threads, chunk,
                   onePerMember && threads == gpu::blockSize());
    forEachChunk({0, trips}, gpu::blockId(), gpu::gridSize(), teamChunk,
                 [&](Span<Unsigned> ofTeam) { run(ofTeam, thread, threads, chunk); });
  }
};

} // namespace fortran_loop

/// `prepare(entry, body)` is a statement that each entry point starts with.
#define DEFINE_FORTRAN_LOOPS(prefix, suffix, Index, Team, prepare)                                 \
  [[gnu::always_inline]] void prefix##for_static_loop_##suffix(                                    \
      Location *, void (*body)(Index, void *), void *captures, Index trips, Index /*threads*/,     \
      Index chunk, u8 onePerMember) {                                                              \
    prepare(prefix##for_static_loop_##suffix, body);                                               \
    fortran_loop::Loop<Index, Team>{body, captures}.among(trips, Team::threadNumber(),             \
                                                          Team::size(), chunk, onePerMember);      \
  }                                                                                                \
  [[gnu::always_inline]] void prefix##distribute_static_loop_##suffix(                             \
      Location *, void (*body)(Index, void *), void *captures, Index trips, Index chunk,           \
      u8 onePerMember) {                                                                           \
    prepare(prefix##distribute_static_loop_##suffix, body);                                        \
    fortran_loop::Loop<Index, Team>{body, captures}.among(trips, gpu::blockId(), gpu::gridSize(),  \
                                                          chunk, onePerMember);                    \
  }                                                                                                \
  [[gnu::always_inline]] void prefix##distribute_for_static_loop_##suffix(                         \
      Location *, void (*body)(Index, void *), void *captures, Index trips, Index /*threads*/,     \
      Index teamChunk, Index chunk, u8 onePerMember) {                                             \
    prepare(prefix##distribute_for_static_loop_##suffix, body);                                    \
    fortran_loop::Loop<Index, Team>{body, captures}.amongAll(trips, teamChunk, chunk,              \
                                                             onePerMember);                        \
  }
