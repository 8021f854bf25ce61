//! Reduces any number of records to what a picture of fixed width can show.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use omptarget_record::{Kind, Record};

use super::journal::{Journals, Texts};
use super::summary::bytes_in_use_after;

pub const COLUMNS: usize = 960;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    Thread(u32),
    /// The device, and its stream.
    Stream(u8, u32),
}

/// One event, or a run of events that are too close to tell apart.
pub struct Bar {
    pub time: Range<u64>,
    pub busy: u64,
    pub count: u64,
    /// Of the first event.
    pub label: String,
}

pub struct Timeline {
    pub time: Range<u64>,
    /// By process, track and kind of event.
    pub rows: BTreeMap<(u32, Track, Kind), Vec<Bar>>,
    /// By process and device: the most bytes in use during each column.
    pub memory: BTreeMap<(u32, u8), Memory>,
}

#[derive(Default)]
pub struct Memory {
    pub peaks: Vec<u64>,
    in_use: u64,
}

impl Timeline {
    pub fn of(journals: &Journals, time: Range<u64>) -> Result<Self> {
        let mut timeline = Self {
            time,
            rows: BTreeMap::new(),
            memory: BTreeMap::new(),
        };
        for journal in journals.iter() {
            let mut process = 0;
            journal.read_records(|record, texts| match record.kind {
                Kind::Process => process = record.track,
                Kind::Allocated | Kind::Freed => timeline.add_memory(process, record),
                Kind::Construct
                | Kind::Kernel
                | Kind::ToDevice
                | Kind::FromDevice
                | Kind::OnDevice => {
                    timeline.add_bar(process, record, texts);
                }
                _ => {}
            })?;
        }
        for memory in timeline.memory.values_mut() {
            memory.peaks.resize(COLUMNS, memory.in_use);
        }
        Ok(timeline)
    }

    pub fn column(&self, time: u64) -> f64 {
        let length = (self.time.end - self.time.start).max(1);
        time.saturating_sub(self.time.start) as f64 * COLUMNS as f64 / length as f64
    }

    fn add_memory(&mut self, process: u32, record: &Record) {
        let column = (self.column(record.start + record.duration) as usize).min(COLUMNS - 1);
        let Memory { peaks, in_use } = self.memory.entry((process, record.device)).or_default();
        peaks.resize(peaks.len().max(column + 1), *in_use);
        *in_use = bytes_in_use_after(*in_use, record);
        peaks[column] = peaks[column].max(*in_use);
    }

    fn add_bar(&mut self, process: u32, record: &Record, texts: &Texts) {
        let track = match record.is_on_stream {
            true => Track::Stream(record.device, record.track),
            false => Track::Thread(record.track),
        };
        let two_columns = 2 * (self.time.end - self.time.start) / COLUMNS as u64;
        let time = record.start..record.start + record.duration;
        let bars = self.rows.entry((process, track, record.kind)).or_default();
        match bars.last_mut() {
            Some(bar) if time.end <= bar.time.start + two_columns => {
                bar.time.end = bar.time.end.max(time.end);
                bar.busy += record.duration;
                bar.count += 1;
            }
            _ => {
                let name = texts.get(record.name);
                let name = match record.kind {
                    Kind::Construct => record.context.name(),
                    _ => name.as_deref().unwrap_or("(unnamed)"),
                };
                let label = texts
                    .get(record.site)
                    .map_or(name.into(), |site| format!("{name} at {site}"));
                bars.push(Bar {
                    time,
                    busy: record.duration,
                    count: 1,
                    label,
                });
            }
        }
    }
}
