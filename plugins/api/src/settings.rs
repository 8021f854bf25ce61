//! Environment variables, read the same way by the core and by every plugin.
//!
//! Case and surrounding spaces do not matter, and an empty value counts as unset. A bad value
//! gives a warning that names the variable, and then counts as unset too.

use std::io::Write;
use std::ops::RangeInclusive;

/// Prints a warning. A closed stderr is no reason to end the program.
pub fn warn(message: std::fmt::Arguments<'_>) {
    let line = format!("omptarget warning: {message}\n");
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Reads a variable with `parse`; `expected` completes "expected ..." in the warning.
pub fn read<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let value = std::env::var_os(name)?;
    let value = value.to_string_lossy();
    let value = value.trim();
    if value.is_empty() {
        return None;
    }
    let parsed = parse(value);
    if parsed.is_none() {
        warn(format_args!(
            "ignoring {name}={value:?}: expected {expected}"
        ));
    }
    parsed
}

pub fn switch(name: &str) -> Option<bool> {
    read(name, "on or off", parse_switch)
}

pub fn number(name: &str, range: RangeInclusive<u64>) -> Option<u64> {
    std::env::var_os(name)?;
    let expected = format!("a number from {} to {}", range.start(), range.end());
    read(name, &expected, |text| {
        parse_number(text).filter(|number| range.contains(number))
    })
}

pub fn size(name: &str) -> Option<usize> {
    read(name, "a size such as 4096, 64K or 2GiB", parse_size)
}

pub fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "on" | "true" | "yes" => Some(true),
        "0" | "off" | "false" | "no" => Some(false),
        _ => None,
    }
}

/// A decimal number, or a hexadecimal one after `0x`.
pub fn parse_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// A number of bytes, with an optional unit. As in `OMP_STACKSIZE`, units are powers of 1024.
pub fn parse_size(text: &str) -> Option<usize> {
    if let Some(bytes) = parse_number(text) {
        return bytes.try_into().ok();
    }
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let shift = match text[number.len()..].to_ascii_lowercase().as_str() {
        "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return None,
    };
    let bytes = parse_number(number.trim_end())?.checked_mul(1 << shift)?;
    bytes.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_type() {
        assert_eq!(parse_switch("ON"), Some(true));
        assert_eq!(parse_switch("False"), Some(false));
        assert_eq!(parse_number("0X1f"), Some(31));
        assert_eq!(parse_number("+7"), Some(7));
        assert_eq!(parse_size("0x1b"), Some(27));
        assert_eq!(parse_size("64 KiB"), Some(65536));
        assert_eq!(parse_size("2g"), Some(2 << 30));
    }

    #[test]
    fn refuses_the_rest() {
        assert_eq!(parse_switch("2"), None);
        for text in ["-1", "abc", "K", "1.5G", "4 é", "99999999999T"] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }
}
