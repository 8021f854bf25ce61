// Work-item i of the whole grid adds `amount` to element i.
kernel void add(global int *data, int amount) {
  data[__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
       __builtin_amdgcn_workitem_id_x()] += amount;
}

kernel void reverse(global int *data, int last) {
  local int tile[64];
  int self = __builtin_amdgcn_workitem_id_x();
  tile[self] = data[self];
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  data[self] = tile[last - self];
}

kernel void wait_for_change(volatile global int *data, int old) {
  while (*data == old)
    ;
}
