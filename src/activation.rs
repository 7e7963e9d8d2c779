//! The function that is fused onto the end of a layer.

use crate::{Error, Result};

/// What is applied to each output after the bias, the sum and the residual. A NaN stays a NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// Nothing.
    #[default]
    None,
    /// A clamp to `[0, inf]`.
    Relu,
    /// A clamp to `[0, 6]`.
    Relu6,
    /// `Clamp(low, high)` is `x < low ? low : x > high ? high : x`. Either bound may be infinite.
    Clamp(f32, f32),
}

impl Activation {
    /// The validated bounds of the clamp.
    pub(crate) fn bounds(self) -> Result<[f32; 2]> {
        match self {
            Self::None => Ok([f32::NEG_INFINITY, f32::INFINITY]),
            Self::Relu => Ok([0.0, f32::INFINITY]),
            Self::Relu6 => Ok([0.0, 6.0]),
            Self::Clamp(low, high) if low <= high => Ok([low, high]),
            Self::Clamp(low, high) => Err(Error::Clamp { low, high }),
        }
    }
}
