//! What the generic kernels know of a CPU: its vectors, and how to keep its compiler in line.

pub(crate) mod elementary;
pub(crate) mod floats;
pub(crate) mod format;
pub(crate) mod integers;
pub(crate) mod quantized;
pub(crate) mod schedule;
pub(crate) mod several;

/// The bytes in a cache line. A vector load that crosses one costs double.
pub const CACHE_LINE: usize = 64;
