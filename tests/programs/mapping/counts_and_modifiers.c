// Reference counts, map types and modifiers (OpenMP 5.2, 5.8.3).
// FLAGS: -fopenmp-extensions
// FINDS: (stale-on-device|overwritten-by-copy).*'a'
// ENV[apu]: HSA_XNACK=0
// FINDS: stale-on-host.*('a|'whole|'p|unnamed)
#include <omp.h>

#include "check.h"

#define PRESENT(p) omp_target_is_present(p, omp_get_default_device())

static int on_device(int *p) {
  int value = -1;
#pragma omp target map(from : value) map(present, alloc : p[0 : 1])
  value = *p;
  return value;
}

static void only_the_first_and_the_last_reference_copy(void) {
  int a[4] = {1};
#pragma omp target enter data map(to : a)
  a[0] = 2;
#pragma omp target enter data map(to : a)
  CHECK(on_device(a) == 1);
#pragma omp target exit data map(from : a)
  CHECK(a[0] == 2 && PRESENT(a));
#pragma omp target exit data map(from : a)
  CHECK(a[0] == 1 && !PRESENT(a));
}

static void always_and_delete(void) {
  int a[4] = {1, 1};
#pragma omp target enter data map(to : a)
  a[0] = a[1] = 2;
#pragma omp target enter data map(always, to : a[0 : 1])
#pragma omp target map(always, from : a[1 : 1])
  a[1] += 10;
  CHECK(on_device(a) == 2 && a[1] == 11);
#pragma omp target exit data map(delete : a[0 : 0])
  CHECK(!PRESENT(a));
}

static void held_data_survives_delete(void) {
  int a[4] = {1};
#pragma omp target data map(ompx_hold, tofrom : a)
  {
#pragma omp target enter data map(to : a)
#pragma omp target exit data map(delete : a)
#pragma omp target exit data map(from : a)
    CHECK(PRESENT(a));
#pragma omp target
    a[0]++;
    CHECK(a[0] == 1);
  }
  CHECK(a[0] == 2 && !PRESENT(a));
}

static void aliases_in_any_order(void) {
  int a[8] = {0, 1, 2, 3, 4, 5, 6, 7}, *whole = a, *part = a + 2, *tail = a + 6;
#pragma omp target map(from : part[0 : 2]) map(alloc : tail[0 : 2]) map(to : whole[0 : 8])
  part[0] = whole[7] + tail[0], whole[0] = -1;
  CHECK(a[2] == 13 && a[3] == 3 && a[0] == 0 && !PRESENT(a));
#pragma omp target enter data map(to : part[0 : 2], whole[0 : 8])
#pragma omp target exit data map(release : whole[0 : 8])
  CHECK(!PRESENT(a));
}

static void sections_keep_their_base(void) {
  int a[64] = {[40] = 5}, *p = a;
#pragma omp target data map(p[40 : 8])
  {
    // Neither p nor a lies in the section, but both match it.
#pragma omp target
    p[40] *= 2;
#pragma omp target
    a[40] += 1;
    CHECK(a[40] == 5);
  }
  CHECK(a[40] == 11);
}

static void members(void) {
  struct { char skipped; int first; char between[100]; _Alignas(32) double last[4]; } s = {1, 2, {3}, {4}};
  long misalignment = -1;
#pragma omp target map(tofrom : s.first) map(to : s.last) map(from : misalignment)
  {
    s.first += s.last[0];
    s.last[0] = 0;
    volatile long address = (long)s.last;
    misalignment = address % 32;
  }
  CHECK(s.first == 6 && s.last[0] == 4 && s.between[0] == 3 && misalignment == 0);
#pragma omp target enter data map(to : s.first, s.last)
#pragma omp target enter data map(to : s.first, s.last)
#pragma omp target exit data map(delete : s.first, s.last)
  CHECK(!PRESENT(&s.first));
}

static void device_addresses(void) {
  int a[8] = {0}, scalar = 0, *p = a, device = omp_get_default_device();
#pragma omp target data map(a[2 : 4], scalar)
  {
    int *expected = omp_get_mapped_ptr(&a[2], device), *of_scalar = omp_get_mapped_ptr(&scalar, device);
#pragma omp target data use_device_ptr(p) use_device_addr(scalar)
    {
      CHECK(p + 2 == expected && &scalar == of_scalar);
#pragma omp target is_device_ptr(p) has_device_addr(scalar)
      p[2] = scalar = 9;
    }
    CHECK(p == a && a[2] == 0);
  }
  CHECK(a[2] == 9 && scalar == 9);

  // The end of this region releases nothing that was mapped inside it.
#pragma omp target data use_device_ptr(p)
  {
#pragma omp target enter data map(to : a)
  }
  CHECK(PRESENT(a));
#pragma omp target exit data map(release : a)
}

static void private_copies(void) {
  static char large[40000] = {[39999] = 2};
  struct { long a, b, c; } small = {1, 2, 3};
  long sum = 0;
#pragma omp target firstprivate(large, small) map(tofrom : sum)
  sum = large[39999]++ + small.c++;
  CHECK(sum == 5 && large[39999] == 2 && small.c == 3 && !PRESENT(large));
}

int main(void) {
  need_separate_memory();
  only_the_first_and_the_last_reference_copy();
  always_and_delete();
  held_data_survives_delete();
  aliases_in_any_order();
  sections_keep_their_base();
  members();
  device_addresses();
  private_copies();
}
