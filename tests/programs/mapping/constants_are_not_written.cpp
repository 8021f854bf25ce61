// clang maps constants that no clause names `tofrom`, though they lie in
// read-only memory.

#include <new>

#include "check.h"

struct Weights {
  int of[4];
};
extern const Weights weights;
const Weights weights = {{1, 2, 3, 4}};
static const double steps[3] = {0.5, 1.5, 2.5};

int main(int argc, char **) {
  need_separate_memory();
  double sums[2] = {0, 0};
#pragma omp target
  {
    int *scale = new (std::nothrow) int(10);
    sums[1] = *scale * steps[argc] + weights.of[argc];
    delete scale;
  }
  CHECK(sums[0] == 0 && sums[1] == 17);
}
