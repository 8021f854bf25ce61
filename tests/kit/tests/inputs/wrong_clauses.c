// One mistake for each argument, and programs that only look like one. A finding's two lines are
// marked with its function's name and 1 or 2.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 256, LARGE = 1 << 18 };
static double field[N];
static volatile double sink;

#pragma omp declare target
double gain = 1;
const char *greeting = "differs by design";
#pragma omp end declare target

static void not_sent(void) {
  double weights[N] = {0}, sum = 0;
#pragma omp target data map(to : weights) // not_sent 2 without --check
  {
    weights[17] = 2; // not_sent 2
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++)
      sum += weights[i]; // not_sent 1
  }
}

// The forgotten element lies far into a large array, and is forgotten only in a late step.
static void halo_not_sent(void) {
  double *u = calloc(LARGE, sizeof *u), sum = 0;
#pragma omp target data map(to : u[:LARGE])
  for (int step = 1; step <= 5; step++) {
    u[LARGE - 1000] = step; // halo_not_sent 2
#pragma omp target update to(u[LARGE - 1000 : 1]) if (step < 5)
#pragma omp target map(sum)
    for (int i = LARGE - 1100; i < LARGE - 900; i++)
      sum += u[i]; // halo_not_sent 1
  }
}

static void global_not_sent(void) {
  gain = 3; // global_not_sent 2
#pragma omp target map(field)
  field[0] = gain; // global_not_sent 1
}

static void from_for_tofrom(void) {
  double level[N] = {5};
#pragma omp target teams distribute parallel for map(from : level) // from_for_tofrom 2
  for (int i = 0; i < N; i++)
    level[i] = level[i] > 1 ? level[i] : 1; // from_for_tofrom 1
}

static void last_not_written(void) {
  int counts[N], sum = 0;
#pragma omp target data map(alloc : counts) // last_not_written 2
  {
#pragma omp target
    for (int i = 0; i < N - 1; i++)
      counts[i] = i;
#pragma omp target map(sum)
    sum = counts[N - 1]; // last_not_written 1
  }
}

static void moved_and_fetched(void) {
  double source[N] = {1};
#pragma omp target teams distribute parallel for map(alloc : source) map(from : field) // moved_and_fetched 2
  for (int i = 0; i < N; i++)
    field[i] = source[N - 1 - i]; // moved_and_fetched 1
}

static void half_copied_back(void) {
#pragma omp target map(from : field) // half_copied_back 1, half_copied_back 2
  for (int i = 0; i < N / 2; i++)
    field[i] = i;
}

static void not_fetched(void) {
#pragma omp target data map(to : field)
  {
#pragma omp target teams distribute parallel for // not_fetched 2 on the host device
    for (int i = 0; i < N; i++)
      field[i] = i; // not_fetched 2
    sink = field[3]; // not_fetched 1
  }
}

static void to_for_tofrom(void) {
  double y[N] = {0};
#pragma omp target map(to : y) // to_for_tofrom 2 on the host device
  y[9] = 4; // to_for_tofrom 2
  sink = y[9]; // to_for_tofrom 1
}

static void no_reduction(void) {
  double sum = 0;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++)
    sum += i; // no_reduction 2
  sink = sum; // no_reduction 1
}

static void scalar_not_mapped(void) {
  int is_done = 0;
#pragma omp target
#pragma omp parallel
#pragma omp single
  is_done = 1; // scalar_not_mapped 2
  sink = is_done; // scalar_not_mapped 1
}

static void written_to_a_file(void) {
  FILE *file = tmpfile();
#pragma omp target map(to : field) // written_to_a_file 2 on the host device
  field[9] = 4; // written_to_a_file 2
  sink = fwrite(field, sizeof *field, N, file); // written_to_a_file 1
}

static void lost_between_regions(void) {
  double y[N] = {0}, result;
#pragma omp target map(to : y) // lost_between_regions 2 on the host device
  y[9] = 4; // lost_between_regions 2
#pragma omp target map(to : y) map(from : result)
  result = y[9]; // lost_between_regions 1
}

static void results_overwritten(void) {
#pragma omp target data map(field)
  {
#pragma omp target // results_overwritten 2 on the host device
    field[5] = 1; // results_overwritten 2
    field[0] = 7;
#pragma omp target update to(field) // results_overwritten 1
  }
}

static void boundary_overwritten(void) {
#pragma omp target enter data map(to : field)
  field[0] = 7; // boundary_overwritten 2
#pragma omp target exit data map(from : field) // boundary_overwritten 1
}

static void section_too_short(void) {
  double *data = calloc(N, sizeof *data);
#pragma omp target map(data[0 : 99]) // section_too_short 2
  for (volatile int i = 0; i < 100; i++)
    data[i] = i; // section_too_short 1
}

static void section_starts_late(void) {
  double *data = calloc(N, sizeof *data);
#pragma omp target map(data[1 : 99]) // section_starts_late 2
  data[0] = 1; // section_starts_late 1
}

static void used_after_unmap(void) {
  struct { double *values; } list = {field};
#pragma omp target enter data map(to : list)
#pragma omp target enter data map(to : list.values[:N])
#pragma omp target exit data map(release : list.values[:N]) // used_after_unmap 2
#pragma omp target
  list.values[1] = 1; // used_after_unmap 1
}

static void pointer_not_mapped(void) {
  double *data = calloc(N, sizeof *data);
#pragma omp target // pointer_not_mapped 2
  data[1] = 1; // pointer_not_mapped 1
}

static void no_atomic(void) {
  int counts[4] = {0};
#pragma omp target teams distribute parallel for map(counts)
  for (int i = 0; i < 512; i++)
    counts[i % 4] += 1; // no_atomic 1, no_atomic 2
}

static void no_depend(void) {
  double sum = 0;
#pragma omp target data map(field, sum)
  {
#pragma omp target nowait depend(out : field)
    field[2] = 1; // no_depend 2
#pragma omp target nowait map(sum)
    sum = field[2]; // no_depend 1
#pragma omp taskwait
  }
}

static void no_taskwait(void) {
#pragma omp target data map(field)
  {
#pragma omp target nowait
    field[2] = 1; // no_taskwait 2
#pragma omp target update from(field) // no_taskwait 1
#pragma omp taskwait
  }
}

static void result_not_awaited(void) {
#pragma omp target nowait map(field)
  field[2] = 1; // result_not_awaited 2
  sink = field[2]; // result_not_awaited 1
#pragma omp taskwait
}

// Halos go each way, and the interior stays stale on the host.
static void exchange_halos(void) {
  static double u[N], scratch[N];
#pragma omp target data map(u) map(alloc : scratch)
  for (int step = 1; step <= 3; step++) {
    u[0] = step;
#pragma omp target update to(u[0 : 1])
#pragma omp target teams distribute parallel for
    for (int i = 1; i < N; i++)
      scratch[i] = u[i - 1];
#pragma omp target teams distribute parallel for
    for (int i = 1; i < N; i++)
      u[i] = scratch[i];
#pragma omp target update from(u[1 : 1])
    sink = u[1];
  }
}

// The corners are copied along with the rest, though nothing writes or uses them.
static void reflect_unwritten_corners(void) {
  double grid[16][16], sum = 0;
#pragma omp target data map(alloc : grid)
  for (int step = 0; step < 2; step++) {
#pragma omp target teams distribute parallel for collapse(2)
    for (int j = 1; j < 16; j++)
      for (int i = 1; i < 15; i++)
        grid[j][i] = i;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 16; i++)
      grid[0][i] = grid[2][i];
#pragma omp target map(sum)
    sum += grid[0][5];
  }
}

static void leave_padding_unwritten(void) {
  struct { char tag; double value; int count; } made[N], copied[N];
#pragma omp target data map(from : made, copied)
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
      made[i].tag = 1, made[i].value = i, made[i].count = 2;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
      copied[i] = made[i];
  }
  sink = copied[3].value + copied[3].count;
}

static void change_what_no_kernel_reads(void) {
  struct { double used, unused; } options = {1, 2};
  double *scratch = calloc(N, sizeof *scratch);
#pragma omp target data map(to : options, scratch[:N]) map(from : field)
  {
    options.unused = 3, scratch[4] = 5;
#pragma omp target
    for (int i = 0; i < N; i++)
      scratch[i] = 0;
#pragma omp target
    for (int i = 0; i < N; i++)
      field[i] = options.used + scratch[i] + gain + greeting[0], scratch[i] = 1;
  }
  // What is freed may come back, with the same zeros.
  free(scratch);
  scratch = calloc(N, sizeof *scratch);
  sink = scratch[7] + greeting[0];
}

static void reset_by_sending_again(void) {
  double bins[N] = {0}, sum = 0;
#pragma omp target data map(to : bins)
  for (int round = 0; round < 2; round++) {
#pragma omp target
    bins[3] += 1;
#pragma omp target map(sum)
    sum += bins[3];
#pragma omp target update to(bins)
  }
}

static void order_tasks(void) {
  double other[N] = {0};
#pragma omp target enter data map(to : field, other) nowait depend(out : field, other)
  for (int half = 0; half < 2; half++) {
#pragma omp target nowait depend(in : field, other)
    field[half] = other[0] + 1;
  }
#pragma omp target nowait depend(inout : field)
  field[2] = field[0] + field[1];
#pragma omp target exit data map(from : field) map(release : other) nowait depend(inout : field, other)
#pragma omp taskwait
  sink = field[2];
}

static void change_private_scalars(void) {
  int scratch = 0, left = 3, start = 5;
  for (int round = 0; round < 2; round++) {
#pragma omp target firstprivate(left) map(field)
    {
      for (scratch = 0; left > 0; left--)
        field[scratch++] = 1;
#pragma omp parallel firstprivate(start) num_threads(1)
      field[0] = ++start;
    }
  }
  scratch = 0;
  sink = scratch + left + start;
}

static void collect_from_each_device(void) {
  double part = 0;
  for (int device = 0; device < omp_get_num_devices(); device++) {
#pragma omp target enter data map(to : part) device(device)
#pragma omp target map(part) device(device)
    part += device + 1;
  }
  for (int device = 0; device < omp_get_num_devices(); device++) {
#pragma omp target exit data map(from : part) device(device)
    sink += part;
  }
}

static void correct(void) {
  exchange_halos();
  reflect_unwritten_corners();
  leave_padding_unwritten();
  change_what_no_kernel_reads();
  reset_by_sending_again();
  order_tasks();
  collect_from_each_device();
  change_private_scalars();
}

int main(int count, char **arguments) {
#define CASE(name) if (!strcmp(arguments[1], #name)) return name(), 0
  CASE(not_sent); CASE(halo_not_sent); CASE(global_not_sent); CASE(from_for_tofrom); CASE(last_not_written);
  CASE(moved_and_fetched); CASE(half_copied_back); CASE(not_fetched); CASE(to_for_tofrom); CASE(written_to_a_file);
  CASE(no_reduction); CASE(scalar_not_mapped); CASE(lost_between_regions); CASE(results_overwritten);
  CASE(boundary_overwritten); CASE(section_too_short); CASE(section_starts_late); CASE(used_after_unmap);
  CASE(pointer_not_mapped); CASE(no_atomic); CASE(no_depend); CASE(no_taskwait); CASE(result_not_awaited); CASE(correct);
  return 7;
}
