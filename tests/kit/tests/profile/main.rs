//! What users are shown of a run.

mod advice;
mod log;
mod report;
mod trace;

use std::fs;
use std::path::Path;

use omptarget_testkit::{Binary, Build, Target, checkout};
use serde_json::Value;

const HABITS: &str = "tests/programs/observed/libs/habits.c";
const TARGETS: [Target; 3] = [Target::HOST, Target::SM_90, Target::GFX90A];

fn habits(target: Target) -> Binary {
    Build::new(HABITS).flags(["-g"]).target(target).binary()
}

/// The line of the directive with this comment.
fn line_of(comment: &str) -> usize {
    let source = fs::read_to_string(checkout().join(HABITS)).unwrap();
    1 + source
        .lines()
        .position(|line| line.ends_with(&format!("// {comment}")))
        .unwrap()
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn events<'a>(trace: &'a Value, category: &str) -> Vec<&'a Value> {
    assert_eq!(trace["version"], 1);
    list(&trace["traceEvents"])
        .iter()
        .filter(|event| event["cat"] == category)
        .collect()
}
