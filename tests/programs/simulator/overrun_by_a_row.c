// A step down a column that leaves the array is reported, although it skips the first bytes past
// the end and other arrays are mapped beside it.
// FAILS-WITH: 8000 bytes past the end of 'a' \(32768 bytes\)
enum { ROWS = 4, COLUMNS = 1024 };

int main(int count, char **arguments) {
  double a[ROWS][COLUMNS] = {0}, b[ROWS][COLUMNS] = {0}, c[ROWS][COLUMNS] = {0};
  int rows = ROWS + count;
#pragma omp target map(to : a, b) map(c)
  for (int row = 0; row < rows; row++)
    c[0][row] = a[row][1000] + b[0][row];
}
