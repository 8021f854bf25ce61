// LLVM 19 gives an amdgcn kernel no room for a shared variable that it reaches only two calls
// behind a function pointer, as it does everything in a parallel region at -O0. So the start of a
// kernel touches each such variable. The optimiser removes the stores that nothing can read.
//
// Included last, since it names other files' variables.

ALWAYS_INLINE static void exposeSharedVariables() {
#if defined(__AMDGPU__) && __clang_major__ == 19
  context::slots = nullptr;
  context::slotStorage[0] = nullptr;
  copyprivate::published = nullptr;
  dynamic_loop::shared<u32>.progress = 0;
  dynamic_loop::shared<u64>.progress = 0;
  globalization::stack[0] = 0;
  merged_chunks::innerLoopStrides = false;
  team::barrierWord = 0;
#endif
}
