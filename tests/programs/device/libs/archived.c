// A kernel, a device function and a device variable in a static library.
#pragma omp begin declare target
int archived_factor = 3;
int archived_scale(int value) { return value * archived_factor; }
#pragma omp end declare target

int archived_sum(int count) {
  int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < count; i++)
    sum += archived_scale(i);
  return sum;
}
