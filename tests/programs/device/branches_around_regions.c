// The optimiser has all threads repeat a team's sequential code. They must take the same branches,
// though the first of them changes what those depend on.
#include "device.h"

enum { ROWS = 4, COLUMNS = 200 };

static long sum_of(int cells[ROWS][COLUMNS]) {
  long sum = 0;
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++)
      sum += cells[row][column];
  return sum;
}

static void counts_down(void) {
  int passes[ROWS] = {1, 2, 0, 3}, cells[ROWS][COLUMNS] = {0};
#pragma omp target teams distribute map(passes, cells)
  for (int row = 0; row < ROWS; row++) {
    while (passes[row] > 0) {
      passes[row]--;
#pragma omp parallel for
      for (int column = 0; column < COLUMNS; column++)
        cells[row][column]++;
    }
  }
  CHECK(sum_of(cells) == 6 * COLUMNS);
}

// `critical` asks the runtime the same question as the optimiser's code, but in some threads only.
static void clears_a_flag_and_then_takes_turns(void) {
  int is_dirty[ROWS] = {1, 0, 1, 1}, cells[ROWS][COLUMNS] = {0}, turns[ROWS] = {0};
#pragma omp target teams distribute map(is_dirty, cells, turns)
  for (int row = 0; row < ROWS; row++) {
    if (is_dirty[row]) {
      is_dirty[row] = 0;
#pragma omp parallel for
      for (int column = 0; column < COLUMNS; column++) {
        cells[row][column]++;
        if (column % 50 == 7) {
#pragma omp critical
          turns[row]++;
        }
      }
    }
  }
  CHECK(sum_of(cells) == 3 * COLUMNS);
  CHECK(turns[0] == 4 && turns[1] == 0 && turns[2] == 4 && turns[3] == 4);
}

int main(void) {
  need_separate_memory();
  counts_down();
  clears_a_flag_and_then_takes_turns();
}
