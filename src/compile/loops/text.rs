//! Finds the runtime's calls in unoptimised, textual IR, and replaces lines.

use std::collections::HashMap;
use std::ops::Range;

use crate::compile::ir::function_defined_by;

/// A line's number, and the lines that take its place.
pub type Edit = (usize, String);

pub const AMONG_TEAMS: &str = "@__kmpc_distribute_static_init_";
pub const AMONG_THREADS: &str = "@__kmpc_for_static_init_";
pub const PARALLEL: [&str; 2] = ["@__kmpc_parallel_51(", "@__kmpc_parallel_60("];

// The operands of the first two,
pub const SCHEDULE: usize = 2;
pub const LOWER: usize = 4;
pub const UPPER: usize = 5;
pub const STEP: usize = 7;
pub const CHUNK: usize = 8;
// and of the third.
pub const CONDITION: usize = 2;
pub const THREADS: usize = 3;
pub const REGION: usize = 5;
pub const WRAPPER: usize = 6;

/// A call on one line of the module.
pub struct Call<'a> {
    pub line: usize,
    before: &'a str,
    /// Each one's type and value.
    pub operands: Vec<(&'a str, &'a str)>,
    after: &'a str,
}

impl<'a> Call<'a> {
    fn read(line: usize, text: &'a str) -> Option<Self> {
        let open = text.find('(')? + 1;
        let (mut operands, mut start, mut depth, mut is_quoted) = (Vec::new(), open, 0, false);
        for (at, character) in text.char_indices().skip_while(|&(at, _)| at < open) {
            match character {
                '"' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                '(' => depth += 1,
                ')' if depth > 0 => depth -= 1,
                ',' | ')' if depth == 0 => {
                    operands.push(text[start..at].trim_start().split_once(' ')?);
                    start = at + 1;
                    if character == ')' {
                        let (before, after) = (&text[..open], &text[at..]);
                        return Some(Self {
                            line,
                            before,
                            operands,
                            after,
                        });
                    }
                }
                _ => {}
            }
        }
        None
    }

    pub fn value(&self, operand: usize) -> &'a str {
        self.operands.get(operand).map_or("", |&(_, value)| value)
    }

    pub fn with(mut self, changes: &[(usize, &'a str)]) -> Edit {
        for &(operand, value) in changes {
            self.operands[operand].1 = value;
        }
        let operands = self.operands.iter();
        let operands: Vec<_> = operands.map(|&(a, b)| [a, b].join(" ")).collect();
        let text = [self.before, &operands.join(", "), self.after].concat();
        (self.line, text)
    }
}

pub struct Module<'a> {
    pub lines: Vec<&'a str>,
    pub bodies: HashMap<&'a str, Range<usize>>,
}

impl<'a> Module<'a> {
    pub fn read(text: &'a str) -> Self {
        let lines: Vec<_> = text.lines().collect();
        let bodies = lines.iter().enumerate().filter_map(|(start, line)| {
            let name = function_defined_by(line)?;
            let length = lines[start..].iter().position(|line| *line == "}")?;
            Some((name, start + 1..start + length))
        });
        let bodies = bodies.collect();
        Self { lines, bodies }
    }

    pub fn calls(&self, body: &Range<usize>, callees: &[&str]) -> Vec<Call<'a>> {
        let is_call = |&line: &usize| callees.iter().any(|name| self.lines[line].contains(name));
        let lines = body.clone().filter(is_call);
        lines
            .filter_map(|line| Call::read(line, self.lines[line]))
            .collect()
    }

    pub fn only_call(&self, body: &Range<usize>, callees: &[&str]) -> Option<Call<'a>> {
        let [call] = self.calls(body, callees).try_into().ok()?;
        Some(call)
    }

    /// With `-g`, a region only passes its arguments on.
    fn body_of_region(&self, name: &str) -> Option<&Range<usize>> {
        let body = self.bodies.get(name.strip_prefix('@')?)?;
        let callee = self.lines[body.clone()].iter().find_map(|line| {
            let callee = line.strip_prefix("  call void @")?.split_once('(')?.0;
            callee.contains("omp_outlined_debug__").then_some(callee)
        });
        callee.map_or(Some(body), |callee| self.bodies.get(callee))
    }

    /// The region that `body` opens, if that is the inner half of a `distribute parallel for`.
    pub fn combined_region(&self, body: &Range<usize>) -> Option<(Call<'a>, &Range<usize>)> {
        let parallel = self.only_call(body, &PARALLEL)?;
        let region = self.body_of_region(parallel.value(REGION))?;
        (self.lines[region.start - 1].contains("%.previous.lb.")).then_some((parallel, region))
    }

    pub fn edited(&self, edits: impl IntoIterator<Item = Edit>) -> String {
        let edits: HashMap<_, _> = edits.into_iter().collect();
        let lines = self.lines.iter().enumerate();
        lines
            .flat_map(|(number, &line)| [edits.get(&number).map_or(line, String::as_str), "\n"])
            .collect()
    }
}
