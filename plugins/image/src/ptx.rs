//! The top-level declarations of PTX text. Function bodies are left to the driver.

use crate::error::{ImageError, Result, text};
use crate::kernel::assign_modes;
use crate::target::{Code, Processor, Sm, Target};
use crate::{Argument, ArgumentKind, ExecutionMode, Kernel, Variable};
use std::iter::Peekable;

fn damaged(cause: &str) -> ImageError {
    ImageError::damaged("PTX", cause)
}

pub fn is_ptx(bytes: &[u8]) -> bool {
    Tokens(bytes).next() == Some(b".version")
}

pub fn target(bytes: &[u8]) -> Result<Target> {
    let mut header = Tokens(bytes).skip(2);
    let sm = (header.next() == Some(b".target"))
        .then(|| Sm::parse(str::from_utf8(header.next()?).ok()?))
        .flatten()
        .ok_or_else(|| damaged("no `.target sm_NN` follows `.version`"))?;
    Ok(Target {
        processor: Processor::Cuda(Some(sm)),
        code: Code::Ptx,
    })
}

#[derive(Default)]
pub struct Declarations<'a> {
    pub kernels: Vec<Kernel<'a>>,
    pub variables: Vec<Variable<'a>>,
}

pub fn declarations(bytes: &[u8]) -> Result<Declarations<'_>> {
    let mut parser = Parser(Tokens(bytes).peekable());
    let mut found = Declarations::default();
    let mut modes = Vec::new();
    while let Some(token) = parser.0.next() {
        match token {
            b".extern" => while parser.token()? != b";" {},
            b".entry" => found.kernels.extend(parser.kernel()?),
            b".global" | b".const" => {
                let declarator = parser.declarator()?;
                if let Some(kernel) = declarator
                    .name
                    .strip_suffix(ExecutionMode::ENVIRONMENT_SUFFIX)
                {
                    let start = parser.first_bytes(&declarator)?;
                    modes.extend(ExecutionMode::of_environment(&start).map(|mode| (kernel, mode)));
                }
                found.variables.push(Variable {
                    name: declarator.name,
                    size: declarator.size,
                });
            }
            b"{" | b"(" => parser.skip_group()?,
            _ => {}
        }
    }
    let may_print = Tokens(bytes).any(|token| token == b"vprintf");
    (found.kernels.iter_mut()).for_each(|kernel| kernel.may_print = may_print);
    found.kernels.sort_by_key(|kernel| kernel.name);
    assign_modes(&mut found.kernels, modes);
    Ok(found)
}

/// The sum of all functions' local variables, if any function calls through a pointer.
pub fn unsized_stack(bytes: &[u8]) -> Result<Option<u64>> {
    let mut parser = Parser(Tokens(bytes).peekable());
    let (mut frames, mut is_unsized) = (0u64, false);
    while let Some(token) = parser.0.next() {
        match token {
            b".local" => frames = frames.saturating_add(parser.declarator()?.size),
            b".callprototype" => is_unsized = true,
            _ => {}
        }
    }
    Ok(is_unsized.then_some(frames))
}

/// What follows a state space, such as `.align 8 .b8 name[48]`.
struct Declarator<'a> {
    name: &'a str,
    element_size: u64,
    size: u64,
    alignment: u64,
    pointer: bool,
}

struct Parser<'a>(Peekable<Tokens<'a>>);

impl<'a> Parser<'a> {
    fn token(&mut self) -> Result<&'a [u8]> {
        self.0
            .next()
            .ok_or_else(|| damaged("it is truncated in the middle of a declaration"))
    }

    fn accept(&mut self, token: &str) -> bool {
        self.0.next_if_eq(&token.as_bytes()).is_some()
    }

    fn number(&mut self) -> Result<u64> {
        parse_number(self.token()?).ok_or_else(|| damaged("a number was expected"))
    }

    /// Skips to the bracket that closes the one just read.
    fn skip_group(&mut self) -> Result<()> {
        let mut depth = 1usize;
        while depth > 0 {
            match self.token()? {
                b"{" | b"(" => depth += 1,
                b"}" | b")" => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    fn declarator(&mut self) -> Result<Declarator<'a>> {
        let (mut scalar_size, mut lanes, mut alignment, mut pointer) = (0, 1, None, false);
        let name = loop {
            match self.token()? {
                b".align" => alignment = Some(self.number()?),
                b".ptr" => pointer = true,
                b".v2" => lanes = 2,
                b".v4" => lanes = 4,
                b"(" => self.skip_group()?,
                [b'.', kind @ ..] => {
                    if let [b'b' | b'u' | b's' | b'f', bits @ ..] = kind {
                        scalar_size = parse_number(bits).map_or(scalar_size, |bits| bits / 8);
                    }
                }
                name => break text(name, "PTX")?,
            }
        };
        let element_size = scalar_size.saturating_mul(lanes);
        let mut size = element_size;
        while self.accept("[") && !self.accept("]") {
            size = size.saturating_mul(self.number()?);
            self.accept("]");
        }
        // After `.ptr`, `.align` speaks of the memory pointed to.
        let alignment = alignment
            .filter(|_| !pointer)
            .unwrap_or(element_size)
            .max(1);
        Ok(Declarator {
            name,
            element_size,
            size,
            alignment,
            pointer,
        })
    }

    /// The bytes of an array's initialiser, as far as it consists of plain numbers.
    fn first_bytes(&mut self, array: &Declarator<'_>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.accept("=") && self.accept("{") {
            while let Some(value) = self.0.peek().and_then(|token| parse_number(token)) {
                bytes.extend(value.to_le_bytes().iter().take(array.element_size as usize));
                self.0.next();
                self.accept(",");
            }
            self.skip_group()?;
        }
        Ok(bytes)
    }

    /// What follows `.entry`, or `None` if that only declares a kernel.
    fn kernel(&mut self) -> Result<Option<Kernel<'a>>> {
        let name = text(self.token()?, "PTX")?;
        let arguments = if self.accept("(") {
            self.parameters()?
        } else {
            Vec::new()
        };
        let mut max_threads = None;
        loop {
            match self.token()? {
                b";" => return Ok(None),
                b"{" => break self.skip_group()?,
                b".pragma" => while self.token()? != b";" {},
                b".maxntid" | b".reqntid" => {
                    let mut threads = self.number()?;
                    while self.accept(",") {
                        threads = threads.saturating_mul(self.number()?);
                    }
                    max_threads = threads.try_into().ok();
                }
                _ => {}
            }
        }
        Ok(Some(Kernel {
            name,
            argument_bytes: Some(arguments.last().map_or(0, |last| last.offset + last.size)),
            arguments: Some(arguments),
            max_threads,
            warp_size: Some(32),
            ..Kernel::default()
        }))
    }

    fn parameters(&mut self) -> Result<Vec<Argument>> {
        let mut arguments = Vec::new();
        let mut end = 0u64;
        while !self.accept(")") {
            let parameter = self.declarator()?;
            let offset = end
                .checked_next_multiple_of(parameter.alignment)
                .unwrap_or(u64::MAX);
            end = offset.saturating_add(parameter.size);
            if end > u32::MAX.into() {
                return Err(damaged("a kernel's parameters are impossibly large"));
            }
            let kind = if parameter.pointer {
                ArgumentKind::Pointer
            } else {
                ArgumentKind::Unknown
            };
            arguments.push(Argument {
                offset: offset as u32,
                size: parameter.size as u32,
                kind,
            });
            self.accept(",");
        }
        Ok(arguments)
    }
}

fn parse_number(token: &[u8]) -> Option<u64> {
    let token = str::from_utf8(token).ok()?;
    match token.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => token.parse().ok(),
    }
}

/// Words, strings and single punctuation marks, without the comments, up to the first NUL.
struct Tokens<'a>(&'a [u8]);

impl<'a> Tokens<'a> {
    /// Takes `opening` bytes, and everything through the next `closing`.
    fn take_through(&mut self, opening: usize, closing: &[u8]) -> &'a [u8] {
        let inside = self.0[opening..]
            .windows(closing.len())
            .position(|window| window == closing);
        self.take_bytes(inside.map_or(self.0.len(), |inside| opening + inside + closing.len()))
    }

    fn take_bytes(&mut self, length: usize) -> &'a [u8] {
        let token;
        (token, self.0) = self.0.split_at(length);
        token
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$.%".contains(byte);
        loop {
            self.0 = self.0.trim_ascii_start();
            match self.0 {
                [] | [0, ..] => return None,
                [b'/', b'/', ..] => self.take_through(2, b"\n"),
                [b'/', b'*', ..] => self.take_through(2, b"*/"),
                [b'"', ..] => return Some(self.take_through(1, b"\"")),
                rest => {
                    return Some(self.take_bytes(rest.iter().take_while(in_word).count().max(1)));
                }
            };
        }
    }
}
