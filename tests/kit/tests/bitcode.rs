//! Bitcode images are compiled in a child process, once.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use omptarget_testkit::{
    Build, Compiler, Run, Target, TempDir, clean_command, execute, tempdir, tree,
};

const GPUS: [Target; 2] = [Target::SM_90, Target::GFX90A];
const RIGHT: &str = r"\ALLVM 19, sum 4950\nholds libLLVM\S*19\S*\n\z";

fn program(target: Target) -> Build {
    Build::new("tests/kit/tests/fixtures/beside_llvm.c")
        .target(target)
        .flags(["-fopenmp-target-jit", "-lLLVM-19"])
}

/// A home with an empty cache, and a clang that logs each of its runs.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempdir().unwrap());
        fs::create_dir_all(home.path("")).unwrap();
        let clang = home.path("clang");
        fs::write(
            &clang,
            "#!/bin/sh\necho \"$@\" >>\"$0.log\"\nexec clang-22 \"$@\"\n",
        )
        .unwrap();
        fs::set_permissions(clang, PermissionsExt::from_mode(0o755)).unwrap();
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("José Ruiz").join(name)
    }

    fn run(&self, program: &Build) -> Run {
        program
            .binary()
            .run()
            .env("XDG_CACHE_HOME", self.path("cache"))
    }

    fn run_logged(&self, program: &Build) -> Run {
        self.run(program).env("OMPTARGET_CLANG", self.path("clang"))
    }

    fn compilations(&self) -> Vec<String> {
        fs::read_to_string(self.path("clang.log"))
            .unwrap_or_default()
            .lines()
            .map(String::from)
            .collect()
    }
}

#[track_caller]
fn assert_right(run: Run) {
    run.finish().assert_success().assert_stdout(RIGHT);
}

#[test]
fn a_program_with_its_own_llvm_holds_no_other() {
    for gpu in GPUS {
        for compiler in [Compiler(22), Compiler(19)] {
            assert_right(Home::new().run(&program(gpu.clone()).compiler(compiler)));
        }
    }
}

#[test]
fn ranks_that_start_together_compile_once_and_later_runs_never() {
    for gpu in GPUS {
        let (home, program) = (Home::new(), program(gpu));
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| assert_right(home.run_logged(&program)));
            }
        });
        assert_right(home.run_logged(&program));
        assert_eq!(home.compilations().len(), 1);

        assert_right(
            home.run_logged(&program)
                .env("LIBOMPTARGET_JIT_OPT_LEVEL", " 0x0 ")
                .env("LIBOMPTARGET_JIT_SKIP_OPT", "ON"),
        );
        let [_, second] = &home.compilations()[..] else {
            panic!("other options must miss the cache")
        };
        assert!(
            second.contains("-O0") && second.contains("-disable-llvm-passes"),
            "{second}"
        );
    }
}

#[test]
fn code_is_made_for_the_gpu_that_is_present() {
    let home = Home::new();
    let mut binary = program(Target::new("sm_80")).binary();
    binary.target = Target::SM_90;
    assert_right(
        binary
            .run()
            .env("OMPTARGET_JIT_CACHE_SIZE", "0")
            .env("OMPTARGET_CLANG", home.path("clang")),
    );
    assert!(home.compilations()[0].contains("-march=sm_90"));
}

#[test]
fn a_missing_or_old_compiler_is_explained() {
    let (home, program) = (Home::new(), program(Target::SM_90));
    for (variable, value, message) in [
        (
            "PATH",
            "/nonexistent",
            "no compiler is on PATH.*install clang-22",
        ),
        (
            "OMPTARGET_CLANG",
            "clang-19",
            "clang-19 could not compile it.*install clang-22",
        ),
        (
            "OMPTARGET_CLANG",
            "/no/clang",
            "OMPTARGET_CLANG names /no/clang",
        ),
    ] {
        home.run(&program)
            .env(variable, value)
            .finish()
            .assert_fails_with(message);
    }
}

#[test]
fn ir_can_be_written_edited_and_run() {
    let (home, program) = (Home::new(), program(Target::SM_90));
    let [before, after] = ["before.ll", "after.ll"].map(|name| home.path(name));
    assert_right(
        home.run(&program)
            .env("LIBOMPTARGET_JIT_PRE_OPT_IR_MODULE", &before)
            .env("LIBOMPTARGET_JIT_POST_OPT_IR_MODULE", &after),
    );
    assert!(fs::read_to_string(after).unwrap().contains("ptx_kernel"));

    // Its kernel now returns at once.
    let text = fs::read_to_string(&before).unwrap();
    let body = text
        .find("ptx_kernel")
        .and_then(|kernel| Some(kernel + text[kernel..].find('\n')?))
        .unwrap();
    let end = body + text[body..].find("\n}").unwrap();
    fs::write(
        &before,
        [&text[..body], "\n  ret void", &text[end..]].concat(),
    )
    .unwrap();
    home.run(&program)
        .env("LIBOMPTARGET_JIT_REPLACEMENT_MODULE", &before)
        .finish()
        .assert_stdout("sum 0$");

    let replaced = home
        .run(&program)
        .env("LIBOMPTARGET_JIT_REPLACEMENT_OBJECT", &before)
        .finish();
    replaced.assert_fails_with("LIBOMPTARGET_JIT_REPLACEMENT_OBJECT: not an ELF file");
}

#[test]
fn none_of_our_binaries_needs_or_contains_llvm() {
    let tree = tree();
    let files = tree
        .installed_files()
        .unwrap()
        .into_iter()
        .map(|file| tree.prefix().join(file));
    let mut checked = 0;
    for file in files.filter(|file| !file.is_symlink()) {
        let bytes = fs::read(&file).unwrap();
        if !bytes.starts_with(b"\x7fELF") {
            continue;
        }
        let listing = execute(
            clean_command("llvm-readelf-22")
                .args(["--dynamic", "--symbols"])
                .arg(&file),
        );
        listing.assert_success();
        // A dependency, LLVM's C++ namespace, and its C interface.
        for trace in ["libLLVM", "libclang", " _ZN4llvm", " LLVMContextCreate"] {
            assert!(
                !listing.stdout.contains(trace),
                "{} has {trace}",
                file.display()
            );
        }
        // Even a stripped copy of LLVM has its option parser's famous complaint.
        assert!(
            !String::from_utf8_lossy(&bytes).contains("registered more than once"),
            "{}",
            file.display()
        );
        checked += 1;
    }
    assert!(checked >= 5, "the command, the library and three plugins");
}
