//! Mends `lastprivate` on `distribute parallel for`.
//!
//! In SPMD mode each thread has its own copy of the team's variable. The thread that runs the last
//! iteration sets its copy, and then all threads of the team copy theirs to the original. With a
//! reduction, clang 23 has none of them do so. Here that one thread does.

use anyhow::Result;

use super::shapes::*;
use crate::mend::Compilation;
use crate::mend::llvm::{Linkage, Module, Opcode, Value};

const FLAG: &str = ".omp.is_last";

/// The barriers around the region order the accesses to `omp.last.thread`.
const HELPERS: &str = "
@omp.last.thread = internal addrspace(3) global i32 undef

define void @omp.last.forget() alwaysinline nounwind {
  store volatile i32 -1, ptr addrspace(3) @omp.last.thread
  ret void
}

define void @omp.last.note(i32 %flag) alwaysinline nounwind {
  %ran = icmp ne i32 %flag, 0
  br i1 %ran, label %note, label %done
note:
  %thread = call i32 @__kmpc_get_hardware_thread_id_in_block()
  store volatile i32 %thread, ptr addrspace(3) @omp.last.thread
  br label %done
done:
  ret void
}

define i32 @omp.last.keep(i32 %flag) alwaysinline nounwind {
  %thread = call i32 @__kmpc_get_hardware_thread_id_in_block()
  %last = load volatile i32, ptr addrspace(3) @omp.last.thread
  %ran = icmp eq i32 %thread, %last
  %kept = select i1 %ran, i32 %flag, i32 0
  ret i32 %kept
}

declare i32 @__kmpc_get_hardware_thread_id_in_block()
";

pub fn copy_from_last_thread(module: &mut Module, _: &Compilation) -> Result<()> {
    let mended = module
        .defined_functions()
        .filter_map(|function| mend(module, function));
    if mended.count() > 0 {
        module.link(HELPERS)?;
        let helpers = module
            .defined_functions()
            .filter(|helper| helper.name().starts_with("omp.last."));
        helpers.for_each(|helper| helper.set_linkage(Linkage::Internal));
    }
    Ok(())
}

/// The instructions that read the flag for the last iteration.
fn reads(function: Value) -> Vec<Value> {
    let mut reads = function.instructions();
    reads.retain(|read| read.is(Opcode::Load) && read.operand(0).name().starts_with(FLAG));
    reads
}

fn mend(module: &Module, function: Value) -> Option<()> {
    let (parallel, region) = combined_region(function)?;
    let (outer, inner) = (reads(function), reads(region));
    let is_spmd = parallel.operand(WRAPPER).is_null();
    let is_lastprivate = |block: &Value| block.name().starts_with(".omp.lastprivate.then");
    let has_team_loop = !calls_in(function, AMONG_TEAMS).is_empty();
    // A loop's own counter is computed afresh by every thread, so it is right if any copies it.
    let is_needed = !has_team_loop || function.blocks().iter().any(is_lastprivate);
    if !is_spmd || !is_needed || outer.is_empty() || inner.is_empty() {
        return None;
    }
    let is_reset = |store: &Value| {
        store.is(Opcode::Store)
            && store.operand(0).is_null()
            && store.operand(1).name().starts_with(FLAG)
    };
    let reset = function.instructions().into_iter().find(is_reset)?;

    module
        .after(reset)
        .call("omp.last.forget", module.void(), &[]);
    for flag in inner {
        module
            .after(flag)
            .call("omp.last.note", module.void(), &[flag]);
    }
    for flag in outer {
        let users = flag.users();
        // With no loop over the teams' chunks, only one thread of the grid notes itself.
        let of_team = if has_team_loop {
            flag
        } else {
            flag.kind().constant(1)
        };
        let kept = module
            .after(flag)
            .call("omp.last.keep", flag.kind(), &[of_team]);
        users
            .into_iter()
            .for_each(|user| user.replace_operand(flag, kept));
    }
    Some(())
}
