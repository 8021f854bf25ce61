//! Splits PTX into words, strings and punctuation.

use super::{Number, SyntaxError};

/// A cursor over the text, with one token of look-ahead. The empty token marks the end.
pub struct Tokens<'a> {
    rest: &'a str,
    next: &'a str,
    /// The line of the token that `peek` gives.
    pub line: u32,
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut length = 0;
    if bytes.first() == Some(&b'"') {
        length = 1;
        while let Some(&byte) = bytes.get(length) {
            length += if byte == b'\\' { 2 } else { 1 };
            if byte == b'"' {
                break;
            }
        }
        return length.min(bytes.len());
    }
    loop {
        match bytes[length..] {
            [byte, ..] if in_word(byte) => length += 1,
            [b':', b':', ..] => length += 2,
            _ if length > 0 => return length,
            _ => return text.chars().next().map_or(0, char::len_utf8),
        }
    }
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self {
            rest: text,
            next: "",
            line: 1,
        };
        tokens.take();
        tokens
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn take(&mut self) -> &'a str {
        loop {
            let skipped = match self.rest.as_bytes() {
                [byte, ..] if byte.is_ascii_whitespace() => 1,
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => self.rest.find("*/").map_or(self.rest.len(), |end| end + 2),
                _ => break,
            };
            let (blank, rest) = self.rest.split_at(skipped);
            self.line += blank.bytes().filter(|&byte| byte == b'\n').count() as u32;
            self.rest = rest;
        }
        let (token, rest) = self.rest.split_at(token_length(self.rest));
        self.rest = rest;
        std::mem::replace(&mut self.next, token)
    }

    pub fn accept(&mut self, token: &str) -> bool {
        let found = self.next == token;
        if found {
            self.take();
        }
        found
    }

    pub fn unexpected<T>(&self, wanted: &str) -> Result<T, SyntaxError> {
        let message = match self.next {
            "" => format!("expected {wanted}, but the text ends"),
            found => format!("expected {wanted}, found {found:.40}"),
        };
        Err(SyntaxError {
            line: self.line,
            message,
        })
    }

    pub fn expect(&mut self, token: &str) -> Result<(), SyntaxError> {
        if self.accept(token) {
            Ok(())
        } else {
            self.unexpected(&format!("'{token}'"))
        }
    }

    pub fn skip_past(&mut self, token: &str) -> Result<(), SyntaxError> {
        while self.next != token && !self.next.is_empty() {
            self.take();
        }
        self.expect(token)
    }

    pub fn skip_line(&mut self, line: u32) {
        while self.line == line && !self.next.is_empty() {
            self.take();
        }
    }

    pub fn at_number(&self) -> bool {
        self.next
            .starts_with(|c: char| c.is_ascii_digit() || c == '-')
    }

    pub fn name(&mut self) -> Result<&'a str, SyntaxError> {
        match self.next.bytes().next() {
            Some(byte) if in_word(byte) && byte != b'.' && !self.at_number() => Ok(self.take()),
            _ => self.unexpected("a name"),
        }
    }

    pub fn number(&mut self) -> Result<Number, SyntaxError> {
        let negative = self.accept("-");
        let Some(number) = parse_number(self.next) else {
            return self.unexpected("a number");
        };
        self.take();
        Ok(match number {
            Number::Integer(value) if negative => Number::Integer(value.wrapping_neg()),
            Number::F32(bits) if negative => Number::F32(bits ^ 1 << 31),
            Number::F64(bits) if negative => Number::F64(bits ^ 1 << 63),
            number => number,
        })
    }

    pub fn integer(&mut self) -> Result<u64, SyntaxError> {
        match self.number()? {
            Number::Integer(value) => Ok(value),
            _ => self.unexpected("an integer"),
        }
    }

    /// A quoted string, with its backslash and octal escapes undone.
    pub fn string(&mut self) -> Result<String, SyntaxError> {
        let Some(mut rest) = self
            .next
            .strip_prefix('"')
            .and_then(|text| text.strip_suffix('"'))
            .map(str::as_bytes)
        else {
            return self.unexpected("a string");
        };
        self.take();
        let mut bytes = Vec::new();
        loop {
            let (byte, length) = match *rest {
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                    ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4)
                }
                [b'\\', byte, ..] => (byte, 2),
                [byte, ..] => (byte, 1),
                [] => return Ok(String::from_utf8_lossy(&bytes).into_owned()),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }
}

fn parse_number(word: &str) -> Option<Number> {
    let integer =
        |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok();
    Some(match word.as_bytes() {
        [b'0', b'f' | b'F', ..] => Number::F32(integer(&word[2..], 16)?.try_into().ok()?),
        [b'0', b'd' | b'D', ..] => Number::F64(integer(&word[2..], 16)?),
        [b'0', b'x' | b'X', ..] => Number::Integer(integer(&word[2..], 16)?),
        [b'0', b'b' | b'B', ..] => Number::Integer(integer(&word[2..], 2)?),
        _ if word.contains('.') => Number::F64(word.parse::<f64>().ok()?.to_bits()),
        [b'0', ..] => Number::Integer(integer(word, 8)?),
        _ => Number::Integer(integer(word, 10)?),
    })
}
