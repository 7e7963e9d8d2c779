//! A new file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::exec::process_id;

/// Every hidden file of this process. Each is created, renamed and removed under this lock.
fn hidden_files() -> MutexGuard<'static, Vec<(u32, PathBuf)>> {
    static FILES: Mutex<Vec<(u32, PathBuf)>> = Mutex::new(Vec::new());
    let (mut files, us) = (FILES.lock().unwrap_or_else(PoisonError::into_inner), process_id());
    // After a `fork` the list has the parent's, which are not ours to remove.
    files.retain(|&(owner, _)| owner == us);
    files
}

/// Removes the hidden file of every [`Draft`](super::Draft) of this process and calls `exit`, for a
/// program that is told to stop and will run no destructors.
///
/// Until `exit` returns, a thread that starts, commits or drops a draft waits, so `exit` must do
/// none of these. Afterwards the discarded drafts fail to commit. This takes a lock: call it from a
/// thread that waits for signals, and not from a signal handler.
///
/// ```
/// use isolane::pvp::{self, WeightFile};
/// # let folder = tempfile::tempdir()?;
///
/// let _draft = WeightFile::create(folder.path().join("weights.pvp"))?;
/// let left = pvp::discard_drafts(|| folder.path().read_dir().map(Iterator::count))?;
/// assert_eq!(left, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn discard_drafts<T>(exit: impl FnOnce() -> T) -> T {
    let mut files = hidden_files();
    files.drain(..).for_each(|(_, file)| drop(fs::remove_file(file)));
    exit()
}

/// A hidden file beside its destination. It is removed if it is dropped before it is renamed.
#[derive(Debug)]
pub(super) struct Staged {
    hidden: PathBuf,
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
        let mut files = hidden_files();
        let (hidden, file) = loop {
            // No name is used twice, so that a discarded draft cannot publish another's file.
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            let name = format!(".isolane-{}-{}.tmp", process_id(), NEXT.fetch_add(1, Relaxed));
            let hidden = destination.with_file_name(name);
            match File::create_new(&hidden) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                file => break (hidden, file?),
            }
        };
        files.push((process_id(), hidden.clone()));
        drop(files);
        let staged = Self { hidden, destination };
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok((staged, file))
    }

    /// Gives the file its name, once its bytes are on the disk.
    pub(super) fn publish(self, file: &File) -> io::Result<()> {
        file.sync_all()?;
        let mut files = hidden_files();
        fs::rename(&self.hidden, &self.destination)?;
        files.retain(|(_, hidden)| *hidden != self.hidden);
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        for (_, hidden) in hidden_files().extract_if(.., |(_, hidden)| *hidden == self.hidden) {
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
