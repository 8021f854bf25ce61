#include "list.h"

static int calls;
#pragma omp declare target enter(calls)

// Counts the call on the device, and adds the count to the list's last value.
int add_calls(List *list) {
  int count = 0;
#pragma omp target map(list[0 : 1], list->values[0 : list->length]) map(from : count)
  list->values[list->length - 1] += count = ++calls;
  return count;
}
