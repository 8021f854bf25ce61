// The events of detached tasks whose code has run (OpenMP 5.2, section 12.5.2).
//
// Each task keeps a list of those that it may have to wait for. Only its thread touches the list.
#pragma once

#include "../libc/libc.h"
#include "team.h"

/// One list item of a `depend` clause, as compiled code describes it.
struct Dependence {
  enum : u8 { In = 0x1, InOutSet = 0x8, AllMemory = 0x80 };

  usize address, size;
  u8 kind;

  bool conflictsWith(const Dependence &other) const {
    if ((kind | other.kind) & AllMemory)
      return true;
    return address == other.address && !(kind == other.kind && (kind == In || kind == InOutSet));
  }
};

/// What an `omp_event_handle_t` points to.
struct Event {
  u32 isFulfilled = false;
  Event *next = nullptr;
  /// Its task is a child of the list's owner, and not a later descendant.
  bool isOfChild = true;
  /// How many of the owner's open task groups began after it.
  u32 laterGroups = 0;
  /// Its task's, on the heap.
  Dependence *dependences = nullptr;
  u32 dependenceCount = 0;
};

namespace events {

/// Threads that wait at the hardware's barrier cannot be seen, so only time tells a deadlock.
constexpr u64 patienceInSeconds = 10;

static bool isFulfilled(Event *event) {
  if (!gpu::load<gpu::Device>(&event->isFulfilled))
    return false;
  gpu::fence<gpu::Device>();
  return true;
}

[[gnu::noinline]] static void await(Event *event) {
  bool isAlone = !team::inRegion || team::outermostSize() == 1;
  u64 start = gpu::clockTicks();
  while (!isFulfilled(event)) {
    if (isAlone)
      fail("a thread waits for the event of a detached task, and no other thread can fulfil it");
    if (gpu::clockTicks() - start >
        patienceInSeconds * __omp_rtl_device_environment.clockTicksPerSecond)
      fail("a thread has waited 10 seconds for the event of a detached task, and nothing has "
           "fulfilled it");
    gpu::pause();
  }
}

/// Waits for the events that `isNeeded` picks, and forgets all that are fulfilled.
template <class Filter> static void awaitThose(Event *&list, Filter isNeeded) {
  for (Event **link = &list; Event *event = *link;) {
    if (isNeeded(*event))
      await(event);
    if (isFulfilled(event)) {
      *link = event->next;
      free(event->dependences);
      free(event);
    } else {
      link = &event->next;
    }
  }
}

static void awaitAll(Event *&list) {
  awaitThose(list, [](Event &) { return true; });
}

} // namespace events
