// A launch as Rust's std::offload makes it: an image with no OpenMP runtime, an exact grid in
// three dimensions, and the launch environment last.
// TARGETS: sm_90-ptx
#include "check.h"
#include "libs/abi.h"

static const char ptx[] = ".version 8.0\n.target sm_90\n.address_size 64\n"
                          ".visible .entry shape(.param .u64 out, .param .u64 environment) {\n"
                          "  .reg .b64 %rd<2>;\n  .reg .b32 %r<7>;\n"
                          "  ld.param.u64 %rd1, [out];\n"
                          "  mov.u32 %r1, %nctaid.x;\n  mov.u32 %r2, %nctaid.y;\n  mov.u32 %r3, %nctaid.z;\n"
                          "  mov.u32 %r4, %ntid.x;\n  mov.u32 %r5, %ntid.y;\n  mov.u32 %r6, %ntid.z;\n"
                          "  st.u32 [%rd1], %r1;\n  st.u32 [%rd1+4], %r2;\n  st.u32 [%rd1+8], %r3;\n"
                          "  st.u32 [%rd1+12], %r4;\n  st.u32 [%rd1+16], %r5;\n  st.u32 [%rd1+20], %r6;\n"
                          "  ret;\n}\n";
static const char *kernels[] = {"shape"};

int main(void) {
  register_image(ptx, sizeof ptx - 1, kernels, 1);
  int seen[6] = {0};
  void *bases[] = {seen, 0};
  int64_t sizes[] = {sizeof seen, 0}, types[] = {FROM | ARGUMENT, LITERAL | ARGUMENT};
  KernelArgs arguments = {5, 2, bases, bases, sizes, types, .flags = 1 << 6, {2, 3, 4}, {5, 6, 7}};
  CHECK(__tgt_target_kernel(0, -1, 2, 5, &kernels[0], &arguments) == 0);
  for (int i = 0; i < 6; i++)
    CHECK(seen[i] == i + 2);
}
