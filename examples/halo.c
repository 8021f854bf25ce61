// Heat spreads round a ring that is split among MPI ranks. Each keeps its part on its own device,
// and exchanges only the cells at its ends. docs/manual/cluster.md shows how to run it.

#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 1200, STEPS = 20 };

// Integers, so that the answer does not depend on how the ring is split.
static void diffuse(const long *old, long *next, int n) {
#pragma omp target teams distribute parallel for map(to : old[0 : n + 2]) map(from : next[0 : n + 2])
  for (int i = 1; i <= n; i++)
    next[i] = (old[i - 1] + 2 * old[i] + old[i + 1]) / 4;
}

static void exchange_halo(long *cells, int n, int left, int right) {
#pragma omp target update from(cells[1])
#pragma omp target update from(cells[n])
  MPI_Sendrecv(&cells[1], 1, MPI_LONG, left, 0, &cells[n + 1], 1, MPI_LONG, right, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&cells[n], 1, MPI_LONG, right, 1, &cells[0], 1, MPI_LONG, left, 1, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
#pragma omp target update to(cells[0])
#pragma omp target update to(cells[n + 1])
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  int first = CELLS * rank / ranks, n = CELLS * (rank + 1) / ranks - first;
  long *storage = calloc(2 * (n + 2), sizeof(long)), *old = storage, *next = storage + n + 2;
  for (int i = 0; i < n; i++)
    old[i + 1] = (first + i) % 17 * 1000000L;

  int device = -1;
#pragma omp target map(from : device)
  device = omp_is_initial_device() ? -1 : omp_get_device_num();
  printf("rank %d of %d is on device %d\n", rank, ranks, device);

#pragma omp target data map(storage[0 : 2 * (n + 2)])
  for (int step = 0; step < STEPS; step++) {
    exchange_halo(old, n, (rank + ranks - 1) % ranks, (rank + 1) % ranks);
    diffuse(old, next, n);
    long *spare = old;
    old = next;
    next = spare;
  }

  long part = 0, checksum;
  for (int i = 0; i < n; i++)
    part += old[i + 1] * (first + i + 1);
  MPI_Reduce(&part, &checksum, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    printf("checksum %ld\n", checksum);
  free(storage);
  MPI_Finalize();
}
