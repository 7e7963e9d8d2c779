//! Weight compression, with the same bytes on every back end.
//!
//! | codec | bits | a value comes back within |
//! |---|---|---|
//! | [range](Codec::compress_u8), [`Rounding::Floor`] | 8 | `(max - min) / 255 + e` |
//! | [range](Codec::compress_u8), [`Rounding::Nearest`] | 8 | `(max - min) / 510 + e` |
//! | [symmetric per channel](Codec::encode_i8) | 8 | `scale * (1/2 + 2^-16)` |
//! | [blocks](Codec::encode_blocks) with zero points | 4 or 8 | `scale * (1/2 + 2^-14)`, below 10^38 |
//! | blocks without | 4 or 8 | the magnitude of the scale, likewise |
//! | [bf16](Codec::encode_bf16) | 16 | the greater of `2^-8` of itself and `2^-134`, below 3.39 x 10^38 |
//! | [f16](Codec::encode_f16) | 16 | the greater of `2^-11` of itself and `2^-25`, below 65520 |
//!
//! `e` covers f32 rounding: it is `2^-20` of the greater of `|min|` and `|max|`, plus `2^-149`.
//!
//! Every call refuses values and codes that differ in number.
//!
//! ```
//! use isolane::codec::{Codec, Rounding};
//!
//! let (codec, mut codes, mut back) = (Codec::new()?, [0; 3], [0.0; 3]);
//! let range = codec.compress_u8(&[-1.0, 0.0, 1.0], Rounding::Nearest, &mut codes)?;
//! assert_eq!(codes, [0, 128, 255]);
//! codec.decode_u8(&codes, range, &mut back)?;
//! assert_eq!([back[0], back[2]], [-1.0, 1.0]);
//! # Ok::<(), isolane::codec::Error>(())
//! ```

mod blocks;
mod range;
mod symmetric;

use half::slice::HalfFloatSliceExt;
use isolane_kernels::codec::Codecs;
use isolane_kernels::float_env::with_defaults;

pub use blocks::BlockLayout;
pub use range::{Rounding, ValueRange};
pub use symmetric::ChannelAxis;

use crate::base::error::has_length;
use crate::{Backend, bf16, f16};

/// Why a codec refused a call.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// A length is wrong, or a value is not finite.
    #[error(transparent)]
    Argument(#[from] crate::Error),

    /// The 8-bit range codec cannot span a range.
    #[error(
        "the range is [{min:?}, {max:?}], but 8 bits need finite bounds, in order, whose difference is finite"
    )]
    #[non_exhaustive]
    Range { min: f32, max: f32 },
}

/// The result of a call on a codec.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The codecs of one back end. The [module](self) has an example.
#[derive(Clone, Copy, Debug)]
pub struct Codec {
    backend: Backend,
}

impl Codec {
    /// The codecs of [`Backend::selected`], which may fail.
    pub fn new() -> Result<Self> {
        Ok(Self::with_backend(Backend::selected()?))
    }

    /// The codecs of `backend`.
    pub fn with_backend(backend: Backend) -> Self {
        Self { backend }
    }

    /// Rounds to nearest even, as IEEE 754 does: a zero keeps its sign, a magnitude of 65520 or
    /// more becomes infinite, and a NaN keeps its sign and the top of its payload and becomes
    /// quiet.
    ///
    /// ```
    /// use isolane::{codec::Codec, f16};
    ///
    /// let (codec, mut codes, mut back) = (Codec::new()?, [f16::ZERO; 2], [0.0; 2]);
    /// codec.encode_f16(&[0.5, 2049.0], &mut codes)?;
    /// codec.decode_f16(&codes, &mut back)?;
    /// assert_eq!(back, [0.5, 2048.0]);
    /// # Ok::<(), isolane::codec::Error>(())
    /// ```
    pub fn encode_f16(&self, values: &[f32], codes: &mut [f16]) -> Result<()> {
        has_length("the code array", codes.len(), values.len())?;
        self.run(|kernels| kernels.encode_f16(values, bytemuck::cast_slice_mut(codes)));
        Ok(())
    }

    /// Widens exactly. A NaN becomes quiet. [`Self::encode_f16`] has an example.
    pub fn decode_f16(&self, codes: &[f16], values: &mut [f32]) -> Result<()> {
        has_length("the value array", values.len(), codes.len())?;
        self.run(|kernels| kernels.decode_f16(bytemuck::cast_slice(codes), values));
        Ok(())
    }

    /// Rounds to nearest even, with the rules of [`Self::encode_f16`].
    ///
    /// ```
    /// use isolane::{bf16, codec::Codec};
    ///
    /// let (codec, mut codes, mut back) = (Codec::new()?, [bf16::ZERO; 2], [0.0; 2]);
    /// codec.encode_bf16(&[0.5, 257.0], &mut codes)?;
    /// codec.decode_bf16(&codes, &mut back)?;
    /// assert_eq!(back, [0.5, 256.0]);
    /// # Ok::<(), isolane::codec::Error>(())
    /// ```
    pub fn encode_bf16(&self, values: &[f32], codes: &mut [bf16]) -> Result<()> {
        has_length("the code array", codes.len(), values.len())?;
        codes.convert_from_f32_slice(values);
        Ok(())
    }

    /// Widens exactly. A NaN becomes quiet. [`Self::encode_bf16`] has an example.
    pub fn decode_bf16(&self, codes: &[bf16], values: &mut [f32]) -> Result<()> {
        has_length("the value array", values.len(), codes.len())?;
        codes.convert_to_f32_slice(values);
        Ok(())
    }

    fn run<T>(&self, work: impl FnOnce(&Codecs) -> T) -> T {
        with_defaults(|| work(&self.backend.kernels().codecs))
    }
}
