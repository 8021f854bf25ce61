// An atomic update must be aligned, even on a GPU that tolerates other misaligned accesses.
// TARGETS: gfx90a
// FAILS-WITH: misaligned write of 8 bytes
// STDERR: 4 bytes into 'bytes' \(64 bytes\)
// STDERR: misaligned_atomic.c:9
int main(int argc, char **argv) {
  _Alignas(8) char bytes[64];
#pragma omp target map(bytes)
  __atomic_fetch_add((long *)(bytes + 4 * argc), 1, __ATOMIC_RELAXED);
}
