//! Compiling a program with `omptarget cc`, once for each state of what goes into it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use crate::{
    Item, Outcome, Run, Target, build_dir, checkout, clean_command, execute, omptarget, tree,
};

/// A major version of clang, or of the flang beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compiler(pub u32);

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "clang-{}", self.0)
    }
}

/// How to build a program. Relative paths start at the root of the checkout.
#[derive(Clone, Hash)]
#[must_use]
pub struct Build {
    sources: Vec<PathBuf>,
    archives: Vec<Vec<PathBuf>>,
    target: Target,
    compiler: Compiler,
    flags: Vec<String>,
}

/// A program or shared library that has been built.
#[derive(Clone, Debug)]
pub struct Binary {
    pub path: PathBuf,
    pub target: Target,
}

impl Binary {
    pub fn run(&self) -> Run {
        Run::new(self)
    }

    /// The driver calls that one more repetition costs, apart from getting and setting the context,
    /// for a program that takes a scenario and a number of repetitions.
    pub fn steady_state_calls(&self, scenario: &str, adjust: fn(Run) -> Run) -> f64 {
        let total = |repetitions| -> u64 {
            let outcome = adjust(self.run())
                .args([scenario, repetitions])
                .count_calls()
                .finish();
            let calls = outcome.assert_success().calls.iter();
            calls
                .filter(|(name, _)| !name.ends_with("etCurrent"))
                .map(|(_, count)| count)
                .sum()
        };
        (total("20") - total("10")) as f64 / 10.0
    }
}

/// Builds with plain clang 19 and LLVM's own device runtime, so that nothing of ours is linked.
#[track_caller]
pub fn build_with_llvm_19s_runtime(
    source: &str,
    target: Target,
    flags: &[&str],
    path: PathBuf,
) -> Binary {
    let upstream = build_dir().join("upstream-19/usr/lib/llvm-19/lib");
    let mut clang = clean_command("clang-19");
    clang
        .current_dir(checkout())
        .args(["-O2", "-fopenmp", "-Itests/programs", source])
        .args(target.flags())
        .args(flags)
        .arg("-isystem")
        .arg(upstream.join("clang/19/include"))
        .arg("-L")
        .arg(upstream);
    execute(clang.arg("-o").arg(&path)).assert_success();
    Binary { path, target }
}

pub(crate) fn is_fortran(source: &Path) -> bool {
    source
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("f90"))
}

/// The subcommand that compiles or links `sources`.
fn subcommand<'a>(sources: impl Iterator<Item = &'a PathBuf> + Clone) -> &'static str {
    if sources.clone().any(|source| is_fortran(source)) {
        "fc"
    } else if sources.into_iter().any(|source| {
        source
            .extension()
            .is_some_and(|extension| extension == "cpp")
    }) {
        "c++"
    } else {
        "cc"
    }
}

impl Build {
    /// A build for the host device with clang 22 at `-O2`.
    pub fn new(source: impl AsRef<Path>) -> Self {
        let sources = vec![checkout().join(source)];
        Self {
            sources,
            archives: Vec::new(),
            target: Target::HOST,
            compiler: Compiler(22),
            flags: Vec::new(),
        }
    }

    /// Adds a source file to the program.
    pub fn source(mut self, source: impl AsRef<Path>) -> Self {
        self.sources.push(checkout().join(source));
        self
    }

    /// Adds a static library made of `sources`.
    pub fn static_library(mut self, sources: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        self.archives.push(
            sources
                .into_iter()
                .map(|source| checkout().join(source))
                .collect(),
        );
        self
    }

    pub fn target(mut self, target: Target) -> Self {
        self.target = target;
        self
    }

    pub fn compiler(mut self, compiler: Compiler) -> Self {
        self.compiler = compiler;
        self
    }

    /// Adds flags, which follow the sources and the default `-O2`.
    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Makes it a shared library.
    pub fn shared(self) -> Self {
        self.flags(["-shared", "-fPIC"])
    }

    /// What this build needs and the machine lacks.
    pub fn missing(&self) -> Option<String> {
        let family = if subcommand(self.all_sources()) == "fc" {
            "flang"
        } else {
            "clang"
        };
        let compiler = format!("{family}-{}", self.compiler.0);
        if !env::split_paths(&env::var_os("PATH")?).any(|dir| dir.join(&compiler).exists()) {
            return Some(compiler);
        }
        (self.target.needs_cuda_toolkit() && !build_dir().join("cuda").exists())
            .then(|| "the CUDA toolkit".into())
    }

    /// Builds, or panics with the compiler's messages.
    #[track_caller]
    pub fn binary(&self) -> Binary {
        self.try_binary()
            .unwrap_or_else(|outcome| panic!("the build failed\n{outcome}"))
    }

    /// The same program with another first source, which sees the same headers.
    pub fn with_main_source(mut self, source: &Path) -> Self {
        let includes: Vec<_> = self
            .header_dirs()
            .map(|dir| format!("-I{}", dir.display()))
            .collect();
        self.sources[0] = source.into();
        self.flags(includes)
    }

    /// Builds in `dir`, and keeps nothing elsewhere.
    pub fn binary_in(&self, dir: &Path) -> Result<Binary, Box<Outcome>> {
        let path = dir.join("program");
        self.compile(dir, &path)?;
        Ok(Binary {
            path,
            target: self.target.clone(),
        })
    }

    /// Builds, unless an earlier build had the same inputs.
    pub fn try_binary(&self) -> Result<Binary, Box<Outcome>> {
        let name = self.sources[0].file_stem().unwrap();
        let dir = build_dir().join(format!("programs/{}-{:016x}", name.display(), hash(self)));
        fs::create_dir_all(&dir).unwrap();
        let lock = File::create(dir.join(".lock")).unwrap();
        lock.lock().unwrap();

        let (path, stamp) = (dir.join(name), dir.join(".inputs"));
        let inputs = self.inputs().to_string();
        if !path.exists() || fs::read_to_string(&stamp).ok().as_ref() != Some(&inputs) {
            fs::write(&stamp, "").unwrap();
            self.compile(&dir, &path)?;
            fs::write(&stamp, inputs).unwrap();
        }
        Ok(Binary {
            path,
            target: self.target.clone(),
        })
    }

    fn all_sources(&self) -> impl Iterator<Item = &PathBuf> + Clone {
        self.sources.iter().chain(self.archives.iter().flatten())
    }

    /// The directories whose headers a source sees: its own and those above it in the checkout.
    fn header_dirs(&self) -> impl Iterator<Item = &Path> {
        let below_root = |dir: &&Path| dir.starts_with(checkout()) && *dir != checkout();
        self.all_sources()
            .flat_map(move |source| source.ancestors().skip(1).take_while(below_root))
    }

    /// A digest of the sources, their headers and the parts of the tree that end up in a binary.
    /// The runtime is not among them: binaries find the staged one when they start.
    fn inputs(&self) -> u64 {
        let entries = self
            .header_dirs()
            .flat_map(|dir| fs::read_dir(dir).unwrap())
            .map(|entry| entry.unwrap().path());
        let headers = entries.filter(|path| {
            path.extension()
                .is_some_and(|e| ["h", "hpp", "inc"].iter().any(|h| e == *h))
        });
        let mut files: Vec<_> = headers.chain(self.all_sources().cloned()).collect();
        files.sort();
        files.dedup();
        let texts: Vec<_> = files.iter().map(|file| fs::read(file).ok()).collect();

        // Staging touches a file only when its contents change.
        let tree = tree();
        let mut tools = vec![tree.path(Item::Command)];
        if self.target != Target::HOST {
            let installed = tree
                .installed_files()
                .unwrap()
                .into_iter()
                .map(|file| tree.prefix().join(file));
            tools.extend(
                installed.filter(|file| file.extension().is_none_or(|e| e == "a" || e == "bc")),
            );
        }
        let times: Vec<_> = tools
            .iter()
            .map(|tool| fs::metadata(tool).and_then(|m| m.modified()).ok())
            .collect();
        hash(&(texts, times))
    }

    fn command(&self, subcommand: &str, dir: &Path) -> Command {
        let mut command = omptarget();
        command
            .arg(subcommand)
            .arg("-O2")
            .args(self.target.flags())
            .current_dir(dir);
        command.env("OMPTARGET_CLANG", self.compiler.to_string());
        for dir in self.header_dirs() {
            command.arg("-I").arg(dir);
        }
        if self.target.needs_cuda_toolkit() {
            command.env("CUDA_HOME", build_dir().join("cuda"));
        } else if self.target != Target::HOST {
            // Hides any toolkit that the machine has.
            command.env("CUDA_HOME", dir);
        }
        command
    }

    fn compile(&self, dir: &Path, output: &Path) -> Result<(), Box<Outcome>> {
        let step = |command: &mut Command| {
            let outcome = execute(command);
            if outcome.succeeded() {
                Ok(())
            } else {
                Err(Box::new(outcome))
            }
        };
        let objects = |sources: &[PathBuf], group: usize| {
            let compile = |(index, source)| {
                let object = dir.join(format!("{group}-{index}.o"));
                let mut command = self.command(subcommand([source].into_iter()), dir);
                step(
                    command
                        .args(["-Qunused-arguments", "-c"])
                        .arg(source)
                        .args(&self.flags)
                        .arg("-o")
                        .arg(&object),
                )?;
                Ok(object)
            };
            sources
                .iter()
                .enumerate()
                .map(compile)
                .collect::<Result<Vec<_>, Box<Outcome>>>()
        };

        // The other sources go first, since a Fortran program needs their modules.
        let mut inputs = objects(&self.sources[1..], 0)?;
        for (index, sources) in self.archives.iter().enumerate() {
            let archive = dir.join(format!("lib{index}.a"));
            step(
                Command::new("ar")
                    .arg("rcs")
                    .arg(&archive)
                    .args(objects(sources, index + 1)?),
            )?;
            inputs.push(archive);
        }
        let linker = subcommand(self.all_sources());
        let main = if linker == subcommand(self.sources[..1].iter()) {
            self.sources[..1].to_vec()
        } else {
            objects(&self.sources[..1], self.archives.len() + 1)?
        };
        step(
            self.command(linker, dir)
                .args(main)
                .args(inputs)
                .args(&self.flags)
                .arg("-o")
                .arg(output),
        )
    }
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
