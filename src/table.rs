//! Aligned columns of text.

use std::io::{self, Write};

/// Writes `rows` below `indent`, leaving out the columns in which only the heading has text.
pub fn write<const N: usize>(
    out: &mut impl Write,
    indent: &str,
    heading: [&str; N],
    rows: &[[String; N]],
) -> io::Result<()> {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .filter(|&width| width > 0)
    };
    let columns: Vec<_> = (0..N)
        .filter_map(|column| Some((column, width(column)?.max(heading[column].len()))))
        .collect();
    for row in [&heading.map(String::from)].into_iter().chain(rows) {
        let line: String = columns
            .iter()
            .map(|&(column, width)| format!("{:width$}  ", row[column]))
            .collect();
        writeln!(out, "{indent}{}", line.trim_end())?;
    }
    Ok(())
}
