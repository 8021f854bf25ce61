//! From what an image calls files and variables to what the user does.

use rustc_hash::FxHashMap;

use super::{Hooks, Site};

/// Remembers the checker's numbers for the lines of the program's own files.
#[derive(Default)]
pub struct Sites<'a>(FxHashMap<(&'a str, u32), Option<Site>>);

impl<'a> Sites<'a> {
    pub fn get(&mut self, hooks: &Hooks, file: &'a str, line: u32) -> Option<Site> {
        // SAFETY: the text outlives the call.
        let ask = || unsafe { (hooks.site)(file.as_ptr(), file.len(), line) };
        *self
            .0
            .entry((file, line))
            .or_insert_with(|| (line != 0 && !is_system_file(file)).then(ask))
    }
}

/// Whether a file belongs to the system, to a compiler or to us, and not to the program.
fn is_system_file(path: &str) -> bool {
    const PARTS: [&str; 5] = [
        "/include/c++/",
        "/lib/clang/",
        "/omptarget/include/",
        "/omptarget/device-include/",
        "/device-rtl/",
    ];
    ["/usr/include/", "/usr/lib/"]
        .iter()
        .any(|start| path.starts_with(start))
        || PARTS.iter().any(|part| path.contains(part))
}

/// A variable's name in the source, from its symbol. It is empty for the device runtime's stack,
/// on which many variables lie.
pub(super) fn as_written(symbol: &str) -> &str {
    if symbol.contains("globalization") {
        return "";
    }
    // The optimiser adds this to a local variable that it moves to shared memory.
    if let Some((name, _)) = symbol.rsplit_once("_shared") {
        return name.trim_end_matches(['$', '.']);
    }
    let Some(mut rest) = symbol.strip_prefix("_Z") else {
        return symbol;
    };
    // In a mangled name each identifier follows its length, and the variable's is the last.
    let mut last = symbol;
    while let Some(start) = rest.find(|next: char| next.is_ascii_digit()) {
        let after = rest[start..].trim_start_matches(|next: char| next.is_ascii_digit());
        let length = rest[start..rest.len() - after.len()].parse().unwrap_or(0);
        let Some(parts) = after.split_at_checked(length) else {
            break;
        };
        (last, rest) = parts;
    }
    last
}

#[cfg(test)]
mod tests {
    #[test]
    fn symbols_become_names() {
        let symbols = [
            "tile",
            "sum_shared",
            "_ZZ4mainE5tile2",
            "_ZN13globalization5stackE",
        ];
        assert_eq!(symbols.map(super::as_written), ["tile", "sum", "tile2", ""]);
    }
}
