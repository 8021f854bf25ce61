//! Records the event stream, for `LIBOMPTARGET_PROFILE` and for `omptarget profile`.

mod outputs;
mod own_file;
mod session;
mod spool;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use omptarget_core::internal::{
    ConstructKind, Event, Identity, Interval, KernelName, Listener, MapFlags, MapItem, Name, Needs,
    Origin, Reason, SpinLock, Work, now, subscribe,
};
use omptarget_plugin_api::{Direction, Features};
use omptarget_record::{Kind, Record};

use outputs::Paths;
use session::{Session, Subject};

static PATHS: OnceLock<Paths> = OnceLock::new();
/// Leaked. A forked child starts afresh, since the files and perhaps the lock are its parent's.
static SESSION: AtomicPtr<SpinLock<Option<Session>>> = AtomicPtr::new(ptr::null_mut());

pub fn start_from_environment() {
    let Some(paths) = Paths::from_environment() else {
        return;
    };
    let needs = match paths.journals {
        Some(_) => Needs::TIMES | Needs::DIGESTS | Needs::VISIBILITY,
        None => Needs::TIMES,
    };
    if PATHS.set(paths).is_ok() {
        begin_session();
        // Even a run that offloads nothing replaces the last run's file.
        opened(&mut session().lock());
        // SAFETY: the handlers stay loaded, as this library is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(begin_session));
            libc::atexit(note_exit);
        }
        subscribe(&Recorder, needs);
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

#[inline(always)]
fn opened(session: &mut Option<Session>) -> &mut Session {
    #[cold]
    fn open(session: &mut Option<Session>) -> &mut Session {
        session.insert(Session::open(PATHS.get().expect("set at the start")))
    }
    match session {
        Some(session) => session,
        None => open(session),
    }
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
        session.note_exit();
    }
}

struct Recorder;

impl Listener for Recorder {
    fn hear(&self, origin: Origin<'_>, event: &Event<'_>) {
        match event {
            Event::Began(_) => {
                let (notes, time) = (origin.notes(), now());
                notes.began_at.set(time);
                notes.last_heard_at.set(time);
            }
            Event::Finished(operation, interval) => record_work(origin, &operation.work, *interval),
            Event::AwaitedInterop(interval) => {
                record_kernel(origin, KernelName::new(None, "(interop)"), 0, *interval);
            }
            Event::Ended(_) => record_construct(origin),
            Event::Resolved if origin.items().is_empty() => {}
            Event::Resolved => {
                if origin.construct() != Some(ConstructKind::ExitData) {
                    record_entry_step(origin);
                }
                record_clauses(origin);
            }
            _ => record_instant(origin, event),
        }
    }

    fn unloaded(&self, _: &Identity, _: usize) {
        opened(&mut session().lock()).forget_addresses();
    }
}

/// Inlined, so that the record is made in place. Moving one just after its fields were stored
/// stalls the processor.
#[inline(always)]
fn write(origin: Origin<'_>, subject: Subject, mut record: Record) {
    let end = record.start + record.duration;
    origin.notes().last_heard_at.set(end);
    opened(&mut session().lock()).write(origin, subject, &mut record);
}

fn record_construct(origin: Origin<'_>) {
    // Reading the clock is much of an event's cost, and without a stream to wait for, nothing
    // takes time after the last event.
    let notes = origin.notes();
    let (start, latest) = (notes.began_at.get(), notes.last_heard_at.get());
    let is_over = latest != start && origin.device().has(Features::SYNCHRONOUS);
    let end = if is_over { latest } else { now() };
    let record = Record {
        kind: Kind::Construct,
        // `nowait` constructs overlap on their threads, but each has a stream to itself.
        is_on_stream: origin.is_deferred(),
        start,
        duration: end.saturating_sub(start),
        ..Record::default()
    };
    write(origin, Subject::Variable(Name::default()), record);
}

fn record_kernel(
    origin: Origin<'_>,
    kernel: KernelName,
    teams: u64,
    Interval { start, end }: Interval,
) {
    let record = Record {
        kind: Kind::Kernel,
        is_on_stream: true,
        start,
        duration: end - start,
        bytes: teams,
        ..Record::default()
    };
    write(origin, Subject::Kernel(kernel), record);
}

fn record_work(origin: Origin<'_>, work: &Work, interval: Interval) {
    let copy = match work {
        Work::Launch {
            kernel, geometry, ..
        } => return record_kernel(origin, *kernel, geometry.teams(), interval),
        Work::Copy(copy) if copy.reason == Reason::Attachment => return,
        Work::Copy(copy) => copy,
    };
    let (host, address) = copy.sides();
    let record = Record {
        kind: match copy.direction {
            Direction::ToDevice => Kind::ToDevice,
            Direction::FromDevice => Kind::FromDevice,
            Direction::WithinDevice => Kind::OnDevice,
        },
        is_on_stream: true,
        start: interval.start,
        duration: interval.end - interval.start,
        host: host as u64,
        address: address as u64,
        bytes: copy.bytes as u64,
        digest: copy.digest.unwrap_or(0),
        ..Record::default()
    };
    write(origin, Subject::Variable(copy.name), record);
}

/// The new mappings are made together, and share the time that it took.
fn record_entry_step(origin: Origin<'_>) {
    let mut start = origin.notes().last_heard_at.get();
    if let count @ 1.. = origin.created().count() as u64 {
        let duration = now().saturating_sub(start) / count;
        for new in origin.created() {
            let record = Record {
                kind: Kind::Allocated,
                start,
                duration,
                host: new.host as u64,
                address: new.device.0 as u64,
                bytes: new.bytes as u64,
                ..Record::default()
            };
            write(origin, Subject::Variable(new.name), record);
            start += duration;
        }
    }
    if origin.construct() == Some(ConstructKind::EnterData) {
        // `use_device_ptr` and `use_device_addr`.
        for item in origin
            .items()
            .iter()
            .filter(|item| item.has(MapFlags::LOOKUP))
        {
            record_instant(origin, &Event::Revealed(item.begin));
        }
    }
}

/// What the clauses do beyond making mappings and moving bytes.
fn record_clauses(origin: Origin<'_>) {
    let is_forced = |item: &MapItem| item.has(MapFlags::ALWAYS | MapFlags::DELETE);
    let construct = origin.construct();
    if construct == Some(ConstructKind::Target) && !origin.items().iter().any(is_forced) {
        return;
    }
    for lookup in origin.lookups() {
        let (item, Some(address)) = (lookup.item, lookup.device) else {
            continue;
        };
        let is_counted = match construct {
            Some(ConstructKind::EnterData) => lookup.was_present,
            Some(ConstructKind::ExitData) => true,
            _ => false,
        };
        let kinds = [(Kind::Counted, is_counted), (Kind::Forced, is_forced(item))];
        for (kind, _) in kinds.into_iter().filter(|&(_, applies)| applies) {
            let mut record = Record {
                kind,
                start: origin.notes().began_at.get(),
                host: item.begin as u64,
                address: address.0 as u64,
                bytes: item.bytes as u64,
                ..Record::default()
            };
            opened(&mut session().lock()).write(origin, Subject::Variable(item.name), &mut record);
        }
    }
}

fn record_instant(origin: Origin<'_>, event: &Event<'_>) {
    let unnamed = Name::default();
    let (kind, name, host, address, bytes) = match *event {
        Event::Removed(old) => (Kind::Freed, old.name, old.host, old.device.0, old.bytes),
        Event::Allocated(at, bytes) => (Kind::Allocated, unnamed, 0, at.0, bytes),
        Event::Freed(at, bytes) => (Kind::Freed, unnamed, 0, at.0, bytes),
        Event::Filled(at, bytes) => (Kind::Filled, unnamed, 0, at.0, bytes),
        Event::Unseen => (Kind::Unseen, unnamed, 0, 0, 0),
        Event::Skipped(item) => (Kind::Skipped, item.name, item.begin, 0, item.bytes),
        Event::Revealed(host) | Event::Associated(host, ..) => {
            (Kind::Revealed, unnamed, host, 0, 0)
        }
        _ => return,
    };
    let start = match event {
        Event::Removed(old) if !origin.is_first_removed(old) => origin.notes().last_heard_at.get(),
        _ => now(),
    };
    let record = Record {
        kind,
        start,
        host: host as u64,
        address: address as u64,
        bytes: bytes as u64,
        ..Record::default()
    };
    write(origin, Subject::Variable(name), record);
}
