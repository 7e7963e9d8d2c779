//! Tells a saved model from an ONNX file, and reads it.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::file::File;
use crate::error::{ensure, error};
use crate::{Result, saved};

/// What is read of a pipe or a device, which may have no end. No ONNX file is larger.
const MOST_STREAMED: u64 = 1 << 31;

pub(crate) enum Contents {
    Saved(Vec<u8>),
    Onnx(File),
}

impl Contents {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let failed = |cause: io::Error| error!(Io, "{cause}");
        let mut reader = BufReader::new(fs::File::open(path).map_err(failed)?);
        let metadata = reader.get_ref().metadata().map_err(failed)?;
        if metadata.is_file() && !saved::is_saved(reader.fill_buf().map_err(failed)?) {
            return File::read(reader, metadata.len()).map(Self::Onnx);
        }
        let (mut bytes, most) =
            (Vec::new(), if metadata.is_file() { u64::MAX } else { MOST_STREAMED });
        bytes
            .try_reserve_exact(metadata.len().try_into().unwrap_or(usize::MAX))
            .map_err(|cause| error!(OutOfMemory, "{cause}"))?;
        let len = reader.take(most).read_to_end(&mut bytes).map_err(failed)? as u64;
        ensure!(len < most, Limit, "a model that is not a regular file must be smaller than 2 GiB");
        if saved::is_saved(&bytes) {
            Ok(Self::Saved(bytes))
        } else {
            File::read(&bytes[..], len).map(Self::Onnx)
        }
    }
}
