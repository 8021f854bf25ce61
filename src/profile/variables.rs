//! Groups the findings by variable, with one fix for each.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::summary::{Finding, Total};
use super::waste::Problem;

pub struct Variable {
    pub name: String,
    pub symptoms: Vec<Symptom>,
    /// Of the findings that are not likely bugs.
    pub waste: Total,
    pub has_likely_bug: bool,
    pub fix: String,
}

/// A variable's findings that say the same of different lines.
pub struct Symptom {
    pub problem: Problem,
    pub what: &'static str,
    pub count: u64,
    pub sites: BTreeSet<String>,
}

/// The findings and the variables are in order of time, the longest first.
pub fn of(findings: &[Finding]) -> Vec<Variable> {
    let groups = grouped(findings, |it| {
        without_section(&it.subject.name()).to_owned()
    });
    let mut variables: Vec<_> = groups.iter().map(|group| variable(group)).collect();
    variables.sort_by_key(|variable| Reverse(variable.waste.nanoseconds));
    variables
}

fn variable(findings: &[&Finding]) -> Variable {
    let symptom = |alike: Vec<&Finding>| Symptom {
        problem: alike[0].problem,
        what: alike[0].advice.what,
        count: alike.iter().map(|it| it.cost.count).sum(),
        sites: alike.iter().map(|it| it.subject.site().into()).collect(),
    };
    let mut waste = Total::default();
    for finding in findings.iter().filter(|it| !it.problem.is_likely_bug()) {
        waste.add(Total {
            // An allocation moves nothing.
            bytes: (finding.subject.direction()).map_or(0, |_| finding.cost.bytes),
            ..finding.cost
        });
    }
    let alike = grouped(findings.iter().copied(), |it| it.advice.what);
    Variable {
        name: findings[0].subject.name(),
        symptoms: alike.into_iter().map(symptom).collect(),
        waste,
        has_likely_bug: findings.iter().any(|it| it.problem.is_likely_bug()),
        fix: fix(findings),
    }
}

/// The edits that cure the findings. An enclosing region leaves the clauses inside it idle.
fn fix(findings: &[&Finding]) -> String {
    let changes = || findings.iter().filter(|it| it.advice.is_change);
    let enclosing = changes().find(|it| it.advice.is_for_enclosing_region);
    let others = changes().filter(|it| {
        enclosing.is_none() || it.problem.is_likely_bug() || it.advice.clause.is_none()
    });
    let edits = enclosing.into_iter().chain(others);
    match distinct(edits.map(|it| it.advice.fix.as_str())) {
        edits if edits.is_empty() => findings[0].advice.fix.clone(),
        edits => edits.join("; "),
    }
}

/// `u[:n]`, `u[0:n]` and `u(1:n)` are all `u`.
fn without_section(name: &str) -> &str {
    let mut depth = 0;
    for (index, character) in name.char_indices().rev() {
        match character {
            ']' | ')' => depth += 1,
            '[' | '(' => depth -= 1,
            _ if depth == 0 => return &name[..index + character.len_utf8()],
            _ => {}
        }
    }
    name
}

/// In order of each group's first member.
fn grouped<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), FxHashMap::default());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

pub fn distinct<T: Clone + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = FxHashSet::default();
    items.filter(|item| seen.insert(item.clone())).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn sections_are_not_part_of_a_variables_name() {
        let names = [
            "u",
            "u[:n]",
            "g[i][0:f(n)]",
            "s[2].p[:n]",
            "é(1:n)",
            "(unnamed, 4 B)",
        ];
        assert_eq!(
            names.map(super::without_section),
            ["u", "u", "g", "s[2].p", "é", "(unnamed, 4 B)"]
        );
    }
}
