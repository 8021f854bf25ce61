//! Merges what each process has found, and writes it as text or as JSON.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use serde_json::{Value, json};

const FINDINGS_SHOWN: usize = 20;

#[derive(Default)]
pub struct Report {
    /// In the order in which they were made, with the fields of the JSON report.
    findings: Vec<Value>,
    not_checked: BTreeSet<String>,
    has_seen_constructs: bool,
}

impl Report {
    /// Each process's file has a line of JSON for each finding, and a string for each limit.
    pub fn read(directory: &Path) -> Result<Self> {
        let mut report = Self::default();
        let mut files: Vec<_> = fs::read_dir(directory)?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<_>>()?;
        files.sort();
        for file in files {
            let bytes =
                fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            report.has_seen_constructs = true;
            // A process that was killed may have left half a line.
            for line in serde_json::Deserializer::from_slice(&bytes)
                .into_iter()
                .map_while(Result::ok)
            {
                match line {
                    Value::String(limit) => report
                        .not_checked
                        .extend(Some(limit).filter(|limit| !limit.is_empty())),
                    finding => report.add(finding),
                }
            }
        }
        // A process takes a finding back with a negative count.
        report
            .findings
            .retain(|finding| finding["count"].as_i64() > Some(0));
        Ok(report)
    }

    fn add(&mut self, finding: Value) {
        let lines = |finding: &Value| -> BTreeSet<_> {
            accesses(finding)
                .map(|access| (access["file"].to_string(), access["line"].as_u64()))
                .collect()
        };
        let is_repeat = |other: &&mut Value| {
            ["kind", "variable"]
                .iter()
                .all(|field| other[field] == finding[field])
                && lines(other) == lines(&finding)
        };
        let count = |finding: &Value| finding["count"].as_i64().unwrap_or(0);
        match self.findings.iter_mut().find(is_repeat) {
            Some(first) => first["count"] = (count(first) + count(&finding)).into(),
            None => self.findings.push(finding),
        }
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn text(&self, status: ExitStatus) -> String {
        let mut lines = Vec::new();
        for finding in self.findings.iter().take(FINDINGS_SHOWN) {
            lines.push(String::new());
            lines.extend(describe(finding));
        }
        lines.push(String::new());
        let mut summary = match self.findings.len() {
            0 if !self.has_seen_constructs => "nothing was offloaded through this runtime".into(),
            0 => "no findings".into(),
            1 => "1 finding".into(),
            all @ ..=FINDINGS_SHOWN => format!("{all} findings"),
            all => format!("{all} findings, of which --json lists the rest"),
        };
        if !status.success() {
            summary += &format!("; the program ended with {status}");
        }
        lines.push(format!("omptarget check: {summary}."));
        lines.extend(
            self.not_checked
                .iter()
                .map(|limit| format!("  not checked: {limit}")),
        );
        // A program's names must not steer the terminal.
        lines
            .iter()
            .map(|line| line.replace(char::is_control, "\u{fffd}") + "\n")
            .collect()
    }

    /// Users store it: fields may be added, but never changed or removed.
    pub fn json(&self, command: &Command, status: ExitStatus) -> Value {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        json!({
            "version": 1,
            "command": words.map(|word| word.to_string_lossy()).collect::<Value>(),
            "exit_status": status.code(),
            "signal": status.signal(),
            "findings": self.findings,
            "not_checked": Vec::from_iter(&self.not_checked),
        })
    }
}

fn accesses(finding: &Value) -> impl Iterator<Item = &Value> {
    finding["accesses"].as_array().into_iter().flatten()
}

/// The path from the current directory, if it lies below that.
fn near(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let file = Path::new(file);
    file.strip_prefix(here)
        .unwrap_or(file)
        .display()
        .to_string()
}

fn describe(finding: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines = vec![format!(
        "{}: {}",
        text(&finding["kind"]),
        text(&finding["description"])
    )];
    let place = match (finding["element"].as_i64(), finding["byte"].as_i64()) {
        (Some(element), Some(byte)) => Some(format!("element {element} (byte {byte})")),
        (_, byte) => byte.map(|byte| format!("byte {byte}")),
    };
    let repeats = finding["count"].as_u64().filter(|&count| count > 1);
    lines.extend(match (place, repeats) {
        (Some(place), Some(count)) => Some(format!("  seen {count} times, first at {place}")),
        (Some(place), None) => Some(format!("  at {place}")),
        (None, count) => count.map(|count| format!("  seen {count} times")),
    });
    for access in accesses(finding).filter(|access| !access["file"].is_null()) {
        lines.push(format!(
            "  {} at {}:{}",
            text(&access["what"]),
            near(&text(&access["file"])),
            access["line"]
        ));
    }
    lines.push(format!("  fix: {}", text(&finding["fix"])));
    lines
}
