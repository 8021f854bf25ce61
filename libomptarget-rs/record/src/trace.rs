//! Records as Chrome's trace events, which Perfetto opens. `docs/internals/formats.md` has the format.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::{Kind, Record, TextId};

/// Each event starts with a comma, so the file is whole JSON wherever the tail is put.
pub const HEAD: &str = r#"{"version":1,"displayTimeUnit":"ns","traceEvents":[
{"ph":"M","name":"version","pid":0,"args":{"version":1}}"#;
pub const TAIL: &str = "\n]}\n";

/// Above any thread id, of which Linux has at most 2^22.
const FIRST_STREAM_TRACK: u32 = 10_000_000;
const TRACKS_PER_DEVICE: u32 = 10_000;

/// A program that keeps starting threads would otherwise add openings for ever.
const MOST_OPENINGS: usize = 4096;

/// All that an event's opening says: its kind, context, device and track, its site and its name.
#[derive(PartialEq, Eq, Hash)]
struct Subject(u64, u64);

impl Subject {
    #[inline(always)]
    fn of(record: &Record) -> Self {
        let [.., texts, tags] = record.words();
        Self(tags, texts)
    }
}

/// Encodes one process's records.
#[derive(Default)]
pub struct Encoder {
    process: u32,
    texts: Vec<String>,
    named_tracks: FxHashSet<u32>,
    /// Events up to their first figure. Few differ, and making one takes far longer than a copy.
    openings: FxHashMap<Subject, Box<[u8]>>,
    bytes_in_use: FxHashMap<u8, u64>,
    /// The latest event's, and its digits.
    millisecond: (u64, String),
    out: Vec<u8>,
}

impl Encoder {
    /// Takes the next [`TextId`]'s text.
    pub fn define(&mut self, text: &str) {
        self.texts.push(text.into());
    }

    /// The record's events, of which there may be none.
    #[inline(always)]
    pub fn encode(&mut self, record: &Record) -> &[u8] {
        self.out.clear();
        match record.kind {
            Kind::Process => self.name_process(record.track, record.name),
            Kind::Construct => self.put_slice(record, None),
            Kind::Kernel | Kind::ToDevice | Kind::FromDevice | Kind::OnDevice | Kind::Skipped => {
                self.put_slice(record, Some(record.bytes));
            }
            Kind::Allocated | Kind::Freed => self.count_memory(record),
            _ => {}
        }
        &self.out
    }

    /// The same, followed by [`TAIL`] if there are any.
    #[inline(always)]
    pub fn encode_as_last(&mut self, record: &Record) -> &[u8] {
        if !self.encode(record).is_empty() {
            self.put(TAIL);
        }
        &self.out
    }

    #[inline(always)]
    fn put_slice(&mut self, record: &Record, amount: Option<u64>) {
        self.put_opening(record);
        amount
            .into_iter()
            .for_each(|amount| self.put_number(amount));
        self.put_start(record.start);
        self.put(r#","dur":"#);
        self.put_microseconds(record.duration);
        self.put("}");
    }

    #[inline(always)]
    fn count_memory(&mut self, record: &Record) {
        let total = self.bytes_in_use.entry(record.device).or_default();
        *total = match record.kind {
            Kind::Allocated => *total + record.bytes,
            // A forked child frees what its parent allocated.
            _ => total.saturating_sub(record.bytes),
        };
        let total = *total;
        self.put_opening(&Record {
            kind: Kind::Allocated,
            device: record.device,
            ..Record::default()
        });
        self.put_number(total);
        self.put_start(record.start + record.duration);
        self.put("}");
    }

    #[inline(always)]
    fn put_opening(&mut self, record: &Record) {
        match self.openings.get(&Subject::of(record)) {
            Some(opening) => self.out.extend_from_slice(opening),
            None => self.put_new_opening(*record),
        }
    }

    #[cold]
    fn put_new_opening(&mut self, record: Record) {
        let device = record.device;
        let fields = match record.kind {
            Kind::Allocated => {
                format!(r#""ph":"C","name":"memory of device {device}","args":{{"bytes":"#)
            }
            _ => self.fields_of_slice(&record),
        };
        let opening = format!(",\n{{\"pid\":{},{fields}", self.process);
        self.put(&opening);
        if self.openings.len() == MOST_OPENINGS {
            self.openings.clear();
        }
        (self.openings).insert(Subject::of(&record), opening.into_bytes().into());
    }

    /// Leaves `args` open, with the key of its amount if it has one.
    fn fields_of_slice(&mut self, record: &Record) -> String {
        const BYTES: &str = r#","bytes":"#;
        let (track, device) = (self.track_of(record), record.device);
        let text = self.text(record.name);
        let (category, name, amount) = match record.kind {
            Kind::Construct => ("construct", record.context.name().into(), ""),
            Kind::Kernel => ("kernel", text.into(), r#","teams":"#),
            Kind::ToDevice => ("transfer", format!("to {text}"), BYTES),
            Kind::FromDevice => ("transfer", format!("from {text}"), BYTES),
            Kind::OnDevice => ("transfer", format!("device to device {text}"), BYTES),
            _ => ("skipped", format!("not mapped: {text}"), BYTES),
        };
        let site = match record.site {
            0 => String::new(),
            site => format!(r#","at":{}"#, json!(self.text(site))),
        };
        format!(
            r#""ph":"X","name":{},"cat":"{category}","tid":{track},"args":{{"device":{device}{site}{amount}"#,
            json!(name)
        )
    }

    fn track_of(&mut self, record: &Record) -> u32 {
        let Record { device, track, .. } = *record;
        let (id, name) = match record.is_on_stream {
            true => (
                FIRST_STREAM_TRACK + u32::from(device) * TRACKS_PER_DEVICE + track,
                format!("device {device} stream {track}"),
            ),
            false => (track, "host thread".into()),
        };
        if self.named_tracks.insert(id) {
            self.put_name(json!({"name": "thread_name", "tid": id, "args": {"name": name}}));
        }
        id
    }

    #[cold]
    fn name_process(&mut self, process: u32, name: TextId) {
        self.process = process;
        self.put_name(json!({"name": "process_name", "args": {"name": self.text(name)}}));
    }

    fn put_name(&mut self, mut event: Value) {
        (event["ph"], event["pid"]) = ("M".into(), self.process.into());
        self.put(&format!(",\n{event}"));
    }

    fn text(&self, id: TextId) -> &str {
        let text = self.texts.get((id as usize).wrapping_sub(1));
        text.map_or("(unnamed)", String::as_str)
    }

    #[inline(always)]
    fn put(&mut self, json: &str) {
        self.out.extend_from_slice(json.as_bytes());
    }

    #[inline(always)]
    fn put_number(&mut self, number: u64) {
        match number {
            0..10 => self.out.push(b'0' + number as u8),
            _ => self.put(itoa::Buffer::new().format(number)),
        }
    }

    /// Closes `args`. Thousands of events can share all but the last digits of their times.
    #[inline(always)]
    fn put_start(&mut self, nanoseconds: u64) {
        self.put(r#"},"ts":"#);
        let (millisecond, rest) = (nanoseconds / 1_000_000, nanoseconds % 1_000_000);
        if millisecond == 0 {
            return self.put_microseconds(rest);
        }
        if millisecond != self.millisecond.0 {
            self.millisecond = (millisecond, millisecond.to_string());
        }
        self.out.extend_from_slice(self.millisecond.1.as_bytes());
        self.out.extend_from_slice(&thousandths(rest / 1000)[1..]);
        self.out.extend_from_slice(thousandths(rest));
    }

    #[inline(always)]
    fn put_microseconds(&mut self, nanoseconds: u64) {
        self.put_number(nanoseconds / 1000);
        self.out.extend_from_slice(thousandths(nanoseconds));
    }
}

/// A point and the number's last three digits.
#[inline(always)]
fn thousandths(number: u64) -> &'static [u8; 4] {
    static ALL: [[u8; 4]; 1000] = {
        let (mut all, mut n) = ([*b".000"; 1000], 0);
        while n < 1000 {
            all[n] = [
                b'.',
                b'0' + (n / 100) as u8,
                b'0' + (n / 10 % 10) as u8,
                b'0' + (n % 10) as u8,
            ];
            n += 1;
        }
        all
    };
    &ALL[(number % 1000) as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_every_digit_and_names_stay_text() {
        let name = "a\"},\\\n é";
        let mut encoder = Encoder::default();
        encoder.define(name);
        for start in [
            0,
            7,
            999_999,
            1_000_000,
            1_000_042,
            5_001_002_003,
            5_001_999_999,
            1_000_042,
        ] {
            let record = Record {
                kind: Kind::ToDevice,
                name: 1,
                site: 1,
                start,
                duration: start / 3,
                bytes: start / 2,
                ..Record::default()
            };
            let text = [HEAD.as_bytes(), encoder.encode_as_last(&record)].concat();
            let trace: Value = serde_json::from_slice(&text).unwrap();
            let expected = json!({
                "ph": "X", "cat": "transfer", "name": format!("to {name}"), "pid": 0, "tid": 0,
                "ts": start as f64 / 1e3, "dur": (start / 3) as f64 / 1e3,
                "args": {"device": 0, "at": name, "bytes": start / 2},
            });
            assert_eq!(
                trace["traceEvents"].as_array().unwrap().last(),
                Some(&expected)
            );
        }
    }
}
