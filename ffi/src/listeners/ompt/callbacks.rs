//! The event stream as callbacks and trace records. Of an event's two forms, `_emi` wins.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use omptarget_core::internal::{
    ConstructKind, Event, Interval, MapFlags, Movement, Origin, Reason, Work, now, return_address,
};
use omptarget_plugin_api::Direction;

use super::abi::{
    self, Callbacks, Data, DataKind, DataRecord, Details, Endpoint, KernelRecord, MapItems,
    TargetKind, TargetRecord, map_flag,
};
use super::tracing::Tracer;

/// An address, and the number of its device.
type Place = (usize, c_int);
const NOWHERE: Place = (0, -1);

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn deliver(callbacks: &Callbacks, tracer: &Tracer, origin: Origin<'_>, event: &Event<'_>) {
    let this = Delivery {
        callbacks,
        tracer,
        origin,
    };
    let (device, host) = (origin.device().number(), crate::devices::count() as c_int);
    if origin.construct().is_none()
        && !matches!(
            event,
            Event::Revealed(_)
                | Event::Filled(..)
                | Event::AwaitedInterop(_)
                | Event::Queued(_)
                | Event::Finished(..)
        )
    {
        this.begin_call();
    }
    match *event {
        Event::Began(kind) => {
            this.begin_call();
            this.target(kind, Endpoint::Begin);
        }
        Event::Ended(kind) => this.target(kind, Endpoint::End),
        Event::Resolved => this.map(),
        Event::Created(new) => this.instant(
            DataKind::Allocate,
            (new.host, host),
            (new.device.0, device),
            new.bytes,
        ),
        Event::Allocated(at, bytes) => {
            this.instant(DataKind::Allocate, (0, host), (at.0, device), bytes)
        }
        Event::Removed(old) => this.instant(DataKind::Delete, (old.device.0, device), NOWHERE, 0),
        Event::Freed(at, _) => this.instant(DataKind::Delete, (at.0, device), NOWHERE, 0),
        Event::Associated(from, to, bytes) => {
            this.instant(DataKind::Associate, (from, host), (to.0, device), bytes)
        }
        Event::Disassociated(from) => {
            this.instant(DataKind::Disassociate, (from, host), (0, device), 0)
        }
        Event::Queuing(operation) => {
            operation.id.set(new_id());
            this.work(&operation.work, &operation.id, Endpoint::Begin);
        }
        Event::Queued(operation) => this.work(&operation.work, &operation.id, Endpoint::End),
        Event::Finished(operation, interval) => {
            this.trace_work(&operation.work, operation.id.get(), interval)
        }
        Event::Skipped(_)
        | Event::Unseen
        | Event::Revealed(_)
        | Event::Filled(..)
        | Event::AwaitedInterop(_) => {}
    }
}

struct Delivery<'a> {
    callbacks: &'a Callbacks,
    tracer: &'a Tracer,
    origin: Origin<'a>,
}

impl Delivery<'_> {
    /// Notes what only the thread that the program called us on can know.
    fn begin_call(&self) {
        let (notes, callbacks) = (self.origin.notes(), self.callbacks);
        let ask =
            |inquiry: Option<extern "C" fn() -> Data>| inquiry.map_or(0, |ask| ask() as usize);
        notes.task_data.set(ask(callbacks.task_data));
        notes.target_task_data.set(ask(callbacks.target_task_data));
        notes.return_address.set(return_address());
        notes
            .target_id
            .set(self.origin.construct().map_or(0, |_| new_id()));
        // It is the tool's to fill in, if the tool is given the chance.
        notes
            .target_data
            .set(callbacks.target_emi.map_or(notes.target_id.get(), |_| 0));
    }

    /// The tool's own id for the construct, if it has chosen one.
    fn target_id(&self) -> u64 {
        let notes = self.origin.notes();
        match notes.target_data.get() {
            0 => notes.target_id.get(),
            chosen => chosen,
        }
    }

    fn target_data(&self) -> Data {
        self.origin.notes().target_data.as_ptr()
    }

    fn return_address(&self) -> usize {
        self.origin.notes().return_address.get()
    }

    fn target(&self, kind: ConstructKind, endpoint: Endpoint) {
        let kind = match kind {
            ConstructKind::Target => TargetKind::Target,
            ConstructKind::EnterData => TargetKind::EnterData,
            ConstructKind::ExitData => TargetKind::ExitData,
            ConstructKind::Update => TargetKind::Update,
        };
        let (notes, device) = (self.origin.notes(), self.origin.device().number());
        let (task, return_address) = (notes.task_data.get() as Data, self.return_address());
        if let Some(callback) = self.callbacks.target_emi {
            let target_task = notes.target_task_data.get() as Data;
            callback(
                kind,
                endpoint,
                device,
                task,
                target_task,
                self.target_data(),
                return_address,
            );
        } else if let Some(callback) = self.callbacks.target {
            callback(
                kind,
                endpoint,
                device,
                task,
                self.target_id(),
                return_address,
            );
        }
        // SAFETY: libomp keeps the task until its construct has ended.
        let (task_id, target_id) = (
            unsafe { task.as_ref() }.map_or(0, |id| *id),
            self.target_id(),
        );
        let target = TargetRecord {
            kind,
            endpoint,
            device,
            task_id,
            target_id,
            return_address,
        };
        self.tracer
            .record(abi::TARGET, now(), target_id, Details { target });
    }

    fn map(&self) {
        let kind = self.origin.construct();
        if self.tracer.enabled(abi::MAP).is_none() || kind == Some(ConstructKind::Update) {
            return;
        }
        let mut items = MapItems::default();
        (items.hosts, items.devices, items.sizes, items.flags) = (self.origin.lookups())
            .filter(|lookup| !lookup.item.flags.contains(MapFlags::LOOKUP))
            .map(|lookup| {
                let (item, device) = (lookup.item, lookup.device.unwrap_or_default().0);
                (item.begin, device, item.bytes, map_flags(item.flags, kind))
            })
            .collect();
        if !items.hosts.is_empty() {
            (self.tracer).record_map(self.target_id(), &items, self.return_address());
        }
    }

    fn operation(&self, kind: DataKind, from: Place, to: Place, bytes: usize) -> DataRecord {
        DataRecord {
            id: 0,
            kind,
            source: from.0,
            source_device: from.1,
            destination: to.0,
            destination_device: to.1,
            bytes,
            end_time: 0,
            return_address: self.return_address(),
        }
    }

    fn copy(&self, copy: &Movement) -> DataRecord {
        let (device, host) = (
            self.origin.device().number(),
            crate::devices::count() as c_int,
        );
        let (kind, from, to) = match (copy.direction, copy.reason) {
            (Direction::ToDevice, _) => (DataKind::ToDevice, host, device),
            (Direction::FromDevice, _) => (DataKind::FromDevice, device, host),
            (_, Reason::Peer(peer)) => (DataKind::FromDevice, peer, device),
            (Direction::WithinDevice, _) => (DataKind::FromDevice, device, device),
        };
        self.operation(
            kind,
            (copy.source, from),
            (copy.destination, to),
            copy.bytes,
        )
    }

    /// An operation that is already over. Memory comes from a pool, a construct's all at once.
    fn instant(&self, kind: DataKind, from: Place, to: Place, bytes: usize) {
        let (operation, id) = (self.operation(kind, from, to, bytes), Cell::new(new_id()));
        self.data_op(&operation, &id, Endpoint::Begin);
        self.data_op(&operation, &id, Endpoint::End);
        let time = now();
        self.trace_data(
            operation,
            id.get(),
            Interval {
                start: time,
                end: time,
            },
        );
    }

    fn data_op(&self, operation: &DataRecord, id: &Cell<u64>, endpoint: Endpoint) {
        let DataRecord {
            kind,
            source,
            source_device,
            destination,
            destination_device,
            bytes,
            return_address,
            ..
        } = *operation;
        if let Some(callback) = self.callbacks.data_op_emi {
            let is_unknown_yet = (kind, endpoint) == (DataKind::Allocate, Endpoint::Begin);
            let destination = if is_unknown_yet { 0 } else { destination };
            let task = ptr::with_exposed_provenance_mut(self.origin.notes().target_task_data.get());
            callback(
                endpoint,
                task,
                self.target_data(),
                id.as_ptr(),
                kind,
                source,
                source_device,
                destination,
                destination_device,
                bytes,
                return_address,
            );
        } else if let Some(callback) = self
            .callbacks
            .data_op
            .filter(|_| endpoint == Endpoint::Begin)
        {
            callback(
                self.target_id(),
                id.get(),
                kind,
                source,
                source_device,
                destination,
                destination_device,
                bytes,
                return_address,
            );
        }
    }

    fn work(&self, work: &Work, id: &Cell<u64>, endpoint: Endpoint) {
        let teams = match work {
            Work::Copy(copy) => return self.data_op(&self.copy(copy), id, endpoint),
            Work::Launch {
                requested_teams, ..
            } => *requested_teams,
        };
        if let Some(callback) = self.callbacks.submit_emi {
            callback(endpoint, self.target_data(), id.as_ptr(), teams);
        } else if let Some(callback) = self
            .callbacks
            .submit
            .filter(|_| endpoint == Endpoint::Begin)
        {
            callback(self.target_id(), id.get(), teams);
        }
    }

    fn trace_data(&self, operation: DataRecord, id: u64, interval: Interval) {
        let data_op = DataRecord {
            id,
            end_time: interval.end,
            ..operation
        };
        self.tracer.record(
            abi::DATA_OP,
            interval.start,
            self.target_id(),
            Details { data_op },
        );
    }

    fn trace_work(&self, work: &Work, id: u64, interval: Interval) {
        match work {
            Work::Copy(copy) => self.trace_data(self.copy(copy), id, interval),
            Work::Launch {
                requested_teams,
                geometry,
                ..
            } => {
                let kernel = KernelRecord {
                    id,
                    requested_teams: *requested_teams,
                    granted_teams: geometry.teams().try_into().unwrap_or(u32::MAX),
                    end_time: interval.end,
                };
                self.tracer.record(
                    abi::SUBMIT,
                    interval.start,
                    self.target_id(),
                    Details { kernel },
                );
            }
        }
    }
}

fn map_flags(flags: MapFlags, kind: Option<ConstructKind>) -> u32 {
    let bit = |flag, bit| if flags.contains(flag) { bit } else { 0 };
    let motion = bit(MapFlags::TO, map_flag::TO)
        | bit(MapFlags::FROM, map_flag::FROM)
        | bit(MapFlags::DELETE, map_flag::DELETE);
    let map_type = match motion {
        0 if kind == Some(ConstructKind::ExitData) => map_flag::RELEASE,
        0 => map_flag::ALLOC,
        _ => motion,
    };
    map_type | bit(MapFlags::IMPLICIT, map_flag::IMPLICIT)
}
