// How many threads the outermost parallel region gets (OpenMP 5.2, section 10.1.1).
#pragma once

#include "../gpu/blocking_locks.h"
#include "task_context.h"

namespace team {

/// The value for `members`. `requested` is -1 with no `num_threads` clause.
static u32 chooseMembers(bool condition, i32 requested) {
  ControlVariables variables = context::read();
  if (!condition || !variables.allowsActiveRegion || blocking_locks::usedByKernel())
    return 1;
  u32 wanted = requested > 0 ? requested : variables.threads;
  if (wanted != 0 && wanted < kernel::threadLimit())
    return wanted;
  return kernel::isSpmd ? wholeBlock : kernel::threadLimit();
}

} // namespace team
