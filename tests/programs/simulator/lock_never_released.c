// Spinning on memory that nothing will change is reported, and does not hang.
// FAILS-WITH: deadlock: every running thread waits for memory
// STDERR: lock_never_released.c:8
// EXCLUDE[apu]: the host can reach all its memory, and so might yet release the lock
int main(void) {
  int lock = 0;
#pragma omp target parallel num_threads(64) map(lock)
  while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE))
    ;
}
