//! The files that commands read and write. Every error starts with the file's name.

pub(crate) mod checkpoint;
pub(crate) mod clash;
pub(crate) mod floats;
pub(crate) mod interrupt;
pub(crate) mod labels;
pub(crate) mod npy;
mod npy_header;
pub(crate) mod npz;
pub(crate) mod output;
pub(crate) mod picture;
pub(crate) mod scalar;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// How the files of `numpy.savez` and `torch.save` start.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Reads a whole file and hands it to `parse`.
pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let parsed = fs::read(path).map_err(Into::into).and_then(|bytes| parse(&bytes));
    parsed.with_context(|| path.display().to_string())
}
