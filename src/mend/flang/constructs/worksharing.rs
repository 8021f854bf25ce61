//! `do`, `sections` and `workshare` on a device.

use anyhow::{Result, bail};

use super::operations::{call, declare, device_code};
use crate::mend::flang::{TEAM_CHUNK, THREAD_CHUNK};
use crate::mend::mlir::{Builder, Module, Operation};
use crate::mend::{Compilation, Device};

/// Segments of the operands of `omp.distribute` and `omp.wsloop`.
const TEAM_CHUNK_CLAUSE: usize = 2;
const THREAD_CHUNK_CLAUSE: usize = 6;

/// flang leaves out the barrier at the end of `do`, since the runtime that it was written for has
/// none there either.
pub fn end_loops_with_barriers(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.for_each(&mut |parent| {
        // That is `distribute parallel do`, which is the whole of its region.
        if parent.is("omp.distribute") {
            return;
        }
        let ends_with_barrier = parent.is("omp.parallel");
        for block in parent.regions.iter_mut().flatten() {
            for index in (1..block.operations.len()).rev() {
                let [work, next] = [index - 1, index].map(|index| &block.operations[index]);
                if work.is("omp.wsloop")
                    && !work.has("nowait")
                    && !(ends_with_barrier && next.is("omp.terminator"))
                {
                    let mut code = Builder::at(&work.location);
                    code.add("omp.barrier", &[]);
                    block.operations.splice(index..index, code.operations);
                }
            }
        }
    });
    Ok(())
}

/// flang drops the `ordered` clause. An empty `ordered` region in the loop's own body shows it to
/// [`keep_order`](crate::mend::flang::code::loops::keep_order), wherever the real one is.
pub fn mark_ordered_loops(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.for_each(&mut |work| {
        if work.is("omp.wsloop") && work.has("ordered") {
            let mut code = Builder::at(&work.location);
            code.add("omp.ordered.region", &[])
                .around(&[], Vec::new(), "omp.terminator");
            start_body_with(work, code);
        }
    });
    Ok(())
}

/// flang drops `schedule(static)` and `dist_schedule`, which say who runs an iteration. This shows
/// them to [`pass_chunks`](crate::mend::flang::code::loops::pass_chunks).
pub fn mark_chunks(module: &mut Module, compilation: &Compilation) -> Result<()> {
    /// `device-rtl/openmp/fortran_loops.h` takes this for one block each. It is the host device's default.
    const EVEN_PARTS: i64 = -1;
    module.root.rewrite(&mut |mut work, parent| {
        let (mark, clause) = match &work.name[..] {
            "omp.wsloop" if work.get("schedule_kind") == Some("#omp<schedulekind static>") => {
                (THREAD_CHUNK, THREAD_CHUNK_CLAUSE)
            }
            "omp.distribute" if work.has("dist_schedule_static") => (TEAM_CHUNK, TEAM_CHUNK_CLAUSE),
            _ => return vec![work],
        };
        let mut code = Builder::at(&work.location);
        // With no `dist_schedule` a team's chunk may be one iteration a thread, which is even already.
        let has_default_parts = !compilation.device.is_gpu() || parent == "omp.distribute";
        let chunk = match work.segment(clause).first() {
            Some(chunk) => code.convert(chunk, "i64"),
            None if has_default_parts => return vec![work],
            None => code.constant(EVEN_PARTS, "i64"),
        };
        call(&mut code, mark, &[&chunk]);
        start_body_with(&mut work, code);
        vec![work]
    });
    declare(module, TEAM_CHUNK, "(i64) -> ()");
    declare(module, THREAD_CHUNK, "(i64) -> ()");
    Ok(())
}

/// On the host, every team would run the whole of a `distribute parallel do` that has a schedule.
pub fn drop_schedules_in_teams(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.for_each(&mut |distribute| {
        if distribute.is("omp.distribute") && distribute.body().operations[0].is("omp.wsloop") {
            distribute.remove("dist_schedule_static");
            distribute.set_segment(TEAM_CHUNK_CLAUSE, Vec::new());
            let work = &mut distribute.body_mut().operations[0];
            work.set_segment(THREAD_CHUNK_CLAUSE, Vec::new());
            for key in ["schedule_kind", "schedule_mod", "schedule_simd"] {
                work.remove(key);
            }
        }
    });
    Ok(())
}

/// flang crashes on this.
pub fn refuse_linear(module: &mut Module, _: &Compilation) -> Result<()> {
    let mut loops = device_code(module).filter(|work| work.is("omp.wsloop"));
    if let Some(work) = loops.find(|work| work.has("linear_var_types")) {
        bail!(
            "{}: flang cannot compile `linear` on `do` for a device. \
             Make the variable `private` or `lastprivate`, and compute it from the loop's index",
            module.place(&work.location).unwrap_or_default()
        );
    }
    Ok(())
}

fn start_body_with(mut work: &mut Operation, code: Builder) {
    while !work.is("omp.loop_nest") {
        work = &mut work.body_mut().operations[0];
    }
    work.body_mut().operations.splice(..0, code.operations);
}

/// flang makes loops of `workshare` later, and those would lack their barriers too.
pub fn run_workshare_on_one_thread(module: &mut Module, _: &Compilation) -> Result<()> {
    module.root.for_each(&mut |workshare| {
        if workshare.is("omp.workshare") {
            workshare.segments(&[0; 4]).name = "omp.single".into();
        }
    });
    Ok(())
}

/// flang cannot compile `sections` for AMD GPUs, nor reduce an array in them on any. The first
/// thread runs them all, so a reduction needs no copies.
pub fn run_sections_in_turn(module: &mut Module, compilation: &Compilation) -> Result<()> {
    module.root.rewrite(&mut |mut sections, _| {
        let is_faulty =
            compilation.device == Device::Amd || sections.list("reduction_byref").contains(&"true");
        if !sections.is("omp.sections") || !is_faulty {
            return vec![sections];
        }
        let mut code = Builder::at(&sections.location);
        let children = std::mem::take(&mut sections.body_mut().operations);
        for mut section in children.into_iter().filter(|child| child.is("omp.section")) {
            let copies = std::mem::take(&mut section.body_mut().arguments);
            let originals = &sections.operands[sections.operands.len() - copies.len()..];
            for ((copy, _), original) in copies.iter().zip(originals) {
                section.replace_uses(copy, original);
            }
            code.add("omp.master", &[]).regions = section.regions;
        }
        if !sections.has("nowait") {
            code.add("omp.barrier", &[]);
        }
        code.operations
    });
    Ok(())
}
