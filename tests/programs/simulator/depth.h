// Recursion that the optimiser cannot turn into a loop.
#pragma once

static int depth(int levels) {
  volatile int one = 1;
  return levels == 0 ? 0 : depth(levels - 1) + one;
}

static int depth_on_device(int levels) {
#pragma omp target map(levels)
  levels = depth(levels);
  return levels;
}
