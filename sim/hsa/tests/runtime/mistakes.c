// Mistakes that the deferred schedule exposes, and settings.
#include "setup.h"

static hsa_kernel_dispatch_packet_t any_packet(void) {
  return packet_for("add.kd", allocate(fine_pool, BYTES), 1);
}

static void expect_queue_error(hsa_kernel_dispatch_packet_t packet, int status) {
  hsa_signal_wait_scacquire(submit(packet), HSA_SIGNAL_CONDITION_LT, 1, 1000,
                            HSA_WAIT_STATE_ACTIVE);
  CHECK(await_error() == status);
}

SCENARIO(unordered_work_is_overtaken) {
  int *data = allocate(fine_pool, BYTES), *result = allocate(fine_pool, BYTES);
  hsa_signal_t first = submit(packet_for("add.kd", data, 1)), copied = new_signal();
  finish(submit(packet_for("add.kd", data, 10)));
  OK(copy(result, data, BYTES, NULL, copied));
  finish(copied);
  CHECK(*result == 10 && hsa_signal_load_scacquire(first) == 1);
}

// Prints the signal's value: 0 if the packet ran.
SCENARIO(no_doorbell) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  publish(queue, &packet);
  printf("%ld", hsa_signal_wait_scacquire(packet.completion_signal, HSA_SIGNAL_CONDITION_LT, 1,
                                          1000, HSA_WAIT_STATE_ACTIVE));
}

SCENARIO(some_wait_returns_early) {
  while (!hsa_signal_wait_scacquire(submit(any_packet()), HSA_SIGNAL_CONDITION_LT, 1, -1,
                                    HSA_WAIT_STATE_ACTIVE))
    ;
}

SCENARIO(arguments_reused) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  submit(packet);
  ((struct arguments *)packet.kernarg_address)->number = 2;
  finish(packet.completion_signal);
}

SCENARIO(wrong_hidden_argument) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  ((struct arguments *)packet.kernarg_address)->block_count[1] = 0;
  finish(submit(packet));
}

SCENARIO(signal_reused) { hsa_signal_store_screlease(submit(any_packet()), 1); }

SCENARIO(doorbell_gets_next_index) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  hsa_signal_store_screlease(queue->doorbell_signal, publish(queue, &packet) + 1);
}

SCENARIO(doorbell_goes_back) {
  hsa_kernel_dispatch_packet_t first = any_packet();
  uint64_t number = publish(queue, &first);
  submit(any_packet());
  hsa_signal_store_screlease(queue->doorbell_signal, number);
}

SCENARIO(profiling_enabled_too_late) {
  finish(submit(any_packet()));
  OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  hsa_signal_t done = submit(any_packet());
  finish(done);
  hsa_amd_profiling_dispatch_time_t time;
  REFUSED(hsa_amd_profiling_get_dispatch_time(gpus[0], done, &time), INVALID_SIGNAL);
}

SCENARIO(no_release) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  packet.header &= ~RELEASE;
  finish(submit(packet));
}

SCENARIO(no_acquire) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  packet.header &= ~ACQUIRE;
  finish(submit(packet));
}

SCENARIO(busy_queue_destroyed) {
  submit(any_packet());
  OK(hsa_queue_destroy(queue));
}

SCENARIO(zeroed_header) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  packet.header = 0;
  expect_queue_error(packet, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
}

SCENARIO(grid_counted_in_groups) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  packet.grid_size_x = 1;
  expect_queue_error(packet, HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
}

SCENARIO(arguments_in_the_wrong_pool) {
  hsa_kernel_dispatch_packet_t packet = any_packet();
  packet.kernarg_address = allocate(fine_pool, sizeof(struct arguments));
  expect_queue_error(packet, HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

SCENARIO(lds_overrun) {
  expect_queue_error(packet_for("reverse.kd", allocate(fine_pool, BYTES), N),
                     HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION);
}

SCENARIO(kernel_without_access) {
  int *data;
  OK(hsa_amd_memory_pool_allocate(fine_pool, BYTES, 0, (void **)&data));
  finish(submit(packet_for("add.kd", data, 1)));
}

SCENARIO(kernel_uses_plain_memory) {
  int plain[N] = {4};
  finish(submit(packet_for("add.kd", plain, 1)));
  CHECK(plain[0] == 5);
}

// Prints the byte with the APU flag, or "unknown".
SCENARIO(memory_properties) {
  uint8_t properties[8];
  if (hsa_agent_get_info(gpus[0], 0xa114, properties))
    printf("unknown");
  else
    printf("%d", properties[0]);
}
