//! The largest sizes that are accepted. `docs/limits.md` lists them.
//!
//! Each bounds memory or time that a few small arguments could otherwise ask for. All other sizes
//! need only fit in `isize`.

use crate::{Error, Result};

/// A layer's input channels, and its output channels.
pub(crate) const CHANNELS: Limit = Limit(1 << 24);

/// The height times the width of a convolution's kernel.
pub(crate) const TAPS: Limit = Limit(1 << 24);

/// The ordinary layers that a transposed one becomes. Each has packed weights of its own.
pub(crate) const PHASES: Limit = Limit(1 << 16);

/// The pairs of triples that Winograd's algorithms cut a kernel into. Each has transformed inputs.
pub(crate) const TRIPLES: Limit = Limit(64);

/// The stride that they take. A staged row of tiles holds the inputs between its windows too.
pub(crate) const WINOGRAD_STRIDE: Limit = Limit(8);

/// The stride, the dilated kernel and each padding of a stream, whose history they decide.
pub(crate) const STREAMED: Limit = Limit(1 << 24);

/// The slices of a sliced matrix.
pub(crate) const SLICES: Limit = Limit(1 << 16);

/// The owners that a partition lists.
pub(crate) const OWNERS: Limit = Limit(1 << 24);

/// The ranks that are threads of one process. Each pair has a channel.
pub(crate) const THREAD_RANKS: Limit = Limit(1 << 10);

pub(crate) struct Limit(pub(crate) usize);

impl Limit {
    pub(crate) fn check(self, (name, got): (&'static str, usize)) -> Result<()> {
        if got <= self.0 { Ok(()) } else { Err(Error::TooLarge { name, got, limit: self.0 }) }
    }
}
