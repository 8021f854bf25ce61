//! Generated Fortran programs give on each device what they give when built without OpenMP.
//!
//! `TEST_SEEDS=100..120` hunts further than the sample.

mod cases;

use std::ops::Range;
use std::{env, fs, thread};

use omptarget_testkit::{Build, Target, build_dir};

const SAMPLE: Range<u64> = 0..1;
const CASES_IN_PROGRAM: u64 = 12;
const LEVELS: [&str; 4] = ["-O1", "-O2", "-O0", "-O3"];

fn seeds() -> Range<u64> {
    let Ok(range) = env::var("TEST_SEEDS") else {
        return SAMPLE;
    };
    let (start, end) = range.split_once("..").expect("TEST_SEEDS is like 100..120");
    start.parse().unwrap()..end.parse().unwrap()
}

/// A line for each case, or what went wrong.
fn output_of(build: Build) -> Result<String, String> {
    let binary = build.try_binary().map_err(|outcome| outcome.to_string())?;
    let outcome = binary.run().env("OMP_NUM_THREADS", "4").finish();
    match outcome.succeeded() {
        true => Ok(outcome.stdout),
        false => Err(outcome.to_string()),
    }
}

#[test]
fn devices_agree_with_the_serial_program() {
    let mut faults = Vec::new();
    for seed in seeds() {
        let file = build_dir().join(format!("generated/seed_{seed}.f90"));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(
            &file,
            cases::program(seed * CASES_IN_PROGRAM..(seed + 1) * CASES_IN_PROGRAM),
        )
        .unwrap();
        let build = |target| Build::new(&file).target(target);
        if let Some(missing) = build(Target::SM_90).missing() {
            assert!(env::var_os("CI").is_none(), "this needs {missing}");
            return;
        }

        let serial = output_of(build(Target::HOST).flags(["-O0", "-fno-openmp"])).unwrap();
        assert_eq!(serial.lines().count() as u64, CASES_IN_PROGRAM);
        let targets = [Target::HOST, Target::SM_90, Target::GFX90A];
        thread::scope(|scope| {
            let mut levels = LEVELS.iter().cycle().skip(seed as usize % LEVELS.len());
            let trials = targets.map(|target| {
                let level = *levels.next().unwrap();
                let variant = format!("{} for {target} at {level}", file.display());
                let build = build(target).flags([level, "-fopenmp-version=52"]);
                (variant, scope.spawn(|| output_of(build)))
            });
            for (variant, trial) in trials {
                match trial.join().unwrap() {
                    Ok(output) if output == serial => {}
                    Ok(output) => {
                        faults.push(format!("{variant} prints\n{output}and not\n{serial}"))
                    }
                    Err(failure) => faults.push(format!("{variant} fails\n{failure}")),
                }
            }
        });
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
