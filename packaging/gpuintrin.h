// clang 19 has no header of this name, and a later <ompx.h> needs this much of it.
#pragma once

#if defined(__AMDGPU__)
#define __gpu_num_lanes() __builtin_amdgcn_wavefrontsize()
#else
#define __gpu_num_lanes() 32u
#endif
