//! Pseudo-random tensors that have the same bits on every CPU.
//!
//! The recorded digests depend on every step here.

use anyhow::Result;
use isolane::{Activation, TensorBuf};

use crate::memory::array;
use crate::network::{ConvSpec, Parameters};

/// The SplitMix64 generator. A crate's would be free to change its stream.
pub(crate) struct Seeded(u64);

impl Seeded {
    pub(crate) fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Uniform in `[0, 1)`, from the top 24 bits of a draw, so that nothing is rounded.
    pub(crate) fn unit(&mut self) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (bits >> 40) as f32 / (1 << 24) as f32
    }

    /// Uniform in `[-limit, limit)`.
    pub(crate) fn centred(&mut self, limit: f32) -> f32 {
        (self.unit() * 2.0 - 1.0) * limit
    }

    /// Activations that are uniform in `[0, 1)`.
    pub(crate) fn tensor(&mut self, shape: [usize; 4]) -> Result<TensorBuf> {
        let mut tensor = TensorBuf::zeros(shape)?;
        tensor.data_mut().fill_with(|| self.unit());
        Ok(tensor)
    }

    /// Weights of that OIHW shape and a bias, scaled so that activations neither fade nor grow.
    pub(crate) fn parameters(&mut self, spec: &ConvSpec, shape: [usize; 4]) -> Result<Parameters> {
        // A rectifier halves the mean square, and a residual brings most of its own.
        let gain = match (spec.residual, spec.activation) {
            (Some(_), _) => 0.25,
            (None, Activation::None) => 1.0,
            (None, _) => 2.0,
        };
        let fan_in = shape[1] as f32 * shape[2] as f32 * shape[3] as f32;
        // A uniform variable's variance is a third of its limit squared.
        let limit = (3.0 * gain / fan_in).sqrt();
        Ok(Parameters {
            weights: array("the weights", &shape, |_| self.centred(limit))?,
            bias: array("the bias", &shape[..1], |_| self.centred(0.25))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_splitmix64() {
        let mut seeded = Seeded::new(0);
        let top_bits = [(); 3].map(|()| (seeded.unit() * 16_777_216.0) as u32);
        assert_eq!(top_bits, [0xe2_20a8, 0x6e_789e, 0x06_c45d]);
    }
}
