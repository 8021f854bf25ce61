//! Derived types, as flang writes them: `!fir.array<4x!fir.type<_QMgridTcell{mass:f64,id:i32}>>`.

use std::collections::HashMap;

const START: &str = "!fir.type<";

#[derive(Clone)]
pub struct DerivedType {
    pub name: String,
    pub written: String,
    /// Each with its name and its type.
    pub components: Vec<(String, String)>,
}

/// Inside a recursive type, flang refers to it by name alone, so those met so far are kept.
#[derive(Default)]
pub struct DerivedTypes(HashMap<String, DerivedType>);

impl DerivedTypes {
    /// The type of the elements of `kind`, which may be an array, a descriptor or an address.
    pub fn element_of(&mut self, kind: &str) -> Option<DerivedType> {
        let (wrappers, rest) = kind.split_once(START)?;
        // A procedure pointer may have arguments of any type.
        if wrappers.contains('(') {
            return None;
        }
        let name = &rest[..rest.find(['{', '<', '>', '(', ','])?];
        if !self.0.contains_key(name) {
            let inner = up_to_closing(rest);
            let list = inner.split_once('{').map(|(_, list)| up_to_closing(list));
            let components = (split(list.unwrap_or_default(), ',').into_iter())
                .filter_map(|component| component.split_once(':'))
                .map(|(name, kind)| (name.into(), kind.into()));
            let found = DerivedType {
                name: name.into(),
                written: format!("{START}{inner}>"),
                components: components.collect(),
            };
            self.0.insert(name.into(), found);
        }
        self.0.get(name).cloned()
    }
}

/// `kind`, without the derived type inside it.
pub fn wrappers(kind: &str) -> &str {
    kind.split(START).next().unwrap_or_default()
}

/// Whether it is one, or an array, a descriptor or an address of one.
pub fn is_derived(kind: &str) -> bool {
    kind.contains(START)
}

pub fn is_descriptor(kind: &str) -> bool {
    kind.starts_with("!fir.box<") || kind.starts_with("!fir.class<")
}

pub fn is_allocatable(kind: &str) -> bool {
    wrappers(kind).contains("<!fir.heap<")
}

pub fn is_pointer(kind: &str) -> bool {
    wrappers(kind).contains("<!fir.ptr<")
}

pub fn is_array(kind: &str) -> bool {
    wrappers(kind).contains("!fir.array<")
}

pub fn is_polymorphic(kind: &str) -> bool {
    wrappers(kind).contains("!fir.class<")
}

/// Of a descriptor.
pub fn rank(kind: &str) -> usize {
    wrappers(kind).matches("?x").count()
}

/// Each character's place, with how many brackets are open after it.
fn depths(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    text.char_indices().scan(0, |depth, (place, c)| {
        match c {
            '<' | '{' | '(' => *depth += 1,
            '>' if text[..place].ends_with('-') => {}
            '>' | '}' | ')' => *depth -= 1,
            _ => {}
        }
        Some((place, c, *depth))
    })
}

fn up_to_closing(text: &str) -> &str {
    let end = depths(text).find(|&(_, _, depth)| depth < 0);
    end.map_or(text, |(place, ..)| &text[..place])
}

/// At each `separator` that is outside brackets.
pub fn split(list: &str, separator: char) -> Vec<&str> {
    let separators = depths(list).filter(|&(_, c, depth)| c == separator && depth == 0);
    let ends = separators.map(|(place, ..)| place).chain([list.len()]);
    let mut start = 0;
    ends.map(|end| &list[std::mem::replace(&mut start, end + 1)..end])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_are_split_outside_brackets_and_recursion_is_followed() {
        let next = "!fir.class<!fir.heap<!fir.array<?x?x!fir.type<_QTn>>>>";
        let action = "!fir.boxproc<(i32,!fir.ref<!fir.type<_QTn>>) -> f32>";
        let node = format!("!fir.type<_QTn,sequence{{f:{action},next:{next},c:!fir.char<1,4>}}>");
        let mut types = DerivedTypes::default();
        let found = types.element_of(&format!("!fir.array<3x{node}>")).unwrap();
        assert_eq!(found.written, node);
        let kinds = Vec::from_iter(found.components.iter().map(|(_, kind)| &kind[..]));
        assert_eq!(kinds, [action, next, "!fir.char<1,4>"]);
        assert_eq!(types.element_of(next).unwrap().written, node);
        assert!(types.element_of(action).is_none());
        assert!(is_allocatable(next) && is_polymorphic(next) && !is_allocatable(&node));
        assert_eq!(rank(next), 2);
    }
}
