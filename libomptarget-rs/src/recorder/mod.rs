//! Records the event stream, for `LIBOMPTARGET_PROFILE` and for `omptarget profile`.

mod outputs;
mod spool;

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;
use std::{env, process, ptr, thread};

use omptarget_plugin_api::{Direction, Features};
use omptarget_record::{Context, JOURNAL_VERSION, Kind, Record, TextId, function_and_line};
use rustc_hash::FxHashMap;

use crate::construct::ConstructKind;
use crate::device::Device;
use crate::events::{self, Event, Interval, Listener, Needs, Origin, Reason, Work, now};
use crate::mapping::{MapFlags, Mapping};
use crate::runtime::MAX_DEVICES;
use crate::source::{Location, Name};
use crate::sync::SpinLock;
use outputs::{Outputs, Paths};

static PATHS: OnceLock<Paths> = OnceLock::new();
/// Leaked. A forked child starts afresh, since the files and perhaps the lock are its parent's.
static SESSION: AtomicPtr<SpinLock<Option<Session>>> = AtomicPtr::new(ptr::null_mut());

pub fn start_from_environment() {
    let Some(paths) = Paths::from_environment() else {
        return;
    };
    let needs = match paths.journals {
        Some(_) => Needs::TIMES | Needs::DIGESTS,
        None => Needs::TIMES,
    };
    if PATHS.set(paths).is_ok() {
        begin_session();
        // Even a run that offloads nothing replaces the last run's file.
        with_session(|_| ());
        // SAFETY: the handlers stay loaded, as this library is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(begin_session));
            libc::atexit(note_exit);
        }
        events::subscribe(&Recorder, needs);
    }
}

extern "C" fn begin_session() {
    SESSION.store(Box::leak(Box::default()), Ordering::Release);
}

#[inline]
fn session() -> &'static SpinLock<Option<Session>> {
    // SAFETY: it is set before anything that gets here is registered, and never freed.
    unsafe { &*SESSION.load(Ordering::Acquire) }
}

#[inline]
fn with_session(work: impl FnOnce(&mut Session)) {
    work(session().lock().get_or_insert_with(Session::open));
}

/// Destructors may still run regions after this, and they are recorded too.
extern "C" fn note_exit() {
    // The lock is this thread's own if a signal handler calls `exit` in the middle of a record.
    let mut attempts = (0..100).map(|_| {
        session()
            .try_lock()
            .ok_or_else(|| thread::sleep(Duration::from_millis(1)))
    });
    if let Some(mut guard) = attempts.find_map(Result::ok)
        && let Some(session) = &mut *guard
    {
        session.outputs.write(&Record {
            kind: Kind::Exited,
            start: now(),
            ..Record::default()
        });
        session.outputs.trim();
    }
}

/// What a text was made from. These are addresses, which hold until a library is unloaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Site(Location),
    Variable(Name),
    Kernel(usize),
    SiteOfKernel(usize),
}

struct Session {
    outputs: Outputs,
    process: u32,
    by_key: FxHashMap<Key, TextId>,
    by_text: FxHashMap<String, TextId>,
    is_introduced: [bool; MAX_DEVICES],
}

impl Session {
    #[cold]
    fn open() -> Self {
        let mut session = Self {
            outputs: Outputs::open(PATHS.get().expect("set at the start")),
            process: process::id(),
            by_key: FxHashMap::default(),
            by_text: FxHashMap::default(),
            is_introduced: [false; _],
        };
        let program = env::current_exe().unwrap_or_default();
        let name = session.define(
            program
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        );
        session.outputs.write(&Record {
            kind: Kind::Process,
            name,
            track: session.process,
            start: now(),
            bytes: JOURNAL_VERSION,
            ..Record::default()
        });
        session
    }

    #[cold]
    fn define(&mut self, text: String) -> TextId {
        let next = self.by_text.len() as TextId + 1;
        *self.by_text.entry(text).or_insert_with_key(|text| {
            self.outputs.define(text);
            next
        })
    }

    #[inline]
    fn text(&mut self, key: Key, make: impl FnOnce() -> Option<String>) -> TextId {
        if let Some(&id) = self.by_key.get(&key) {
            return id;
        }
        let id = make().map_or(0, |text| self.define(text));
        self.by_key.insert(key, id);
        id
    }

    /// Without `-g`, a region's function and line can still be had from its kernel's name.
    fn site(&mut self, origin: Origin<'_>) -> TextId {
        let location = origin.location();
        let site = self.text(Key::Site(location), || {
            location
                .position()
                .map(|at| format!("{}:{}", at.file, at.line))
        });
        if site != 0 || origin.construct() != Some(ConstructKind::Target) {
            return site;
        }
        let (region, kernel) = origin.kernel();
        self.text(Key::SiteOfKernel(region), || {
            function_and_line(kernel).map(|(function, line)| format!("{function}():{line}"))
        })
    }

    fn thread(&self) -> u32 {
        thread_local! {
            /// The process and the thread, since a fork changes both.
            static IDS: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
        }
        IDS.with(|ids| {
            if ids.get().0 != self.process {
                // SAFETY: it has no preconditions.
                ids.set((self.process, unsafe { libc::gettid() } as u32));
            }
            ids.get().1
        })
    }

    #[cold]
    fn introduce(&mut self, device: &Device) {
        let name = self.define(device.info().architecture.as_str().into());
        let device = device.number() as u8;
        self.is_introduced[usize::from(device)] = true;
        self.outputs.write(&Record {
            kind: Kind::Device,
            device,
            name,
            ..Record::default()
        });
    }

    /// Fills in what the origin says, and writes the record.
    fn write(&mut self, origin: Origin<'_>, name: Name, mut record: Record) {
        record.device = origin.device.number() as u8;
        if !self.is_introduced[usize::from(record.device)] {
            self.introduce(origin.device);
        }
        record.site = self.site(origin);
        if record.kind == Kind::Kernel {
            let (region, kernel) = origin.kernel();
            record.name = self.text(Key::Kernel(region), || {
                let function = function_and_line(kernel).map_or(kernel, |(function, _)| function);
                origin.location().function().or(Some(function.into()))
            });
        } else if name != Name::default() {
            record.name = self.text(Key::Variable(name), || name.expression());
        }
        record.track = match record.is_on_stream {
            true => origin.stream as u32,
            false => self.thread(),
        };
        record.context = match origin.construct() {
            None => Context::Routine,
            Some(ConstructKind::Target) => Context::Target,
            Some(ConstructKind::EnterData) => Context::EnterData,
            Some(ConstructKind::ExitData) => Context::ExitData,
            Some(ConstructKind::Update) => Context::Update,
        };
        self.outputs.write(&record);
    }
}

struct Recorder;

impl Listener for Recorder {
    #[inline]
    fn hear(&self, origin: Origin<'_>, event: &Event<'_>) {
        let notes = origin.notes();
        match event {
            Event::Began(_) => {
                notes.began_at.set(now());
                notes.last_heard_at.set(notes.began_at.get());
            }
            Event::Resolved if origin.construct() == Some(ConstructKind::EnterData) => {
                // `use_device_ptr` and `use_device_addr`.
                for item in origin
                    .items()
                    .iter()
                    .filter(|item| item.has(MapFlags::LOOKUP))
                {
                    record(origin, &Event::Revealed(item.begin));
                }
            }
            Event::Resolved | Event::Queuing(_) | Event::Queued(_) => {}
            _ => record(origin, event),
        }
    }

    fn unloaded(&self, _: &Device, _: usize) {
        with_session(|session| session.by_key.clear());
    }
}

#[inline(never)]
fn record(origin: Origin<'_>, event: &Event<'_>) {
    if let Some((name, record)) = describe(origin, event) {
        origin
            .notes()
            .last_heard_at
            .set(record.start + record.duration);
        with_session(|session| session.write(origin, name, record));
    }
}

fn describe(origin: Origin<'_>, event: &Event<'_>) -> Option<(Name, Record)> {
    let notes = origin.notes();
    let instant = |kind, host: usize, address: usize, bytes: usize| Record {
        kind,
        start: now(),
        host: host as u64,
        address: address as u64,
        bytes: bytes as u64,
        ..Record::default()
    };
    let of_mapping =
        |kind, mapping: &Mapping| instant(kind, mapping.host, mapping.device.0, mapping.bytes);
    let unnamed = Name::default();
    Some(match event {
        Event::Ended(_) => {
            // Reading the clock is much of an event's cost, and without a stream to wait for,
            // nothing takes time after the last event.
            let (start, latest) = (notes.began_at.get(), notes.last_heard_at.get());
            let is_over = latest != start && origin.device.has(Features::SYNCHRONOUS);
            let end = if is_over { latest } else { now() };
            let record = Record {
                kind: Kind::Construct,
                // `nowait` constructs overlap on their threads, but each has a stream to itself.
                is_on_stream: origin.is_deferred(),
                start,
                duration: end.saturating_sub(start),
                ..Record::default()
            };
            (unnamed, record)
        }
        Event::Created(mapping) => {
            let mut record = of_mapping(Kind::Allocated, mapping);
            let start = notes.last_heard_at.get();
            (record.start, record.duration) = (start, record.start.saturating_sub(start));
            (mapping.name, record)
        }
        Event::Removed(mapping) => (mapping.name, of_mapping(Kind::Freed, mapping)),
        Event::Allocated(at, bytes) => (unnamed, instant(Kind::Allocated, 0, at.0, *bytes)),
        Event::Freed(at, bytes) => (unnamed, instant(Kind::Freed, 0, at.0, *bytes)),
        Event::Skipped(item) => (item.name, instant(Kind::Skipped, item.begin, 0, item.bytes)),
        Event::Revealed(host) | Event::Associated(host, ..) => {
            (unnamed, instant(Kind::Revealed, *host, 0, 0))
        }
        Event::Finished(operation, interval) => describe_work(&operation.work, *interval)?,
        _ => return None,
    })
}

fn describe_work(work: &Work, Interval { start, end }: Interval) -> Option<(Name, Record)> {
    let mut record = Record {
        is_on_stream: true,
        start,
        duration: end - start,
        ..Record::default()
    };
    let copy = match work {
        Work::Copy(copy) if copy.reason == Reason::Attachment => return None,
        Work::Copy(copy) => copy,
        Work::Launch { geometry, .. } => {
            (record.kind, record.bytes) = (Kind::Kernel, geometry.teams());
            return Some((Name::default(), record));
        }
    };
    record.kind = match copy.direction {
        Direction::ToDevice => Kind::ToDevice,
        Direction::FromDevice => Kind::FromDevice,
        Direction::WithinDevice => Kind::OnDevice,
    };
    let (host, address) = copy.sides();
    (record.host, record.address) = (host as u64, address as u64);
    (record.bytes, record.digest) = (copy.bytes as u64, copy.digest.unwrap_or(0));
    Some((copy.name, record))
}
