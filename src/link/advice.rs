//! What is wrong with the device code of a link, in the user's terms.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use omptarget_record::fortran;

use super::inputs::Kind;
use super::unit::{HOST_DEVICE, Unit};

type Linked<'a> = [(Kind, &'a Unit)];

fn describe(target: &str) -> &str {
    match target {
        HOST_DEVICE => "the host device",
        gpu => gpu,
    }
}

fn own_units<'a>(linked: &Linked<'a>) -> impl Iterator<Item = &'a Unit> {
    let own = linked
        .iter()
        .filter(|(kind, _)| *kind != Kind::SharedLibrary);
    own.map(|&(_, unit)| unit)
}

/// A warning for each file whose regions will be missing on one of `targets`.
pub fn incomplete_files(linked: &Linked, targets: &BTreeSet<&str>) -> Vec<String> {
    let mut warnings = Vec::new();
    for unit in own_units(linked).filter(|unit| !unit.devices.is_empty()) {
        // Code for `gfx90a` also serves `gfx90a:xnack+`.
        let processor = |target: &str| target.split(':').next().map(str::to_owned);
        let lacks = |target: &&&str| {
            unit.targets()
                .all(|own| processor(own) != processor(target))
        };
        let lacking: Vec<_> = targets.iter().filter(lacks).map(|t| describe(t)).collect();
        if !lacking.is_empty() && unit.has_entries() {
            warnings.push(format!(
                "{} has regions or device variables, but no code for {}, where using them will end the program. \
                 Compile every such file for the same targets; OMPTARGET_OFFLOAD_ARCH names them for a whole build",
                unit.name,
                lacking.join(" or ")
            ));
        }
    }
    warnings
}

/// What `target`'s code uses and does not define, by the file whose host code defines it.
fn borrowed<'a>(linked: &Linked<'a>, target: &str) -> BTreeMap<usize, Vec<&'a [u8]>> {
    let code = own_units(linked).flat_map(|unit| &unit.devices);
    let code = code.filter(|code| code.target == target);
    let symbols: Vec<_> = code.filter_map(|code| code.symbols()).flatten().collect();
    let mut missing: HashSet<_> = symbols.iter().map(|symbol| symbol.name).collect();
    for symbol in symbols.iter().filter(|symbol| symbol.is_defined) {
        missing.remove(symbol.name);
    }
    let mut lenders = BTreeMap::<_, Vec<_>>::new();
    for (index, (kind, unit)) in linked.iter().enumerate() {
        // The C library and its like are not where the device's functions should come from.
        if *kind != Kind::Object && unit.devices.is_empty() {
            continue;
        }
        for symbol in unit.symbols().into_iter().flatten() {
            if symbol.is_defined && missing.remove(symbol.name) {
                lenders.entry(index).or_default().push(symbol.name);
            }
        }
    }
    lenders
}

fn list(names: &[&[u8]]) -> String {
    const SHOWN: usize = 3;
    let shown = names.iter().take(SHOWN).map(|name| {
        let plain = cpp_demangle::Symbol::new(name).ok();
        let plain = plain.and_then(|symbol| symbol.demangle().ok());
        let name = plain.unwrap_or_else(|| {
            fortran::source_name(&String::from_utf8_lossy(name), false).into_owned()
        });
        format!("`{name}`")
    });
    let shown = shown.collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn in_shared_library(target: &str, names: &[&[u8]], library: &Unit) -> String {
    format!(
        "code for {} uses {}, from the shared library {}. Device code cannot be linked across shared libraries: \
         make that a static library, or define what regions use in a header",
        describe(target),
        list(names),
        library.name
    )
}

/// On the host device such a link succeeds, and the library's functions then use the host's copies
/// of its device variables.
pub fn refusal(linked: &Linked) -> Option<String> {
    let is_unsafe = |&(kind, unit): &(Kind, &Unit)| {
        kind == Kind::SharedLibrary && !unit.devices.is_empty() && unit.has_device_variables()
    };
    if !linked.iter().any(is_unsafe) {
        return None;
    }
    let mut lenders = borrowed(linked, HOST_DEVICE).into_iter();
    let (index, names) = lenders.find(|(index, _)| is_unsafe(&linked[*index]))?;
    Some(in_shared_library(HOST_DEVICE, &names, linked[index].1))
}

/// Why a link that failed may have found no device code for some symbols.
pub fn undefined_symbols(linked: &Linked, targets: &BTreeSet<&str>) -> Vec<String> {
    let mut notes = Vec::new();
    for target in targets {
        for (index, names) in borrowed(linked, target) {
            let (kind, lender) = linked[index];
            let (device, file) = (describe(target), &lender.name);
            notes.push(if kind == Kind::SharedLibrary {
                in_shared_library(target, &names, lender)
            } else if lender.targets().any(|own| own == *target) {
                let remedy = if names
                    .iter()
                    .all(|name| name.starts_with(b"_Q") || name.ends_with(b"_"))
                {
                    "`!$omp declare target` among the declarations of each"
                } else {
                    "the definition inside `#pragma omp declare target`"
                };
                format!(
                    "code for {device} uses {}, which {file} defines only for the host. \
                     Put {remedy}",
                    list(&names)
                )
            } else {
                format!(
                    "code for {device} uses {}, but {file} was not compiled for {device}",
                    list(&names)
                )
            });
        }
    }
    notes
}
