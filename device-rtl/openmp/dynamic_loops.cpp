// Loops whose threads ask for each chunk: `schedule(dynamic)`, `guided`, `runtime`, `auto`, and
// any schedule with `ordered`.

#include "schedule.h"
#include "task_context.h"

namespace dynamic_loop {

/// The loop that the outermost team is running. A team of one needs none of this.
template <class Unsigned> struct Shared {
  Unsigned first, trips, chunk;
  /// How far the team has come: in iterations if guided, else in chunks.
  Unsigned progress;
  Schedule schedule;
  bool isOrdered;
};

template <class Unsigned> PER_BLOCK(Shared<Unsigned>) shared;

static bool isKnown(i32 code) {
  auto within = [code = i32(withoutModifiers(code))](Schedule first, Schedule last, i32 offset) {
    return code >= i32(first) + offset && code <= i32(last) + offset;
  };
  return within(Schedule::StaticChunked, Schedule::Auto, 0) ||
         within(Schedule::StaticChunked, Schedule::Auto, orderedScheduleOffset) ||
         within(Schedule::StaticSimd, Schedule::RuntimeSimd, 0);
}

/// Reduces a clause to Static, StaticChunked, Dynamic or Guided.
static Schedule resolve(Schedule schedule, i64 &chunk) {
  if (schedule == Schedule::Runtime || schedule == Schedule::RuntimeSimd) {
    ControlVariables variables = context::read();
    u32 kind = variables.scheduleKind & ~MonotonicModifier;
    chunk = variables.scheduleChunk;
    schedule = kind == DynamicSchedule  ? Schedule::Dynamic
               : kind == GuidedSchedule ? Schedule::Guided
               : kind == AutoSchedule   ? Schedule::Auto
               : chunk > 0              ? Schedule::StaticChunked
                                        : Schedule::Static;
  }
  if (schedule == Schedule::Auto)
    chunk = 1;
  if (schedule == Schedule::Auto || schedule == Schedule::StaticSimd)
    return Schedule::StaticChunked;
  return schedule == Schedule::GuidedSimd ? Schedule::Guided : schedule;
}

template <class Unsigned>
[[gnu::noinline]] static void begin(i32 code, Unsigned lower, Unsigned upper, i64 chunk) {
  thread::set(thread::BeforeFirstChunk);
  if (team::size() == 1)
    return;
  // After `nowait`, some threads may still be in the previous loop.
  team::barrier();
  if (team::threadNumber() == 0) {
    auto &loop = shared<Unsigned>;
    code = i32(withoutModifiers(code));
    bool hasOrderedClause = code >= i32(Schedule::StaticChunked) + orderedScheduleOffset;
    loop.schedule = resolve(Schedule(code - hasOrderedClause * orderedScheduleOffset), chunk);
    loop.isOrdered = hasOrderedClause || thread::has(thread::InDoacross);
    loop.first = lower;
    loop.trips = upper - lower + 1;
    loop.chunk = max(min(u64(max(chunk, i64{1})), u64(loop.trips)), u64{1});
    loop.progress = 0;
  }
  team::barrier();
}

/// Chunk number `index` of the loop. Past the end it is empty.
template <class Unsigned> static Span<Unsigned> chunkAt(Unsigned index) {
  auto &loop = shared<Unsigned>;
  if (loop.schedule == Schedule::Static)
    return index < team::size() ? evenPart<Unsigned>(loop.trips, index, team::size())
                                : Span<Unsigned>{};
  Unsigned start;
  if (__builtin_mul_overflow(index, Unsigned(loop.chunk), &start) || start >= loop.trips)
    return {};
  return {start, min<Unsigned>(loop.chunk, loop.trips - start)};
}

template <class Unsigned> static Span<Unsigned> claimGuided() {
  auto &loop = shared<Unsigned>;
  Unsigned start = gpu::load<gpu::Block>(&loop.progress), length;
  do {
    Unsigned left = loop.trips - start;
    length = min(max<Unsigned>(divideRoundingUp<Unsigned>(left, team::size()), loop.chunk), left);
  } while (length != 0 && !gpu::replace<gpu::Block>(&loop.progress, start, start + length));
  return {start, length};
}

template <class Unsigned> struct Chunk {
  Unsigned lower, upper;
  bool exists, isLast;
};

/// Compiled code leaves the previous chunk's bounds in `lower` and `upper`, or the whole range
/// before the first. That is all the memory that a thread needs of its own.
template <class Unsigned>
[[gnu::noinline]] static Chunk<Unsigned> next(Unsigned lower, Unsigned upper) {
  bool isFirst = thread::has(thread::BeforeFirstChunk);
  thread::clear(thread::BeforeFirstChunk);
  if (team::size() == 1)
    return {lower, upper, isFirst, true};

  auto &loop = shared<Unsigned>;
  Span<Unsigned> span;
  bool isMine = true;
  if (loop.isOrdered) {
    // Lanes that run in step cannot wait for each other inside the loop's body. So the whole team
    // goes through the chunks together, and all but the chunk's owner get no iterations.
    team::barrier();
    Unsigned index = loop.progress;
    team::barrier();
    isMine = index % team::size() == team::threadNumber();
    if (isMine)
      loop.progress = index + 1;
    span = chunkAt(index);
  } else if (loop.schedule == Schedule::Guided) {
    span = claimGuided<Unsigned>();
  } else if (loop.schedule == Schedule::Dynamic) {
    span = chunkAt<Unsigned>(gpu::fetchAdd<gpu::Block>(&loop.progress, Unsigned{1}));
  } else {
    span = chunkAt<Unsigned>(isFirst ? team::threadNumber()
                                     : (lower - loop.first) / loop.chunk + team::size());
  }
  if (!isMine)
    return {1, 0, span.length != 0, false};
  Unsigned end = span.start + span.length;
  return {loop.first + span.start, loop.first + end - 1, span.length != 0, end == loop.trips};
}

template <class Unsigned> static bool advance(i32 &runsLast, Unsigned &lower, Unsigned &upper) {
  Chunk<Unsigned> chunk = next(lower, upper);
  if (!chunk.exists)
    return false;
  runsLast = chunk.isLast;
  lower = chunk.lower;
  upper = chunk.upper;
  return true;
}

} // namespace dynamic_loop

extern "C" {

#define DEFINE_DISPATCH(suffix, Index, Signed)                                                     \
  void __kmpc_dispatch_init_##suffix(Location *, i32, i32 schedule, Index lower, Index upper,      \
                                     Signed /*step*/, Signed chunk) {                              \
    if (!dynamic_loop::isKnown(schedule))                                                          \
      refuseSchedule();                                                                            \
    thread::allowState();                                                                          \
    dynamic_loop::begin<__make_unsigned(Index)>(schedule, lower, upper, chunk);                    \
  }                                                                                                \
  i32 __kmpc_dispatch_next_##suffix(Location *, i32, i32 &runsLast, __make_unsigned(Index) &lower, \
                                    __make_unsigned(Index) &upper, Signed &step) {                 \
    step = 1;                                                                                      \
    return dynamic_loop::advance(runsLast, lower, upper);                                          \
  }                                                                                                \
  void __kmpc_dispatch_fini_##suffix(Location *, i32) {}
FOR_EACH_LOOP_TYPE(DEFINE_DISPATCH)

void __kmpc_dispatch_deinit(Location *, i32) {}

// An ordered loop runs one chunk at a time, so its iterations are in order already.
void __kmpc_ordered(Location *, i32) {}
void __kmpc_end_ordered(Location *, i32) {}
}
