//! What the simulators tell the user.

use std::fmt::{self, Display};
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

/// The classes of fault that drivers give distinct error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    IllegalAddress,
    Misaligned,
    StackOverflow,
    /// An instruction that is illegal, or that the simulator does not know.
    IllegalInstruction,
    /// A call or jump to something that is not code.
    InvalidTarget,
    Deadlock,
    Assertion,
    Trap,
}

/// What went wrong, without where.
#[derive(Clone, Debug)]
pub struct Cause {
    pub kind: FaultKind,
    /// One line.
    pub summary: String,
    /// Further lines: the nearest variable, what to do.
    pub notes: Vec<String>,
}

impl Cause {
    pub fn new(kind: FaultKind, summary: impl Into<String>) -> Self {
        Self {
            kind,
            summary: summary.into(),
            notes: Vec::new(),
        }
    }

    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

/// One level of the faulting thread's call stack.
#[derive(Clone, Debug)]
pub struct Frame {
    pub function: String,
    /// File and line, where the image has line tables.
    pub source: Option<(String, u32)>,
}

/// The end of a kernel that went wrong. `Display` gives the report.
#[derive(Clone, Debug)]
pub struct Fault {
    pub cause: Cause,
    pub kernel: String,
    pub team: [u32; 3],
    pub thread: [u32; 3],
    /// Innermost first.
    pub stack: Vec<Frame>,
    pub seed: u64,
}

const FRAMES_SHOWN: usize = 8;

fn coordinates(index: [u32; 3]) -> String {
    match index {
        [x, 0, 0] => x.to_string(),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.cause.summary)?;
        for note in &self.cause.notes {
            writeln!(f, "  {note}")?;
        }
        for (depth, frame) in self.stack.iter().take(FRAMES_SHOWN).enumerate() {
            f.write_str(if depth == 0 {
                "  at "
            } else {
                "  called from "
            })?;
            if let Some((file, line)) = &frame.source {
                write!(f, "{file}:{line} in ")?;
            }
            let is_kernel = frame.function == self.kernel && frame.source.is_some();
            writeln!(
                f,
                "{}",
                if is_kernel {
                    "the kernel"
                } else {
                    &frame.function
                }
            )?;
        }
        if self.stack.len() > FRAMES_SHOWN {
            writeln!(f, "  and {} more callers", self.stack.len() - FRAMES_SHOWN)?;
        }
        if self.stack.iter().all(|frame| frame.source.is_none()) {
            writeln!(f, "  (build with -gline-tables-only to see source lines)")?;
        }
        let (team, thread) = (coordinates(self.team), coordinates(self.thread));
        write!(
            f,
            "  kernel {}, team {team}, thread {thread}, seed {}",
            self.kernel, self.seed
        )
    }
}

fn print(severity: &str, message: impl Display) {
    // One write keeps reports from several threads whole. A closed stderr leaves nobody to tell.
    let _ =
        std::io::stderr().write_all(format!("omptarget-sim: {severity}: {message}\n").as_bytes());
}

/// Explains an error that the driver also returns as a code.
pub fn report_error(message: impl Display) {
    print("error", message);
}

static WARNINGS: AtomicU64 = AtomicU64::new(0);
const WARNINGS_SHOWN: u64 = 20;

/// Reports a broken contract that a real driver would let pass. If `strict`, ends the process.
pub fn warn(strict: bool, message: impl Display) {
    match WARNINGS.fetch_add(1, Ordering::Relaxed) {
        0..WARNINGS_SHOWN => print("warning", message),
        WARNINGS_SHOWN => print("warning", "further warnings are only counted"),
        _ => {}
    }
    if strict {
        // SAFETY: neither call has a precondition. Exit handlers would re-enter the locked driver.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(1);
        }
    }
}

pub fn warning_count() -> u64 {
    WARNINGS.load(Ordering::Relaxed)
}
