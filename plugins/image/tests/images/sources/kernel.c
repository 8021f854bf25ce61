// One kernel with arguments of several sizes, shared memory and a stack frame.
#define GLOBAL __attribute__((address_space(1)))
#ifdef __NVPTX__
#define KERNEL __attribute__((nvptx_kernel))
#else
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected")))
#endif

__attribute__((visibility("protected"))) GLOBAL int table[3] = {1, 2, 3};
static __attribute__((address_space(3), loader_uninitialized)) volatile int shared[100];

KERNEL void mixed(float GLOBAL *out, char a, long b, int c) {
#ifdef __GFX6__
  int frame[20] = {0}; // These processors cannot address a volatile one.
#else
  volatile int frame[20];
#endif
  frame[c] = 1;
  shared[c] = 2;
  *out = table[c] + b + frame[a] + shared[a];
}
