// Each kind of finding, and its near misses. The argument names the one to run.
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 100, STEPS = 4 };
static int a[N], b[N], c[N];
int global[N];
#pragma omp declare target(global)

static void read_a(void) {
  int sum = 0;
#pragma omp target map(alloc : a) map(tofrom : sum)
  sum += a[1];
}

static void change_a(void) {
#pragma omp target map(alloc : a)
  a[1]++;
}

static void send_each_step(int change) {
#pragma omp target data map(alloc : a)
  for (int step = 0; step < STEPS; step++) {
    a[N - 1] += change;
#pragma omp target update to(a) // duplicate
    read_a();
  }
}

static void fetch_and_send(int change) {
#pragma omp target data map(to : a)
  for (int step = 0; step < STEPS; step++) {
    change_a();
#pragma omp target update from(a)
    a[0] += change;
#pragma omp target update to(a) // round trip
    read_a();
  }
}

static void map_both_ways(int change) {
#pragma omp target map(tofrom : a) // returned
  a[0] += change;
}

static void reset_after_kernel(void) {
#pragma omp target data map(alloc : a)
  for (int step = 0; step < STEPS; step++) {
    memset(a, 0, sizeof a);
#pragma omp target update to(a)
#pragma omp target map(alloc : a)
    a[1] = step + 1;
#pragma omp target update from(a)
  }
}

static void use_scratch(int *scratch) {
#pragma omp target map(alloc : scratch[ : N]) // scratch
  scratch[0] = 1;
}

static void overwrite(int count) {
#pragma omp target data map(to : a) // overwritten
  {
    a[0]++;
#pragma omp target update to(a[ : count])
    read_a();
  }
}

static void send_for_nothing(void) {
#pragma omp target enter data map(to : a) // for nothing
#pragma omp target exit data map(release : a)
}

static void send_for_a_library(void) {
  int *p = a;
#pragma omp target data map(to : a, b)
  {
#pragma omp target data use_device_ptr(p)
    if (!p)
      abort();
    if (!omp_get_mapped_ptr(b, omp_get_default_device()))
      abort();
  }
}

static void update(int is_mapped) {
#pragma omp target data map(alloc : a) if (is_mapped)
  {
#pragma omp target update to(a) // update
    if (is_mapped)
      read_a();
  }
}

static void enter(int exits) {
#pragma omp target enter data map(to : a) // entered
  read_a();
#pragma omp target exit data map(release : a) if (exits)
}

// The region's own reference is given back, so it is not to blame.
static void enter_inside_region(int times) {
#pragma omp target data map(to : a)
  for (int time = 0; time < times; time++) {
#pragma omp target enter data map(to : a) // entered inside
    read_a();
  }
}

static void map_many_arrays(void) {
  static int m0[N], m1[N], m2[N], m3[N], m4[N], m5[N], m6[N], m7[N], m8[N],
      m9[N];
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(to : m0, m1, m2, m3, m4, m5, m6, m7, m8, m9)
    ;
  }
}

static void use_routines(void) {
  int device = omp_get_default_device(), host = omp_get_initial_device();
  for (int step = 0; step < STEPS; step++) {
    void *buffer = omp_target_alloc(sizeof a, device);
    omp_target_memcpy(buffer, a, sizeof a, 0, 0, device, host);
    omp_target_free(buffer, device);
  }
}

// Routines change the device's copies, so sending the same bytes restores them.
static void restore_after_routines(void) {
  int device = omp_get_default_device(), host = omp_get_initial_device();
  void *buffer = omp_target_alloc(sizeof a, device);
#pragma omp target data map(to : a)
  {
    void *mapped = omp_get_mapped_ptr(a, device);
    for (int step = 0; step < STEPS; step++) {
      b[0] = step + 1;
      if (step % 2)
        omp_target_memset(mapped, 1, sizeof a, device);
      else
        omp_target_memcpy(mapped, b, sizeof(int), 8, 0, device, host);
      omp_target_memset(omp_get_mapped_ptr(global, device), 1, 4, device);
#pragma omp target update to(a, global)
      omp_target_memset(buffer, 1, sizeof a, device);
      omp_target_memcpy(buffer, a, sizeof a, 0, 0, device, host);
    }
  }
  omp_target_free(buffer, device);
}

static void run_nowait(void) {
  for (int step = 0; step < STEPS; step++) {
#pragma omp target nowait map(tofrom : a) // nowait
    a[0]++;
#pragma omp target nowait map(tofrom : b)
    b[0]++;
#pragma omp taskwait
  }
}

static void launch(long count) {
  for (long step = 0; step < count; step++) {
#pragma omp target
    ;
  }
  char line[200];
  for (FILE *status = fopen("/proc/self/status", "r");
       fgets(line, sizeof line, status);)
    if (!strncmp(line, "VmHWM", 5))
      fputs(line, stdout);
}

// As daemons do. Its own file then has the number of each that it closed.
static void replace_descriptors(void) {
  launch(1);
  FILE *own = tmpfile();
  for (int number = 3; number < 1000; number++)
    dup2(fileno(own), number);
  launch(10000);
  if (lseek(fileno(own), 0, SEEK_END) != 0)
    abort();
}

static void odd_names(void) {
#ifdef ODD_FILE_NAME // ptxas refuses it
#line 7 "<b>\"é\\&`.c"
#endif
#pragma omp target map(tofrom : a[0 : N < sizeof "</title><script>" ? 1 : N])
  ;
}

int main(int argc, char **argv) {
#define ON(name) if (!strcmp(argv[1], name))
  ON("duplicate") send_each_step(0);
  ON("one-byte-differs") send_each_step(1);
  ON("reset-after-kernel") reset_after_kernel();
  ON("round-trip") fetch_and_send(0);
  ON("host-writes") fetch_and_send(1);
  ON("returned-unchanged") map_both_ways(0);
  ON("returned-changed") map_both_ways(1);
  ON("repeated") for (int step = 0; step < STEPS; step++) use_scratch(a);
  ON("different-arrays")
  use_scratch(a), use_scratch(b), use_scratch(c), use_scratch(a);
  ON("overwritten") overwrite(N);
  ON("partly-overwritten") overwrite(N - 1);
  ON("unmapped-unused") send_for_nothing();
  ON("library") send_for_a_library();
  ON("update-unmapped") update(0);
  ON("update-mapped") update(1);
  ON("left-mapped") enter(0);
  ON("entered-inside") enter_inside_region(1);
  ON("entered-often") enter_inside_region(3);
  ON("many-arrays") map_many_arrays();
  ON("released") enter(1);
  ON("routines") use_routines();
  ON("restored") restore_after_routines();
  ON("nowait") run_nowait();
  ON("launch") launch(argc > 2 ? atol(argv[2]) : 1);
  ON("descriptors") replace_descriptors();
  ON("file-limit") {
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){600 << 10, 600 << 10});
    launch(10000);
  }
  ON("odd-names") odd_names();
  ON("killed") enter(0), kill(getpid(), SIGKILL);
  ON("fatal") {
    enter(0);
#pragma omp target update to(present : b)
  }
  ON("fork") {
    map_both_ways(1);
    if (fork() == 0)
      use_scratch(b), _exit(0);
    wait(NULL);
    map_both_ways(1);
  }
}
