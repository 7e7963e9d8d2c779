//! Weights: as callers store them, as kernels read them, and compressed.

pub mod codec;
mod compressed;
mod filter;
mod order;
pub mod pack;
mod packed;
mod packing;
mod reach;
pub(crate) mod winograd;

pub use compressed::CompressedWeights;
pub(crate) use compressed::{HeldWeights, PackedCodes, PhaseCodes};
pub use filter::AnyWeights;
pub(crate) use filter::{Filter, FilterShape, of_channel};
pub use order::{WeightLayout, Weights};
pub(crate) use packed::{PackedWeights, StoredWeights, float_of};
pub(crate) use packing::{Form, Packing, Segment, WeightFormat};
pub(crate) use reach::{Reach, SumRanges};
