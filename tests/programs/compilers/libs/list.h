#pragma once

typedef struct {
  int length;
  int *values;
} List;
