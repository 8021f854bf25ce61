// Neighbouring threads swap the same element, inside a system header.
#include <utility>

int main() {
  int cells[65];
  for (int i = 0; i < 65; i++)
    cells[i] = i;
#pragma omp target teams distribute parallel for map(cells)
  for (int i = 0; i < 64; i++)
    std::swap(cells[i], cells[64 - i / 2]);
}
