// The heap, allocators, variables that threads share, strings, and C++ objects with static lifetime.
// For NVIDIA, clang 19 emits a loop over the destructors that skips a sole one.
// STDOUT[22]: ^destroyed 42$
// FLAGS: -Wno-vla-cxx-extension
// NOT-CHECKED[gfx90a]: with -g, clang 22 crashes on an array of variable length that threads share
#include <cstdint>
#include <cstring>

#include "device.h"

#pragma omp begin declare target
static bool is_aligned(void *address, size_t alignment) {
  return address && (uintptr_t)address % alignment == 0;
}

struct Global {
  int value;
  Global(int value) : value(omp_is_initial_device() ? 0 : value) {}
  ~Global() {
    if (value)
      printf("destroyed %d\n", value);
  }
};
static Global global(41);

struct Shape {
  virtual int corners() const = 0;
  virtual ~Shape() {}
};
struct Square : Shape {
  int corners() const override { return 4; }
};

static int initialisations;
static int once() {
#if defined(__NVPTX__) && __clang_major__ == 19
  // Its back end crashes on the guard of a static variable.
  return (initialisations = 1) + 6;
#else
  static int value = ++initialisations + 6;
  return value;
#endif
}


#pragma omp end declare target

// Blocks of many sizes are alive together, and then far more is asked for than the heap holds.
static void heap() {
  enum { THREADS = 70, BLOCKS = 3 * THREADS };
  unsigned char *blocks[BLOCKS];
  auto size = [](int i) { return i % 50 == 0 ? 5000 : 1 + i * 7 % 200; };
#pragma omp target teams distribute parallel for num_teams(3) thread_limit(THREADS)
  for (int i = 0; i < BLOCKS; i++) {
    blocks[i] = (unsigned char *)malloc(size(i));
    EXPECT(is_aligned(blocks[i], 16));
    memset(blocks[i], i, size(i));
  }
#pragma omp target teams distribute parallel for num_teams(2)
  for (int i = 0; i < BLOCKS; i++) {
    for (int j = 0; j < size(i); j++)
      EXPECT(blocks[i][j] == i);
    free(blocks[i]);
  }
#pragma omp target
  {
    for (int round = 0; round < 20; round++) {
      char *volatile large = new char[1 << 20];
      EXPECT(large);
      large[(1 << 20) - 1] = 1;
      delete[] large;
    }
    struct alignas(256) Wide {
      int value = 7;
    };
    Wide *volatile one = new Wide, *volatile several = new Wide[3];
    EXPECT(size_t(one) % 256 == 0 && size_t(several) % 256 == 0 && several[2].value == 7);
    delete one;
    delete[] several;
    void *volatile too_large = malloc(size_t(1) << 40);
    EXPECT(!too_large);
    int *zeros = (int *)calloc(9, sizeof(int));
    EXPECT(zeros[0] == 0 && zeros[8] == 0);
    free(zeros);
  }
}

static void allocators() {
#pragma omp target parallel num_threads(3)
  {
    int *numbers = (int *)omp_aligned_calloc(128, 4, sizeof(int), omp_default_mem_alloc);
    EXPECT(is_aligned(numbers, 128) && numbers[3] == 0);
    numbers[3] = 9;
    numbers = (int *)omp_realloc(numbers, 400, omp_null_allocator, omp_null_allocator);
    EXPECT(numbers[3] == 9);
    omp_free(numbers, omp_null_allocator);
    EXPECT(!omp_alloc(0, omp_default_mem_alloc));

    omp_alloctrait_t traits[] = {{omp_atk_alignment, 256},
                                 {omp_atk_pool_size, 1000},
                                 {omp_atk_fallback, omp_atv_null_fb}};
    omp_allocator_handle_t pool = omp_init_allocator(omp_default_mem_space, 3, traits);
    omp_set_default_allocator(pool);
    void *first = omp_alloc(600, omp_null_allocator);
    EXPECT(omp_get_default_allocator() == pool && is_aligned(first, 256) && !omp_alloc(600, pool));
    omp_free(first, pool);
    void *second = omp_alloc(600, pool);
    EXPECT(second);
    omp_free(second, pool);
    omp_destroy_allocator(pool);
  }
}

// The main thread's variables, of fixed and variable size, are written by the workers.
static void share_with_workers(int length, int round) {
  int small = 0, large[300], variable[length];
#pragma omp parallel for num_threads(50)
  for (int i = 0; i < 300; i++) {
    large[i] = i + omp_get_team_num();
    if (i < length)
      variable[i] = -i;
    if (i == 299)
      small = round;
  }
  EXPECT(small == round && large[299] == 299 + omp_get_team_num());
  EXPECT(variable[length - 1] == 1 - length);
}

static void share_with_neighbour(int **addresses) {
  int self = omp_get_thread_num(), own = self;
  addresses[self] = &own;
#pragma omp barrier
  EXPECT(*addresses[(self + 1) % 40] == (self + 1) % 40);
#pragma omp barrier
}

static void shared_locals(int length) {
#pragma omp target teams num_teams(3)
  for (int round = 0; round < 3; round++) {
    stay_generic();
    share_with_workers(length, round);
  }

  int *addresses[40];
#pragma omp target parallel num_threads(40)
  share_with_neighbour(addresses);
}

static void strings() {
  char word[] = "offload", text[32];
#pragma omp target
  {
    EXPECT(strlen(word) == 7 && strnlen(word, 3) == 3);
    EXPECT(strcmp(strcat(strcpy(text, word), "ing"), "offloading") == 0);
    EXPECT(strcmp(word, text) < 0 && strncmp(word, text, 7) == 0 && memcmp(text, word, 8) > 0);
    EXPECT(strchr(text, 'o') == text && strrchr(text, 'o') == text + 4 && !strchr(text, 'z'));
    EXPECT(strstr(text, word + 3) == text + 3 && !strstr(word, text));
    memmove(text + 1, text, strlen(text) + 1);
    strncpy(word, text + 9, sizeof word);
  }
  CHECK(strcmp(text, "ooffloading") == 0 && memcmp(word, "ng\0\0\0\0\0", 8) == 0);
}

static void objects() {
#pragma omp target
  {
#ifdef __NVPTX__
    // Here clang does not guard the initialisation against other threads.
    once();
#endif
  }
#pragma omp target teams num_teams(2) thread_limit(70)
#pragma omp parallel
  {
    Shape *volatile shape = new Square;
    EXPECT(shape->corners() == 4 && once() == 7 && global.value == 41);
    delete shape;
  }
#pragma omp target
  global.value += initialisations;
}

int main() {
  need_separate_memory();
  RUN(heap());
  RUN(allocators());
  RUN(shared_locals(3));
  RUN(shared_locals(200));
  RUN(strings());
  RUN(objects());
}
