//! Locally connected layers: convolutions in which every output pixel has a filter of its own.
//!
//! A weight is used once for each image, so a run is one pass over the packed weights. With few
//! output channels the inputs and outputs count too, and are prefetched during that pass.
//!
//! ```text
//! for each strip of the output's columns, for each row:
//!     stage the inputs that are new, in a plane for each channel, for a few images
//!     sum the row in all those images
//!     finish the sums into the output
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
