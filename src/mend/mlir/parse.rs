//! Reads MLIR's generic syntax, as its printer writes it.

use anyhow::{Context, Result, ensure};

use super::{Block, Dictionary, Module, Operation, Value};

impl Module {
    pub fn parse(text: &str) -> Result<Self> {
        let start = text
            .find("\"builtin.module\"")
            .context("there is no module")?;
        let mut rest = Cursor(&text[start..]);
        Ok(Self {
            prologue: text[..start].into(),
            root: rest.operation()?,
            epilogue: rest.0.into(),
        })
    }
}

/// MLIR writes a byte outside printable ASCII as a backslash and two hexadecimal digits.
pub fn unescape(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2).unwrap_or((part, ""));
        bytes.extend(u8::from_str_radix(digits, 16));
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// What is left to read. It never starts with a space.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn take(&mut self, token: &str) -> bool {
        let rest = self.0.strip_prefix(token);
        self.0 = rest.map_or(self.0, str::trim_start);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.take(token), "expected `{token}` at `{:.60}`", self.0);
        Ok(())
    }

    /// Up to one of `ends` that is outside strings and brackets, or a bracket that was not opened.
    fn until(&mut self, ends: &str) -> &'a str {
        let (mut depth, mut is_in_string, mut previous) = (0, false, b' ');
        let length = self.0.bytes().position(|byte| {
            let before = std::mem::replace(&mut previous, byte);
            match byte {
                _ if is_in_string && before == b'\\' => previous = b' ',
                b'"' => is_in_string = !is_in_string,
                _ if is_in_string => {}
                _ if depth == 0 && ends.as_bytes().contains(&byte) => return true,
                b'>' if before == b'-' => {}
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' => depth -= 1,
                _ => {}
            }
            depth < 0
        });
        let (taken, rest) = self.0.split_at(length.unwrap_or(self.0.len()));
        self.0 = rest.trim_start();
        taken.trim_end()
    }

    /// Items with commas between them, after the bracket that `close` closes.
    fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn words(&mut self) -> Result<Vec<&'a str>> {
        self.expect("(")?;
        self.list(")", |rest| Ok(rest.until(",")))
    }

    fn dictionary(&mut self) -> Result<Dictionary> {
        self.list("}", |rest| {
            let key = rest.until(",=");
            let value = if rest.take("=") { rest.until(",") } else { "" };
            Ok((key.into(), value.into()))
        })
    }

    fn operation(&mut self) -> Result<Operation> {
        let mut operation = Operation::default();
        let mut results = "";
        if self.0.starts_with('%') {
            results = self.until("=");
            self.expect("=")?;
        }
        operation.name = self.until("(").trim_matches('"').into();
        let operands = self.words()?;
        if self.0.starts_with('[') {
            operation.successors = self.until(" ").into();
        }
        if self.take("<{") {
            operation.properties = self.dictionary()?;
            self.expect(">")?;
        }
        if self.take("(") {
            operation.regions = self.list(")", Self::region)?;
        }
        if self.take("{") {
            operation.attributes = self.dictionary()?;
        }
        self.expect(":")?;
        let value = |(name, kind): (&str, &str)| Value {
            name: name.into(),
            kind: kind.into(),
        };
        operation.operands = operands.into_iter().zip(self.words()?).map(value).collect();
        self.expect("->")?;
        let kinds = match self.0.starts_with('(') {
            true => self.words()?,
            false => vec![self.until(" \n")],
        };
        let name_of = |index| match results.split_once(':') {
            Some((group, _)) => format!("{group}#{index}"),
            None => results.into(),
        };
        let kinds = kinds.into_iter().enumerate();
        operation.results = kinds
            .map(|(index, kind)| value((&name_of(index), kind)))
            .collect();
        if self.0.starts_with("loc(") {
            operation.location = self.until("\n").into();
        }
        Ok(operation)
    }

    fn region(&mut self) -> Result<Vec<Block>> {
        self.expect("{")?;
        let mut blocks = Vec::new();
        while !self.take("}") {
            let mut block = Block::default();
            if self.0.starts_with('^') {
                block.label = self.until("(:").into();
                if self.take("(") {
                    block.arguments = self.list(")", Self::argument)?;
                }
                self.expect(":")?;
                if self.take("//") {
                    self.until("\n");
                }
            }
            while !self.0.starts_with(['^', '}']) {
                block.operations.push(self.operation()?);
            }
            blocks.push(block);
        }
        Ok(blocks)
    }

    fn argument(&mut self) -> Result<(Value, String)> {
        let name = self.until(":").into();
        self.expect(":")?;
        let rest = self.until(",");
        let (kind, location) = rest.split_at(rest.find(" loc(").unwrap_or(rest.len()));
        let kind = kind.into();
        Ok((Value { name, kind }, location.trim_start().into()))
    }
}
