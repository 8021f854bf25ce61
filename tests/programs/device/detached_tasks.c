// What waits for a detached task waits for its event, and nothing else does.
#include "device.h"

enum { TASKWAIT, TASKGROUP, DEPEND, TASKWAIT_DEPEND, UNDEFERRED, BARRIER, WAYS };

// In different wavefronts, since lanes of one cannot wait for each other on AMD.
enum { WAITER = 0, FULFILLER = 64, THREADS = 96 };

typedef struct {
  omp_event_handle_t event;
  int is_published, result;
} Channel;

#pragma omp begin declare target
static void publish(Channel *channel, omp_event_handle_t event) {
  channel->event = event;
#pragma omp flush
#pragma omp atomic write
  channel->is_published = 1;
}

static void start_work(Channel *channel) {
  omp_event_handle_t event;
#pragma omp task detach(event) depend(out : channel->result)
  {}
  publish(channel, event);
}

static void finish_work_slowly(Channel *channel) {
  for (int seen = 0; seen < 300;) {
    int is_published;
#pragma omp atomic read
    is_published = channel->is_published;
    seen += is_published;
  }
#pragma omp flush
  channel->result = 42;
  omp_fulfill_event(channel->event);
}

__attribute__((noinline)) static void wait_for_work(Channel *channel, int way) {
  if (way == TASKGROUP) {
#pragma omp taskgroup
#pragma omp task
    start_work(channel);
  } else {
    start_work(channel);
  }
  if (way == TASKWAIT) {
#pragma omp taskwait
  } else if (way == TASKWAIT_DEPEND) {
#pragma omp taskwait depend(in : channel->result)
  } else if (way == DEPEND || way == UNDEFERRED) {
#pragma omp task depend(in : channel->result) if (way == DEPEND)
    EXPECT(channel->result == 42);
#pragma omp taskwait
  }
  EXPECT(way == BARRIER || channel->result == 42);
}
#pragma omp end declare target

static void another_thread_fulfils(int way) {
  Channel channel = {0};
#pragma omp target parallel num_threads(THREADS) map(channel)
  {
    EXPECT(omp_get_num_threads() == THREADS);
    if (omp_get_thread_num() == WAITER)
      wait_for_work(&channel, way);
    if (omp_get_thread_num() == FULFILLER)
      finish_work_slowly(&channel);
#pragma omp barrier
    EXPECT(channel.result == 42);
  }
}

// With one thread, any needless wait would end the program.
static void unrelated_waits_go_on(void) {
  Channel child = {0}, grandchild = {0};
  int other = 0;
#pragma omp target map(child, grandchild, other)
  {
#pragma omp task shared(grandchild)
    start_work(&grandchild);
#pragma omp taskwait
#pragma omp task depend(inout : grandchild.result) shared(other)
    other++;
    start_work(&child);
#pragma omp taskgroup
#pragma omp task depend(out : other) shared(other)
    other++;
#pragma omp parallel num_threads(2)
#pragma omp single
    omp_fulfill_event(child.event);
#pragma omp taskwait
    omp_fulfill_event(grandchild.event);
  }
  CHECK(other == 2);
}

int main(void) {
  need_separate_memory();
  for (int way = 0; way < WAYS; way++)
    RUN(another_thread_fulfils(way));
  RUN(unrelated_waits_go_on());
}
