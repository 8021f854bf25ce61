// A cubin that carries no PTX cannot be simulated, and the message says what to do.
// TARGETS: sm_90
// FLAGS: -g0
// FAILS-WITH: the cubin carries no PTX.*-gline-tables-only
int main(void) {
  int value = 0;
#pragma omp target map(value)
  value = 1;
}
