// The turns that a wavefront's lanes take at `critical`.

#include "helper.h"

HELPER(bool, has_turn)(u32 lane) { return gpu::laneId() == lane; }

/// Also keeps the optimiser from merging the turns into one.
HELPER(void, end_turn)() { gpu::syncLanes(gpu::activeLanes()); }
