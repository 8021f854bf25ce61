//! The report as one screen, and the wording that the page shares with it.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;

use super::summary::{Subject, Summary, Total};
use super::units::{bytes, count, time};
use super::variables::{self, Symptom, Variable};
use crate::table;

const ROWS_SHOWN: usize = 5;
const VARIABLES_SHOWN: usize = 5;

pub const ENCLOSING_LEAD: &str =
    "To keep what is mapped on every step on the device, on the terms of each fix:";

pub const KERNEL_HEADING: [&str; 5] = ["time", "count", "each", "kernel", "line"];
pub const TRANSFER_HEADING: [&str; 7] = [
    "time",
    "count",
    "bytes",
    "bandwidth",
    "way",
    "variable",
    "line",
];

pub fn write(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    let mut report = Vec::new();
    writeln!(
        report,
        "\nProfile of {}",
        inert(summary.run.command.join(" "))
    )?;
    for line in overview(summary) {
        writeln!(report, "  {}", inert(line))?;
    }
    write_table(
        &mut report,
        "Kernels",
        KERNEL_HEADING,
        &summary.kernels,
        kernel_row,
    )?;
    write_table(
        &mut report,
        "Transfers",
        TRANSFER_HEADING,
        &summary.transfers,
        transfer_row,
    )?;
    if !summary.devices.is_empty() {
        write_findings(&mut report, summary)?;
    }
    // In one piece, since other ranks share the terminal.
    out.write_all(&report)
}

/// A program's names must not steer the terminal.
fn inert(text: String) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn write_table<const N: usize>(
    out: &mut impl Write,
    title: &str,
    heading: [&str; N],
    rows: &[(Subject, Total)],
    cells: fn(&(Subject, Total)) -> [String; N],
) -> io::Result<()> {
    match rows.len() {
        0 => return Ok(()),
        1..=ROWS_SHOWN => writeln!(out, "\n{title}")?,
        all => writeln!(out, "\n{title} (the top {ROWS_SHOWN} of {all})")?,
    }
    let shown: Vec<_> = rows
        .iter()
        .take(ROWS_SHOWN)
        .map(|row| cells(row).map(inert))
        .collect();
    table::write(out, "  ", heading, &shown)
}

fn write_findings(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    if summary.findings.is_empty() {
        return writeln!(out, "\nNo findings.");
    }
    writeln!(out, "\nFindings")?;
    let variables = variables::of(&summary.findings);
    // Likely bugs cost no time, but must not fall off the screen.
    let (bugs, waste): (Vec<_>, Vec<_>) = variables.iter().partition(|it| it.has_likely_bug);
    let shown = [waste, bugs].map(|list| list.into_iter().take(VARIABLES_SHOWN));
    let mut left = variables.len();
    for variable in shown.into_iter().flatten() {
        let details = (variable.symptoms.iter())
            .map(|symptom| format!("{}: {}", symptom.problem.name(), occurrences(symptom)))
            .chain([
                format!("cost: {}", cost(variable)),
                format!("fix:  {}", variable.fix),
            ]);
        writeln!(out, "  {}", inert(variable.name.clone()))?;
        for line in details {
            writeln!(out, "    {}", inert(line))?;
        }
        left -= 1;
    }
    if left > 0 {
        writeln!(out, "  and {left} more, which --json and --html list")?;
    }
    if let Some(directive) = enclosing_directive(summary) {
        writeln!(out, "\n{ENCLOSING_LEAD}\n  {}", inert(directive))?;
    }
    Ok(())
}

pub fn overview(summary: &Summary) -> Vec<String> {
    let run = &summary.run;
    let mut lines = vec![match (run.status.code(), run.status.signal()) {
        (Some(0), _) => format!("Ran for {}.", time(run.nanoseconds)),
        (Some(code), _) => format!(
            "Ran for {}, and exited with status {code}.",
            time(run.nanoseconds)
        ),
        (_, signal) => format!(
            "Ran for {}, until signal {} ended it.",
            time(run.nanoseconds),
            signal.unwrap_or(0)
        ),
    }];
    let Some(fullest) = summary
        .devices
        .iter()
        .max_by_key(|device| device.peak_bytes)
    else {
        lines.push(
            "Nothing was offloaded through this runtime. `omptarget info` lists the devices."
                .into(),
        );
        return lines;
    };
    let (kernels, transfers) = (
        Summary::total(&summary.kernels),
        Summary::total(&summary.transfers),
    );
    lines[0] += &format!(
        " Kernels: {} in {}. Transfers: {} for {}.",
        time(kernels.nanoseconds),
        count(kernels.count, "launch"),
        time(transfers.nanoseconds),
        bytes(transfers.bytes),
    );
    let among = match summary.devices.len() {
        1 => String::new(),
        all => format!(", the fullest of {all}"),
    };
    let architecture = fullest.architecture.as_deref().unwrap_or("unknown");
    lines.push(format!(
        "Peak device memory: {} on device {} ({architecture}){among}.",
        bytes(fullest.peak_bytes),
        fullest.number
    ));
    if run.is_simulated {
        lines.push(
            "Times on a simulated GPU say nothing about a real one; counts and bytes hold.".into(),
        );
    }
    if is_worth_running_ahead(summary, kernels) {
        lines.push(format!(
            "The host cannot see the work of {} of the {}. With --run-ahead they do not wait for their kernels, except in a profile.",
            summary.unseen_regions,
            count(kernels.count, "region"),
        ));
    }
    let subjects = || {
        summary
            .transfers
            .iter()
            .chain(&summary.kernels)
            .map(|(subject, _)| subject)
    };
    if subjects().any(|subject| {
        subject
            .site
            .as_deref()
            .is_some_and(|site| site.contains("():"))
    }) {
        lines.push("Build with -g or -gline-tables-only to see variables and files.".into());
    }
    lines
}

/// Whether the waits that it saves would be a twentieth of the kernels' time. A simulator's times
/// cannot tell.
fn is_worth_running_ahead(summary: &Summary, kernels: Total) -> bool {
    /// As seen on an H200.
    const NANOSECONDS_SAVED: u64 = 7000;
    const FEWEST_REGIONS: u64 = 10;
    let saved = summary.unseen_regions * NANOSECONDS_SAVED;
    summary.unseen_regions >= FEWEST_REGIONS
        && (summary.run.is_simulated || 20 * saved >= kernels.nanoseconds)
}

pub fn kernel_row((subject, total): &(Subject, Total)) -> [String; 5] {
    [
        time(total.nanoseconds),
        total.count.to_string(),
        time(total.nanoseconds / total.count),
        subject.name(),
        subject.site().into(),
    ]
}

pub fn transfer_row((subject, total): &(Subject, Total)) -> [String; 7] {
    [
        time(total.nanoseconds),
        total.count.to_string(),
        bytes(total.bytes),
        total
            .bytes_per_second()
            .map_or("-".into(), |rate| bytes(rate as u64) + "/s"),
        subject.direction().unwrap_or_default().into(),
        subject.name(),
        subject.site().into(),
    ]
}

pub fn occurrences(symptom: &Symptom) -> String {
    let sites = Vec::from_iter(symptom.sites.iter().map(String::as_str)).join(" and ");
    let times = count(symptom.count, "time");
    format!("{times} at {sites}, {}", symptom.what)
}

pub fn cost(variable: &Variable) -> String {
    let Total { nanoseconds, .. } = variable.waste;
    let waste = format!("{}, {}", time(nanoseconds), bytes(variable.waste.bytes));
    match (variable.has_likely_bug, variable.waste.count) {
        (true, 0) => "probably a bug".into(),
        (true, _) => format!("{waste}; probably a bug"),
        (false, _) => waste,
    }
}

/// One directive with the clauses of all the findings that call for one, alike in every run.
pub fn enclosing_directive(summary: &Summary) -> Option<String> {
    let findings = summary.findings.iter();
    let usable =
        findings.filter(|it| it.advice.is_for_enclosing_region && it.subject.name.is_some());
    let mut clauses = variables::distinct(usable.filter_map(|it| it.advice.clause.as_deref()));
    clauses.sort_unstable();
    (!clauses.is_empty()).then(|| format!("target data {}", clauses.join(" ")))
}
