// A lambda's captured references and pointers reach the device's data (OpenMP 5.2, 5.8.3).
// FINDS: stale-on-device.*'(table|offset)'
// ENV[apu]: HSA_XNACK=0
// FINDS: stale-on-host.*'p
#include "check.h"

template <class Body> static void each(int count, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++)
    body(i);
}

struct Scaler {
  int factor;
  int *values;
  void scale(int count) {
#pragma omp target data map(to : this[0 : 1]) map(values[0 : count])
    each(count, [this](int i) { values[i] *= factor; });
  }
};

// Inline, because clang numbers other functions' lambdas differently for the host and the device.
inline void capture_in_every_way() {
  int values[16] = {0}, *p = values, offset = 100, table[2] = {1, 2};
#pragma omp target data map(p[0 : 16]) map(to : offset, table)
  {
    offset = table[1] = -1;
    each(16, [=, &offset, &table](int i) { p[i] = i + offset + table[1]; });
    CHECK(values[3] == 0);
  }
  CHECK(values[3] == 105);

  int unmapped = 5, result = 0;
  auto add = [&unmapped, p](int i) { return p[i] + unmapped; };
#pragma omp target map(from : result) map(to : p[0 : 16])
  result = add(3);
  CHECK(result == 110);

  Scaler scaler{2, values};
  scaler.scale(16);
  CHECK(values[3] == 210 && scaler.values == values);
}

int main() {
  need_separate_memory();
  capture_in_every_way();
}
