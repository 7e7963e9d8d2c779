//! A new file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process;

/// A hidden file beside its destination. It is removed if it is dropped before it is renamed.
#[derive(Debug)]
pub(super) struct Staged {
    hidden: Option<PathBuf>,
    destination: PathBuf,
}

impl Staged {
    /// Will replace what `destination` leads to, keeping its permissions.
    pub(super) fn new(destination: &Path) -> io::Result<(Self, File)> {
        let (destination, existing) = match regular_file(destination) {
            Ok(metadata) => (fs::canonicalize(destination)?, Some(metadata)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                (path::absolute(destination)?, None)
            }
            Err(error) => return Err(error),
        };
        let mut attempt = 0_u64;
        let (hidden, file) = loop {
            let hidden =
                destination.with_file_name(format!(".isolane-{}-{attempt}.tmp", process::id()));
            match File::create_new(&hidden) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                file => break (hidden, file?),
            }
        };
        let staged = Self { hidden: Some(hidden), destination };
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok((staged, file))
    }

    /// Gives the file its name, once its bytes are on the disk.
    pub(super) fn publish(mut self, file: &File) -> io::Result<()> {
        file.sync_all()?;
        if let Some(hidden) = &self.hidden {
            fs::rename(hidden, &self.destination)?;
        }
        self.hidden = None;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some(hidden) = &self.hidden {
            // The error that led here matters more than one in cleaning up.
            let _ = fs::remove_file(hidden);
        }
    }
}

/// Refuses folders, devices and pipes: opening a pipe can hang, and renaming would replace a
/// device.
pub(super) fn regular_file(path: &Path) -> io::Result<fs::Metadata> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() { Ok(metadata) } else { Err(io::Error::other("not a regular file")) }
}
