// The launch geometry that kernels.cu and native.cpp agree on.
#pragma once

enum { BLOCK = 256, ROW_BLOCK = 128, MAX_DOT_BLOCKS = 4096, MAX_SUM_BLOCKS = 1056 };

struct Grid {
  Grid(int x, int y = 1, int z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};
