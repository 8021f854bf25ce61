// What holds under every schedule, with no warning. The GPUs are gfx90a and gfx1100.
#include "setup.h"

static hsa_status_t stop(hsa_agent_t agent, void *data) { return HSA_STATUS_INFO_BREAK; }

SCENARIO(agents) {
  CHECK(agent_count == 5 && agents[2].handle == gpus[0].handle);
  CHECK(hsa_iterate_agents(stop, NULL) == HSA_STATUS_INFO_BREAK);
  uint32_t lanes[3] = {0, 0, 7}, length;
  OK(hsa_agent_get_info(gpus[0], HSA_AGENT_INFO_WAVEFRONT_SIZE, &lanes[0]));
  OK(hsa_agent_get_info(gpus[1], HSA_AGENT_INFO_WAVEFRONT_SIZE, &lanes[1]));
  CHECK(lanes[0] == 64 && lanes[1] == 32 && lanes[2] == 7);
  hsa_isa_t isa;
  char name[99];
  OK(hsa_agent_get_info(gpus[0], HSA_AGENT_INFO_ISA, &isa));
  OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, &length));
  OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name));
  CHECK(!strcmp(name, "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-") && length == strlen(name) + 1);
}

SCENARIO(counted_start_and_stop) {
  hsa_signal_t signal = new_signal();
  OK(hsa_init());
  OK(hsa_shut_down());
  CHECK(*(int64_t *)(signal.handle + 8) == 1);
  OK(hsa_shut_down());
  REFUSED(hsa_shut_down(), NOT_INITIALIZED);
  OK(hsa_init());
  REFUSED(hsa_signal_destroy(signal), INVALID_SIGNAL);
}

SCENARIO(access_sets) {
  void *memory;
  REFUSED(hsa_amd_memory_pool_allocate(fine_pool, 0, 0, &memory), INVALID_ARGUMENT);
  REFUSED(hsa_amd_memory_pool_allocate(fine_pool, -1, 0, &memory), INVALID_ALLOCATION);
  int *host = allocate(fine_pool, BYTES), *device = allocate(gpu_pools[0], BYTES);
  REFUSED(hsa_amd_agents_allow_access(1, &cpu, NULL, device), INVALID_ARGUMENT);
  OK(hsa_amd_agents_allow_access(1, &gpus[1], NULL, host));
  REFUSED(copy(device, host, BYTES, NULL, new_signal()), INVALID_ARGUMENT);
}

SCENARIO(copies) {
  int plain[N] = {5}, *locked, *device = allocate(gpu_pools[0], BYTES);
  hsa_signal_t gate = new_signal(), there = new_signal(), back = new_signal();
  REFUSED(copy(device, plain, BYTES, NULL, there), INVALID_ARGUMENT);
  OK(hsa_amd_memory_lock(plain, BYTES, NULL, 0, (void **)&locked));
  CHECK(locked != plain);
  REFUSED(copy(device, locked, BYTES + 1, NULL, there), INVALID_ARGUMENT);
  REFUSED(copy(device, device + 1, 8, NULL, there), INVALID_ARGUMENT);
  REFUSED(hsa_amd_memory_async_copy(device, gpus[0], locked, cpu, 4, 0, &gate, there),
          INVALID_ARGUMENT);
  OK(copy(device, locked, 0, NULL, there));

  OK(copy(device, locked, BYTES, &gate, there));
  OK(copy(locked + 1, device, 4, &there, back));
  CHECK(hsa_signal_wait_scacquire(back, HSA_SIGNAL_CONDITION_LT, 1, 1000, HSA_WAIT_STATE_ACTIVE) ==
        1);
  REFUSED(hsa_amd_memory_pool_free(device), RESOURCE_FREE);
  REFUSED(hsa_amd_memory_unlock(plain), RESOURCE_FREE);
  REFUSED(hsa_signal_destroy(gate), RESOURCE_FREE);
  hsa_signal_store_screlease(gate, 0);
  finish(back);
  CHECK(plain[1] == 5 && hsa_signal_load_scacquire(there) == 0);
  REFUSED(hsa_amd_memory_unlock(locked), INVALID_ARGUMENT);
  OK(hsa_amd_memory_unlock(plain));
}

SCENARIO(queue_wraps_around) {
  int *data = allocate(fine_pool, BYTES);
  hsa_signal_t last;
  for (int i = 0; i < 5 * queue->size; i++) {
    hsa_kernel_dispatch_packet_t packet = packet_for("add.kd", data, 1);
    packet.header |= BARRIER_BIT;
    last = submit(packet);
  }
  finish(last);
  CHECK(data[0] == 5 * queue->size && data[N - 1] == data[0]);
}

SCENARIO(barrier_stalls_its_queue) {
  int *data = allocate(fine_pool, BYTES);
  data[0] = 9;
  hsa_barrier_and_packet_t barrier = {HSA_PACKET_TYPE_BARRIER_AND};
  barrier.dep_signal[4] = new_signal();
  publish(queue, &barrier);
  hsa_signal_t done = submit(packet_for("reverse.kd", data, N - 1));
  CHECK(hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, 1000, HSA_WAIT_STATE_ACTIVE) ==
        1);
  REFUSED(hsa_executable_destroy(executable), RESOURCE_FREE);
  hsa_signal_store_screlease(barrier.dep_signal[4], 0);
  finish(done);
  CHECK(data[0] == 0 && data[N - 1] == 9);
}

SCENARIO(spinning_kernel_lets_a_copy_run) {
  int *flag = allocate(gpu_pools[0], BYTES), *one = allocate(fine_pool, 4);
  *one = 1;
  hsa_signal_t done = submit(packet_for("wait_for_change.kd", flag, 0));
  OK(copy(flag, one, 4, NULL, new_signal()));
  finish(done);
}

SCENARIO(executables) {
  hsa_executable_t other;
  hsa_executable_symbol_t symbol;
  uint64_t object;
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, 0, NULL, &other));
  REFUSED(hsa_executable_load_agent_code_object(other, gpus[1], reader, NULL, NULL),
          INCOMPATIBLE_ARGUMENTS);
  OK(hsa_executable_load_agent_code_object(other, gpus[0], reader, NULL, NULL));
  OK(hsa_executable_symbol_get_info(symbol_in(other, "add.kd"),
                                    HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object));
  CHECK(object == 0);
  REFUSED(hsa_executable_get_symbol_by_name(other, "add", gpus, &symbol), INVALID_SYMBOL_NAME);
  REFUSED(hsa_executable_load_agent_code_object(executable, gpus[0], reader, NULL, NULL),
          FROZEN_EXECUTABLE);

  OK(hsa_code_object_reader_create_from_memory(image, 500, &reader));
  REFUSED(hsa_executable_load_agent_code_object(other, gpus[0], reader, NULL, NULL),
          INVALID_CODE_OBJECT);
}

static _Thread_local int is_waiter;

static hsa_status_t note_fault(const hsa_amd_event_t *event, void *address) {
  CHECK(!is_waiter && event->memory_fault.virtual_address == (uint64_t)address);
  queue_error = 1;
  return HSA_STATUS_SUCCESS;
}

SCENARIO(fault_arrives_on_another_thread) {
  int plain[N];
  is_waiter = 1;
  OK(hsa_amd_register_system_event_handler(note_fault, plain));
  hsa_signal_t done = submit(packet_for("add.kd", plain, 1));
  while (!queue_error)
    CHECK(hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, 1000,
                                    HSA_WAIT_STATE_ACTIVE) == 1);
}
