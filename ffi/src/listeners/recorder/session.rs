//! One process's recording: it gives records their texts and tracks, and writes them.

use std::cell::Cell;
use std::{env, process};

use omptarget_core::internal::{
    ConstructKind, Identity, KernelName, Location, MAX_DEVICES, Name, Origin, now,
};
use omptarget_record::{
    Context, JOURNAL_VERSION, Kind, Record, TextId, fortran, function_and_line,
};
use rustc_hash::FxHashMap;

use super::outputs::{Outputs, Paths};

/// What a record is about.
#[derive(Clone, Copy)]
pub enum Subject {
    Variable(Name),
    Kernel(KernelName),
}

/// A construct's location and, for a region, its id.
type Place = (Location, Option<usize>);

#[derive(Clone, Copy)]
struct PlaceTexts {
    site: TextId,
    kernel: TextId,
}

pub struct Session {
    outputs: Outputs,
    process: u32,
    places: FxHashMap<Place, PlaceTexts>,
    /// A construct makes several records in a row.
    latest_place: Option<(Place, PlaceTexts)>,
    variables: FxHashMap<Name, TextId>,
    by_text: FxHashMap<String, TextId>,
    is_introduced: [bool; MAX_DEVICES],
}

impl Session {
    #[cold]
    pub fn open(paths: &Paths) -> Self {
        let mut session = Self {
            outputs: Outputs::open(paths),
            process: process::id(),
            places: FxHashMap::default(),
            latest_place: None,
            variables: FxHashMap::default(),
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

    pub fn note_exit(&mut self) {
        self.outputs.write(&Record {
            kind: Kind::Exited,
            start: now(),
            ..Record::default()
        });
        self.outputs.trim();
    }

    /// Locations, regions and names are addresses, which hold until a library is unloaded.
    pub fn forget_addresses(&mut self) {
        self.places.clear();
        self.latest_place = None;
        self.variables.clear();
    }

    #[inline(always)]
    fn texts_of_place(&mut self, origin: Origin<'_>, subject: Subject) -> PlaceTexts {
        let kernel = match subject {
            Subject::Kernel(kernel) => Some((kernel.id, kernel.text)),
            Subject::Variable(_) => {
                (origin.construct() == Some(ConstructKind::Target)).then(|| origin.kernel())
            }
        };
        let place = (origin.location(), kernel.map(|(id, _)| id));
        if let Some((_, texts)) = self.latest_place.filter(|&(latest, _)| latest == place) {
            return texts;
        }
        let known = self.places.get(&place).copied();
        let texts = known.unwrap_or_else(|| self.define_place(place, kernel.map(|(_, text)| text)));
        self.latest_place = Some((place, texts));
        texts
    }

    /// Without `-g`, a region's function and line can still be had from its kernel's name.
    #[cold]
    fn define_place(&mut self, place: Place, kernel: Option<&str>) -> PlaceTexts {
        let (location, _) = place;
        let outlined = kernel.and_then(function_and_line);
        let outlined =
            outlined.map(|(function, line)| (fortran::source_name(function, false), line));
        let site = (location
            .position()
            .map(|at| format!("{}:{}", at.file, at.line)))
        .or(outlined
            .as_ref()
            .map(|(function, line)| format!("{function}():{line}")));
        let function = kernel.map(|kernel| {
            let from_name = outlined.map_or(kernel.into(), |(function, _)| function);
            location.function().unwrap_or(from_name.into())
        });
        let [site, kernel] = [site, function].map(|text| text.map_or(0, |text| self.define(text)));
        self.places.insert(place, PlaceTexts { site, kernel });
        PlaceTexts { site, kernel }
    }

    #[inline(always)]
    fn text_of_variable(&mut self, name: Name) -> TextId {
        if let Some(&id) = self.variables.get(&name) {
            return id;
        }
        let id = name.expression().map_or(0, |text| self.define(text));
        self.variables.insert(name, id);
        id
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
    fn introduce(&mut self, device: &Identity) {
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
    #[inline(always)]
    pub fn write(&mut self, origin: Origin<'_>, subject: Subject, record: &mut Record) {
        record.device = origin.device().number() as u8;
        if !self.is_introduced[usize::from(record.device)] {
            self.introduce(origin.device());
        }
        let texts = self.texts_of_place(origin, subject);
        record.site = texts.site;
        record.name = match subject {
            Subject::Kernel(_) => texts.kernel,
            Subject::Variable(name) if name == Name::default() => 0,
            Subject::Variable(name) => self.text_of_variable(name),
        };
        record.track = match record.is_on_stream {
            true => origin.stream() as u32,
            false => self.thread(),
        };
        record.context = match origin.construct() {
            None => Context::Routine,
            Some(ConstructKind::Target) => Context::Target,
            Some(ConstructKind::EnterData) => Context::EnterData,
            Some(ConstructKind::ExitData) => Context::ExitData,
            Some(ConstructKind::Update) => Context::Update,
        };
        self.outputs.write(record);
    }
}
