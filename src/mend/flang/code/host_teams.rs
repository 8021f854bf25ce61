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

/// libomp miscounts the teams in a region that `if` has made inactive, but not in one of one thread.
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

/// Gives a team its even part of a loop from 0 to `upper`, and then a thread its part of that.
/// `INDEX` stands for the type, and `SUFFIX` for libomp's name of it.
const DISTRIBUTE: &str = "
define weak_odr hidden void @omptarget.distribute.SUFFIX(ptr %place, i32 %thread, i32 %schedule, ptr %last,
    ptr %lower, ptr %upper, ptr %upper.of.team, ptr %stride, INDEX %step, INDEX %chunk) nounwind {
  %team.narrow = call i32 @omp_get_team_num()
  %teams.narrow = call i32 @omp_get_num_teams()
  %team = CAST i32 %team.narrow to INDEX
  %teams = CAST i32 %teams.narrow to INDEX
  %final = load INDEX, ptr %upper
  %trips = add INDEX %final, 1
  %shortest = udiv INDEX %trips, %teams
  %longer.parts = urem INDEX %trips, %teams
  %is.longer = icmp ult INDEX %team, %longer.parts
  %extra = zext i1 %is.longer to INDEX
  %length = add INDEX %shortest, %extra
  %extras.before = select i1 %is.longer, INDEX %team, INDEX %longer.parts
  %before = mul INDEX %team, %shortest
  %start = add INDEX %before, %extras.before
  %end = add INDEX %start, %length
  %back = sub INDEX %end, 1
  %is.empty = icmp eq INDEX %length, 0
  %from = select i1 %is.empty, INDEX 1, INDEX %start
  %to = select i1 %is.empty, INDEX 0, INDEX %back
  store INDEX %from, ptr %lower
  store INDEX %to, ptr %upper
  store INDEX %to, ptr %upper.of.team
  call void @__kmpc_for_static_init_SUFFIX(ptr %place, i32 %thread, i32 %schedule, ptr %last,
      ptr %lower, ptr %upper, ptr %stride, INDEX %step, INDEX %chunk)
  %in.team = load i32, ptr %last
  %is.last.team = icmp eq INDEX %end, %trips
  %of.all = select i1 %is.last.team, i32 %in.team, i32 0
  store i32 %of.all, ptr %last
  ret void
}

declare i32 @omp_get_team_num()
declare i32 @omp_get_num_teams()
declare void @__kmpc_for_static_init_SUFFIX(ptr, i32, i32, ptr, ptr, ptr, ptr, INDEX, INDEX)
";

/// flang shares `distribute parallel do` out in one call of libomp's, which fails inside a
/// `parallel` region or a deferred task.
pub fn distribute_apart(module: &mut Module, _: &Compilation) -> Result<()> {
    for (suffix, index, cast) in [("4u", "i32", "bitcast"), ("8u", "i64", "zext")] {
        let calls = module.calls_of(&format!("__kmpc_dist_for_static_init_{suffix}"));
        if calls.is_empty() {
            continue;
        }
        let kind = calls[0].callee().expect("it is a call").content_type();
        let ours = module.declare(&format!("omptarget.distribute.{suffix}"), kind);
        calls.into_iter().for_each(|call| call.set_callee(ours));
        let definition = DISTRIBUTE.replace("SUFFIX", suffix).replace("INDEX", index);
        module.link(&definition.replace("CAST", cast))?;
    }
    Ok(())
}
