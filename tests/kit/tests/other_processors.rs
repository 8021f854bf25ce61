//! Programs that run on the simulated gfx90a also compile and link for the AMD processors whose
//! code the simulator cannot execute.
//!
//! By default these are the programs that exercise the device runtime, the only part of ours that
//! depends on the processor. `TEST_LINK_ALL=1` takes every program.

use std::sync::Mutex;
use std::{env, fs, iter, thread};

use omptarget_testkit::{Compiler, Target, Variant, checkout, variants_under};

const PROCESSORS: [&str; 2] = ["gfx1100", "gfx1201"];

#[test]
fn programs_link_for_other_amd_processors() {
    let everything = env::var_os("TEST_LINK_ALL").is_some();
    let mut variants = variants_under(&checkout().join("tests/programs")).unwrap();
    variants.retain(|variant| {
        variant.target.gpus().first() == Some(&"gfx90a")
            && (variant.compiler, variant.level.as_str()) == (Compiler(22), "O2")
            && (everything || variant.name.starts_with("device/"))
    });
    variants.dedup_by(|a, b| a.source == b.source);
    assert!(
        variants.len() >= 10,
        "found only {} programs",
        variants.len()
    );

    // Two at a time, as nothing else runs meanwhile.
    let pending = Mutex::new(variants.iter());
    let next = || pending.lock().unwrap().next();
    let work = || -> Vec<_> { iter::from_fn(next).flat_map(failures_of).collect() };
    let failures = thread::scope(|scope| {
        let other = scope.spawn(work);
        [work(), other.join().unwrap()].concat()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("{} programs link", variants.len());
}

fn failures_of(variant: &Variant) -> Vec<String> {
    let mut failures = Vec::new();
    for build in variant.libraries().into_iter().chain([variant.build()]) {
        match build
            .target(Target::new(&PROCESSORS.join(",")))
            .try_binary()
        {
            Ok(binary) => {
                let file = fs::read(&binary.path).unwrap();
                let images = omptarget_image::find_images(&file).unwrap();
                let has = |name: &&str| images.iter().any(|image| image.architecture == *name);
                // A program with no construct has no image.
                assert!(
                    images.is_empty() || PROCESSORS.iter().all(has),
                    "{}",
                    variant.name
                );
            }
            Err(outcome) => failures.push(format!("{}\n{outcome}", variant.name)),
        }
    }
    failures
}
