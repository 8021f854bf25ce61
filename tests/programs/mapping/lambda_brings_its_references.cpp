// A mapped lambda brings along what it captured by reference (OpenMP 5.2, 5.8.3), also where
// another function runs it.
// ENV[apu]: HSA_XNACK=0
#include <omp.h>

#include "check.h"

template <class Body> void each(int n, Body body) {
#pragma omp target teams distribute parallel for map(to : body)
  for (int i = 0; i < n; i++)
    body(i);
}

int main(int argc, char **) {
  need_separate_memory();
  double *cells = new double[100](), step = 1 + argc;
  int squares[100] = {0};
  bool is_a_copy = false;
  const void *const on_host = &step;
  const auto host_bits = reinterpret_cast<unsigned long>(on_host);
#pragma omp target data map(cells[0 : 100])
  each(100, [cells, host_bits, &step, &squares, &is_a_copy](int i) {
    cells[i] += step, squares[i] = i * i;
    if (i == 0)
      is_a_copy = reinterpret_cast<unsigned long>(&step) != host_bits;
  });
  CHECK(cells[7] == 2 && squares[99] == 99 * 99 && is_a_copy);
  CHECK(!omp_target_is_present(&step, omp_get_default_device()));
}
