//! The names of a classifier's classes.

use std::path::Path;

use anyhow::{Result, ensure};

/// One name from each line that is not blank.
pub(crate) fn read(path: &Path, classes: usize) -> Result<Vec<String>> {
    super::read(path, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let names: Vec<_> = lines.filter(|line| !line.is_empty()).map(String::from).collect();
        let count = names.len();
        ensure!(count == classes, "it has {count} names, but must have {classes}, one to a line");
        Ok(names)
    })
}
