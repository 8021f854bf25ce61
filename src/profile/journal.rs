//! Reads what the profiled processes have recorded, a record at a time.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use omptarget_record::{JOURNAL_VERSION, Kind, Record, TextId};

/// One for each process, the oldest first.
pub struct Journals(Vec<Journal>);

impl Journals {
    pub fn in_directory(directory: &Path) -> Result<Self> {
        let entries = fs::read_dir(directory).context("cannot read the records")?;
        let mut paths = entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        paths.sort();
        Ok(Self(paths.into_iter().map(Journal).collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Journal> {
        self.0.iter()
    }
}

pub struct Journal(PathBuf);

pub enum Entry<'a> {
    Text(&'a str),
    Record(Record),
}

/// A name or a place, if the program has debug information.
pub type Text = Option<Rc<str>>;

#[derive(Default)]
pub struct Texts(Vec<Rc<str>>);

impl Texts {
    pub fn get(&self, id: TextId) -> Text {
        self.0.get((id as usize).checked_sub(1)?).cloned()
    }
}

impl Journal {
    /// A journal may end anywhere, since its process may have been killed.
    pub fn read(&self, mut visit: impl FnMut(Entry<'_>) -> io::Result<()>) -> Result<()> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(&self.0)?);
        let mut bytes = [0; Record::BYTES];
        loop {
            match file.read_exact(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                outcome => outcome?,
            }
            let record = Record::decode(&bytes).context("the program has damaged its records")?;
            ensure!(
                record.kind != Kind::Process || record.bytes == JOURNAL_VERSION,
                "the program ran on another release of the runtime than this command's"
            );
            match record.kind {
                Kind::Unwritten => return Ok(()),
                Kind::Text => {
                    let mut text = Vec::new();
                    let padded = record.bytes.next_multiple_of(Record::BYTES as u64);
                    file.by_ref().take(padded).read_to_end(&mut text)?;
                    text.truncate(record.bytes as usize);
                    visit(Entry::Text(&String::from_utf8_lossy(&text)))?;
                }
                _ => visit(Entry::Record(record))?,
            }
        }
    }

    /// Visits the records with the texts so far, and returns all the texts.
    pub fn read_records(&self, mut visit: impl FnMut(&Record, &Texts)) -> Result<Texts> {
        let mut texts = Texts::default();
        self.read(|entry| {
            match entry {
                Entry::Text(text) => texts.0.push(text.into()),
                Entry::Record(record) => visit(&record, &texts),
            }
            Ok(())
        })?;
        Ok(texts)
    }
}
