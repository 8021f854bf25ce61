//! The `OMPTARGET_SIM*` environment variables.

use std::path::PathBuf;

/// When queued work runs. All three are within the drivers' contracts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Only when something waits for it.
    Deferred,
    /// As soon as it is queued.
    Eager,
    /// At moments that the seed picks.
    Mixed,
}

/// A driver call that is made to fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InjectedFailure {
    /// The function whose calls are counted, or `None` to count all.
    pub function: Option<String>,
    /// Counted from 1.
    pub call: u64,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// One per device, of every vendor, in lower case. A driver picks out its own.
    pub architectures: Vec<String>,
    pub stats_file: Option<PathBuf>,
    pub seed: u64,
    pub schedule: Schedule,
    pub failure: Option<InjectedFailure>,
    /// Bytes of memory on each device.
    pub memory: u64,
    /// Kernels can reach ordinary host memory.
    pub unified_memory: bool,
    /// The user has left `unified_memory` to the program, whose runtime may turn it on.
    pub offers_unified_memory: bool,
    /// The GPUs and the host share memory, as on MI300A and Grace Hopper.
    pub apu: bool,
    /// The runtime is asked to leave them between its blocks, and to label the blocks.
    pub red_zones: bool,
    /// A warning ends the process.
    pub strict: bool,
}

const DEFAULT_MEMORY: u64 = 4 << 30;

impl Settings {
    /// The error names the variable and what it accepts.
    pub fn from_environment() -> Result<Self, String> {
        let seed = read("OMPTARGET_SIM_SEED", "a whole number", number)?;
        let usual_schedule = seed.map_or(Schedule::Deferred, |_| Schedule::Mixed);
        let switch = |name| read(name, "on or off", switch);
        let unified_memory = switch("OMPTARGET_SIM_UNIFIED_MEMORY")?;
        Ok(Self {
            architectures: read("OMPTARGET_SIM", "a list", |text| Some(list(text)))?
                .unwrap_or_default(),
            stats_file: std::env::var_os("OMPTARGET_SIM_STATS")
                .and_then(|path| std::path::absolute(path).ok()),
            seed: seed.unwrap_or(0),
            schedule: read(
                "OMPTARGET_SIM_SCHEDULE",
                "deferred, eager or mixed",
                schedule,
            )?
            .unwrap_or(usual_schedule),
            failure: read(
                "OMPTARGET_SIM_FAIL",
                "N or FUNCTION:N, with N from 1",
                failure,
            )?,
            memory: read("OMPTARGET_SIM_MEMORY", "a size such as 512M or 8G", size)?
                .unwrap_or(DEFAULT_MEMORY),
            unified_memory: unified_memory == Some(true),
            offers_unified_memory: unified_memory.is_none(),
            apu: switch("OMPTARGET_SIM_APU")? == Some(true),
            red_zones: switch("OMPTARGET_SIM_RED_ZONES")? != Some(false),
            strict: switch("OMPTARGET_SIM_STRICT")? == Some(true),
        })
    }
}

/// Reads a variable, trimmed and in lower case. An empty one counts as unset.
pub fn read<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let value = std::env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy();
    match value.trim() {
        "" => Ok(None),
        text => parse(&text.to_ascii_lowercase())
            .map(Some)
            .ok_or_else(|| format!("{name} is {value:?}, but must be {expected}")),
    }
}

/// A decimal or `0x` number.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

fn list(text: &str) -> Vec<String> {
    let entries = text.split(',').map(str::trim);
    entries
        .filter(|entry| !entry.is_empty())
        .map(str::to_owned)
        .collect()
}

/// `on`, `off` and their usual synonyms.
pub fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "on" | "true" | "yes" => Some(true),
        "0" | "off" | "false" | "no" => Some(false),
        _ => None,
    }
}

fn schedule(text: &str) -> Option<Schedule> {
    match text {
        "deferred" => Some(Schedule::Deferred),
        "eager" => Some(Schedule::Eager),
        "mixed" => Some(Schedule::Mixed),
        _ => None,
    }
}

fn failure(text: &str) -> Option<InjectedFailure> {
    let (function, call) = match text.split_once(':') {
        Some((function, call)) => (Some(function.trim()), call.trim()),
        None => (None, text),
    };
    Some(InjectedFailure {
        function: function.map(|name| crate::calls::plain_name(name).to_owned()),
        call: number(call).filter(|&call| call > 0)?,
    })
}

fn size(text: &str) -> Option<u64> {
    number(text).or_else(|| {
        let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let shift = match unit.trim() {
            "b" => 0,
            "k" | "kb" | "kib" => 10,
            "m" | "mb" | "mib" => 20,
            "g" | "gb" | "gib" => 30,
            _ => return None,
        };
        number(digits)?.checked_mul(1 << shift)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_units() {
        assert_eq!(size("0x10"), Some(16));
        assert_eq!(size("512 mib"), Some(512 << 20));
        assert_eq!(size("8g"), Some(8 << 30));
        for bad in ["g", "-1", "1.5g", "99999999999999g"] {
            assert_eq!(size(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_failure_names_a_function_or_none() {
        let named = failure("cumemalloc_v2 : 3").unwrap();
        assert_eq!(
            (named.function.as_deref(), named.call),
            (Some("cumemalloc"), 3)
        );
        assert_eq!(failure("7").unwrap().function, None);
        assert_eq!(failure("0"), None);
        assert_eq!(failure("cuinit"), None);
    }
}
