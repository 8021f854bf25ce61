// What -fprofile-generate calls to record values. Only counters are profiled on a GPU.

#include "../gpu/basics.h"

REPLACEABLE void __llvm_profile_instrument_target(u64, void *, u32) {}
REPLACEABLE void __llvm_profile_instrument_memop(u64, void *, u32) {}
