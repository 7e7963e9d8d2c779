//! What can go wrong with a weight file.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::{codec, ranks};

/// The result of a call on a weight file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call on a weight file failed.
///
/// On more than one rank, every rank gets the same [`Error::Ranks`], whose message is that of the
/// first rank to fail.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// A size or length is wrong, or memory ran out.
    #[error(transparent)]
    Argument(#[from] crate::Error),

    /// A rank failed, or ranks disagree.
    #[error(transparent)]
    Ranks(#[from] ranks::Error),

    /// A geometry, grid or halo is not one that the format allows.
    #[error("{name} is {got}, but must be {needed}")]
    #[non_exhaustive]
    Geometry { name: String, got: String, needed: String },

    /// The operating system refused.
    #[error("{path}: cannot {action}: {cause}")]
    #[non_exhaustive]
    Io { path: PathBuf, action: &'static str, cause: io::Error },

    /// The file does not begin as a weight file does.
    #[error("{path}: not a weight file: {field} is {got}, but must be {needed}")]
    #[non_exhaustive]
    NotWeights { path: PathBuf, field: &'static str, got: i32, needed: &'static str },

    /// The file ends inside a frame, and not as an interrupted append leaves it.
    #[error("{path}: truncated: the file's length is {got} bytes, but frame {frame} needs {needed}{}",
        if *obsolete { "; the length fits the obsolete layout with 4-byte prefixes" } else { "" })]
    #[non_exhaustive]
    Truncated { path: PathBuf, frame: usize, got: u64, needed: u128, obsolete: bool },

    /// What follows a whole frame is neither a frame nor a torn tail.
    #[error(
        "{path}: damaged, or in an obsolete layout: the {bytes} bytes after frame {frame} are not a frame: {field} is {got}, but must be {needed}"
    )]
    #[non_exhaustive]
    Leftover {
        path: PathBuf,
        frame: usize,
        bytes: u64,
        field: &'static str,
        got: i32,
        needed: String,
    },

    /// A header field is invalid, or does not fit the caller's weights.
    #[error("{path}: frame {frame}: {field} is {got}, but must be {needed}")]
    #[non_exhaustive]
    Header { path: PathBuf, frame: usize, field: &'static str, got: String, needed: String },

    /// A frame or a value that is asked for lies beyond the end.
    #[error("{path}: {name} is {got}, but must be below {count}")]
    #[non_exhaustive]
    Missing { path: PathBuf, name: &'static str, got: i128, count: u64 },

    /// A new file has no frames.
    #[error("{path}: the frame count is 0, but must be at least 1")]
    #[non_exhaustive]
    NoFrames { path: PathBuf },

    /// The file ends with part of a frame. See [`WeightFile::trim`](super::WeightFile::trim).
    #[error(
        "{path}: truncated: a torn tail of {bytes} bytes follows frame {frame}, and must be trimmed first"
    )]
    #[non_exhaustive]
    TornTail { path: PathBuf, frame: usize, bytes: u64 },

    /// The file was opened for reading.
    #[error("{path}: opened for reading, but must be opened with `edit` to be changed")]
    #[non_exhaustive]
    ReadOnly { path: PathBuf },

    /// A weight cannot be compressed. `index` counts the frame's values in file order.
    #[error("{path}: frame {frame}: weight {index} is {got}, but must be finite for 8 bits")]
    #[non_exhaustive]
    NotFinite { path: PathBuf, frame: usize, index: u64, got: f32 },

    /// A frame's minVal and maxVal cannot serve 8-bit values.
    #[error("{path}: frame {frame}: minVal and maxVal: {cause}")]
    #[non_exhaustive]
    Range { path: PathBuf, frame: usize, cause: Box<codec::Error> },

    /// The caller's source of values failed.
    #[error(transparent)]
    Source(io::Error),

    /// A non-shared file was to be converted without the sizes of its layers.
    #[error(
        "{path}: the weights are non-shared, so the sizes of the pre and post layers must be given"
    )]
    #[non_exhaustive]
    LayersNeeded { path: PathBuf },

    /// No one layer both shrinks and enlarges an image, so such a filter has no plan.
    #[error(
        "the connection is many-to-one along {many_to_one} and one-to-many along {one_to_many}, but a convolution can be only one of the two"
    )]
    #[non_exhaustive]
    MixedAxes { many_to_one: char, one_to_many: char },
}

/// Refuses a geometry unless `valid`.
pub(super) fn require(
    valid: bool,
    name: impl Display,
    got: impl Display,
    needed: impl Display,
) -> Result<()> {
    if valid {
        return Ok(());
    }
    Err(Error::Geometry {
        name: name.to_string(),
        got: got.to_string(),
        needed: needed.to_string(),
    })
}

/// For `map_err`: says what was being done to which file.
pub(super) fn failed_to(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { path: path.to_owned(), action, cause }
}
