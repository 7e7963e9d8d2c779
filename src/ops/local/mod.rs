//! Locally connected layers: convolutions in which every output pixel has a filter of its own.
//!
//! A weight is used once for each image, so a run is one pass over the packed weights, and all else
//! is arranged not to interrupt it.
//!
//! ```text
//! for each strip of the output's columns, for each piece of its rows:
//!     stage the patch under the piece, as a plane for each channel, for a few images
//!     for each row:
//!         sum it, in all those images
//!         finish the sums into the output
//! ```

mod compute;
mod filters;
mod layer;
mod packing;
mod patch;
mod plan;
mod typed;

pub(crate) use layer::{CellAxis, Layer};
pub(crate) use plan::Plan;
pub use typed::LocalConv2d;
