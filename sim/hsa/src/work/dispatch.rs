//! A kernel dispatch, from its packet to its last wavefront.

use std::array::from_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use omptarget_sim_core::memory::{Kind, View};
use omptarget_sim_gcn::{Checking, Fault, Grid, Launch, Processor, Program};

use super::global::Global;
use super::{Place, checking};
use crate::agent::{LARGEST_WORKGROUP, LDS_SIZE, Pool};
use crate::loader::{Image, Kernel};
use crate::queue::Packet;
use crate::runtime::Runtime;
use crate::status::{Result, Status};

/// The most scratch that either processor can give a work-item.
const LARGEST_STACK: u32 = 8191 * 1024 / 64;

/// Wavefront instructions between chances for other work and other threads.
const SLICE: u64 = 20_000;

/// Slices between looks for a deadlock, and how long one must last. Until then another thread may
/// yet submit the work that ends it.
const DEADLOCK_PERIOD: u64 = 16;
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Dispatch {
    pub image: Arc<Image>,
    pub launch: Launch,
    pub view: View,
    program: Arc<Program>,
    packet: Packet,
    /// The arguments when the packet was published.
    arguments: Vec<u8>,
    /// Until the grid takes it.
    checking: Option<Box<Checking>>,
    grid: Option<Grid>,
    slices: u64,
    stuck_since: Option<Instant>,
}

impl Dispatch {
    pub(super) fn new(runtime: &Runtime, place: Place, packet: &Packet) -> Result<Self> {
        let object = packet.u64(32);
        let frozen = runtime
            .objects
            .executables
            .values()
            .filter(|executable| executable.frozen);
        let image = frozen
            .flat_map(|executable| &executable.images)
            .find(|image| image.gpu == place.gpu && image.kernels.contains_key(&object));
        let image = image.ok_or_else(|| {
            Status::InvalidCodeObject.because(format!(
                "{object:#x} is not a kernel of a frozen executable on this GPU"
            ))
        })?;
        let program = image.program.clone().ok_or_else(|| {
            Status::InvalidIsa.because(format!(
                "the simulator loads code for {}, but executes only {}",
                runtime.profile.gpus[place.gpu],
                Processor::ALL.map(Processor::name).join(" and ")
            ))
        })?;
        let kernel = &image.kernels[&object];
        let launch = Launch {
            descriptor: kernel.descriptor,
            grid: from_fn(|axis| packet.u32(12 + 4 * axis)),
            workgroup: from_fn(|axis| packet.u16(4 + 2 * axis)),
            private_size: packet.u32(24),
            group_size: packet.u32(28),
            kernarg: packet.u64(40),
            packet: 0,
            queue: place.queue,
            id: place.number,
        };
        check_sizes(&launch, packet, kernel)?;
        Ok(Self {
            image: Arc::clone(image),
            arguments: arguments(runtime, &launch, place.gpu)?.to_vec(),
            checking: checking::begin(image, &program, kernel, &launch),
            launch,
            view: View::new(place.gpu, 0, runtime.profile.xnack),
            program,
            packet: *packet,
            grid: None,
            slices: 0,
            stuck_since: None,
        })
    }

    fn kernel(&self) -> &Kernel {
        &self.image.kernels[&self.packet.u64(32)]
    }

    pub fn name(&self) -> &str {
        &self.kernel().metadata.name
    }

    /// Runs for a while, and says whether the kernel has finished. Only one that is `awaited` can
    /// be deadlocked, since its submitter may otherwise be about to release it.
    pub(super) fn run(
        &mut self,
        runtime: &mut Runtime,
        awaited: bool,
    ) -> std::result::Result<bool, Box<Fault>> {
        if self.grid.is_none() {
            self.check_hidden_arguments(runtime);
            self.expose_packet(runtime);
        }
        let grid = self.grid.get_or_insert_with(|| {
            Grid::new(
                Arc::clone(&self.program),
                self.launch.clone(),
                self.checking.take(),
            )
        });
        let mut memory = Global::new(&runtime.memory, &mut self.view);
        let outcome = grid.run(&mut memory, &mut runtime.rng, SLICE);
        if memory.updated_host && !runtime.profile.host_atomics {
            runtime.warn("a kernel updates host memory atomically, which this link cannot do");
        }
        checking::report_races(grid, &self.image, &runtime.memory);
        outcome?;
        if !grid.is_finished() {
            let deadlock = awaited.then(|| self.deadlock(runtime)).flatten();
            return deadlock.map_or(Ok(false), Err);
        }
        let instructions = grid.thread_instructions();
        let figures = runtime
            .figures
            .kernels
            .entry(self.name().to_owned())
            .or_default();
        figures.launches += 1;
        figures.instructions += instructions;
        runtime.memory.free(self.launch.packet);
        if arguments(runtime, &self.launch, self.image.gpu).is_ok_and(|now| now != self.arguments) {
            runtime.warn(format_args!(
                "the arguments of kernel {} changed before it finished",
                self.name()
            ));
        }
        Ok(true)
    }

    fn deadlock(&mut self, runtime: &Runtime) -> Option<Box<Fault>> {
        self.slices += 1;
        if !self.slices.is_multiple_of(DEADLOCK_PERIOD) {
            return None;
        }
        let since = self.stuck_since.take().unwrap_or_else(Instant::now);
        let mut memory = Global::new(&runtime.memory, &mut self.view);
        let fault = self.grid.as_mut()?.deadlock(&mut memory)?;
        if memory.touched_host || !runtime.ready().is_empty() {
            return None;
        }
        self.stuck_since = Some(since);
        (since.elapsed() >= PATIENCE).then_some(fault)
    }

    /// Kernels may read their packet, whose slot in the ring is not checked memory.
    fn expose_packet(&mut self, runtime: &mut Runtime) {
        let bytes = self.packet.0.map(u32::to_le_bytes);
        let bytes = bytes.as_flattened();
        if let Some(copy) =
            runtime
                .memory
                .allocate(self.image.gpu, Kind::Pinned, bytes.len() as u64)
        {
            copy.name = "the dispatch packet".to_owned();
            self.launch.packet = copy.base();
            runtime
                .memory
                .write(self.launch.packet, bytes)
                .expect("just allocated");
        }
    }

    fn check_hidden_arguments(&self, runtime: &Runtime) {
        for argument in &self.kernel().metadata.arguments {
            let bytes = self
                .arguments
                .get(argument.offset..)
                .and_then(|rest| rest.get(..argument.size));
            let Some((bytes, expected)) = bytes.zip(hidden_value(&self.launch, &argument.kind))
            else {
                continue;
            };
            let found = bytes
                .iter()
                .rfold(0, |value, &byte| value << 8 | u64::from(byte));
            if found != u64::from(expected) {
                runtime.warn(format_args!(
                    "{} of kernel {} is {found}, but its packet implies {expected}",
                    argument.kind,
                    self.name()
                ));
            }
        }
    }
}

/// What a hidden argument must be, for those that follow from the packet.
fn hidden_value(launch: &Launch, kind: &str) -> Option<u32> {
    if kind == "hidden_dynamic_lds_size" {
        return Some(launch.group_size - launch.descriptor.group_size);
    }
    let (stem, axis) = kind.rsplit_once('_')?;
    let axis = ["x", "y", "z"].iter().position(|&name| name == axis)?;
    let (items, size) = (launch.grid[axis], launch.workgroup[axis]);
    match stem {
        "hidden_block_count" => Some(items / size),
        "hidden_group_size" => Some(size),
        "hidden_remainder" => Some(items % size),
        _ => None,
    }
}

fn check_sizes(launch: &Launch, packet: &Packet, kernel: &Kernel) -> Result {
    let Launch {
        grid,
        workgroup,
        group_size,
        private_size,
        descriptor,
        ..
    } = launch;
    let dimensions = packet.u16(2) as usize;
    let items: u64 = workgroup.iter().copied().map(u64::from).product();
    let most_items = kernel
        .metadata
        .largest_workgroup
        .min(LARGEST_WORKGROUP.into());
    let (status, problem) = if !(1..=3).contains(&dimensions) || packet.u16(10) != 0 {
        (
            Status::InvalidPacketFormat,
            "the dimension count is not 1 to 3, or a reserved field is not zero".to_owned(),
        )
    } else if (0..3).any(|axis| {
        workgroup[axis] == 0
            || grid[axis] < workgroup[axis]
            || axis >= dimensions && grid[axis] != 1
    }) {
        (
            Status::IncompatibleArguments,
            format!(
                "{grid:?} work-items in workgroups of {workgroup:?} are not a grid of {dimensions} dimensions"
            ),
        )
    } else if items > most_items {
        (
            Status::IncompatibleArguments,
            format!("a workgroup of {items} is above the kernel's limit of {most_items}"),
        )
    } else if !(descriptor.group_size..=LDS_SIZE).contains(group_size) {
        (
            Status::InvalidAllocation,
            format!(
                "{group_size} bytes of LDS are not between the kernel's {} and {LDS_SIZE}",
                descriptor.group_size
            ),
        )
    } else if *private_size > LARGEST_STACK {
        (
            Status::OutOfResources,
            format!("a stack of {private_size} bytes is above the limit of {LARGEST_STACK}"),
        )
    } else {
        return Ok(());
    };
    Err(status.because(format!("kernel {}: {problem}", kernel.metadata.name)))
}

fn arguments<'a>(runtime: &'a Runtime, launch: &Launch, gpu: usize) -> Result<&'a [u8]> {
    let (address, size) = (launch.kernarg, launch.descriptor.kernarg_size);
    if size == 0 {
        return Ok(&[]);
    }
    let invalid = Status::InvalidArgument;
    let bytes = runtime
        .memory
        .locate(address, size.into())
        .map_err(|reason| invalid.because(format!("kernel arguments: {reason}")))?;
    let usable = runtime.memory.find(address).is_some_and(|allocation| {
        runtime.objects.pools.get(&allocation.base()) == Some(&Pool::Kernarg)
            && allocation.reachable_from >> gpu & 1 != 0
    });
    invalid.unless(
        usable,
        "kernel arguments must be in a kernarg pool's memory that the GPU may access",
    )?;
    invalid.unless(
        address.is_multiple_of(16),
        "kernel arguments must be aligned to 16 bytes",
    )?;
    // SAFETY: `locate` checked the range, and the borrow keeps it allocated.
    Ok(unsafe { std::slice::from_raw_parts(bytes, size as usize) })
}
