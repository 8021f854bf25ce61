// Finds the agents and pools, loads kernels.cl, and runs the scenario that the command line names.
#pragma once
#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(c)                                                                                   \
  ((c) ? (void)0 : (fprintf(stderr, "line %d: failed: %s\n", __LINE__, #c), _Exit(3)))
#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)
#define REFUSED(call, code) CHECK((call) == HSA_STATUS_ERROR_##code)
#define SCENARIO(name) void scenario_##name(void)

enum { N = 64, BYTES = N * sizeof(int), BARRIER_BIT = 1 << 8, ACQUIRE = 2 << 9, RELEASE = 2 << 11 };
enum { DISPATCH = HSA_PACKET_TYPE_KERNEL_DISPATCH | ACQUIRE | RELEASE };

static hsa_agent_t agents[8], cpu, gpus[2];
static int agent_count;
static hsa_amd_memory_pool_t fine_pool, kernarg_pool, gpu_pools[2];
static char image[1 << 16];
static hsa_code_object_reader_t reader;
static hsa_executable_t executable;
static hsa_queue_t *queue;
static _Atomic int queue_error;

static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *coarse) {
  uint32_t flags;
  OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
  if (flags & 1)
    kernarg_pool = pool;
  else if (flags & 2)
    fine_pool = pool;
  else if (flags & 4 && coarse)
    *(hsa_amd_memory_pool_t *)coarse = pool;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t note_agent(hsa_agent_t agent, void *gpu_count) {
  hsa_device_type_t type;
  OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  agents[agent_count++] = agent;
  if (type != HSA_DEVICE_TYPE_GPU)
    return hsa_amd_agent_iterate_memory_pools(agent, note_pool, NULL);
  int index = (*(int *)gpu_count)++;
  gpus[index] = agent;
  return hsa_amd_agent_iterate_memory_pools(agent, note_pool, &gpu_pools[index]);
}

static void note_error(hsa_status_t status, hsa_queue_t *source, void *data) {
  queue_error = status;
}

static int await_error(void) {
  while (!queue_error)
    usleep(100);
  return queue_error;
}

static hsa_queue_t *new_queue(void) {
  hsa_queue_t *made;
  OK(hsa_queue_create(gpus[0], 1, HSA_QUEUE_TYPE_MULTI, note_error, NULL, 0, 0, &made));
  return made;
}

static hsa_signal_t new_signal(void) {
  hsa_signal_t signal;
  OK(hsa_signal_create(1, 0, NULL, &signal));
  return signal;
}

static void finish(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, -1, HSA_WAIT_STATE_BLOCKED))
    ;
}

static void *allocate(hsa_amd_memory_pool_t pool, size_t size) {
  void *memory;
  OK(hsa_amd_memory_pool_allocate(pool, size, 0, &memory));
  OK(hsa_amd_agents_allow_access(1, gpus, NULL, memory));
  OK(hsa_amd_memory_fill(memory, 0, size / 4));
  return memory;
}

static hsa_executable_symbol_t symbol_in(hsa_executable_t where, const char *name) {
  hsa_executable_symbol_t symbol;
  OK(hsa_executable_get_symbol_by_name(where, name, gpus, &symbol));
  return symbol;
}

struct arguments {
  int *data;
  int number, padding;
  uint32_t block_count[3];
  uint16_t group_size[3];
  char rest[238];
};

// One workgroup of N work-items.
static hsa_kernel_dispatch_packet_t packet_for(const char *kernel, int *data, int number) {
  struct arguments *arguments = allocate(kernarg_pool, sizeof *arguments);
  *arguments = (struct arguments){data, number, 0, {1, 1, 1}, {N, 1, 1}};
  hsa_kernel_dispatch_packet_t packet = {DISPATCH, 1, N, 1, 1, 0, N, 1, 1};
  packet.kernarg_address = arguments;
  packet.completion_signal = new_signal();
  hsa_executable_symbol_t symbol = symbol_in(executable, kernel);
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                    &packet.kernel_object));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
                                    &packet.group_segment_size));
  return packet;
}

static uint64_t publish(hsa_queue_t *to, const void *packet) {
  uint64_t id = hsa_queue_add_write_index_relaxed(to, 1);
  while (id - hsa_queue_load_read_index_scacquire(to) >= to->size)
    ;
  char *slot = (char *)to->base_address + id % to->size * 64;
  memcpy(slot + 4, (const char *)packet + 4, 60);
  atomic_store((_Atomic uint32_t *)slot, *(const uint32_t *)packet);
  return id;
}

static hsa_signal_t submit(hsa_kernel_dispatch_packet_t packet) {
  hsa_signal_store_screlease(queue->doorbell_signal, publish(queue, &packet));
  return packet.completion_signal;
}

static hsa_status_t copy(void *to, const void *from, size_t size, hsa_signal_t *after,
                         hsa_signal_t done) {
  return hsa_amd_memory_async_copy(to, gpus[0], from, cpu, size, after != NULL, after, done);
}

int main(int argc, char **argv) {
  int gpu_count = 0;
  REFUSED(hsa_iterate_agents(note_agent, &gpu_count), NOT_INITIALIZED);
  OK(hsa_init());
  OK(hsa_iterate_agents(note_agent, &gpu_count));
  cpu = agents[0];
  queue = new_queue();

  size_t size = fread(image, 1, sizeof image, fopen(argv[1], "rb"));
  OK(hsa_code_object_reader_create_from_memory(image, size, &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, 0, NULL, &executable));
  OK(hsa_executable_load_agent_code_object(executable, gpus[0], reader, NULL, NULL));
  OK(hsa_executable_freeze(executable, NULL));

  char name[99];
  snprintf(name, sizeof name, "scenario_%s", argv[2]);
  void (*scenario)(void) = dlsym(RTLD_DEFAULT, name);
  CHECK(scenario);
  scenario();
}
