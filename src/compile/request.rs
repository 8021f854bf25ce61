//! What the user's own flags ask for.

use std::ffi::OsString;
use std::fs;

const TARGET_OPTIONS: [&str; 4] = [
    "--offload-arch=",
    "-fopenmp-targets=",
    "--offload-targets=",
    "-march=",
];

pub struct Request {
    words: Vec<String>,
}

impl Request {
    pub fn new(arguments: &[OsString]) -> Self {
        let mut words = Vec::new();
        for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
            // The options that matter here hold no spaces, so a response file needs no real parsing.
            match argument
                .strip_prefix('@')
                .and_then(|file| fs::read_to_string(file).ok())
            {
                Some(text) => words.extend(
                    text.split_whitespace()
                        .map(|word| word.trim_matches(['"', '\'']).to_owned()),
                ),
                None => words.push(argument.into_owned()),
            }
        }
        Self { words }
    }

    pub fn add(&mut self, option: String) {
        self.words.push(option);
    }

    pub fn has(&self, options: &[&str]) -> bool {
        self.words
            .iter()
            .any(|word| options.contains(&word.as_str()))
    }

    pub fn has_prefix(&self, prefixes: &[&str]) -> bool {
        self.words
            .iter()
            .any(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)))
    }

    /// False for `-fno-openmp`, and for a query such as `-v` that names no file.
    pub fn wants_openmp(&self) -> bool {
        let last = self
            .words
            .iter()
            .rfind(|word| *word == "-fopenmp" || *word == "-fno-openmp");
        let has_input = self
            .words
            .iter()
            .any(|word| word == "-" || !word.starts_with('-'));
        has_input && last.is_none_or(|word| word == "-fopenmp")
    }

    pub fn links(&self) -> bool {
        !self.has(&[
            "-c",
            "-S",
            "-E",
            "-M",
            "-MM",
            "-fsyntax-only",
            "c-header",
            "c++-header",
        ])
    }

    pub fn names_target(&self) -> bool {
        self.has_prefix(&TARGET_OPTIONS[..3])
    }

    /// The architectures and triples that are named, mixed.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        let lists = self.words.iter().filter_map(|word| {
            TARGET_OPTIONS
                .iter()
                .find_map(|option| word.strip_prefix(option))
        });
        lists.flat_map(|list| list.split(','))
    }

    pub fn targets_any(&self, prefixes: &[&str]) -> bool {
        self.targets()
            .any(|target| prefixes.iter().any(|prefix| target.starts_with(prefix)))
    }
}
