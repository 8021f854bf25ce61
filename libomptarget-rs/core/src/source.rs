//! Names and source locations, kept as the compiler's strings until someone wants to read them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::fmt;

use omptarget_record::{fortran, function_and_line};

use crate::sync::SpinLock;

/// The address of a string of `;`-separated fields, or 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Fields(usize);

/// Which field is a path, and so may itself hold a `;`.
enum PathIs {
    First,
    Second,
}

impl Fields {
    fn as_c_str(&self) -> Option<&CStr> {
        // SAFETY: the constructors of `Name` and `Location` demand a live C string.
        (self.0 != 0).then(|| unsafe { CStr::from_ptr(self.0 as *const c_char) })
    }

    /// Splits `;first;second;line;column;;`. `None` for what clang emits without `-g`.
    fn parse(&self, path: PathIs) -> Option<(String, String, u32, u32)> {
        let text = self.as_c_str()?.to_string_lossy();
        let mut fields = text.strip_prefix(';')?.strip_suffix(";;")?.rsplitn(3, ';');
        let (column, line) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let (first, second) = match path {
            PathIs::First => fields.next()?.rsplit_once(';')?,
            PathIs::Second => fields.next()?.split_once(';')?,
        };
        (first != "unknown").then(|| (first.into(), second.into(), line, column))
    }
}

/// A place in the program's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Where a construct stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location(Fields);

impl Location {
    /// # Safety
    /// `text` is null, or `;file;function;line;column;;` and valid until its construct ends.
    #[inline]
    pub unsafe fn from_raw(text: *const c_char) -> Self {
        Self(Fields(text as usize))
    }

    pub fn function(&self) -> Option<String> {
        let (file, function, ..) = self.0.parse(PathIs::First)?;
        Some(fortran::source_name(&function, fortran::is_source(&file)).into())
    }

    pub fn position(&self) -> Option<Position> {
        let (file, _, line, column) = self.0.parse(PathIs::First)?;
        Some(Position { file, line, column })
    }
}

/// What a list item is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name(Fields);

impl Name {
    /// # Safety
    /// `text` is null, or `;expression;file;line;column;;` and valid until its module is
    /// unregistered, when the runtime takes copies of the names that it still needs.
    #[inline]
    pub unsafe fn from_raw(text: *const c_char) -> Self {
        Self(Fields(text as usize))
    }

    #[inline]
    pub fn as_raw(&self) -> *const c_char {
        self.0.0 as *const c_char
    }

    /// The name of a symbol, which has no known declaration.
    pub fn of_symbol(symbol: &str) -> Self {
        let text = format!(";{symbol};;0;0;;\0");
        CStr::from_bytes_until_nul(text.as_bytes()).map_or(Self::default(), intern)
    }

    /// The list item as written, such as `grid[0:n]`.
    pub fn expression(&self) -> Option<String> {
        Some(self.parse()?.0).filter(|expression| expression != "unknown")
    }

    /// The expression, file, line and column. flang puts the file first.
    fn parse(&self) -> Option<(String, String, u32, u32)> {
        let of_flang = self.0.parse(PathIs::First);
        // No designator has a `.`, nearly every path has one, and a C member may be called `f`.
        match of_flang.filter(|(file, name, ..)| {
            !name.is_empty()
                && !name.contains(['.', '/'])
                && (fortran::is_source(file) || file.starts_with('/'))
        }) {
            Some((file, expression, line, column)) => Some((expression, file, line, column)),
            None => self.0.parse(PathIs::Second),
        }
    }

    /// The expression, or a stand-in for programs built without `-g`.
    pub fn or_unnamed(&self) -> Cow<'static, str> {
        self.expression().map_or("(unnamed)".into(), Cow::Owned)
    }

    pub fn declared_at(&self) -> Option<Position> {
        let (_, file, line, column) = self.parse()?;
        (line != 0).then_some(Position { file, line, column })
    }

    /// The same name, independent of the module that it came from.
    pub(crate) fn kept(&self) -> Self {
        self.0.as_c_str().map_or(*self, intern)
    }
}

/// What a kernel is called, for as long as the process lasts.
#[derive(Clone, Copy, Default)]
pub struct KernelName {
    /// Its region's id, or for a kernel with no region another address that is its own.
    pub id: usize,
    pub text: &'static str,
}

impl KernelName {
    pub fn new(region: Option<usize>, text: &str) -> Self {
        let kept = keep(&CString::new(text).unwrap_or_default());
        Self {
            id: region.unwrap_or(kept.as_ptr() as usize),
            text: kept.to_str().expect("it was a str"),
        }
    }
}

/// A Fortran region's kernel is shown by its procedure and line.
impl fmt::Display for KernelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outlined = function_and_line(self.text);
        match outlined.filter(|(function, _)| function.starts_with("_Q") || function.ends_with('_'))
        {
            Some((function, line)) => {
                write!(f, "{} (line {line})", fortran::source_name(function, true))
            }
            None => f.write_str(self.text),
        }
    }
}

fn intern(text: &CStr) -> Name {
    Name(Fields(keep(text).as_ptr() as usize))
}

static KEPT: SpinLock<BTreeSet<&'static CStr>> = SpinLock::new(BTreeSet::new());

/// Keeps other threads from keeping names until the result is dropped.
pub(crate) fn freeze_names() -> impl Sized {
    KEPT.lock()
}

fn keep(text: &CStr) -> &'static CStr {
    #[cfg(test)]
    let _hidden = crate::tests::weak_memory::hide();
    let mut kept = KEPT.lock();
    kept.get(text).copied().unwrap_or_else(|| {
        let copy: &'static CStr = Box::leak(text.into());
        kept.insert(copy);
        copy
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn location(text: &'static CStr) -> Option<String> {
        let position = Location(Fields(text.as_ptr() as usize)).position();
        position.map(|position| position.to_string())
    }

    #[test]
    fn reads_locations() {
        assert_eq!(location(c";é a;b.c;main;12;3;;").unwrap(), "é a;b.c:12:3");
        for text in [c";unknown;unknown;0;0;;", c"", c";;", c";a.c;f;x;1;;"] {
            assert_eq!(location(text), None);
        }
    }

    #[test]
    fn reads_names() {
        let name = intern(c";grid[0:n];heat.c;7;9;;");
        assert_eq!(name.or_unnamed(), "grid[0:n]");
        assert_eq!(name.declared_at().unwrap().to_string(), "heat.c:7:9");
        assert_eq!(name.kept(), name);
        assert_eq!(Name::of_symbol("table").declared_at(), None);
        assert_eq!(intern(c";s.f;heat.c;7;9;;").or_unnamed(), "s.f");
    }

    #[test]
    fn reads_flangs_names() {
        let name = intern(c";/a;b/heat.f90;grid%cells(1:n);7;9;;");
        assert_eq!(name.or_unnamed(), "grid%cells(1:n)");
        assert_eq!(name.declared_at().unwrap().to_string(), "/a;b/heat.f90:7:9");
        assert_eq!(intern(c";heat.f90;unknown;7;9;;").expression(), None);
    }
}
