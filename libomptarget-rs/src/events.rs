//! The one stream of events. With nobody listening, an event costs one branch.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin_api::Direction;

use crate::construct::ConstructKind;
use crate::device::Device;
use crate::geometry::Geometry;
use crate::mapping::{Mapping, Plan};
use crate::source::{Location, Name};

/// Where an event happens.
#[derive(Clone, Copy)]
pub struct Origin {
    pub device: &'static Device,
    pub location: Location,
}

pub enum Event<'a> {
    /// The items are in the plan, and not yet looked up.
    Began(ConstructKind, &'a Plan),
    /// The entry step has resolved the items.
    Entered(&'a Plan),
    Created(Mapping),
    Removed(Mapping),
    Copied {
        direction: Direction,
        destination: usize,
        source: usize,
        bytes: usize,
        name: Name,
    },
    Launched {
        kernel: &'a str,
        geometry: &'a Geometry,
    },
    Ended,
}

/// Called on the thread that does the work, which holds no lock but its lane's.
pub type Listener = fn(Origin, &Event<'_>);

static LISTENERS: [OnceLock<Listener>; 4] = [const { OnceLock::new() }; 4];
static LISTENER_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Each kind of listener subscribes once, for the life of the process.
pub fn subscribe(listener: Listener) {
    let place = LISTENER_COUNT.fetch_add(1, Ordering::Relaxed);
    LISTENERS[place].get_or_init(|| listener);
}

#[inline]
pub fn is_observed() -> bool {
    LISTENER_COUNT.load(Ordering::Relaxed) != 0
}

impl Origin {
    #[inline]
    pub fn emit<'a>(self, event: impl FnOnce() -> Event<'a>) {
        if is_observed() {
            self.deliver(&event());
        }
    }

    #[inline]
    pub fn emit_all<'a, I: Iterator<Item = Event<'a>>>(self, events: impl FnOnce() -> I) {
        if is_observed() {
            events().for_each(|event| self.deliver(&event));
        }
    }

    #[cold]
    fn deliver(self, event: &Event<'_>) {
        for listener in LISTENERS.iter().filter_map(OnceLock::get) {
            listener(self, event);
        }
    }
}
