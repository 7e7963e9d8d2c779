//! The largest sizes that are accepted. `docs/limits.md` lists them.

use crate::Result;
use crate::error::ensure;

/// The axes of an array.
pub(crate) const AXES: usize = 8;

/// The elements of an array. A broadcast one takes no memory, so this is what bounds a node's time.
pub(crate) const ELEMENTS: u64 = if usize::BITS < 64 { 1 << 27 } else { 1 << 32 };

/// The nodes of an ONNX model, with its functions expanded. Also its inputs, and its initializers.
pub(crate) const ONNX_NODES: usize = 1 << 18;

/// The nodes of a graph. An ONNX node becomes several.
pub(crate) const NODES: usize = 1 << 20;

/// Branches, loops and functions within each other.
pub(crate) const NESTING: usize = 32;

/// By default, the trips that all loops of one run may make together.
pub(crate) const TRIPS: u64 = 1 << 22;

/// By default, the bytes that a run may hold for the values between its nodes.
pub(crate) const RUN_BYTES: u64 = 16 << 30;

/// The bytes that loading may make by folding constants and packing weights: so many in any case,
/// and so many for each byte of the model's own constants.
pub(crate) const MADE_BYTES: [u64; 2] = [256 << 20, 64];

pub(crate) fn check(what: &str, got: usize, limit: usize) -> Result<()> {
    ensure!(got <= limit, Limit, "the number of {what} is {got}, but must be at most {limit}");
    Ok(())
}
