// A GPU faults on a misaligned access, which the host tolerates.
// EXCLUDE[gfx90a]: only atomics need alignment there
// FAILS-WITH: misaligned write of 8 bytes
// STDERR: 4 bytes into 'bytes' \(64 bytes\)
// STDERR: misaligned.c:10
int main(int argc, char **argv) {
  _Alignas(8) char bytes[64];
#pragma omp target map(bytes)
  {
    *(double *)(bytes + 4 * argc) = 1;
  }
}
