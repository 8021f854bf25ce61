//! Passes the event stream to the checker, which `omptarget check` preloads.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use omptarget_core::internal::{
    self as core, ConstructKind, Event, Identity, MapFlags, Mapping, Movement, Needs, Origin,
    Reason, SpinLock, Symbol, SymbolKind, Work,
};
use omptarget_findings::runtime::{
    self as told, Directive, Item, Line, Listener, Storage, Stream, Way,
};
use omptarget_plugin_api::{Direction, Features};

struct Checker {
    listener: &'static Listener,
    /// The devices whose latest image's variables it has yet to hear of.
    newly_loaded: SpinLock<BTreeSet<i32>>,
    /// Each module's id, with the host address of each of its variables.
    declared: SpinLock<Vec<(usize, usize)>>,
}

static CHECKER: OnceLock<Checker> = OnceLock::new();

thread_local! {
    static IS_NOWAIT: Cell<bool> = const { Cell::new(false) };
}

/// A Rust program's own copy of the runtime may be of another release than the checker.
pub fn find() -> Option<&'static Listener> {
    Listener::find().filter(|_| !cfg!(linked))
}

pub fn start(listener: &'static Listener) {
    (listener.start)();
    let checker = CHECKER.get_or_init(|| Checker {
        listener,
        newly_loaded: SpinLock::default(),
        declared: SpinLock::default(),
    });
    let needs = Needs::TIMES | Needs::QUEUING | Needs::SEPARATE_COPIES | Needs::CONTIGUOUS_COPIES;
    core::subscribe(checker, needs);
}

/// This thread's next construct is `nowait`.
pub fn note_nowait() {
    IS_NOWAIT.set(true);
}

/// # Safety
/// The module is being registered.
pub unsafe fn note_module(id: usize, symbols: &[Symbol], requires_shared_memory: bool) {
    let Some(Checker {
        listener, declared, ..
    }) = CHECKER.get()
    else {
        return;
    };
    if requires_shared_memory {
        (listener.shares_memory)();
    }
    for variable in symbols
        .iter()
        .filter(|symbol| symbol.kind == SymbolKind::Variable)
    {
        declared.lock().push((id, variable.host));
        // SAFETY: the module is in memory.
        unsafe { (listener.declared)(variable.host, variable.bytes) };
    }
}

impl core::Listener for Checker {
    fn hear(&self, origin: Origin<'_>, event: &Event<'_>) {
        let device = origin.device();
        let stream = Stream {
            device: device.number(),
            number: origin.stream(),
            is_on_host: device.has(Features::SYNCHRONOUS),
        };
        let tell = |event: told::Event<'_>| (self.listener.hear)(stream, &event);
        if self.newly_loaded.lock().remove(&stream.device) {
            let permanent = origin
                .mappings()
                .into_iter()
                .filter(|mapping| mapping.dynamic_count.is_none());
            permanent.for_each(|mapping| {
                with_storage(&mapping, |storage| tell(told::Event::Permanent(storage)))
            });
        }
        match *event {
            Event::Began(kind) => tell_of_construct(origin, kind, tell),
            Event::Ended(_) => tell(told::Event::Ended),
            Event::Resolved => {
                let returned = origin
                    .items()
                    .iter()
                    .filter(|item| item.flags.contains(MapFlags::RETURNED));
                returned.for_each(|item| tell(told::Event::Revealed(item.begin)));
            }
            Event::Created(mapping) => {
                with_storage(&mapping, |storage| tell(told::Event::Mapped(storage)))
            }
            Event::Removed(Mapping { device, .. }) | Event::Freed(device, _) => {
                tell(told::Event::Released(device.0))
            }
            Event::Allocated(address, bytes) => tell(told::Event::Allocated(address.0, bytes)),
            Event::Revealed(host) => tell(told::Event::Revealed(host)),
            Event::Filled(address, bytes) => {
                tell(told::Event::Copying(told::Copy {
                    way: Way::OnDevice,
                    host: 0,
                    address: address.0,
                    bytes,
                }));
            }
            Event::Queuing(operation) => tell(match &operation.work {
                Work::Copy(copy) if copy.reason == Reason::SharedVariable => {
                    told::Event::Moved(copy.source)
                }
                Work::Copy(copy) => told::Event::Copying(describe(copy)),
                Work::Launch { kernel, .. } => told::Event::Launching { kernel: kernel.id },
            }),
            Event::Finished(operation, _) => tell(match &operation.work {
                Work::Copy(copy) => told::Event::Copied(describe(copy)),
                Work::Launch { .. } => told::Event::KernelFinished,
            }),
            _ => {}
        }
    }

    fn loaded(&self, device: &Identity, _module: usize, _image: &[u8]) {
        self.newly_loaded.lock().insert(device.number());
        if device.has(Features::PREFERS_ZERO_COPY) {
            (self.listener.shares_memory)();
        }
    }

    fn unloaded(&self, _device: &Identity, module: usize) {
        let gone: Vec<_> = self
            .declared
            .lock()
            .extract_if(.., |(id, _)| *id == module)
            .collect();
        gone.into_iter()
            .for_each(|(_, host)| (self.listener.undeclared)(host));
    }
}

fn tell_of_construct(origin: Origin<'_>, kind: ConstructKind, tell: impl Fn(told::Event<'_>)) {
    let not_storage = MapFlags::LITERAL | MapFlags::ATTACH | MapFlags::CAPTURE;
    let items = origin
        .items()
        .iter()
        .filter(|item| !item.flags.intersects(not_storage));
    let items: Vec<_> = items
        .map(|item| Item {
            name: item.name.expression().unwrap_or_default(),
            host: item.begin,
            bytes: item.bytes,
            is_sent: item.flags.contains(MapFlags::TO),
            is_fetched: item.flags.contains(MapFlags::FROM),
            is_returned: item.flags.contains(MapFlags::RETURNED),
            is_private: item.flags.contains(MapFlags::PRIVATE),
        })
        .collect();
    let (file, number) = origin
        .location()
        .position()
        .map(|at| (at.file, at.line))
        .unwrap_or_default();
    tell(told::Event::Began {
        directive: match kind {
            ConstructKind::Target => Directive::Target,
            ConstructKind::EnterData => Directive::EnterData,
            ConstructKind::ExitData => Directive::ExitData,
            ConstructKind::Update => Directive::Update,
        },
        is_nowait: IS_NOWAIT.take(),
        line: Line {
            file: &file,
            number,
        },
        items: &items,
    });
}

fn with_storage(mapping: &Mapping, tell: impl FnOnce(Storage<'_>)) {
    tell(Storage {
        name: &mapping.name.expression().unwrap_or_default(),
        host: mapping.host,
        address: mapping.device.0,
        bytes: mapping.bytes,
    });
}

fn describe(copy: &Movement) -> told::Copy {
    let (host, address) = copy.sides();
    let way = match (copy.reason, copy.direction) {
        (Reason::Attachment, _) => Way::Attachment,
        (_, Direction::ToDevice) => Way::ToDevice,
        (_, Direction::FromDevice) => Way::FromDevice,
        (_, Direction::WithinDevice) => Way::OnDevice,
    };
    told::Copy {
        way,
        host,
        address,
        bytes: copy.bytes,
    }
}
