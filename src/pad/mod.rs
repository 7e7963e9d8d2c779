//! Padding.

mod axis;

pub use axis::PadMode;
pub(crate) use axis::padded_len;
