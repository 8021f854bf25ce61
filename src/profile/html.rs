//! The report as one page, with no script and no other file.

use std::io::{self, Write};

use anyhow::Result;
use omptarget_record::Kind;

use super::journal::Journals;
use super::summary::Summary;
use super::timeline::{Bar, COLUMNS, Timeline, Track};
use super::variables::{self, Variable};
use super::{text, units};

const MOST_ROWS: usize = 64;
const MOST_TABLE_ROWS: usize = 1000;
/// In the pictures' own units, of which a column of the timeline is one.
const LABEL_WIDTH: usize = 240;
const ROW_HEIGHT: usize = 24;
const AXIS_HEIGHT: usize = 22;
const MEMORY_HEIGHT: usize = 80;

pub fn write(summary: &Summary, journals: &Journals, out: &mut dyn Write) -> Result<()> {
    let (command, style) = (
        escape(&summary.run.command.join(" ")),
        include_str!("page.css"),
    );
    writeln!(
        out,
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content='width=device-width'>\n\
         <title>Profile of {command}</title>\n<style>\n{style}</style>\n\
         <h1>Profile of <code>{command}</code></h1>"
    )?;
    for line in text::overview(summary) {
        writeln!(out, "<p>{}</p>", escape(&line))?;
    }
    if let Some(activity) = summary.activity.clone() {
        let timeline = Timeline::of(journals, activity)?;
        write_timeline(out, &timeline)?;
        write_memory(out, &timeline)?;
        write_findings(out, summary)?;
    }
    let kernels = summary.kernels.iter().map(text::kernel_row);
    write_table(out, "Kernels", text::KERNEL_HEADING, kernels)?;
    let transfers = summary.transfers.iter().map(text::transfer_row);
    Ok(write_table(
        out,
        "Transfers",
        text::TRANSFER_HEADING,
        transfers,
    )?)
}

/// For text between tags. Nothing of the program's goes into an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn write_table<const N: usize>(
    out: &mut dyn Write,
    title: &str,
    heading: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> io::Result<()> {
    if rows.len() == 0 {
        return Ok(());
    }
    writeln!(out, "<h2>{title}</h2>")?;
    write_rows(
        out,
        heading,
        rows.map(|cells| cells.map(|cell| escape(&cell))),
    )
}

/// The cells are markup.
fn write_rows<const N: usize>(
    out: &mut dyn Write,
    heading: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> io::Result<()> {
    let count = rows.len();
    writeln!(out, "<table>\n<tr><th>{}", heading.join("<th>"))?;
    for cells in rows.take(MOST_TABLE_ROWS) {
        writeln!(out, "<tr><td>{}", cells.join("<td>"))?;
    }
    writeln!(out, "</table>")?;
    write_remainder(out, count, MOST_TABLE_ROWS, "--json")
}

fn write_remainder(
    out: &mut dyn Write,
    count: usize,
    shown: usize,
    option: &str,
) -> io::Result<()> {
    match count.saturating_sub(shown) {
        0 => Ok(()),
        more => writeln!(
            out,
            "<p><small>And {more} more, which {option} has.</small></p>"
        ),
    }
}

fn write_findings(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    writeln!(out, "<h2>Findings</h2>")?;
    if summary.findings.is_empty() {
        return writeln!(out, "<p>No findings.</p>");
    }
    if let Some(directive) = text::enclosing_directive(summary) {
        let (lead, directive) = (text::ENCLOSING_LEAD, escape(&directive));
        writeln!(out, "<p>{lead} <code>{directive}</code></p>")?;
    }
    let cells = |variable: &Variable| {
        let symptoms = variable.symptoms.iter().map(|symptom| {
            let class = match symptom.problem.is_likely_bug() {
                true => " class=bug",
                false => "",
            };
            format!(
                "<b{class}>{}</b> <small>{}</small>",
                symptom.problem.name(),
                escape(&text::occurrences(symptom))
            )
        });
        let quoted = variable.fix.split('`').enumerate();
        let fix = quoted.map(|(index, part)| match index % 2 {
            0 => escape(part),
            _ => format!("<code>{}</code>", escape(part)),
        });
        [
            format!(
                "<code>{}</code><br><small>{}</small>",
                escape(&variable.name),
                text::cost(variable)
            ),
            symptoms.collect::<Vec<_>>().join("<br>"),
            fix.collect(),
        ]
    };
    write_rows(
        out,
        ["variable and cost", "findings", "fix"],
        variables::of(&summary.findings).iter().map(cells),
    )
}

/// Opens a picture, with the time axis under `height`.
fn begin_picture(
    out: &mut dyn Write,
    title: &str,
    height: usize,
    timeline: &Timeline,
) -> io::Result<()> {
    const TICKS: usize = 4;
    let (width, whole) = (LABEL_WIDTH + COLUMNS + 1, height + AXIS_HEIGHT);
    writeln!(
        out,
        "<h2>{title}</h2>\n<svg role=img aria-label='{title}' viewBox='-{LABEL_WIDTH} 0 {width} {whole}'>"
    )?;
    for tick in 0..=TICKS {
        let (x, y) = (COLUMNS * tick / TICKS, whole - 6);
        let time =
            units::time((timeline.time.end - timeline.time.start) * tick as u64 / TICKS as u64);
        let anchor = if tick == TICKS { "end" } else { "middle" };
        writeln!(
            out,
            "<line x1={x} x2={x} y2={height} /><text x={x} y={y} text-anchor={anchor}>{time}</text>"
        )?;
    }
    Ok(())
}

fn write_label(out: &mut dyn Write, top: usize, label: &str) -> io::Result<()> {
    writeln!(
        out,
        "<text x=-8 y={} text-anchor=end>{label}</text>",
        top + 16
    )
}

/// Names a row's process, if there are several.
fn process_prefix(timeline: &Timeline, process: u32) -> String {
    match timeline.rows.keys().all(|&(other, ..)| other == process) {
        true => String::new(),
        false => format!("{process}: "),
    }
}

fn write_timeline(out: &mut dyn Write, timeline: &Timeline) -> io::Result<()> {
    begin_picture(
        out,
        "Timeline",
        timeline.rows.len().min(MOST_ROWS) * ROW_HEIGHT,
        timeline,
    )?;
    for (index, (&(process, track, kind), bars)) in timeline.rows.iter().take(MOST_ROWS).enumerate()
    {
        let (class, what) = match kind {
            Kind::Construct => ("construct", "constructs"),
            Kind::Kernel => ("kernel", "kernels"),
            Kind::ToDevice => ("to", "to"),
            Kind::FromDevice => ("from", "from"),
            _ => ("copy", "copies"),
        };
        let track = match track {
            Track::Thread(id) => format!("host thread {id}"),
            Track::Stream(device, stream) => format!("device {device} stream {stream}"),
        };
        let top = index * ROW_HEIGHT;
        write_label(
            out,
            top,
            &format!("{}{track}, {what}", process_prefix(timeline, process)),
        )?;
        writeln!(out, "<g class={class}>")?;
        for Bar {
            time,
            busy,
            count,
            label,
        } in bars
        {
            let x = timeline.column(time.start);
            let width = (timeline.column(time.end) - x).max(0.6);
            // A run of events is as pale as it is idle.
            let opacity = (*busy as f64 / (time.end - time.start).max(1) as f64).clamp(0.3, 1.0);
            let others = match count - 1 {
                0 => String::new(),
                others => format!(" and {others} more"),
            };
            writeln!(
                out,
                "<rect x={x:.1} y={} width={width:.1} height=16 opacity={opacity:.2}><title>{}{others}: {}</title></rect>",
                top + 4,
                escape(label),
                units::time(*busy)
            )?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")?;
    write_remainder(out, timeline.rows.len(), MOST_ROWS, "--trace")
}

fn write_memory(out: &mut dyn Write, timeline: &Timeline) -> io::Result<()> {
    if timeline.memory.is_empty() {
        return Ok(());
    }
    begin_picture(
        out,
        "Device memory",
        timeline.memory.len().min(MOST_ROWS) * MEMORY_HEIGHT,
        timeline,
    )?;
    for (index, (&(process, device), memory)) in timeline.memory.iter().take(MOST_ROWS).enumerate()
    {
        let (top, peak) = (
            index * MEMORY_HEIGHT,
            memory.peaks.iter().copied().max().unwrap_or(0),
        );
        let prefix = process_prefix(timeline, process);
        write_label(
            out,
            top,
            &format!("{prefix}device {device}, up to {}", units::bytes(peak)),
        )?;
        let bottom = top + MEMORY_HEIGHT;
        write!(out, "<path class=memory d='M0 {bottom}")?;
        for run in memory.peaks.chunk_by(PartialEq::eq) {
            let height = run[0] as f64 / peak.max(1) as f64 * (MEMORY_HEIGHT - 10) as f64;
            write!(out, "V{:.1}h{}", bottom as f64 - height, run.len())?;
        }
        writeln!(out, "V{bottom}z' />")?;
    }
    writeln!(out, "</svg>")?;
    write_remainder(out, timeline.memory.len(), MOST_ROWS, "--trace")
}
