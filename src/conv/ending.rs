//! How a layer's sums become its outputs.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use isolane_kernels::convert::{Bend, FixedPoint};
use isolane_kernels::{Code, Epilogue, Kernels, Matrix, MatrixMut, Scaling};

use crate::element::code;
use crate::memory::from_fn;
use crate::quantization::{Rounding, fixed_point, of_channel};
use crate::{Activation, Element, Quantization, Result};

/// The integer forms have a value for each output channel, and clamps that are less the zero point.
#[derive(Clone, Debug)]
pub(super) enum Ending {
    Float {
        bend: Option<Bend>,
        clamp: [f32; 2],
    },
    Unscaled,
    Scaled {
        scales: Vec<f32>,
        residual: Option<(f32, Code)>,
        bend: Option<Bend>,
        clamp: [f32; 2],
        zero_point: u8,
    },
    FixedPoint {
        multipliers: Vec<i32>,
        shifts: Vec<i32>,
        clamp: [i32; 2],
        zero_point: u8,
    },
}

impl Ending {
    pub(super) fn float(activation: Activation) -> Result<Self> {
        let (curve, clamp) = activation.steps()?;
        Ok(Self::Float { bend: curve.map(|curve| Bend { curve, output_scale: 1.0 }), clamp })
    }

    /// The ending of a validated quantization.
    pub(super) fn integer<Out: Element>(
        quantization: &Quantization<'_>,
        outputs: usize,
    ) -> Result<Self> {
        let zero_point = quantization.output_zero_point as u8;
        let clamp =
            quantization.bounds::<Out>().map(|bound| bound - quantization.output_zero_point);
        let (activation, output_scale) = quantization.activation.unwrap_or_default();
        let bend = activation.steps()?.0.map(|curve| Bend { curve, output_scale });
        Ok(match quantization.rounding {
            Rounding::None => Self::Unscaled,
            Rounding::Float(scales) => Self::Scaled {
                scales: from_fn("the scales", outputs, |channel| of_channel(scales, channel))?,
                residual: quantization
                    .residual
                    .map(|(scale, zero_point)| (scale, code::<Out>(zero_point))),
                bend,
                clamp: clamp.map(|bound| bound as f32),
                zero_point,
            },
            Rounding::FixedPoint { input, weights, output } => {
                let steps = |channel| fixed_point(input, of_channel(weights, channel), output);
                let multipliers = from_fn("the multipliers", outputs, |channel| steps(channel).0)?;
                let shifts = from_fn("the shifts", outputs, |channel| steps(channel).1)?;
                Self::FixedPoint { multipliers, shifts, clamp, zero_point }
            }
        })
    }

    pub(super) fn takes_residual(&self) -> bool {
        matches!(self, Self::Float { .. } | Self::Scaled { residual: Some(_), .. })
    }

    fn bend(&self) -> Option<Bend> {
        if let Self::Float { bend, .. } | Self::Scaled { bend, .. } = *self { bend } else { None }
    }

    /// The ending of some channels as a tile's epilogue, if it can be one. A curve needs more
    /// registers than a tile has left, so it is applied to sums that are still in cache.
    pub(super) fn epilogue<'a, Out>(
        &'a self,
        channels: Range<usize>,
        residual: Option<Matrix<'a, Out>>,
    ) -> Option<Epilogue<'a, Out>> {
        self.around_curve(channels, residual).filter(|_| self.bend().is_none())
    }

    fn around_curve<'a, Out>(
        &'a self,
        channels: Range<usize>,
        residual: Option<Matrix<'a, Out>>,
    ) -> Option<Epilogue<'a, Out>> {
        match *self {
            Self::Float { clamp, .. } => Some(Epilogue { scaling: None, residual, clamp }),
            Self::Scaled { ref scales, residual: coding, clamp, zero_point, .. } => {
                let (residual_scale, residual_code) = coding.unwrap_or_default();
                let scaling = Scaling {
                    scales: &scales[channels],
                    residual_code,
                    residual_scale,
                    zero_point,
                };
                Some(Epilogue { scaling: Some(scaling), residual, clamp })
            }
            Self::Unscaled | Self::FixedPoint { .. } => None,
        }
    }

    /// Ends the sums of some channels. Integer sums are the bits of i32.
    pub(super) fn apply<Out: Element>(
        &self,
        kernels: &Kernels,
        (sums, channels): (Matrix<'_, f32>, Range<usize>),
        residual: Option<Matrix<'_, Out>>,
        mut output: MatrixMut<'_, Out>,
    ) {
        if let Some(epilogue) = self.around_curve(channels.clone(), residual) {
            kernels.convert.finish(sums, epilogue, self.bend(), output);
        } else if let Self::FixedPoint { ref multipliers, ref shifts, clamp, zero_point } = *self {
            let steps = FixedPoint {
                multipliers: &multipliers[channels.clone()],
                shifts: &shifts[channels],
                clamp,
                zero_point,
            };
            for row in 0..sums.rows() {
                kernels.convert.fixed_point(
                    cast_slice(sums.row(row)),
                    steps,
                    cast_slice_mut(output.row(row)),
                );
            }
        } else {
            kernels.transpose.copy(sums.cast(), output);
        }
    }
}
