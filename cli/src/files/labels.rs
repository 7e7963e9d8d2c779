//! The names of a classifier's classes.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// One name from each line that is not blank.
pub(crate) fn read(path: &Path, classes: usize) -> Result<Vec<String>> {
    super::read(path, |bytes| parse(bytes, classes))
}

fn parse(bytes: &[u8], classes: usize) -> Result<Vec<String>> {
    let text = str::from_utf8(bytes).context("it must be saved as UTF-8 text")?;
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    let names: Vec<_> = lines.filter(|line| !line.is_empty()).map(String::from).collect();
    let count = names.len();
    ensure!(count == classes, "it has {count} names, but must have {classes}, one to a line");
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_lists_as_editors_save_them() {
        for text in [
            "tench, Tinca tinca\ncafé",
            "\u{feff}tench, Tinca tinca\r\ncafé\r\n",
            "tench, Tinca tinca\rcafé\r",
            "\n tench, Tinca tinca\t\n \ncafé\u{a0}\n\n",
        ] {
            let names = parse(text.as_bytes(), 2).unwrap();
            assert_eq!(names, ["tench, Tinca tinca", "café"], "{text:?}");
        }
    }

    #[test]
    fn refuses_other_encodings() {
        for bytes in [&b"caf\xe9\n"[..], b"\xff\xfea\0", b"\xfe\xff\0a\0\n"] {
            assert_eq!(parse(bytes, 1).unwrap_err().to_string(), "it must be saved as UTF-8 text");
        }
    }
}
