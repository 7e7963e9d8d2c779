//! Puts what a user's file says into reports and messages.

use std::io::{self, Write};

/// The text with its control characters escaped, so that it can neither end a line nor steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        // Unicode's separators of lines, and its overrides of the direction of writing.
        if letter.is_control()
            || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            shown.extend(letter.escape_debug());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// A name within a message.
pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", printable(name))
}

/// A blank line, and then columns that are as wide as their cells. The first `numbers` are aligned to the
/// right.
pub(crate) fn print_table<const N: usize>(
    out: &mut dyn Write,
    (heading, numbers): ([&str; N], usize),
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    /// A longer cell pushes the rest of its own row aside, rather than every row.
    const WIDEST: usize = 48;
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let lengths = rows.iter().map(|row| row[column].chars().count());
        lengths.filter(|&len| len <= WIDEST).max().unwrap_or(0)
    });
    writeln!(out)?;
    for row in &rows {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            if column < numbers { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
