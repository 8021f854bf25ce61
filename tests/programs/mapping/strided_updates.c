// Strided and multi-dimensional sections move their elements and no others (OpenMP 5.2, 13.9).
// FINDS: overwritten-by-copy
// ENV[apu]: HSA_XNACK=0
#include <string.h>

#include "check.h"

enum { X = 4, Y = 5, Z = 6, ALL = X * Y * Z };
static int cube[X][Y][Z];
static char letters[Y][Z];

// Runs `update from(section)`, where the device has ones and the host has zeros.
#define EXPECT_FROM(pragma, is_inside) \
  do { \
    memset(cube, 0, sizeof cube); \
    _Pragma(pragma) \
    for (int i = 0, x, y, z; x = i / (Y * Z), y = i / Z % Y, z = i % Z, i < ALL; i++) \
      CHECK(cube[x][y][z] == (is_inside)); \
  } while (0)

int main(int argc, char **argv) {
  need_separate_memory();
  const int two = argc + 1, three = argc + 2;
  for (int i = 0; i < ALL; i++)
    cube[i / (Y * Z)][i / Z % Y][i % Z] = 1;
#pragma omp target enter data map(to : cube, letters)

  EXPECT_FROM("omp target update from(cube[1:2][2:3][1:4])", x >= 1 && x < 3 && y >= 2 && z >= 1 && z < 5);
  EXPECT_FROM("omp target update from(cube[0:2:2][0:3:2][1:3:2])", x % 2 == 0 && y % 2 == 0 && z % 2 == 1);
  EXPECT_FROM("omp target update from(cube[0:X][0:Y][3:1])", z == 3);
  EXPECT_FROM("omp target update from(cube[0:1][1:two][2:three])", x == 0 && y >= 1 && y < 3 && z >= 2 && z < 5);
  EXPECT_FROM("omp target update from(cube[1:two][0:1][1:two:3])", x >= 1 && x < 3 && y == 0 && z % 3 == 1);
  EXPECT_FROM("omp target update from(cube[1:two - 2][0:2][1:2])", 0);

  memset(letters, 'x', sizeof letters);
#pragma omp target update to(letters[1 : 2][1 : 2 : 2])
#pragma omp target exit data map(from : letters)
  for (int i = 0; i < Y * Z; i++)
    CHECK((letters[i / Z][i % Z] == 'x') == (i == 7 || i == 9 || i == 13 || i == 15));

  // Only two rows are mapped, so the rest of the column is skipped.
  int grid[4][4] = {0};
#pragma omp target data map(from : grid[1 : 2])
  {
#pragma omp target update to(grid[1 : 2])
    grid[0][2] = grid[1][2] = grid[2][2] = grid[1][1] = 7;
#pragma omp target update to(grid[0 : 4][2 : 1])
  }
  CHECK(grid[1][2] == 7 && grid[2][2] == 7 && grid[1][1] == 0);
}
