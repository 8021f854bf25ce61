//! Counting driver calls, failing them on request, and writing the statistics file.

use crate::settings::{InjectedFailure, Settings};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Default)]
pub struct Calls {
    counts: BTreeMap<&'static str, u64>,
    total: u64,
    failure: Option<InjectedFailure>,
    file: Option<PathBuf>,
}

/// A function's name without its ABI suffix, such as `_v2`.
pub(crate) fn plain_name(function: &str) -> &str {
    match function.rsplit_once("_v") {
        Some((name, version)) if version.parse::<u8>().is_ok() => name,
        _ => function,
    }
}

impl Calls {
    pub fn new(settings: &Settings) -> Self {
        Self {
            failure: settings.failure.clone(),
            file: settings.stats_file.clone(),
            ..Self::default()
        }
    }

    /// Counts a call, and says whether it is the one that must fail.
    #[must_use]
    pub fn count(&mut self, function: &'static str) -> bool {
        let function = plain_name(function);
        let count = self.counts.entry(function).or_default();
        *count += 1;
        self.total += 1;
        self.failure
            .as_ref()
            .is_some_and(|failure| match &failure.function {
                Some(name) => name.eq_ignore_ascii_case(function) && *count == failure.call,
                None => self.total == failure.call,
            })
    }

    /// Writes the statistics file, if one was asked for, with `figures` under the key `driver`.
    ///
    /// One process can load several simulated drivers, so what it wrote earlier is kept.
    pub fn write_statistics(&self, driver: &str, figures: Value) {
        let Some(path) = &self.file else { return };
        let process = std::process::id();
        let mut document = std::fs::metadata(path)
            .is_ok_and(|file| file.is_file())
            .then(|| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok())
            .flatten()
            .filter(|earlier| earlier["process"] == process && earlier["calls"].is_object())
            .unwrap_or_else(|| json!({ "process": process, "calls": {} }));
        for (function, count) in &self.counts {
            document["calls"][function] = json!(count);
        }
        document[driver] = figures;
        if let Err(error) = std::fs::write(path, format!("{document:#}\n")) {
            crate::report_error(format_args!("cannot write {}: {error}", path.display()));
        }
    }
}
