// The _async routines and interop are tasks with dependences (OpenMP 5.2, 14.1 and 18.8).
// Built as 5.1, since under 5.2 clang 22 rejects depobj's destroy clause.
// FLAGS: -ldl -fopenmp-version=51
#include <dlfcn.h>
#include <omp.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static void async_routines_keep_their_order(void) {
  const int host = omp_get_initial_device();
  int grid[4][4] = {0}, back[4][4];
  void *device = omp_target_alloc(sizeof grid, 1);
  size_t column[] = {4, 1}, at[] = {0, 2}, shape[] = {4, 4};
  omp_depend_t order;
#pragma omp depobj(order) depend(inout : grid)
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : grid) shared(grid)
    usleep(50000), grid[3][2] = 7;
    CHECK(omp_target_memset_async(device, 1, sizeof grid, 1, 1, &order) == device);
    CHECK(!omp_target_memcpy_rect_async(device, grid, sizeof(int), 2, column, at, at, shape, shape, 1, host, 1, &order));
    at[1] = 0; // The call has taken its own copy.
    CHECK(!omp_target_memcpy_async(back, device, sizeof back, 0, 0, host, 1, 1, &order));
    CHECK(omp_target_memcpy_async(NULL, device, sizeof back, 0, 0, host, 1, 0, NULL));
#pragma omp taskwait
  }
  CHECK(back[3][2] == 7 && back[0][2] == 0 && back[3][1] == 0x01010101);
#pragma omp depobj(order) destroy
  omp_target_free(device, 1);
}

// Queues foreign work in the object's stream, as a CUDA library would.
static void fill_with_cuda(omp_interop_t object, void *address, size_t bytes) {
  void *cuda = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  int (*set_context)(void *) = dlsym(cuda, "cuCtxSetCurrent"), (*get_device)(int *) = dlsym(cuda, "cuCtxGetDevice");
  int (*fill)(void *, unsigned char, size_t, void *) = dlsym(cuda, "cuMemsetD8Async"), code = -1, device = -1;
  CHECK(set_context(omp_get_interop_ptr(object, omp_ipr_device_context, &code)) == 0 && code == omp_irc_success);
  CHECK(get_device(&device) == 0 && device == omp_get_interop_int(object, omp_ipr_device, NULL) && device == 1);
  CHECK(fill(address, 3, bytes, omp_get_interop_ptr(object, omp_ipr_targetsync, NULL)) == 0);
}

static void interop_waits_and_gives_real_handles(void) {
  char data[16] = {0};
  int produced = 0, code = 0;
  omp_interop_t object = omp_interop_none;
#pragma omp target enter data map(to : data) device(1)
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : produced) shared(produced)
    usleep(50000), produced = 1;
#pragma omp interop init(targetsync : object) device(1) depend(in : produced)
    CHECK(produced && object != omp_interop_none);
  }
  CHECK(omp_get_interop_int(object, omp_ipr_device_num, &code) == 1 && code == omp_irc_success);
  CHECK(!omp_get_interop_ptr(object, omp_ipr_device_num, &code) && code == omp_irc_type_int);
  CHECK(!omp_get_interop_int(object, 5, &code) && code == omp_irc_out_of_range);
  const int is_cuda = omp_get_interop_int(object, omp_ipr_fr_id, NULL) == omp_ifr_cuda;
  CHECK(is_cuda == !strcmp(omp_get_interop_str(object, omp_ipr_vendor_name, NULL), "nvidia"));
  const char *simulated = getenv("OMPTARGET_SIM") ?: "";
  CHECK(is_cuda == !strncmp(simulated, "sm_", 3));
  if (!strncmp(simulated, "gfx", 3))
    CHECK(!strcmp(omp_get_interop_str(object, omp_ipr_fr_name, NULL), "hsa") &&
          omp_get_interop_ptr(object, omp_ipr_targetsync, NULL));
  if (is_cuda)
    fill_with_cuda(object, omp_get_mapped_ptr(data, 1), sizeof data);
#pragma omp interop use(object)
#pragma omp target exit data map(from : data) device(1)
  CHECK(data[15] == 3 * is_cuda);
#pragma omp interop destroy(object)
  CHECK(object == omp_interop_none);
}

int main(void) {
  need_separate_memory();
  async_routines_keep_their_order();
  interop_waits_and_gives_real_handles();
}
