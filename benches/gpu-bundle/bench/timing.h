// How every figure is timed and checked.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

extern int rounds;

void check(int holds, const char *what);
// Seconds a call, in the fastest of `rounds` batches.
double best_time(void (*operation)(void), int batch);
void report(const char *name, double value);
// Times each loop shape on arrays of n elements, of which the host's a is as the device's.
void time_shapes(const double *a, const double *c, int n);

#ifdef __cplusplus
}
#endif
