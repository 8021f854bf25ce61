//! Writes findings for the command, a line of JSON each, as they are made: the program may crash next.

use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::findings::{Finding, Kind};
use crate::places::{Place, Places};

pub struct Report {
    pub places: Places,
    directory: PathBuf,
    /// Each with its number of repeats.
    findings: FxHashMap<(Kind, String, [Place; 2]), (Value, u64)>,
    limits: BTreeSet<String>,
}

impl Report {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            places: Places::default(),
            directory,
            findings: Default::default(),
            limits: BTreeSet::new(),
        }
    }

    /// `describe` is called only if the finding is no repeat.
    pub fn add(
        &mut self,
        kind: Kind,
        variable: &str,
        places: [Place; 2],
        describe: impl FnOnce() -> Finding,
    ) {
        if let Some((_, repeats)) = self.findings.get_mut(&(kind, variable.into(), places)) {
            *repeats += 1;
            return;
        }
        let finding = describe();
        let accesses = finding.accesses.iter().zip(places).map(|(what, place)| {
            let line = self
                .places
                .line(place)
                .or_else(|| self.places.line(finding.construct));
            let (file, line) = line.filter(|_| place != Place::Unknown).unzip();
            json!({"what": what, "file": file, "line": line})
        });
        let line = json!({
            "kind": kind.name(),
            "variable": Some(variable).filter(|name| !name.is_empty()),
            "byte": finding.byte,
            "element": finding.element,
            "description": finding.description,
            "accesses": accesses.collect::<Value>(),
            "fix": finding.fix,
            "count": 1,
        });
        self.write(&line);
        self.findings
            .insert((kind, variable.into(), places), (line, 0));
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.findings.keys().any(|(found, ..)| *found == kind)
    }

    /// Says, once, what could not be checked.
    pub fn add_limit(&mut self, text: &str) {
        if !self.limits.contains(text) {
            self.limits.insert(text.into());
            self.write(&text.into());
        }
    }

    /// The command adds up the counts of equal findings.
    pub fn write_counts(&mut self) {
        let mut lines = Vec::new();
        for (line, repeats) in self
            .findings
            .values_mut()
            .filter(|(_, repeats)| *repeats > 0)
        {
            line["count"] = std::mem::take(repeats).into();
            lines.push(line.clone());
        }
        lines.iter().for_each(|line| self.write(line));
    }

    /// The file is not kept open, since a program may close any descriptor.
    fn write(&self, line: &Value) {
        let path = self.directory.join(std::process::id().to_string());
        let file = OpenOptions::new().create(true).append(true).open(path);
        if let Err(cause) = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()))
        {
            eprintln!("omptarget check: cannot record this finding ({cause}): {line}");
        }
    }
}
