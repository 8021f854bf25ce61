// Strided sections of a structure's members, and of elements that have a mapper (OpenMP 5.2, 13.9).
// EXCLUDE[19]: it describes none of these sections
// FINDS: overwritten-by-copy
// ENV[apu]: HSA_XNACK=0
#include <string.h>

#include "check.h"

static struct Block { int first, line[12], grid[4][6], last; } blocks[2], expected[2];

// Runs the update where the device has ones and the host has zeros. `marks` sets what should arrive.
#define EXPECT(pragma, marks) \
  do { \
    memset(blocks, 0, sizeof blocks), memset(expected, 0, sizeof expected); \
    _Pragma(pragma) \
    struct Block *e = &expected[1]; \
    marks = 1; \
    CHECK(memcmp(blocks, expected, sizeof blocks) == 0); \
  } while (0)

static void members(int two) {
  struct Block *b = &blocks[1];
  for (size_t i = 0; i < sizeof blocks / (sizeof(int)); i++)
    ((int *)blocks)[i] = 1;
#pragma omp target data map(to : blocks)
  {
    EXPECT("omp target update from(b->line[1:3:2])", e->line[1] = e->line[3] = e->line[5]);
    EXPECT("omp target update from(blocks[1].line[4:two:5])", e->line[4] = e->line[9]);
    EXPECT("omp target update from(b->line[4:two - 2:5], b->last)", e->last);
    EXPECT("omp target update from(b->grid[2][1:2:2])", e->grid[2][1] = e->grid[2][3]);
    EXPECT("omp target update from(b->grid[1:2:2][4:1])", e->grid[1][4] = e->grid[3][4]);
    EXPECT("omp target update from(b->first, b->line[1:2:2])", e->first = e->line[1] = e->line[3]);
    EXPECT("omp target update from(b->line[2:2], b->grid[1:2][1:two:3])",
           e->line[2] = e->line[3] = e->grid[1][1] = e->grid[1][4] = e->grid[2][1] = e->grid[2][4]);
    EXPECT("omp target update from(b->last, b->line[1:2:2])", e->last = e->line[1] = e->line[3]);
  }
}

typedef struct { int *cell; } Row;
#pragma omp declare mapper(Row r) map(r, r.cell[0 : 1])

static void elements_with_a_mapper(void) {
  int cells[4] = {1, 1, 1, 1};
  Row rows[4] = {{cells}, {cells + 1}, {cells + 2}, {cells + 3}};
#pragma omp target data map(to : rows)
  {
    memset(cells, 0, sizeof cells);
#pragma omp target update from(rows[1 : 2 : 2])
  }
  for (int i = 0; i < 4; i++)
    CHECK(cells[i] == i % 2 && rows[i].cell == cells + i);
}

int main(int argc, char **argv) {
  need_separate_memory();
  members(argc + 1);
  elements_with_a_mapper();
}
