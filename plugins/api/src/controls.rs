//! The control variables that the environment gives one device (OpenMP 5.2, 2.2 and chapter 21).

use std::sync::Once;

use crate::settings::{parse_number, read, warn};

const SUPPORTED: [&str; 4] = [
    "OMP_NUM_TEAMS",
    "OMP_TEAMS_THREAD_LIMIT",
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
];

/// `None` leaves the choice to the runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Controls {
    pub teams: Option<u32>,
    pub teams_thread_limit: Option<u32>,
    pub threads: Option<u32>,
    pub thread_limit: Option<u32>,
}

impl Controls {
    /// Of each variable's forms, `_DEV_n` comes first, then `_DEV`, then `_ALL`.
    pub fn of_device(number: i32) -> Self {
        static WARNED: Once = Once::new();
        WARNED.call_once(warn_of_unsupported);
        Self::from_first_of(&[&format!("_DEV_{number}"), "_DEV", "_ALL"])
    }

    pub fn of_host() -> Self {
        Self::from_first_of(&["_ALL"])
    }

    fn from_first_of(suffixes: &[&str]) -> Self {
        // Of a list for nested levels, the first is the outermost one's.
        let parse = |text: &str| i32::try_from(parse_number(text.split(',').next()?.trim())?).ok();
        let [teams, teams_thread_limit, threads, thread_limit] = SUPPORTED.map(|name| {
            let mut forms = suffixes.iter().map(|suffix| format!("{name}{suffix}"));
            let value = forms.find_map(|form| read(&form, "a number from 0 to 2147483647", parse));
            value.filter(|&value| value > 0).map(i32::unsigned_abs)
        });
        Self {
            teams,
            teams_thread_limit,
            threads,
            thread_limit,
        }
    }
}

fn warn_of_unsupported() {
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let form = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let stem = ["_DEV_", "_DEV", "_ALL"]
            .into_iter()
            .find_map(|suffix| form.strip_suffix(suffix));
        if stem.is_some_and(|stem| stem.starts_with("OMP_") && !SUPPORTED.contains(&stem)) {
            warn(format_args!(
                "ignoring {name}: only {} have forms for devices",
                SUPPORTED.join(", ")
            ));
        }
    }
}
