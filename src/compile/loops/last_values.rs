//! Mends `lastprivate` on `distribute parallel for`.
//!
//! In SPMD mode each thread has its own copy of the team's variable. The thread that runs the last
//! iteration sets its copy, and then all threads of the team copy theirs to the original. With a
//! reduction, clang 23 has none of them do so. Here that one thread does.

use std::ops::Range;

use super::text::*;

const THREAD_ID: &str = "i32 @__kmpc_get_hardware_thread_id_in_block()";
const FLAG: &str = "%.omp.is_last";

/// The barriers around the region order the accesses to `omp.last.thread`.
const HELPERS: &str = "
@omp.last.thread = internal addrspace(3) global i32 undef

define internal void @omp.last.forget() alwaysinline nounwind {
  store volatile i32 -1, ptr addrspace(3) @omp.last.thread
  ret void
}

define internal void @omp.last.note(i32 %flag) alwaysinline nounwind {
  %ran = icmp ne i32 %flag, 0
  br i1 %ran, label %note, label %done
note:
  %thread = call i32 @__kmpc_get_hardware_thread_id_in_block()
  store volatile i32 %thread, ptr addrspace(3) @omp.last.thread
  br label %done
done:
  ret void
}

define internal i32 @omp.last.keep(i32 %flag) alwaysinline nounwind {
  %thread = call i32 @__kmpc_get_hardware_thread_id_in_block()
  %last = load volatile i32, ptr addrspace(3) @omp.last.thread
  %ran = icmp eq i32 %thread, %last
  %kept = select i1 %ran, i32 %flag, i32 0
  ret i32 %kept
}
";

/// What the edits call, to go at the end of `module`.
pub fn helpers(module: &str) -> String {
    let is_declaration = |line: &str| line.starts_with("declare ") && line.contains(THREAD_ID);
    if module.lines().any(is_declaration) {
        HELPERS.into()
    } else {
        format!("{HELPERS}declare {THREAD_ID}\n")
    }
}

/// Each line of `body` that reads the flag for the last iteration, its result, and the rest of it.
fn reads<'a>(module: &Module<'a>, body: &Range<usize>) -> Vec<(usize, &'a str, &'a str)> {
    let read = |line: usize| {
        let (result, load) = module.lines[line].trim_start().split_once(" = ")?;
        let is_read = load.starts_with("load i32, ") && load.contains(FLAG);
        is_read.then_some((line, result, load))
    };
    body.clone().filter_map(read).collect()
}

pub fn copy_from_last_thread(module: &Module, body: &Range<usize>) -> Option<Vec<Edit>> {
    let (parallel, region) = module.combined_region(body)?;
    let (outer, inner) = (reads(module, body), reads(module, region));
    let is_spmd = parallel.value(WRAPPER) == "null";
    let is_lastprivate = |line: &&str| line.starts_with(".omp.lastprivate.then");
    let has_team_loop = !module.calls(body, &[AMONG_TEAMS]).is_empty();
    // A loop's own counter is computed afresh by every thread, so it is right if any copies it.
    let is_needed = !has_team_loop || module.lines[body.clone()].iter().any(is_lastprivate);
    if !is_spmd || !is_needed || outer.is_empty() || inner.is_empty() {
        return None;
    }
    let is_reset = |line: &str| line.starts_with("  store i32 0, ") && line.contains(FLAG);
    let reset = body.clone().find(|&line| is_reset(module.lines[line]))?;
    let followed_by = |line: usize, call: &str| (line, format!("{}\n  {call}", module.lines[line]));

    let mut edits = vec![followed_by(reset, "call void @omp.last.forget()")];
    for (line, flag, _) in inner {
        edits.push(followed_by(
            line,
            &format!("call void @omp.last.note(i32 {flag})"),
        ));
    }
    for (line, flag, load) in outer {
        let name = format!("%omp.last.{line}");
        // With no loop over the teams' chunks, only one thread of the grid notes itself.
        let of_team = if has_team_loop { &name } else { "1" };
        let text = format!("  {name} = {load}\n  {flag} = call i32 @omp.last.keep(i32 {of_team})");
        edits.push((line, text));
    }
    Some(edits)
}
