#include <hsa/hsa_ext_amd.h>

/* Calls that ROCm before 5.6 lacks. The plugin looks them up by name, with these types. */
typedef __typeof__(&hsa_amd_memory_async_copy_on_engine) hsa_copy_on_engine_call;
typedef __typeof__(&hsa_amd_memory_copy_engine_status) hsa_engine_status_call;
