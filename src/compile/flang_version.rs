//! Before OpenMP 5.1, which is not its default, flang 22 drops `thread_limit` from a combined `target
//! teams` construct and leaves no trace of it. A file that has the clause is read as 5.1.

use std::fs;

use super::jobs::{Job, with};

const OPTION: &str = "-fopenmp-version=";
/// Each with its `_OPENMP`. The first is the default.
const EARLIER: [(&str, &str); 4] = [
    ("31", "201107"),
    ("40", "201307"),
    ("45", "201511"),
    ("50", "201811"),
];
/// flang's answer, which the user has not asked for.
pub const WARNING: &str = "OpenMP support for version 51 in flang is still incomplete";

/// `job` for that version, if it needs it. The preprocessor still sees the user's.
pub fn keeping_thread_limits(job: &Job) -> Option<Job> {
    let mut options = job.iter().filter_map(|word| word.to_str());
    let given = options
        .clone()
        .filter_map(|word| word.strip_prefix(OPTION))
        .next_back();
    let (_, date) = (EARLIER.iter()).find(|(version, _)| given.is_none_or(|it| it == *version))?;
    options.find(|&word| word == "-fopenmp")?;
    let source = String::from_utf8_lossy(&fs::read(job.last()?).ok()?).to_lowercase();
    let has_clause = |line: &str| line.contains("$omp") && line.contains("thread_limit");
    (source.lines().any(has_clause)).then(|| {
        with(
            job,
            &[
                format!("{OPTION}51"),
                "-U_OPENMP".into(),
                format!("-D_OPENMP={date}"),
            ],
        )
    })
}
