//! NumPy's `.npz` archives of named arrays.

use std::collections::BTreeSet;
use std::io::{self, Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use isolane_graph::ArrayBuf;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipArchive, ZipWriter};

use super::npy;
use super::output::Staged;
use crate::text::quoted;

/// From this size an array gets ZIP64's wide fields. It leaves room for the header.
const LARGE_BYTES: usize = 1 << 31;

/// Hands each array to `take`, with its name. `admit` may refuse a name before its array is unpacked.
pub(crate) fn read(
    path: &Path,
    admit: impl Fn(&str) -> Result<()>,
    mut take: impl FnMut(&str, ArrayBuf) -> Result<()>,
) -> Result<()> {
    super::read(path, |bytes| {
        ensure!(
            !bytes.starts_with(b"\x93NUMPY"),
            "it is one array without a name; give it as --input NAME=FILE"
        );
        let mut archive = ZipArchive::new(Cursor::new(bytes)).context("not a whole .npz file")?;
        ensure!(!archive.has_duplicate_names(), "two of its arrays have one name");
        for index in 0..archive.len() {
            let member = archive.by_index(index)?;
            let name = member.name()?.into_owned();
            let name = name.strip_suffix(".npy").unwrap_or(&name);
            admit(name)?;
            let len = member.size();
            take(name, npy::read_array(member, len).with_context(|| quoted(name))?)?;
        }
        Ok(())
    })
}

/// Stores the arrays with no trace of the time or the machine. Of two with one name, the first is kept.
pub(crate) fn stage<'a>(
    path: &Path,
    arrays: impl IntoIterator<Item = (&'a str, &'a ArrayBuf)>,
) -> Result<Staged> {
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::DEFAULT)
        .system(System::Unix);
    Staged::new(path, |file| {
        let mut file = FailsOnce(Some(file));
        let (mut archive, mut names) = (ZipWriter::new_stream(&mut file), BTreeSet::new());
        for (name, array) in arrays.into_iter().filter(|&(name, _)| names.insert(name)) {
            let options = options.large_file(array.bytes().len() >= LARGE_BYTES);
            archive.start_file(format!("{name}.npy"), options).with_context(|| quoted(name))?;
            npy::write_array(&mut archive, array)?;
        }
        archive.finish()?;
        Ok(())
    })
}

/// Discards all that follows a failure. A dropped `ZipWriter` writes on, and would print a second error.
struct FailsOnce<'a>(Option<&'a mut dyn Write>);

impl Write for FailsOnce<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(file) = self.0.take() {
            file.write_all(bytes)?;
            self.0 = Some(file);
        }
        Ok(bytes.len())
    }

    /// [`Staged`] flushes the file.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
