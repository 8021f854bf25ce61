//! Follows the runtime's events.

use std::slice;

use omptarget_findings::runtime::{Directive, Event, Item, Listener, Storage, Stream};
use omptarget_record::fortran;

use crate::places::Place;
use crate::variable::{Origin, Variable, host_has};
use crate::{Checker, host, simulators, start, tasks, with};

#[unsafe(export_name = "omptarget_internal_listener")]
static LISTENER: Listener = Listener {
    start,
    hear,
    declared,
    undeclared,
    shares_memory,
};

extern "C" fn hear(stream: Stream, event: &Event<'_>) {
    // Before its results are fetched, or it is seen to have ended.
    let is_last_moment = |directive| match event {
        Event::KernelFinished => true,
        Event::Ended => directive != Directive::Target,
        _ => false,
    };
    let held = with(|checker| {
        let construct = checker.constructs.get(checker.constructs.of(stream))?;
        (construct.is_nowait && !stream.is_on_host && is_last_moment(construct.directive))
            .then_some(construct.place)
    });
    if let Some(place) = held.flatten() {
        tasks::hold(place);
    }
    with(|checker| checker.hear(stream, event));
}

unsafe extern "C" fn declared(host: usize, bytes: usize) {
    // SAFETY: the listener's contract.
    let value = unsafe { slice::from_raw_parts(host as *const u8, bytes) };
    with(|checker| checker.variables.declare(host, value));
}

extern "C" fn undeclared(host: usize) {
    with(|checker| checker.variables.undeclare(host));
}

extern "C" fn shares_memory() {
    with(|checker| {
        checker
            .report
            .add_limit("data that the device shares with the host, which is never copied")
    });
}

/// How a clause would name the variable that has this symbol.
fn name_in_source(symbol: &str) -> String {
    let in_cpp = cpp_demangle::Symbol::new(symbol)
        .ok()
        .filter(|_| symbol.starts_with("_Z"));
    in_cpp
        .and_then(|symbol| symbol.demangle().ok())
        .unwrap_or_else(|| {
            let with_scopes = fortran::source_name(symbol, false);
            with_scopes.rsplit("::").next().unwrap_or(symbol).into()
        })
}

impl Checker {
    fn hear(&mut self, stream: Stream, event: &Event<'_>) {
        let own = self.constructs.of(stream);
        let place = self.constructs.place(own);
        match *event {
            Event::Began {
                directive,
                is_nowait,
                line,
                items,
            } => {
                let place = Place::Site(self.report.places.site(line.file, line.number));
                self.note_limits(stream, line.file.is_empty());
                let own =
                    self.constructs
                        .begin(stream, directive, is_nowait, place, items.to_vec());
                if directive == Directive::ExitData && !stream.is_on_host {
                    for item in items
                        .iter()
                        .filter(|item| item.is_fetched && item.bytes > 0)
                    {
                        self.before_exit(own, item.host..item.host.saturating_add(item.bytes));
                    }
                }
                if is_nowait {
                    tasks::note_start();
                }
            }
            Event::Ended => self.constructs.end(stream),
            Event::Mapped(storage) => self.add_mapping(stream, storage),
            Event::Permanent(storage) => self.add_declared(stream, storage),
            Event::Allocated(address, bytes) => {
                // SAFETY: the storage is new.
                let variable = unsafe {
                    Variable::new(
                        "",
                        Origin::Routine,
                        place,
                        address..address + bytes,
                        stream.is_on_host,
                    )
                };
                self.add(stream, variable);
            }
            Event::Released(address) => {
                self.traps.open(address);
                self.variables.release(address, place);
            }
            Event::Revealed(host) => {
                for address in self.variables.addresses_of(host..host + 1) {
                    self.traps.open(address);
                    self.variables
                        .holding(address)
                        .into_iter()
                        .for_each(|variable| variable.is_revealed = true);
                }
            }
            Event::Moved(address) => {
                self.variables.remove(address);
                self.report
                    .add_limit("variables that several of the program's libraries define");
            }
            // SAFETY: the runtime is about to use the host's side.
            Event::Copying(copy) => unsafe { self.before_copy(own, &copy) },
            Event::Copied(copy) => self.after_copy(own, &copy),
            Event::Launching { kernel } => {
                self.constructs.launches += 1;
                let launch = self.constructs.launches;
                self.constructs
                    .get_mut(own)
                    .into_iter()
                    .for_each(|construct| construct.launch = launch);
                match stream.is_on_host {
                    true => self.set_traps(kernel, own),
                    false => simulators::LAUNCHING.set(own),
                }
            }
            Event::KernelFinished => {
                if stream.is_on_host {
                    self.lift_traps();
                }
                self.judge_moves(own);
            }
        }
    }

    fn note_limits(&mut self, stream: Stream, has_no_line: bool) {
        // This leaves a file, by which the command knows that there was anything to check.
        self.report.add_limit("");
        if has_no_line {
            self.report
                .add_limit("names and lines, which need a build with -g");
        }
        if !host::is_instrumented() {
            self.report
                .add_limit("the host's own reads, which need a build with --check");
        }
        if stream.is_on_host {
            self.report.add_limit(
                "races, and pointers that are not mapped at all, which need a simulator (--sim)",
            );
        }
    }

    fn add_mapping(
        &mut self,
        stream: Stream,
        Storage {
            name,
            host,
            address,
            bytes,
        }: Storage<'_>,
    ) {
        let Some(construct) = self.constructs.get(self.constructs.of(stream)) else {
            return;
        };
        let inside = construct.items_in(host..host + bytes);
        let has = |property: fn(&Item) -> bool| {
            inside.iter().any(|item| item.bytes > 0 && property(item))
        };
        let is_private = inside
            .iter()
            .any(|item| item.is_private && (item.host, item.bytes) == (host, bytes));
        let origin = match is_private {
            true => Origin::Private,
            false => Origin::Clause {
                is_sent: has(|item| item.is_sent),
                is_fetched: has(|item| item.is_fetched),
            },
        };
        // SAFETY: the storage is new.
        let mut variable = unsafe {
            Variable::new(
                name,
                origin,
                construct.place,
                address..address + bytes,
                stream.is_on_host,
            )
        };
        variable.is_revealed = inside.iter().any(|item| item.is_returned);
        if !is_private && host_has(host, bytes) {
            // SAFETY: the memory is there.
            variable.pair_with(
                host,
                unsafe { slice::from_raw_parts(host as *const u8, bytes) }.to_vec(),
            );
        }
        self.add(stream, variable);
    }

    fn add_declared(
        &mut self,
        stream: Stream,
        Storage {
            name,
            host,
            address,
            bytes,
        }: Storage<'_>,
    ) {
        let declared = self
            .variables
            .declared_at(host)
            .filter(|declared| declared.initial_value.len() == bytes)
            .cloned();
        if let Some(declared) =
            declared.filter(|_| address != host && self.variables.starting_at(address).is_none())
        {
            // SAFETY: the image's storage lasts while its module does, and is not written here.
            let mut variable = unsafe {
                Variable::new(
                    &name_in_source(name),
                    Origin::DeclareTarget,
                    Place::Unknown,
                    address..address + bytes,
                    stream.is_on_host,
                )
            };
            variable.pair_with(host, declared.initial_value);
            variable.host_writers = declared.writers;
            self.add(stream, variable);
        }
    }

    fn add(&mut self, stream: Stream, variable: Variable) {
        if stream.is_on_host {
            self.traps.adopt(&variable, &mut self.report);
        }
        self.variables.insert(variable);
    }
}
