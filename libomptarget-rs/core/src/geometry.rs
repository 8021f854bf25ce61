//! Chooses how many teams and threads run a region.

use omptarget_plugin_api::{CallingConvention, Controls, DeviceInfo, Error, KernelInfo, Result};

use crate::settings::Settings;

/// A loop without a reduction gets this many waves of resident blocks, so that a short last wave
/// hardly matters.
const WAVES: u64 = 32;
/// The threads of a team that is narrowed: two warps, or one of 64 lanes.
const NARROW_TEAM: u32 = 64;
/// The waves that narrow teams must come to, since each takes longer than a wide one.
const FEWEST_NARROW_WAVES: u64 = 4;

/// Where a kernel takes the pointer to its launch environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnvironmentArgument {
    None,
    /// Before the construct's arguments, up to clang 22.
    First,
    /// In place of the construct's last argument, from clang 23.
    Last,
}

/// What a `target` construct asks for. Zero means that it does not say.
#[derive(Clone, Copy, Debug)]
pub struct LaunchRequest {
    pub region: usize,
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub trip_count: u64,
    pub dynamic_shared_bytes: u32,
    /// The sizes are to be used as they are.
    pub is_exact: bool,
    pub environment: EnvironmentArgument,
    pub convention: CallingConvention,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One main thread, with workers in the other warps.
    Generic,
    /// Written as generic, and run by every thread.
    GenericAsSpmd,
    Spmd,
    /// Each thread runs one iteration, so the grid has to cover the loop.
    NoLoop,
}

/// What the compiler says about a kernel, in `<kernel>_kernel_environment`.
#[derive(Clone, Copy, Debug)]
pub struct Configuration {
    pub mode: Mode,
    pub min_threads: u32,
    pub max_threads: Option<u32>,
    pub max_teams: Option<u32>,
    /// Per team; zero without a teams reduction.
    pub reduction_bytes: u32,
}

impl Configuration {
    /// Reads the fields that every compiler version has in the same place. A bare kernel has none.
    pub fn from_words(words: [u64; 3]) -> Result<Option<Self>> {
        let positive = |field: usize| {
            let value = (words[field / 2] >> (32 * (field % 2))) as i32;
            (value > 0).then_some(value as u32)
        };
        let mode = match (words[0] >> 16) as u8 {
            0 => return Ok(None),
            1 => Mode::Generic,
            2 => Mode::Spmd,
            3 => Mode::GenericAsSpmd,
            6 => Mode::NoLoop,
            other => {
                return Err(Error::other(format!(
                    "the compiler gave it the execution mode {other}, which this library does not know"
                )));
            }
        };
        Ok(Some(Self {
            mode,
            min_threads: positive(1).unwrap_or(1),
            max_threads: positive(2),
            max_teams: positive(4),
            reduction_bytes: positive(5).unwrap_or(0),
        }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

impl Geometry {
    pub fn teams(&self) -> u64 {
        self.grid
            .iter()
            .fold(1, |teams: u64, &n| teams.saturating_mul(n.max(1).into()))
    }

    /// For bare kernels and exact launches.
    pub fn exactly(request: &LaunchRequest, settings: &Settings) -> Self {
        Self {
            grid: request.teams.map(|teams| teams.max(1)),
            block: request.threads.map(|threads| threads.max(1)),
            dynamic_shared_bytes: request.dynamic_shared_bytes.max(settings.shared_bytes),
        }
    }

    /// For a device whose kernels make their own threads. No thread limit stays zero.
    #[inline]
    pub fn as_requested(request: &LaunchRequest) -> Self {
        Self {
            grid: [request.teams[0].max(1), 1, 1],
            block: [request.threads[0], 1, 1],
            dynamic_shared_bytes: 0,
        }
    }
}

/// All that decides the shape of an OpenMP kernel's launch.
pub struct Sizing<'a> {
    pub request: &'a LaunchRequest,
    pub configuration: Configuration,
    pub kernel: KernelInfo,
    pub device: &'a DeviceInfo,
    pub settings: &'a Settings,
    pub controls: &'a Controls,
}

impl Sizing<'_> {
    /// `resident_blocks(threads, dynamic_shared_bytes)` gives the kernel's occupancy.
    pub fn choose(
        &self,
        mut resident_blocks: impl FnMut(u32, u32) -> Result<u32>,
    ) -> Result<Geometry> {
        let dynamic_shared_bytes = self
            .request
            .dynamic_shared_bytes
            .max(self.settings.shared_bytes);
        let mut resident = |threads| resident_blocks(threads, dynamic_shared_bytes);
        let threads = self.threads();
        let (blocks, threads) = match (self.request.teams[0], self.configuration.mode) {
            (0, Mode::NoLoop) => (self.request.trip_count.div_ceil(threads.into()), threads),
            (0, _) => {
                let blocks = self.default_blocks(threads, resident(threads)?);
                (blocks, self.narrowed(blocks, threads, resident)?)
            }
            (teams, _) => (teams.into(), threads),
        };
        let limits = [self.configuration.max_teams, self.settings.team_limit];
        let limit = limits
            .into_iter()
            .flatten()
            .filter(|_| self.configuration.mode != Mode::NoLoop);
        let blocks = blocks.clamp(1, limit.fold(self.device.max_blocks, u32::min).into());
        let trips = self.request.trip_count;
        if self.configuration.mode == Mode::NoLoop && blocks * u64::from(threads) < trips {
            return Err(Error::other(format!(
                "the kernel needs a thread for each of its {trips} iterations, but can have only \
                 {blocks} teams of {threads}; build it without -fopenmp-assume-teams-oversubscription"
            )));
        }
        Ok(Geometry {
            grid: [blocks as u32, 1, 1],
            block: [threads, 1, 1],
            dynamic_shared_bytes,
        })
    }

    fn threads(&self) -> u32 {
        let Configuration {
            mode,
            min_threads,
            max_threads,
            ..
        } = self.configuration;
        let main_warp = if mode == Mode::Generic {
            self.device.warp_size
        } else {
            0
        };
        // Compilers pass one number for `num_threads` and `thread_limit`. Both are upper bounds.
        let limits = [self.controls.teams_thread_limit, self.controls.thread_limit]
            .map(|limit| Some(limit?.saturating_add(main_warp)));
        let most = limits
            .into_iter()
            .chain([max_threads])
            .flatten()
            .fold(self.kernel.max_threads_per_block, u32::min);
        if let Some(asked) = Some(self.request.threads[0])
            .filter(|&threads| threads > 0)
            .or(self.controls.threads)
        {
            return asked.saturating_add(main_warp).min(most);
        }
        let threads = self
            .device
            .default_threads_per_block
            .max(min_threads)
            .min(most);
        if mode != Mode::Spmd || self.request.teams[0] != 0 || self.request.trip_count == 0 {
            return threads;
        }
        // A short loop reaches more compute units in smaller blocks.
        let per_unit = self
            .request
            .trip_count
            .div_ceil(self.device.compute_units.into());
        let enough = per_unit.min(threads.into()).next_power_of_two() as u32;
        let least = self
            .settings
            .min_threads_for_short_loops
            .max(self.device.warp_size)
            .max(min_threads);
        enough.max(least).min(threads)
    }

    /// With a team for each row, a short row leaves most of a wide team idle, and the length is
    /// not known here. So teams are narrow if the GPU holds as many threads that way, and if there
    /// are teams enough to keep it full.
    fn narrowed(
        &self,
        blocks: u64,
        threads: u32,
        mut resident: impl FnMut(u32) -> Result<u32>,
    ) -> Result<u32> {
        let narrow = NARROW_TEAM.max(self.configuration.min_threads);
        let is_free = self.configuration.mode == Mode::GenericAsSpmd
            && self.request.threads[0] == 0
            && self.controls.threads.is_none()
            && self.settings.team_limit.is_none()
            && narrow < threads;
        if !is_free {
            return Ok(threads);
        }
        let (narrow_teams, wide_teams) = (resident(narrow)?, resident(threads)?);
        let suits = narrow_teams * narrow >= wide_teams * threads
            && blocks >= FEWEST_NARROW_WAVES * u64::from(narrow_teams);
        Ok(if suits { narrow } else { threads })
    }

    fn default_blocks(&self, threads: u32, resident: u32) -> u64 {
        let Configuration {
            mode,
            reduction_bytes,
            ..
        } = self.configuration;
        let needed = match self.request.trip_count {
            0 => resident.into(),
            trips if mode == Mode::Spmd => trips.div_ceil(threads.into()),
            trips => trips,
        };
        let most = match self.controls.teams {
            Some(teams) => teams.into(),
            None if !self.settings.reuses_blocks => u64::MAX,
            // Each team of a reduction leaves a record to be folded.
            None if reduction_bytes > 0 => resident.into(),
            None => WAVES * u64::from(resident),
        };
        needed.min(most)
    }
}
