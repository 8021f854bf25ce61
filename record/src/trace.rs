//! Records as Chrome's trace events, which Perfetto opens. `docs/profiling.md` has the format.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Kind, Record, TextId};

/// Each event starts with a comma, so the file is whole JSON wherever the tail is put.
pub const HEAD: &str = r#"{"version":1,"displayTimeUnit":"ns","traceEvents":[
{"ph":"M","name":"version","pid":0,"args":{"version":1}}"#;
pub const TAIL: &str = "\n]}\n";

/// Above any thread id, of which Linux has at most 2^22.
const FIRST_STREAM_TRACK: u32 = 10_000_000;
const TRACKS_PER_DEVICE: u32 = 10_000;

/// Encodes one process's records.
#[derive(Default)]
pub struct Encoder {
    process: u32,
    /// Escaped, without the quotes.
    texts: Vec<String>,
    named_tracks: FxHashSet<u32>,
    bytes_in_use: FxHashMap<u8, u64>,
    out: Vec<u8>,
}

impl Encoder {
    /// Takes the next [`TextId`]'s text.
    pub fn define(&mut self, text: &str) {
        let quoted = serde_json::to_string(text).expect("any string is JSON");
        self.texts.push(quoted[1..quoted.len() - 1].into());
    }

    /// The record's events, of which there may be none.
    pub fn encode(&mut self, record: &Record) -> &[u8] {
        self.out.clear();
        match record.kind {
            Kind::Process => {
                self.process = record.track;
                self.begin("M", "process_name");
                self.put(r#"","args":{"name":""#);
                self.put_text(record.name);
                self.put(r#""}"#);
                self.end();
            }
            Kind::Construct => self.slice(record, "construct", record.context.name(), None),
            Kind::Kernel => self.slice(record, "kernel", "", Some("teams")),
            Kind::ToDevice => self.slice(record, "transfer", "to ", Some("bytes")),
            Kind::FromDevice => self.slice(record, "transfer", "from ", Some("bytes")),
            Kind::OnDevice => self.slice(record, "transfer", "device to device ", Some("bytes")),
            Kind::Skipped => self.slice(record, "skipped", "not mapped: ", Some("bytes")),
            Kind::Allocated | Kind::Freed => self.count_memory(record),
            _ => {}
        }
        &self.out
    }

    fn slice(&mut self, record: &Record, category: &str, name: &str, amount: Option<&str>) {
        let track = self.track_of(record);
        self.begin("X", name);
        if record.kind != Kind::Construct {
            self.put_text(record.name);
        }
        self.put(r#"","cat":""#);
        self.put(category);
        self.put_number(r#"","tid":"#, track.into());
        self.put_time(r#","ts":"#, record.start);
        self.put_time(r#","dur":"#, record.duration);
        self.put_number(r#","args":{"device":"#, record.device.into());
        if let Some(amount) = amount {
            self.put(",\"");
            self.put(amount);
            self.put_number("\":", record.bytes);
        }
        if record.site != 0 {
            self.put(r#","at":""#);
            self.put_text(record.site);
            self.put("\"");
        }
        self.put("}");
        self.end();
    }

    fn track_of(&mut self, record: &Record) -> u32 {
        let Record { device, track, .. } = *record;
        let id = match record.is_on_stream {
            true => FIRST_STREAM_TRACK + u32::from(device) * TRACKS_PER_DEVICE + track,
            false => track,
        };
        if self.named_tracks.insert(id) {
            self.begin("M", "thread_name");
            self.put(&match record.is_on_stream {
                true => format!(r#"","args":{{"name":"device {device} stream {track}"}}"#),
                false => r#"","args":{"name":"host thread"}"#.into(),
            });
            self.put_number(r#","tid":"#, id.into());
            self.end();
        }
        id
    }

    fn count_memory(&mut self, record: &Record) {
        let total = self.bytes_in_use.entry(record.device).or_default();
        *total = match record.kind {
            Kind::Allocated => *total + record.bytes,
            // A forked child frees what its parent allocated.
            _ => total.saturating_sub(record.bytes),
        };
        let total = *total;
        self.begin("C", "memory of device ");
        self.put_number("", record.device.into());
        self.put_time(r#"","ts":"#, record.start + record.duration);
        self.put_number(r#","args":{"bytes":"#, total);
        self.put("}");
        self.end();
    }

    /// Leaves the name's string open.
    #[inline]
    fn begin(&mut self, phase: &str, name: &str) {
        self.put(",\n{\"ph\":\"");
        self.put(phase);
        self.put(r#"","name":""#);
        self.put(name);
    }

    fn end(&mut self) {
        self.put_number(r#","pid":"#, self.process.into());
        self.put("}");
    }

    #[inline]
    fn put(&mut self, json: &str) {
        self.out.extend_from_slice(json.as_bytes());
    }

    fn put_text(&mut self, id: TextId) {
        let text = self.texts.get((id as usize).wrapping_sub(1));
        self.out
            .extend_from_slice(text.map_or("(unnamed)", String::as_str).as_bytes());
    }

    #[inline]
    fn put_number(&mut self, key: &str, number: u64) {
        self.put(key);
        self.put(itoa::Buffer::new().format(number));
    }

    /// In microseconds.
    #[inline]
    fn put_time(&mut self, key: &str, nanoseconds: u64) {
        self.put_number(key, nanoseconds / 1000);
        let digit = |unit: u64| b'0' + (nanoseconds / unit % 10) as u8;
        self.out
            .extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
    }
}
