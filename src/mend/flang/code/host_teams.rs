//! `teams` on the host, as where `if` is false or there is no device.

use anyhow::Result;

use crate::mend::Compilation;
use crate::mend::llvm::{Module, Value};

/// The calls of `callee` that a team's first thread makes outside its parallel regions.
fn calls_in_teams(module: &Module, callee: &str) -> Vec<Value> {
    const BODY: usize = 2;
    let starts = module.calls_of("__kmpc_fork_teams");
    let is_in_teams = |call: &Value| starts.iter().any(|it| it.operand(BODY) == call.function());
    module
        .calls_of(callee)
        .into_iter()
        .filter(is_in_teams)
        .collect()
}

/// flang ends the reduction as that of a loop, and so waits for threads that are not running.
pub fn reduce_without_waiting(module: &mut Module, _: &Compilation) -> Result<()> {
    for name in ["__kmpc_reduce", "__kmpc_end_reduce"] {
        for call in calls_in_teams(module, name) {
            let kind = call.callee().expect("it is a call").content_type();
            call.set_callee(module.declare(&format!("{name}_nowait"), kind));
        }
    }
    calls_in_teams(module, "__kmpc_barrier")
        .into_iter()
        .for_each(Value::erase);
    Ok(())
}

/// libomp cannot run flang's `distribute parallel do` in a region that `if` has made inactive. It
/// can in a team of one thread.
pub fn run_inactive_regions_alone(module: &mut Module, _: &Compilation) -> Result<()> {
    const LOCATION: usize = 0;
    const CONDITION: usize = 3;
    for call in calls_in_teams(module, "__kmpc_fork_call_if") {
        let (code, number) = (module.before(call), module.integer(32));
        let (location, condition) = (call.operand(LOCATION), call.operand(CONDITION));
        let is_active = code.cast_integer(condition, module.integer(1));
        // Asking for none leaves the clause's own number.
        let threads = code.select(is_active, number.zero(), number.constant(1));
        let thread = code.call("__kmpc_global_thread_num", number, &[location]);
        code.call(
            "__kmpc_push_num_threads",
            module.void(),
            &[location, thread, threads],
        );
        call.set_operand(CONDITION, number.constant(1));
    }
    Ok(())
}
