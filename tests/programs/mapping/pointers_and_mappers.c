// Attached pointers, chains of them, and mappers inside mappers (OpenMP 5.2, 5.8.3 and 5.8.8).
// ENV[apu]: HSA_XNACK=0
// FINDS: stale-on-host.*'r.data
#include <omp.h>

#include "check.h"

#define PRESENT(p) omp_target_is_present(p, omp_get_default_device())

typedef struct { int length; int *data; } Row;
typedef struct { int count; Row *rows; Row spare; } Table;
#pragma omp declare mapper(Row r) map(r, r.data[0 : r.length])
#pragma omp declare mapper(Table t) map(t.count, t.rows, t.rows[0 : t.count], t.spare)

static int *global;

static void a_chain_of_pointers(void) {
  int values[4] = {1, 2, 3, 4};
  struct Inner { int *values; } inner = {values};
  struct Outer { int tag; struct Inner *inner; } outer = {7, &inner}, *o = &outer;
#pragma omp target map(o[0 : 1], o->inner[0 : 1], o->inner->values[1 : 2])
  o->inner->values[2] += o->tag;
  CHECK(values[2] == 10 && outer.inner == &inner && inner.values == values);
  CHECK(!PRESENT(o) && !PRESENT(&inner) && !PRESENT(&values[1]));
}

static void a_global_pointer(void) {
  int values[4] = {1, 2, 3, 4};
  global = values;
#pragma omp target enter data map(to : global[1 : 2])
#pragma omp target map(global[1 : 2])
  global[1] = 20;
#pragma omp target exit data map(from : global[1 : 2])
  CHECK(values[1] == 20 && global == values && !PRESENT(&global) && !PRESENT(&values[1]));
}

static void updates_keep_the_attachment(void) {
  int first[2] = {1}, second[2] = {2}, seen = 0;
  struct { int before; int *data; int after; } s = {0, first, 0};
#pragma omp target enter data map(to : s, s.data[0 : 2])
  s.before = 10, s.after = 100;
#pragma omp target update to(s)
#pragma omp target map(from : seen)
  seen = s.before + s.data[0] + s.after;
  CHECK(seen == 111);

  // Double buffering: the pointer is attached again, to new data.
#pragma omp target exit data map(release : s.data[0 : 2])
  s.data = second;
#pragma omp target enter data map(to : s, s.data[0 : 2])
#pragma omp target map(from : seen)
  seen = s.data[0];
  CHECK(seen == 2 && !PRESENT(first));
#pragma omp target exit data map(delete : s, s.data[0 : 2])
  CHECK(!PRESENT(&s) && !PRESENT(second));
}

static void nested_mappers(void) {
  int cells[4][3] = {{1}, {2}, {3}, {4}};
  Row rows[3] = {{3, cells[0]}, {0, NULL}, {3, cells[2]}};
  Table table = {3, rows, {3, cells[3]}};
  for (int round = 0; round < 2; round++) {
#pragma omp target enter data map(to : table)
#pragma omp target map(table)
    table.rows[2].data[1] += table.rows[0].data[0] + table.spare.data[0] + (table.rows[1].data == NULL);
    CHECK(cells[2][1] == 6 * round);
#pragma omp target update from(table)
    CHECK(cells[2][1] == 6 * (round + 1) && table.rows == rows && rows[2].data == cells[2]);
    if (round == 0) {
#pragma omp target exit data map(from : table)
    } else {
#pragma omp target enter data map(to : table)
#pragma omp target exit data map(delete : table)
    }
    CHECK(!PRESENT(&table) && !PRESENT(rows) && !PRESENT(cells[0]) && !PRESENT(cells[2]) && !PRESENT(cells[3]));
  }
}

static void always_reaches_what_a_mapper_maps(void) {
  int cells[2] = {1};
  Row row = {2, cells};
#pragma omp target data map(to : row)
  {
    cells[0] = 5;
#pragma omp target map(always, tofrom : row)
    row.data[1] = row.data[0];
    CHECK(cells[1] == 5 && row.data == cells);
  }
}

int main(void) {
  need_separate_memory();
  a_chain_of_pointers();
  a_global_pointer();
  updates_keep_the_attachment();
  nested_mappers();
  always_reaches_what_a_mapper_maps();
}
