//! Asynchronous copies.

use omptarget_sim_core::Schedule;

use super::{List, Out};
use crate::agent::Agent;
use crate::entry::{Locked, exports};
use crate::profile::Profile;
use crate::runtime::Handle;
use crate::signal::Condition;
use crate::status::{Result, Status};
use crate::work::{self, Copy, Job, Side, Task};

/// `hsa_pitched_ptr_t`.
#[derive(Clone)]
#[repr(C)]
pub struct Pitched {
    base: u64,
    strides: [u64; 2],
}

type Triple = [u32; 3];

exports! {
    fn hsa_amd_memory_async_copy(runtime, to: u64, to_agent: Handle, from: u64, from_agent: Handle, size: u64, count: u32, dependencies: List<Handle>, completion: Handle) {
        let agents = [Agent::find(&runtime.profile, to_agent)?, Agent::find(&runtime.profile, from_agent)?];
        submit(runtime, Copy::linear(to, from, size), &agents, dependencies.read(count as usize)?, completion)
    }

    fn hsa_amd_memory_async_copy_on_engine(runtime, to: u64, to_agent: Handle, from: u64, from_agent: Handle, size: u64, count: u32, dependencies: List<Handle>, completion: Handle, engine: u32, _insists: bool) {
        let agents = [Agent::find(&runtime.profile, to_agent)?, Agent::find(&runtime.profile, from_agent)?];
        let is_usable = engine.is_power_of_two() && engine & engines(&runtime.profile, agents) != 0;
        Status::InvalidArgument.unless(is_usable, "that engine cannot make this copy")?;
        *runtime.figures.copies_by_engine.entry(engine.ilog2()).or_default() += 1;
        submit(runtime, Copy::linear(to, from, size), &agents, dependencies.read(count as usize)?, completion)
    }

    /// Only idle engines are listed. The mixed schedule finds some busy.
    fn hsa_amd_memory_copy_engine_status(runtime, to_agent: Handle, from_agent: Handle, mask: Out<u32>) {
        let agents = [Agent::find(&runtime.profile, to_agent)?, Agent::find(&runtime.profile, from_agent)?];
        Status::InvalidAgent.unless(to_agent != from_agent, "the two agents are the same")?;
        let busy = if runtime.settings.schedule == Schedule::Mixed { runtime.rng.bits() as u32 } else { 0 };
        let idle = engines(&runtime.profile, agents) & !busy;
        mask.set(idle)?;
        if idle == 0 { Err(Status::OutOfResources.into()) } else { Ok(()) }
    }

    fn hsa_amd_memory_async_copy_rect(runtime, to: List<Pitched>, to_offset: List<Triple>, from: List<Pitched>, from_offset: List<Triple>, extent: List<Triple>, agent: Handle, direction: u32, count: u32, dependencies: List<Handle>, completion: Handle) {
        let agent = Agent::Gpu(Agent::find_gpu(&runtime.profile, agent)?);
        Status::InvalidArgument.unless((1..=3).contains(&direction), "a GPU's memory must be on one side")?;
        let extent = extent.one()?.map(u64::from);
        let (to, from) = (side(&to.one()?, to_offset.one()?, extent)?, side(&from.one()?, from_offset.one()?, extent)?);
        submit(runtime, Copy { to, from, extent }, &[agent], dependencies.read(count as usize)?, completion)
    }
}

/// A GPU has two engines. gfx90a keeps the first for copies from the host, for a hardware fault.
fn engines(profile: &Profile, [to, from]: [Agent; 2]) -> u32 {
    match from.gpu() {
        Some(gpu) if profile.gpus[gpu] == "gfx90a" && to != from => 0b10,
        _ => 0b11,
    }
}

fn side(pointer: &Pitched, offset: Triple, extent: [u64; 3]) -> Result<Side> {
    let (Pitched { base, strides }, [x, y, z]) = (pointer.clone(), offset.map(u64::from));
    let [pitch, slice] = strides;
    Status::InvalidArgument.unless(
        (base | pitch | slice).is_multiple_of(4),
        "bases and pitches must be multiples of 4",
    )?;
    let fits = x + extent[0] <= pitch
        && if slice == 0 {
            extent[2] <= 1
        } else {
            (y + extent[1]).saturating_mul(pitch) <= slice
        };
    Status::InvalidArgument.unless(fits, "the rectangle is larger than its pitch or slice")?;
    let offset = x
        .saturating_add(y.saturating_mul(pitch))
        .saturating_add(z.saturating_mul(slice));
    Ok(Side {
        address: base.saturating_add(offset),
        strides,
    })
}

fn submit(
    runtime: &mut Locked,
    copy: Copy,
    agents: &[Agent],
    dependencies: Vec<Handle>,
    completion: Handle,
) -> Result {
    for &signal in dependencies.iter().chain([&completion]) {
        runtime.objects.signals.get(signal)?;
    }
    // Like ROCr, succeed and never touch the signal.
    if copy.extent.contains(&0) {
        return Ok(());
    }
    copy.check(
        &runtime.memory,
        agents.iter().filter_map(|agent| agent.gpu()),
    )?;
    runtime.figures.copies += 1;
    let awaits = dependencies.into_iter().map(Condition::zero).collect();
    runtime
        .objects
        .work
        .submit(Job::new(Task::Copy(copy), awaits, Some(completion)));
    work::submitted(runtime);
    Ok(())
}
