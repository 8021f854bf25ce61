// `task`, `taskloop` and their relatives (OpenMP 5.2, chapter 12).
//
// A task runs at once, on the thread that creates it. So the tasks of a reduction can update the
// list item itself, and there is nothing to wait for but the events of detached tasks.

#include "schedule.h"
#include "task_context.h"

namespace task {

enum Flags : u32 { Final = 0x2, HasDestructors = 0x8 };

/// The start of what compiled code fills in. The private variables follow.
struct Task {
  void *shareds;
  i32 (*entry)(i32 thread, Task *);
  /// Where an untied task resumes.
  i32 part;
  i32 (*destroyPrivates)(i32 thread, Task *);
};

/// Initialises the private variables of one of a taskloop's tasks.
using Duplicate = void (*)(Task *to, Task *from, i32 runsLast);

/// Precedes a Task in the same allocation. The pointers to shared variables come last.
struct alignas(heapAlignment) Header {
  TaskContext context;
  usize taskBytes, sharedsBytes;
  /// Null unless it is detached.
  Event *event;
  u32 flags;
  bool isRunning, wantsResuming;
};

static Header &header(Task *task) { return ((Header *)task)[-1]; }

[[gnu::noinline]] static Task *allocate(u32 flags, usize taskBytes, usize sharedsBytes) {
  taskBytes = alignUp(taskBytes, heapAlignment);
  auto *header = (Header *)allocateOrFail(sizeof(Header) + taskBytes + sharedsBytes);
  *header = {{}, taskBytes, sharedsBytes, nullptr, flags, false, false};
  auto *task = (Task *)(header + 1);
  task->shareds = (char *)task + taskBytes;
  task->part = 0;
  return task;
}

[[gnu::noinline]] static void begin(Task *task) {
  Header &own = header(task);
  TaskContext *parent = context::owned();
  context::push(&own.context);
  own.context.isExplicit = true;
  own.context.isFinal = (own.flags & Final) || (parent && parent->isFinal);
  own.isRunning = true;
}

static void destroy(Task *task) {
  if (header(task).flags & HasDestructors)
    task->destroyPrivates(team::threadNumber(), task);
  free(&header(task));
}

/// Leaves a finished task's event, and those of its descendants, to its parent.
static void bequeathEvents(Header &own) {
  Event *&list = context::ensureOwned().pending;
  events::awaitThose(list, [](Event &) { return false; });
  auto add = [&](Event *event) { event->next = list, list = event; };
  while (Event *event = own.context.pending) {
    own.context.pending = event->next;
    event->isOfChild = false;
    add(event);
  }
  if (own.event)
    add(own.event);
}

/// Waits for those of the current task's events that `isNeeded` picks.
template <class Filter> [[gnu::noinline]] static void await(Filter isNeeded) {
  if (TaskContext *own = context::owned())
    events::awaitThose(own->pending, isNeeded);
}

static void awaitPredecessors(const Dependence *dependences, u32 count) {
  await([=](Event &event) {
    for (u32 i = 0; event.isOfChild && i < event.dependenceCount; ++i)
      for (u32 j = 0; j < count; ++j)
        if (event.dependences[i].conflictsWith(dependences[j]))
          return true;
    return false;
  });
}

static void keepDependences(Task *task, const Dependence *dependences, u32 count) {
  Event *event = header(task).event;
  if (!event || count == 0)
    return;
  event->dependences = (Dependence *)allocateOrFail(count * sizeof(Dependence));
  event->dependenceCount = count;
  for (u32 i = 0; i < count; ++i)
    event->dependences[i] = dependences[i];
}

/// An untied task returns at each scheduling point, having submitted itself again.
[[gnu::noinline]] static void finish(Task *task) {
  Header &own = header(task);
  while (own.wantsResuming) {
    own.wantsResuming = false;
    task->entry(team::threadNumber(), task);
  }
  context::adopt(own.context.outer);
  if (own.event || own.context.pending)
    bequeathEvents(own);
  destroy(task);
}

static void submit(Task *task) {
  header(task).wantsResuming = true;
  if (header(task).isRunning)
    return;
  begin(task);
  finish(task);
}

enum class Granularity : i32 { Unspecified, Grainsize, TaskCount };

/// Runs a copy of `pattern` for each part of the range. `lower` and `upper` lie inside the pattern.
[[gnu::noinline]] static void runLoop(Task *pattern, u64 *lower, u64 *upper,
                                      Granularity granularity, u64 amount, bool isStrict,
                                      Duplicate duplicate) {
  u64 trips = *upper - *lower + 1;
  amount = max(amount, u64{1});
  bool hasExactGrain = granularity == Granularity::Grainsize && isStrict;
  u64 tasks = hasExactGrain                           ? divideRoundingUp(trips, amount)
              : granularity == Granularity::Grainsize ? max(trips / amount, u64{1})
              : granularity == Granularity::TaskCount ? amount
                                                      : 1;
  Header &model = header(pattern);
  for (u64 index = 0, start = 0; start < trips; ++index) {
    u64 length =
        hasExactGrain ? min(amount, trips - start) : trips / tasks + (index < trips % tasks);
    Task *task = allocate(model.flags, model.taskBytes, model.sharedsBytes);
    void *shareds = task->shareds;
    __builtin_memcpy(task, pattern, model.taskBytes + model.sharedsBytes);
    task->shareds = shareds;
    auto inCopy = [&](u64 *field) {
      return (u64 *)((char *)task + ((char *)field - (char *)pattern));
    };
    *inCopy(lower) = *lower + start;
    start += length;
    *inCopy(upper) = *lower + start - 1;
    if (duplicate)
      duplicate(task, pattern, start == trips);
    begin(task);
    // The optimiser does not look into these tasks, and may have sent the workers home.
    header(task).context.variables.allowsActiveRegion = false;
    header(task).wantsResuming = true;
    finish(task);
  }
  destroy(pattern);
}

} // namespace task

extern "C" {

using task::Task;

Task *__kmpc_omp_task_alloc(Location *, i32, u32 flags, usize taskBytes, usize sharedsBytes,
                            i32 (*entry)(i32, Task *)) {
  thread::allowState();
  Task *created = task::allocate(flags, taskBytes, sharedsBytes);
  created->entry = entry;
  return created;
}

i32 __kmpc_omp_task(Location *, i32, Task *created) {
  task::submit(created);
  return 0;
}

i32 __kmpc_omp_task_with_deps(Location *, i32, Task *created, i32 count, Dependence *dependences,
                              i32, void *) {
  task::awaitPredecessors(dependences, count);
  task::keepDependences(created, dependences, count);
  task::submit(created);
  return 0;
}

// With a false `if` clause, compiled code calls the entry itself between these two.
void __kmpc_omp_task_begin_if0(Location *, i32, Task *created) {
  // Such a task's dependences are not passed along with it, so it may have any.
  static constexpr Dependence any{0, 0, Dependence::AllMemory};
  task::keepDependences(created, &any, 1);
  task::begin(created);
}
void __kmpc_omp_task_complete_if0(Location *, i32, Task *created) { task::finish(created); }

void __kmpc_taskloop_5(Location *, i32, Task *pattern, i32 /*condition*/, u64 *lower, u64 *upper,
                       i64 /*step*/, i32 /*nogroup*/, task::Granularity granularity, u64 amount,
                       i32 isStrict, task::Duplicate duplicate) {
  task::runLoop(pattern, lower, upper, granularity, amount, isStrict, duplicate);
}

void __kmpc_taskloop(Location *, i32, Task *pattern, i32 /*condition*/, u64 *lower, u64 *upper,
                     i64 /*step*/, i32 /*nogroup*/, task::Granularity granularity, u64 amount,
                     task::Duplicate duplicate) {
  task::runLoop(pattern, lower, upper, granularity, amount, false, duplicate);
}

i32 __kmpc_omp_taskwait(Location *, i32) {
  if (thread::anyHasState)
    task::await([](Event &event) { return event.isOfChild; });
  return 0;
}

i32 __kmpc_omp_taskyield(Location *, i32, i32) { return 0; }

void __kmpc_omp_wait_deps(Location *, i32, i32 count, Dependence *dependences, i32, void *) {
  if (thread::anyHasState)
    task::awaitPredecessors(dependences, count);
}

void __kmpc_omp_taskwait_deps_51(Location *location, i32 thread, i32 count, Dependence *dependences,
                                 i32, void *, i32 /*nowait*/) {
  __kmpc_omp_wait_deps(location, thread, count, dependences, 0, nullptr);
}

void __kmpc_taskgroup(Location *, i32) {
  if (TaskContext *own = context::owned())
    for (Event *event = own->pending; event; event = event->next)
      ++event->laterGroups;
}

void __kmpc_end_taskgroup(Location *, i32) {
  // An event that began inside the group is gone before its count is looked at again.
  if (thread::anyHasState)
    task::await([](Event &event) { return event.laterGroups-- == 0; });
}

i32 __kmpc_omp_reg_task_with_affinity(Location *, i32, Task *, i32, void *) { return 0; }

/// `detach`.
Event *__kmpc_task_allow_completion_event(Location *, i32, Task *created) {
  auto *event = (Event *)allocateOrFail(sizeof(Event));
  *event = {};
  return task::header(created).event = event;
}

void omp_fulfill_event(usize handle) {
  gpu::fence<gpu::Device>();
  gpu::store<gpu::Device>(&((Event *)handle)->isFulfilled, 1u);
}

/// `taskgroup task_reduction`.
void *__kmpc_taskred_init(i32, i32, ReductionItem *items) { return items; }

/// `reduction(task, ...)`: each thread's tasks update that thread's own copies.
void *__kmpc_taskred_modifier_init(Location *, i32, i32, i32 count, ReductionItem *items) {
  TaskContext &own = context::write();
  own.reductions = items;
  own.reductionCount = count;
  return items;
}

void __kmpc_task_reduction_modifier_fini(Location *, i32, i32) {
  context::write().reductionCount = 0;
}

/// `in_reduction`. A task in another function may name the original and not the thread's copy.
void *__kmpc_task_reduction_get_th_data(i32, void *, void *item) {
  if (TaskContext *own = context::owned())
    for (u32 i = 0; i < own->reductionCount; ++i)
      if (own->reductions[i].original == item)
        return own->reductions[i].threadCopy;
  return item;
}

int omp_in_final() {
  TaskContext *own = context::owned();
  return own && own->isFinal;
}

int omp_in_explicit_task() {
  TaskContext *own = context::owned();
  return own && own->isExplicit;
}

int omp_get_max_task_priority() { return 0; }
}
