//! A dispatch under `omptarget check`.

use std::sync::Arc;

use omptarget_sim_core::check;
use omptarget_sim_core::memory::Memory;
use omptarget_sim_gcn::{Checking, Grid, LANES, Launch, Program};

use crate::loader::{Image, Kernel};

/// Call it as the packet is submitted. `None` unless the program runs under the checker.
pub fn begin(
    image: &Image,
    program: &Arc<Program>,
    kernel: &Kernel,
    launch: &Launch,
) -> Option<Box<Checking>> {
    let hooks = check::hooks()?;
    let facts = check::Kernel {
        construct: (hooks.launching)(),
        team_size: launch.workgroup.iter().product(),
        warp_size: LANES as u32,
        runs_in_step: true,
        lacks_barriers: kernel.metadata.largest_workgroup <= LANES as u64,
        hides_atomic_stores: true,
        hides_programs_atomics: !image.has_marked_atomics(),
    };
    let threads = launch
        .grid
        .iter()
        .fold(1, |all: u64, &size| all.saturating_mul(size.into()));
    facts.note_limits(hooks, threads / u64::from(facts.team_size));
    Some(Checking::new(
        facts,
        Arc::clone(program),
        image.positions(hooks),
    ))
}

pub fn report_races(grid: &mut Grid, image: &Image, memory: &Memory) {
    let Some((checking, hooks)) = grid.checking().zip(check::hooks()) else {
        return;
    };
    for race in checking.detector.take_races() {
        race.report(hooks, memory, |address| {
            let mut symbols = image.symbols.iter();
            let symbol = symbols.find(|it| address.wrapping_sub(it.address) < it.size)?;
            Some((symbol.name.clone(), symbol.address))
        });
    }
}
