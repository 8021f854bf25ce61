// A region's basic types are the host's, whose `char` and `wchar_t` are unsigned on Arm.
// TARGETS: host sm_90 gfx90a
#include "check.h"
#include <stddef.h>

#define DESCRIBE(byte) {(char)(byte), (wchar_t)-1 > 0, sizeof(wchar_t), sizeof(long)}

int main(void) {
  need_separate_memory();
  volatile int byte = 200;
  int on_host[] = DESCRIBE(byte), differences = 0;
#pragma omp target map(tofrom : differences)
  {
    int here[] = DESCRIBE(byte);
    for (int i = 0; i < 4; i++)
      differences |= (here[i] != on_host[i]) << i;
  }
  CHECK(differences == 0);
}
