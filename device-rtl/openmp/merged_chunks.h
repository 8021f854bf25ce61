// Makes `teams distribute parallel for reduction` a grid-stride loop.
//
// clang opens a parallel region for each chunk of `distribute`, and each region ends with a
// reduction across the team: one per element and thread. So in a kernel with a teams reduction,
// `distribute` hands a team all its chunks as one range. The first region runs only the first
// chunk. If its loop turns out to give each thread one iteration per chunk, it strides over the
// other teams' chunks, and a second region runs all the rest. Otherwise there is a region per
// chunk after all. Either way each iteration goes to the team and thread that its schedule names.
#pragma once

#include "../gpu/gpu.h"

namespace merged_chunks {

/// Whether every `distribute` of this kernel is directly around a `parallel for`.
PER_BLOCK(bool) possible;
/// The chunks, each as long as the block, are being merged.
PER_BLOCK(bool) active;
/// The inner loop skips the other teams' chunks by itself.
PER_BLOCK(bool) innerLoopStrides;

static u32 stride() { return gpu::gridSize() * gpu::blockSize(); }

} // namespace merged_chunks
