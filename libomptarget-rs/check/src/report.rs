//! Writes findings for the command, a line of JSON each, as they are made: the program may crash next.

use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::io::Write;
use std::mem::replace;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::findings::{Finding, Kind};
use crate::places::{Place, Places};

#[derive(Clone, Copy, PartialEq)]
pub struct FindingId(usize);

/// See [`crate::moves`].
#[derive(PartialEq)]
enum Standing {
    Open,
    Aside,
    Confirmed,
}

struct Entry {
    line: Value,
    count: i64,
    written_count: i64,
    standing: Standing,
}

pub struct Report {
    pub places: Places,
    directory: PathBuf,
    findings: Vec<Entry>,
    ids: FxHashMap<(Kind, String, [Place; 2]), FindingId>,
    limits: BTreeSet<String>,
}

impl Report {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            places: Places::default(),
            directory,
            findings: Vec::new(),
            ids: FxHashMap::default(),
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
    ) -> FindingId {
        if let Some(&id) = self.ids.get(&(kind, variable.into(), places)) {
            self.findings[id.0].count += 1;
            return id;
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
        });
        let id = FindingId(self.findings.len());
        self.ids.insert((kind, variable.into(), places), id);
        self.findings.push(Entry {
            line,
            count: 1,
            written_count: 0,
            standing: Standing::Open,
        });
        self.write_count(id, 1);
        id
    }

    /// Takes the finding back, unless it has been confirmed.
    pub fn set_aside(&mut self, id: FindingId) {
        if self.findings[id.0].standing == Standing::Open {
            self.findings[id.0].standing = Standing::Aside;
            self.write_count(id, 0);
        }
    }

    pub fn confirm(&mut self, id: FindingId) {
        if replace(&mut self.findings[id.0].standing, Standing::Confirmed) == Standing::Aside {
            self.write_count(id, self.findings[id.0].count);
        }
    }

    /// Says, once, what could not be checked.
    pub fn add_limit(&mut self, text: &str) {
        if !self.limits.contains(text) {
            self.limits.insert(text.into());
            self.write(&text.into());
        }
    }

    pub fn write_counts(&mut self) {
        for index in 0..self.findings.len() {
            if self.findings[index].standing != Standing::Aside {
                self.write_count(FindingId(index), self.findings[index].count);
            }
        }
    }

    /// The command adds up the counts of equal findings, so this writes the difference.
    fn write_count(&mut self, id: FindingId, count: i64) {
        let entry = &mut self.findings[id.0];
        let change = count - replace(&mut entry.written_count, count);
        if change != 0 {
            entry.line["count"] = change.into();
            self.write(&self.findings[id.0].line);
        }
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
