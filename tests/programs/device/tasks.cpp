// Tasks, task loops and task reductions.
#include "device.h"

struct Shared {
  int per_thread[96], iterations[50], first_of_task[50];
};

#pragma omp begin declare target
int living;

struct Counted {
  int value;
  Counted(int value) : value(value) { add(1); }
  Counted(const Counted &other) : value(other.value) { add(1); }
  ~Counted() { add(-1); }
  static void add(int change) {
#pragma omp atomic
    living += change;
  }
};

static int fibonacci(int n) {
  if (n < 2)
    return n;
  int a, b;
#pragma omp task shared(a)
  a = fibonacci(n - 1);
#pragma omp task shared(b) if (n % 2)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static void dependences() {
  int x = 1, steps = 0;
  Counted counted(5);
#pragma omp task depend(out : x) shared(x) firstprivate(counted)
  x += counted.value++;
#pragma omp task depend(inout : x) shared(x) priority(3)
  x *= 2;
#pragma omp taskwait depend(in : x)
  EXPECT(x == 12 && counted.value == 5);

#pragma omp task untied shared(steps) firstprivate(counted)
  {
    steps++;
#pragma omp taskyield
    steps += 10;
#pragma omp task shared(steps)
    steps += 100;
#pragma omp taskwait
  }
#pragma omp taskwait
  EXPECT(steps == 111);
}

static void task_properties() {
  int inherited = omp_get_max_threads();
  EXPECT(!omp_in_final() && !omp_in_explicit_task());
#pragma omp task final(true)
  {
    omp_set_num_threads(inherited + 1);
#pragma omp task
    EXPECT(omp_in_final() && omp_in_explicit_task() && omp_get_max_threads() == inherited + 1);
  }
#pragma omp task
  EXPECT(!omp_in_final() && omp_get_max_threads() == inherited);
#pragma omp taskwait
}

// Each task's private `first` tells where that task began.
#define TASKLOOP(clause, expected_tasks)                                                           \
  {                                                                                                \
    int first = -1, last = -1, tasks = 0;                                                          \
    PRAGMA(omp taskloop clause firstprivate(first, counted) lastprivate(last))                     \
    for (int i = 0; i < 100; i += 2) {                                                             \
      first = first < 0 ? i : first;                                                               \
      s->first_of_task[i / 2] = first;                                                             \
      s->iterations[i / 2] += counted.value;                                                       \
      last = i;                                                                                    \
    }                                                                                              \
    for (int i = 0; i < 50; i++)                                                                   \
      tasks += s->first_of_task[i] == 2 * i;                                                       \
    EXPECT(last == 98 && tasks == (expected_tasks));                                               \
  }

static void task_loops(Shared *s) {
  Counted counted(1);
  TASKLOOP(num_tasks(7), 7)
  TASKLOOP(num_tasks(80), 50)
  TASKLOOP(grainsize(12), 4)
  for (int i = 0; i < 50; i++)
    EXPECT(s->iterations[i] == 3);

  long sum = 5;
  int product = 1;
#pragma omp taskloop reduction(+ : sum) grainsize(3)
  for (long i = 10; i > 0; i--)
    sum += i;
#pragma omp taskgroup task_reduction(* : product)
  for (int i = 1; i <= 5; i++) {
#pragma omp task in_reduction(* : product)
    product *= i;
  }
  EXPECT(sum == 60 && product == 120);
}

static void everything(Shared *s) {
  int self = omp_get_thread_num();
#pragma omp task
  s->per_thread[self] += self;
#pragma omp barrier
  EXPECT(s->per_thread[self] == self);
#pragma omp single
  {
    EXPECT(fibonacci(3) == 2);
    dependences();
    task_properties();
    task_loops(s);
  }
}

static void add_two(int &total) {
#pragma omp task in_reduction(+ : total)
  total += 2;
}
#pragma omp end declare target

DEFINE_IN_EVERY_MODE(Shared, everything)

static void reduction_with_task_modifier() {
#pragma omp target
  {
int total = 0, *original = &total;
#pragma omp parallel num_threads(40) reduction(task, + : total)
    {
      total++;
      add_two(total);
      add_two(*original);
    }
    EXPECT(total == 40 * 5);
  }
}

// The optimiser cannot see these regions, so it must not be trusted to have left workers for them.
static void parallel_inside_tasks() {
  int runs[4][10] = {};
#pragma omp target
#pragma omp taskloop num_tasks(2) shared(runs)
  for (int i = 0; i < 2; i++)
#pragma omp parallel for
    for (int j = 0; j < 10; j++)
      runs[i][j]++;
#pragma omp target parallel num_threads(2)
  {
    int row = 2 + omp_get_thread_num();
#pragma omp taskloop shared(runs)
    for (int i = 0; i < 1; i++)
#pragma omp parallel for
      for (int j = 0; j < 10; j++)
        runs[row][j]++;
  }
  for (auto &row : runs)
    for (int count : row)
      CHECK(count == 1);
}

int main() {
  need_separate_memory();
  RUN(in_every_mode(1));
  RUN(in_every_mode(37));
  RUN(reduction_with_task_modifier());
  RUN(parallel_inside_tasks());
#pragma omp target update from(living)
  CHECK(living == 0);
}
