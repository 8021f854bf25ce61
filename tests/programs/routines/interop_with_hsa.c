// Another library puts its own packets in the queue of an interop object (OpenMP 5.2, 14.1).
// TARGETS: gfx90a
// FLAGS: -lhsa-runtime64 -fopenmp-version=51
// FLAGS[aarch64]: -DLITTLEENDIAN_CPU
// ENV: LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES=1 OMPTARGET_SIM_STRICT=1
#include <hsa/hsa.h>
#include <omp.h>
#include <string.h>

#include "check.h"

static hsa_signal_t new_signal(void) {
  hsa_signal_t signal;
  CHECK(hsa_signal_create(1, 0, NULL, &signal) == HSA_STATUS_SUCCESS);
  return signal;
}

static void queue_barrier(hsa_queue_t *queue, hsa_signal_t after, hsa_signal_t done) {
  uint64_t number = hsa_queue_add_write_index_relaxed(queue, 1);
  hsa_barrier_and_packet_t *slot = (hsa_barrier_and_packet_t *)queue->base_address + number % queue->size;
  hsa_barrier_and_packet_t packet = {.dep_signal = {after}, .completion_signal = done};
  memcpy((char *)slot + 4, (char *)&packet + 4, sizeof packet - 4);
  __atomic_store_n((uint32_t *)slot, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, number);
}

int main(void) {
  need_separate_memory();
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(targetsync : object)
  hsa_agent_t *agent = omp_get_interop_ptr(object, omp_ipr_device, NULL);
  hsa_device_type_t type;
  CHECK(!strcmp(omp_get_interop_type_desc(object, omp_ipr_device), "hsa_agent_t *"));
  CHECK(hsa_agent_get_info(*agent, HSA_AGENT_INFO_DEVICE, &type) == HSA_STATUS_SUCCESS);
  CHECK(type == HSA_DEVICE_TYPE_GPU);
  CHECK(omp_get_interop_int(object, omp_ipr_device, NULL) == agent->handle);

  // While this holds up the object's queue, regions go on.
  hsa_signal_t gate = new_signal(), done = new_signal();
  queue_barrier(omp_get_interop_ptr(object, omp_ipr_targetsync, NULL), gate, done);
  need_separate_memory();

  hsa_signal_store_screlease(gate, 0);
#pragma omp interop use(object)
  CHECK(hsa_signal_load_scacquire(done) == 0);

  hsa_signal_t last = new_signal();
  queue_barrier(omp_get_interop_ptr(object, omp_ipr_targetsync, NULL), gate, last);
#pragma omp interop destroy(object)
  CHECK(hsa_signal_load_scacquire(last) == 0);
}
