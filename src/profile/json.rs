//! The report as JSON. Users store it: fields may be added, but never changed or removed.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use super::summary::{Subject, Summary, Total};

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let devices = summary.devices.iter().map(|device| {
        json!({
            "process": device.process,
            "number": device.number,
            "architecture": device.architecture.as_deref(),
            "peak_bytes": device.peak_bytes,
        })
    });
    let kernels = summary.kernels.iter().map(|(subject, total)| {
        located(subject, total, json!({"function": subject.name.as_deref()}))
    });
    let transfers = summary.transfers.iter().map(|(subject, total)| {
        let fields = json!({
            "variable": subject.name.as_deref(),
            "direction": subject.direction(),
            "bytes": total.bytes,
            "bytes_per_second": total.bytes_per_second(),
        });
        located(subject, total, fields)
    });
    let findings = summary.findings.iter().map(|finding| {
        let fields = json!({
            "kind": finding.problem.name(),
            "variable": finding.subject.name.as_deref(),
            "direction": finding.subject.direction(),
            "bytes": finding.cost.bytes,
            "description": finding.advice.what,
            "fix": finding.advice.fix,
            "clause": finding.advice.clause,
        });
        located(&finding.subject, &finding.cost, fields)
    });
    let report = json!({
        "version": 1,
        "command": summary.run.command,
        "seconds": seconds(summary.run.nanoseconds),
        "exit_status": summary.run.status.code(),
        "signal": summary.run.status.signal(),
        "simulated": summary.run.is_simulated,
        "devices": devices.collect::<Value>(),
        "kernels": kernels.collect::<Value>(),
        "transfers": transfers.collect::<Value>(),
        "findings": findings.collect::<Value>(),
        "regions_that_can_run_ahead": summary.unseen_regions,
    });
    writeln!(out, "{report:#}")
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// Adds the fields that every row has.
fn located(subject: &Subject, total: &Total, mut row: Value) -> Value {
    let (file, line) = subject
        .site
        .as_deref()
        .and_then(|site| site.rsplit_once(':'))
        .unzip();
    // A site without debug information is `function():line`.
    row["file"] = file.filter(|file| !file.ends_with("()")).into();
    row["line"] = line.and_then(|line| line.parse::<u32>().ok()).into();
    row["count"] = total.count.into();
    row["seconds"] = seconds(total.nanoseconds).into();
    row
}
