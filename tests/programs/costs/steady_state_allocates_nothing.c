// Once a program repeats itself, the runtime makes no call of malloc.
#include <omp.h>

#include "check.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), *__libc_memalign(size_t, size_t);

static volatile long calls;
void *malloc(size_t size) { return calls++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return calls++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return calls++, __libc_realloc(old, size); }
int posix_memalign(void **out, size_t alignment, size_t size) { return calls++, !(*out = __libc_memalign(alignment, size)); }

typedef struct { int length; int *data; } Row;
#pragma omp declare mapper(Row r) map(r, r.data[0 : r.length])

enum { ROWS = 200 };
static int cells[ROWS][4], large[1 << 20];
static Row rows[ROWS];

static void step(void) {
  int small[8] = {0}, *p = large;
#pragma omp target data map(large) use_device_ptr(p)
  {
#pragma omp target map(rows) firstprivate(small) is_device_ptr(p)
    p[0] = ++rows[7].data[3] + small[0];
#pragma omp target update from(large[0 : 100 : 3])
  }
}

int main(void) {
  for (int i = 0; i < ROWS; i++)
    rows[i] = (Row){4, cells[i]};
  for (int i = 0; i < 3; i++)
    step();
  const long before = calls;
  for (int i = 0; i < 20; i++)
    step();
  CHECK(before > 0 && calls == before && large[0] == 23);
  need_separate_memory();
}
