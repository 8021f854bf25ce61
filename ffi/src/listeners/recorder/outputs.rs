//! The files that one process records into.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::{env, io, process};

use omptarget_core::internal::now;
use omptarget_plugin_api::settings::{self, warn};
use omptarget_record::ranks::{for_this_rank, tagged};
use omptarget_record::{JOURNAL_VARIABLE, Kind, Record, trace};

use super::own_file::OwnFile;
use super::spool::Spool;

pub struct Paths {
    trace: Option<PathBuf>,
    pub journals: Option<PathBuf>,
}

impl Paths {
    /// `None` if nothing is to be recorded.
    pub fn from_environment() -> Option<Self> {
        // Absolute, since a child may be forked in another directory.
        let read = |name| std::path::absolute(env::var_os(name)?).ok();
        let trace = settings::read("LIBOMPTARGET_PROFILE", "a path", |path| {
            std::path::absolute(path).ok()
        });
        let journals = read(JOURNAL_VARIABLE);
        (trace.is_some() || journals.is_some()).then_some(Self { trace, journals })
    }
}

pub struct Outputs {
    trace: Option<(Output, trace::Encoder)>,
    journal: Option<Output>,
}

impl Outputs {
    pub fn open(paths: &Paths) -> Self {
        let trace = paths.trace.as_deref().and_then(|path| {
            let mut output = Output::new(path, claim_trace(path), b' ', trace::TAIL.len())?;
            output.append([trace::HEAD, trace::TAIL].concat().as_bytes());
            Some((output, trace::Encoder::default()))
        });
        let journal = paths.journals.as_deref().and_then(|directory| {
            // The names sort by age, and `exec` keeps the process id.
            let path = directory.join(format!("{:020}-{}", now(), process::id()));
            Output::new(&path, File::create_new(&path), 0, 0)
        });
        Self { trace, journal }
    }

    #[inline(always)]
    pub fn write(&mut self, record: &Record) {
        if let Some(journal) = &mut self.journal {
            journal.append(&record.encode());
        }
        if let Some((output, encoder)) = &mut self.trace {
            output.append(encoder.encode_as_last(record));
        }
    }

    pub fn define(&mut self, text: &str) {
        if let Some(journal) = &mut self.journal {
            let header = Record {
                kind: Kind::Text,
                bytes: text.len() as u64,
                ..Record::default()
            };
            let mut bytes = [&header.encode(), text.as_bytes()].concat();
            bytes.resize(bytes.len().next_multiple_of(Record::BYTES), 0);
            journal.append(&bytes);
        }
        if let Some((_, encoder)) = &mut self.trace {
            encoder.define(text);
        }
    }

    pub fn trim(&mut self) {
        if let Some((
            Output {
                spool: Some(spool), ..
            },
            _,
        )) = &mut self.trace
        {
            // The file is whole without it.
            let _ = spool.trim();
        }
    }
}

/// A failure gives one warning, and the program goes on.
struct Output {
    path: PathBuf,
    spool: Option<Spool>,
}

impl Output {
    fn new(path: &Path, file: io::Result<File>, filler: u8, tail_bytes: usize) -> Option<Self> {
        let complain = |cause: &_| {
            warn(format_args!(
                "cannot write the profile {}: {cause}",
                path.display()
            ))
        };
        let spool = Spool::new(
            file.and_then(OwnFile::new).inspect_err(complain).ok()?,
            filler,
            tail_bytes,
        );
        Some(Self {
            path: path.into(),
            spool: Some(spool),
        })
    }

    #[inline(always)]
    fn append(&mut self, bytes: &[u8]) {
        if let Some(spool) = &mut self.spool
            && let Err(cause) = spool.append(bytes)
        {
            self.stop(&cause);
        }
    }

    #[cold]
    fn stop(&mut self, cause: &io::Error) {
        if let Some(mut spool) = self.spool.take() {
            let _ = spool.trim();
        }
        warn(format_args!(
            "the profile {} stops here: {cause}",
            self.path.display()
        ));
    }
}

/// Opens the rank's file, or this process's own if another one is writing that.
fn claim_trace(path: &Path) -> io::Result<File> {
    let path = for_this_rank(path);
    let open = |path: &Path| {
        File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
    };
    let mut file = open(&path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // Not every file system has locks.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        file = open(&tagged(&path, &format!("pid{}", process::id())))?;
    }
    file.set_len(0)?;
    Ok(file)
}
