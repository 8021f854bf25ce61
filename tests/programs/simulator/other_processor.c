// Code for a processor that the simulator does not know is never run with another's meaning.
// TARGETS: gfx950
// FAILS-WITH: loads code for gfx950, but executes only gfx90a and gfx942
int main(void) {
#pragma omp target
  ;
}
