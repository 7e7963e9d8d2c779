//! What can go wrong.

use std::fmt;

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text is one line that names the node or the input at fault, and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read.
    Io,
    /// The bytes are not a model, or are damaged.
    Damaged,
    /// Types, shapes or values do not fit each other.
    Invalid,
    /// The model may be valid, but needs something that isolane lacks.
    Unsupported,
    /// A limit was passed.
    Limit,
    /// Memory ran out.
    OutOfMemory,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Says where it arose, unless that has no name.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        match &*place.to_string() {
            "" => self,
            place => Self::new(self.kind, format_args!("{place}: {}", self.message)),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<isolane::Error> for Error {
    fn from(error: isolane::Error) -> Self {
        let kind = match error {
            isolane::Error::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            isolane::Error::TooLarge { .. } | isolane::Error::Overflow { .. } => ErrorKind::Limit,
            isolane::Error::Damaged { .. } => ErrorKind::Damaged,
            isolane::Error::NewerFormat { .. } => ErrorKind::Unsupported,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error)
    }
}

/// A name from a user's file, in backticks, with control characters escaped and its length bounded.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_CHARACTERS: usize = 200;
        match self.0.char_indices().nth(MOST_CHARACTERS) {
            Some((end, _)) => write!(f, "`{}...`", self.0[..end].escape_debug()),
            None => write!(f, "`{}`", self.0.escape_debug()),
        }
    }
}

macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($($error)+));
        }
    }};
}

pub(crate) use {ensure, error};
