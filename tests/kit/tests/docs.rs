//! The docs' links lead somewhere, their commands work, and their reference is whole.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use omptarget_testkit::{Outcome, build_dir, checkout, clean_command, execute, omptarget, tempdir};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex_lite::Regex;

const MOST_WORDS: usize = 9000;

fn files(patterns: &[&str]) -> Vec<PathBuf> {
    let mut git = Command::new("git");
    git.args([
        "ls-files",
        "--cached",
        "--others",
        "--exclude-standard",
        "--",
    ]);
    let listed = execute(git.args(patterns).current_dir(checkout()));
    listed
        .assert_success()
        .stdout
        .lines()
        .map(|name| checkout().join(name))
        .collect()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(checkout().join(path)).unwrap()
}

fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

/// The text up to the end of the element that has just started.
fn text_until<'a>(events: impl Iterator<Item = Event<'a>>, end: TagEnd) -> String {
    let inside = events.take_while(|event| *event != Event::End(end));
    let texts = inside.filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    texts.collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &str) -> Vec<String> {
    let (mut events, mut anchors) = (parse(page), Vec::new());
    while let Some(event) = events.next() {
        if let Event::Start(heading @ Tag::Heading { .. }) = event {
            let words = text_until(&mut events, heading.to_end())
                .to_lowercase()
                .replace(' ', "-");
            anchors.push(words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""));
        }
    }
    anchors
}

#[test]
fn links_lead_somewhere() {
    let mut broken = Vec::new();
    for page in files(&["*.md"]) {
        for event in parse(&read(&page)) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let is_there = target.exists()
                && (anchor.is_empty() || anchors(&read(target)).contains(&anchor.into()));
            if !is_there && !file.starts_with("https://") {
                broken.push(format!("{}: {dest_url}", page.display()));
            }
        }
    }
    let mention = Regex::new(r"\bdocs/[\w/-]+\.md").unwrap();
    for source in files(&["*.rs", "*.c", "*.cpp", "*.h", "Makefile"]) {
        let text = read(&source);
        let missing = mention
            .find_iter(&text)
            .filter(|page| !checkout().join(page.as_str()).exists());
        broken.extend(missing.map(|page| format!("{}: {}", source.display(), page.as_str())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_manual_is_short() {
    let words_of = |page: PathBuf| {
        let text = read(page);
        let is_reference = text.starts_with("# Reference");
        let lines = text
            .lines()
            .filter(|line| !(is_reference && line.starts_with('|')));
        lines.flat_map(str::split_whitespace).count()
    };
    let words: usize = files(&["docs/manual"]).into_iter().map(words_of).sum();
    assert!((1..MOST_WORDS).contains(&words), "it has {words} words");
}

fn assert_named_in(page: &str, names: BTreeSet<String>) {
    let reference = read(page);
    let is_named = |name: &&String| {
        Regex::new(&format!(r"{name}[^\w-]"))
            .unwrap()
            .is_match(&reference)
    };
    let missing: Vec<_> = names.iter().filter(|name| !is_named(name)).collect();
    assert!(
        names.len() > 5 && missing.is_empty(),
        "{page} lacks {missing:?}"
    );
}

fn matches(pattern: &str, texts: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    let of_one = |text: String| {
        pattern
            .captures_iter(&text)
            .map(|found| found[1].to_owned())
            .collect::<Vec<_>>()
    };
    texts.into_iter().flat_map(of_one).collect()
}

#[test]
fn the_reference_names_every_variable() {
    let sources = files(&[
        "*.rs",
        ":!*tests/*",
        ":!*/sys.rs",
        ":!packaging/carried/build.rs",
    ]);
    let without_tests = |path| {
        read(path)
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .to_owned()
    };
    let name = r#""((?:LIBOMP|OMP|XDG_|NVTX_|ROCP|ROCTRACER_|ROCM_)[A-Z_]*[A-Z0-9_]*[A-Z])""#;
    let mut names = matches(name, sources.into_iter().map(without_tests));
    names.retain(|name| !name.starts_with("OMPTARGET_INTERNAL_"));
    assert_named_in("docs/manual/variables.md", names);
}

#[test]
fn the_reference_names_every_subcommand_and_option() {
    let help = |words: &[&str]| {
        execute(omptarget().arg("help").args(words))
            .assert_success()
            .stdout
            .clone()
    };
    let subcommands = matches(r"(?m)^  ([a-z]+)  ", [help(&[])]);
    let pages = subcommands
        .iter()
        .map(|name| help(&[name]))
        .chain([help(&[])]);
    let options = matches(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", pages);
    let of_make = matches(r"(?m)^([A-Z_]+) \?=", [read("Makefile")]);
    for names in [subcommands, options, of_make] {
        assert_named_in("docs/manual/command.md", names);
    }
}

/// Each block's language and text, but for those that another test runs.
fn blocks(page: &str) -> Vec<(String, String)> {
    let (mut events, mut blocks, mut is_run_elsewhere) = (parse(page), Vec::new(), false);
    while let Some(event) = events.next() {
        match event {
            Event::Html(comment) => {
                let test = comment
                    .trim()
                    .strip_prefix("<!-- run by: ")
                    .and_then(|rest| rest.strip_suffix(" -->"));
                is_run_elsewhere = test.is_some_and(|test| checkout().join(test).exists());
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                let text = text_until(&mut events, TagEnd::CodeBlock);
                if !std::mem::take(&mut is_run_elsewhere) {
                    blocks.push((language.into_string(), text));
                }
            }
            _ => {}
        }
    }
    blocks
}

/// `...` stands for anything. Times and sizes may differ.
fn assert_shown(line: &str, outcome: &Outcome) {
    let figure = Regex::new(r"[\d.]+ (ns|us|ms|s|[kMG]B)\b").unwrap();
    let plain = |text: &str| figure.replace_all(text.trim(), "#").into_owned();
    let printed = plain(&format!("{}{}", outcome.stdout, outcome.stderr));
    let is_shown = line.split("...").all(|part| printed.contains(&plain(part)));
    assert!(is_shown, "expected: {line}\n{outcome}");
}

fn follow(page: &Path) {
    let directory = tempdir().unwrap();
    execute(
        Command::new("cp")
            .arg("-r")
            .arg(checkout().join("examples"))
            .arg(directory.path()),
    )
    .assert_success();
    let path = env::var_os("PATH").unwrap();
    let path = [build_dir().join("prefix/bin")]
        .into_iter()
        .chain(env::split_paths(&path));
    let path = env::join_paths(path).unwrap();
    let run = |script: &str| {
        let mut shell = clean_command("bash");
        shell.args(["-e", "-c", script]).current_dir(&directory);
        shell
            .env("PATH", &path)
            .env("CUDA_HOME", build_dir().join("cuda"));
        // CI may be root, and may have one core.
        for name in [
            "OMPI_ALLOW_RUN_AS_ROOT",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
            "OMPI_MCA_rmaps_base_oversubscribe",
        ] {
            shell.env(name, "1");
        }
        execute(&mut shell)
    };
    for (language, text) in blocks(&read(page)) {
        match &language[..] {
            // `-e` lets the first of `a && b` fail.
            "sh" => _ = run(&text.replace(" && ", "\n")).assert_success(),
            "console" => {
                let mut latest = None;
                for line in text.lines() {
                    match line.strip_prefix("$ ") {
                        Some(command) => latest = Some(run(command)),
                        None => assert_shown(line, latest.as_ref().expect("a command comes first")),
                    }
                }
            }
            "" => panic!("{}: this block has no language:\n{text}", page.display()),
            _ => {}
        }
    }
}

#[test]
fn the_commands_that_are_shown_work() {
    let pages = files(&["README.md", "docs/manual"]);
    std::thread::scope(|scope| {
        pages
            .iter()
            .for_each(|page| _ = scope.spawn(|| follow(page)))
    });
}
