//! The directives in a program's header and in the `DEFAULTS` files above it.

use std::fs;
use std::path::Path;

use crate::outcome::regex;

const KEYS: &[&str] = &[
    "TARGETS",
    "COMPILERS",
    "OPT",
    "RUNTIMES",
    "EXCLUDE",
    "KNOWN-FAILURE",
    "FLAGS",
    "SOURCES",
    "STATIC-LIB",
    "LIB",
    "BUILD-FAILS-WITH",
    "ARGS",
    "ENV",
    "SEEDS",
    "REPEAT",
    "TIMEOUT",
    "STDOUT",
    "STDERR",
    "NEVER-PRINTS",
    "FAILS-WITH",
    "FINDS",
    "NOT-CHECKED",
    "BUNDLE",
];

#[derive(Clone)]
struct Directive {
    key: String,
    /// The tags that a variant must all have for this to apply.
    condition: Vec<String>,
    value: String,
}

/// In order of rising precedence.
#[derive(Clone, Default)]
pub struct Directives(Vec<Directive>);

impl Directives {
    /// These directives, followed by the lines of a `DEFAULTS` file if it exists.
    pub fn with_defaults(&self, file: &Path) -> Result<Self, String> {
        self.with_lines(fs::read_to_string(file).unwrap_or_default().lines(), file)
    }

    /// These directives, followed by those in the comments that `source` starts with.
    pub fn with_header(&self, source: &Path) -> Result<Self, String> {
        let text =
            fs::read_to_string(source).map_err(|error| format!("{}: {error}", source.display()))?;
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        self.with_lines(
            lines.map_while(|line| line.strip_prefix("//").or_else(|| line.strip_prefix('!'))),
            source,
        )
    }

    fn with_lines<'a>(
        &self,
        lines: impl Iterator<Item = &'a str>,
        file: &Path,
    ) -> Result<Self, String> {
        let form = regex(r"^([A-Z][A-Z-]{2,})(?:\[(.*?)\])?:(.*)$");
        let mut all = self.clone();
        for parts in lines.filter_map(|line| form.captures(line.trim())) {
            let key = parts[1].to_owned();
            if !KEYS.contains(&key.as_str()) {
                return Err(format!(
                    "{}: {key} is not one of {}",
                    file.display(),
                    KEYS.join(", ")
                ));
            }
            let tags = parts.get(2).map_or("", |tags| tags.as_str());
            let condition = tags.split_whitespace().map(Into::into).collect();
            all.0.push(Directive {
                key,
                condition,
                value: parts[3].trim().to_owned(),
            });
        }
        Ok(all)
    }

    /// Those that apply to a variant with these tags.
    pub fn for_tags(&self, tags: &[String]) -> Self {
        let applies =
            |directive: &&Directive| directive.condition.iter().all(|tag| tags.contains(tag));
        Self(self.0.iter().filter(applies).cloned().collect())
    }

    /// The value of each line with this key.
    pub fn all(&self, key: &str) -> Vec<&str> {
        self.0
            .iter()
            .filter(|directive| directive.key == key)
            .map(|directive| directive.value.as_str())
            .collect()
    }

    /// The value of the last line with this key.
    pub fn last(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }
}

/// Splits as a shell would.
pub fn words(value: &str) -> Vec<String> {
    shlex::split(value).unwrap_or_else(|| panic!("unbalanced quotes in `{value}`"))
}
