//! The grammar of PTX.

use super::tokens::Tokens;
use super::{
    Function, Initial, Instruction, Number, Operand, Program, Space, Statement, SyntaxError, Type,
    Variable,
};

type Parsed<T> = Result<T, SyntaxError>;

const LARGEST_VARIABLE: u64 = 1 << 40;
const LARGEST_ALIGNMENT: u64 = 1 << 16;

pub fn parse(text: &str) -> Parsed<Program<'_>> {
    let tokens = &mut Tokens::new(text);
    let mut program = Program::default();
    tokens.expect(".version")?;
    let version = tokens.peek().split_once('.');
    match version.and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?))) {
        Some(version) => program.version = version,
        None => return tokens.unexpected("a version"),
    }
    tokens.take();
    tokens.expect(".target")?;
    program.target = separated(tokens, Tokens::name)?[0];
    tokens.expect(".address_size")?;
    tokens.expect("64")?;
    while !tokens.peek().is_empty() {
        item(tokens, &mut program)?;
    }
    Ok(program)
}

fn item<'a>(tokens: &mut Tokens<'a>, program: &mut Program<'a>) -> Parsed<()> {
    let line = tokens.line;
    let external = tokens.accept(".extern");
    while matches!(tokens.peek(), ".visible" | ".weak" | ".common") {
        tokens.take();
    }
    if tokens.accept(".file") {
        program
            .files
            .insert(tokens.integer()? as u32, tokens.string()?);
        tokens.skip_line(line);
    } else if tokens.accept(".section") {
        tokens.skip_past("}")?;
    } else if tokens.accept(".pragma") {
        tokens.skip_past(";")?;
    } else if tokens.accept(".alias") {
        let alias = tokens.name()?;
        tokens.expect(",")?;
        program.aliases.push((alias, tokens.name()?));
        tokens.expect(";")?;
    } else if matches!(tokens.peek(), ".entry" | ".func") {
        program.functions.push(function(tokens)?);
    } else {
        program.variables.push(Variable {
            external,
            ..variable(tokens)?
        });
        tokens.expect(";")?;
    }
    Ok(())
}

/// One or more items with commas between them.
fn separated<'a, T>(
    tokens: &mut Tokens<'a>,
    item: impl Fn(&mut Tokens<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    let mut items = vec![item(tokens)?];
    while tokens.accept(",") {
        items.push(item(tokens)?);
    }
    Ok(items)
}

/// Any number of items with commas between them, and then `close`.
fn list_until<'a, T>(
    tokens: &mut Tokens<'a>,
    close: &str,
    item: impl Fn(&mut Tokens<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    let items = if tokens.peek() == close {
        Vec::new()
    } else {
        separated(tokens, item)?
    };
    tokens.expect(close)?;
    Ok(items)
}

fn variable<'a>(tokens: &mut Tokens<'a>) -> Parsed<Variable<'a>> {
    let Some(space) = tokens.peek().strip_prefix('.').and_then(Space::named) else {
        return tokens.unexpected("a declaration");
    };
    tokens.take();
    let (mut ty, mut alignment, mut count, mut pointer) = (None, None, 1, false);
    while let Some(attribute) = tokens.peek().strip_prefix('.') {
        tokens.take();
        match attribute {
            // After `.ptr`, the alignment is that of what is pointed to.
            "align" if pointer => drop(tokens.integer()?),
            "align" => alignment = Some(tokens.integer()?),
            "ptr" => pointer = true,
            "v2" => count = 2,
            "v4" => count = 4,
            "attribute" => tokens.skip_past(")")?,
            "b128" => (ty, count) = (Some(Type::B64), 2),
            "f16x2" | "bf16x2" => ty = Some(Type::B32),
            _ => ty = ty.or(Type::named(attribute)),
        }
    }
    let Some(ty) = ty else {
        return tokens.unexpected("a type");
    };
    let mut size = ty.bytes() * count;
    let alignment = alignment.unwrap_or(size);
    let (name, family) = declared_name(tokens)?;
    let mut sized_by_value = false;
    while tokens.accept("[") {
        sized_by_value = tokens.peek() == "]";
        size = size.saturating_mul(if sized_by_value { 0 } else { tokens.integer()? });
        tokens.expect("]")?;
    }
    let initial = if tokens.accept("=") {
        initial_value(tokens)?
    } else {
        Vec::new()
    };
    let initial_size = initial.len() as u64 * ty.bytes();
    if sized_by_value {
        size = initial_size;
    }
    if !(initial_size..=LARGEST_VARIABLE).contains(&size)
        || !alignment.is_power_of_two()
        || alignment > LARGEST_ALIGNMENT
    {
        return Err(SyntaxError {
            line: tokens.line,
            message: format!("{name} has an impossible size or alignment"),
        });
    }
    Ok(Variable {
        name,
        space,
        ty,
        size,
        alignment,
        external: false,
        family,
        initial,
    })
}

fn declared_name<'a>(tokens: &mut Tokens<'a>) -> Parsed<(&'a str, bool)> {
    let name = tokens.name()?;
    let family = tokens.accept("<");
    if family {
        tokens.integer()?;
        tokens.expect(">")?;
    }
    Ok((name, family))
}

fn initial_value<'a>(tokens: &mut Tokens<'a>) -> Parsed<Vec<Initial<'a>>> {
    let mut elements = Vec::new();
    while tokens.peek() != ";" {
        if tokens.accept("{") || tokens.accept("}") || tokens.accept(",") {
            continue;
        }
        elements.push(
            match tokens.at_number().then(|| tokens.number()).transpose()? {
                // `0xFF00(symbol)` is one byte of an address.
                Some(Number::Integer(mask)) if tokens.accept("(") => {
                    let byte = initial_address(tokens, mask.trailing_zeros() % 64)?;
                    tokens.expect(")")?;
                    byte
                }
                Some(number) => Initial::Number(number),
                None => initial_address(tokens, 0)?,
            },
        );
    }
    Ok(elements)
}

fn initial_address<'a>(tokens: &mut Tokens<'a>, shift: u32) -> Parsed<Initial<'a>> {
    let mut symbol = tokens.name()?;
    if symbol == "generic" && tokens.accept("(") {
        symbol = tokens.name()?;
        tokens.expect(")")?;
    }
    Ok(Initial::Address {
        symbol,
        offset: offset(tokens)?,
        shift,
    })
}

fn offset(tokens: &mut Tokens) -> Parsed<u64> {
    if tokens.accept("+") || tokens.peek() == "-" {
        tokens.integer()
    } else {
        Ok(0)
    }
}

fn function<'a>(tokens: &mut Tokens<'a>) -> Parsed<Function<'a>> {
    let is_kernel = tokens.take() == ".entry";
    let signature = |tokens: &mut Tokens<'a>| match tokens.accept("(") {
        true => list_until(tokens, ")", variable),
        false => Ok(Vec::new()),
    };
    let results = signature(tokens)?;
    let name = tokens.name()?;
    let parameters = signature(tokens)?;
    let mut max_threads = None;
    while tokens.peek().starts_with('.') {
        let directive = tokens.take();
        if directive == ".pragma" {
            tokens.skip_past(";")?;
        } else if tokens.at_number() {
            let product = separated(tokens, Tokens::integer)?
                .into_iter()
                .fold(1, u64::saturating_mul);
            if matches!(directive, ".maxntid" | ".reqntid") {
                max_threads = product.try_into().ok();
            }
        }
    }
    let body = if tokens.accept(";") {
        None
    } else {
        Some(body(tokens)?)
    };
    Ok(Function {
        name,
        is_kernel,
        results,
        parameters,
        max_threads,
        body,
    })
}

fn body<'a>(tokens: &mut Tokens<'a>) -> Parsed<Vec<Statement<'a>>> {
    tokens.expect("{")?;
    let mut statements = Vec::new();
    let mut depth = 0;
    loop {
        let line = tokens.line;
        if tokens.accept("{") {
            depth += 1;
            statements.push(Statement::Open);
        } else if tokens.accept("}") {
            if depth == 0 {
                return Ok(statements);
            }
            depth -= 1;
            statements.push(Statement::Close);
        } else if tokens.accept(".loc") {
            statements.push(Statement::Location {
                file: tokens.integer()? as u32,
                line: tokens.integer()? as u32,
            });
            tokens.skip_line(line);
        } else if tokens.accept(".pragma") {
            tokens.skip_past(";")?;
        } else if tokens.peek().starts_with('.') {
            let first = variable(tokens)?;
            while tokens.accept(",") {
                let (name, family) = declared_name(tokens)?;
                statements.push(Statement::Declare(Variable {
                    name,
                    family,
                    initial: Vec::new(),
                    ..first
                }));
            }
            statements.push(Statement::Declare(first));
            tokens.expect(";")?;
        } else if !tokens.accept(";") {
            statements.push(instruction_or_label(tokens)?);
        }
    }
}

fn instruction_or_label<'a>(tokens: &mut Tokens<'a>) -> Parsed<Statement<'a>> {
    let line = tokens.line;
    let guard = tokens.accept("@").then(|| scalar(tokens)).transpose()?;
    let word = tokens.name()?;
    if !tokens.accept(":") {
        let operands = list_until(tokens, ";", operand)?;
        return Ok(Statement::Instruction(Instruction {
            guard,
            opcode: word,
            operands,
            line,
        }));
    }
    if tokens.accept(".branchtargets") {
        return Ok(Statement::BranchTargets(
            word,
            list_until(tokens, ";", Tokens::name)?,
        ));
    }
    if tokens.accept(".callprototype") || tokens.accept(".calltargets") {
        tokens.skip_past(";")?;
    }
    Ok(Statement::Label(word))
}

fn operand<'a>(tokens: &mut Tokens<'a>) -> Parsed<Operand<'a>> {
    if tokens.accept("[") {
        let address = match tokens.at_number() {
            true => Operand::Address(None, tokens.integer()?),
            false => Operand::Address(Some(tokens.name()?), offset(tokens)?),
        };
        // Texture instructions put coordinates here. They are refused when they run.
        tokens.skip_past("]")?;
        Ok(address)
    } else if tokens.accept("{") {
        list_until(tokens, "}", scalar).map(Operand::List)
    } else if tokens.accept("(") {
        list_until(tokens, ")", scalar).map(Operand::List)
    } else {
        let first = scalar(tokens)?;
        Ok(if tokens.accept("|") {
            Operand::List(vec![first, scalar(tokens)?])
        } else {
            first
        })
    }
}

fn scalar<'a>(tokens: &mut Tokens<'a>) -> Parsed<Operand<'a>> {
    Ok(if tokens.at_number() {
        Operand::Number(tokens.number()?)
    } else if tokens.accept("!") {
        Operand::Not(tokens.name()?)
    } else {
        Operand::Name(tokens.name()?, offset(tokens)?)
    })
}
