// The data environment of a task: its internal control variables (OpenMP 5.2, chapter 2).
//
// A thread has no context until it changes a variable or runs an explicit task. An implicit task
// reads its parent's context until it needs to write.
#pragma once

#include "../libc/libc.h"
#include "events.h"
#include "team.h"

enum ScheduleKind : u32 {
  StaticSchedule = 1,
  DynamicSchedule = 2,
  GuidedSchedule = 3,
  AutoSchedule = 4,
  MonotonicModifier = 0x80000000,
};

constexpr usize defaultMemoryAllocator = 1;

struct ControlVariables {
  /// Zero: as many as there are.
  u32 threads = 0;
  u32 scheduleKind = StaticSchedule;
  /// Zero: the kind's default.
  i32 scheduleChunk = 1;
  i32 defaultDevice = 0;
  usize defaultAllocator = defaultMemoryAllocator;
  bool allowsActiveRegion = true;
  bool dynamic = false;
};

/// One list item of a task reduction, as compiled code describes it.
struct ReductionItem {
  void *threadCopy, *original;
  usize size;
  void *initializer, *finalizer, *combiner;
  u32 flags;
};

struct TaskContext {
  ControlVariables variables;
  /// What the thread goes back to when this task ends.
  TaskContext *outer = nullptr;
  /// Of the task that owns this.
  u32 level = 0;
  bool isExplicit = false, isFinal = false;
  /// Of the enclosing `reduction(task, ...)`.
  const ReductionItem *reductions = nullptr;
  u32 reductionCount = 0;
  /// Of the detached tasks that descend from this one.
  Event *pending = nullptr;
};

namespace context {

/// Readers reach the slots through this pointer, so that only kernels that can create a context
/// spend shared memory on them.
PER_BLOCK(InShared<TaskContext *> *) slots;
PER_BLOCK(TaskContext *) slotStorage[gpu::maxBlockSize];

static TaskContext *current() {
  return thread::has(thread::HasContext) ? slots[gpu::threadId()] : nullptr;
}

/// Some thread of the block must have called `push` before.
static void adopt(TaskContext *context) {
  if (!context)
    return thread::clear(thread::HasContext);
  slots[gpu::threadId()] = context;
  thread::set(thread::HasContext);
}

/// Makes `storage` the context of a new task that inherits from the current one.
static void push(TaskContext *storage) {
  // The optimiser must not run this on one thread on behalf of a whole SPMD block.
  asm volatile("" ::: "memory");
  TaskContext *outer = current();
  *storage = outer ? *outer : TaskContext{};
  storage->outer = outer;
  storage->pending = nullptr;
  storage->level = team::level();
  storage->isExplicit = storage->isFinal = false;
  // Adding a zero that the optimiser cannot see keeps it from replacing `slots` in the readers.
  slots = slotStorage + gpu::threadId(2);
  adopt(storage);
}

/// The current task's context, unless it only has an inherited one.
static TaskContext *owned() {
  TaskContext *context = current();
  return context && context->level == team::level() ? context : nullptr;
}

[[gnu::noinline]] static const ControlVariables *changedVariables() {
  TaskContext *context = current();
  return context ? &context->variables : nullptr;
}

static ControlVariables read() {
  const ControlVariables *changed = thread::anyHasState ? changedVariables() : nullptr;
  return changed ? *changed : ControlVariables{};
}

[[gnu::noinline]] static TaskContext &ensureOwned() {
  if (!owned())
    push((TaskContext *)allocateOrFail(sizeof(TaskContext)));
  return *current();
}

ALWAYS_INLINE static TaskContext &write() {
  thread::allowState();
  return ensureOwned();
}

[[gnu::noinline]] static void dropOwned() {
  if (TaskContext *context = owned()) {
    events::awaitAll(context->pending);
    adopt(context->outer);
    free(context);
  }
}

[[gnu::noinline]] static void awaitOwnedEvents() {
  if (TaskContext *context = owned())
    events::awaitAll(context->pending);
}

/// Precedes a barrier, so that all the team's tasks are complete after it.
static void awaitDescendants() {
  if (thread::anyHasState)
    awaitOwnedEvents();
}

static void endImplicitTask() {
  if (thread::anyHasState)
    dropOwned();
}

} // namespace context
