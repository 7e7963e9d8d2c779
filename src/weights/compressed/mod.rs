//! Weights that a plan keeps compressed.

mod codes;
mod phase;
mod source;

pub(crate) use codes::PackedCodes;
pub(crate) use phase::{HeldWeights, PhaseCodes};
pub use source::CompressedWeights;
