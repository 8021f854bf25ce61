//! flang's names, as the program's source has them.

use std::borrow::Cow;

/// Whether a path, or one with a line after it, names a Fortran source file.
pub fn is_source(path: &str) -> bool {
    const EXTENSIONS: [&str; 10] = [
        "f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08", "f18",
    ];
    let extension = path
        .rsplit_once('.')
        .and_then(|(_, rest)| rest.split(':').next());
    extension.is_some_and(|found| {
        EXTENSIONS
            .iter()
            .any(|known| found.eq_ignore_ascii_case(known))
    })
}

/// `solver::step` for `_QMsolverPstep`. Other languages' names stay as they are.
///
/// An external procedure's symbol is its name and a `_`, which shows only if `is_fortran`.
pub fn source_name(symbol: &str, is_fortran: bool) -> Cow<'_, str> {
    match symbol.strip_prefix("_Q") {
        Some("Qmain") => "main program".into(),
        // A capital says what kind of scope or entity the next name is.
        Some(parts) if parts.starts_with(char::is_uppercase) => {
            let names = parts
                .split(char::is_uppercase)
                .filter(|name| !name.is_empty());
            names.collect::<Vec<_>>().join("::").into()
        }
        _ => (symbol
            .strip_suffix('_')
            .filter(|_| is_fortran)
            .unwrap_or(symbol))
        .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_mangling() {
        assert_eq!(
            source_name("_QMsolverFstepPflux_2", false),
            "solver::step::flux_2"
        );
        assert_eq!(source_name("_QFPinner", false), "inner");
        assert_eq!(source_name("daxpy_", true), "daxpy");
        assert_eq!(source_name("member_", false), "member_");
        assert!(is_source("a.b/solver.F90:12") && !is_source("a.f/solver.c"));
    }
}
