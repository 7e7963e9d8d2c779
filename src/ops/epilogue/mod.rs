//! All that happens to a finished sum: the scale, the residual, the activation and the rounding.

mod activation;
mod int16;
mod quantization;

use std::ops::Range;

pub use activation::Activation;
use bytemuck::{cast, cast_slice};
pub(crate) use int16::Int16Scaling;
use isolane_kernels::convert::{Multipliers, Requantization, ScaledCurve};
use isolane_kernels::{
    AnyMatrix, AnyMatrixMut, Code, ElementType, Epilogue as TileEpilogue, Kernels, Matrix,
    MatrixMut, Scaling,
};
pub use quantization::Quantization;
pub(crate) use quantization::{Rounding, fixed_point, multiplier};

use crate::Result;
use crate::base::memory::from_fn;
use crate::weights::of_channel;

/// The planned epilogue of all output channels.
#[derive(Clone, Debug)]
pub(crate) struct Epilogue {
    /// The integer biases that are too large to start a sum with, and 0 for the others.
    late_biases: Option<Vec<i32>>,
    curve: Option<ScaledCurve>,
    steps: Steps,
}

/// The integer forms have a value for each output channel, and clamps that are less the zero point.
#[derive(Clone, Debug)]
enum Steps {
    Float {
        clamp: [f32; 2],
    },
    Unscaled,
    Scaled {
        scales: Vec<f32>,
        residual: Option<(f32, Code)>,
        clamp: [f32; 2],
        zero_point: u8,
        rounds_by_addition: bool,
    },
    Requantized {
        factors: Factors,
        clamp: [i32; 2],
        zero_point: u8,
    },
    Int16(Int16Scaling),
}

#[derive(Clone, Debug)]
enum Factors {
    FixedPoint { fractions: Vec<i32>, shifts: Vec<i32> },
    F64(Vec<f64>),
}

impl Epilogue {
    pub(crate) fn float(activation: Activation) -> Result<Self> {
        let (curve, clamp) = activation.steps()?;
        let curve = curve.map(|curve| ScaledCurve { curve, output_scale: 1.0 });
        Ok(Self { late_biases: None, curve, steps: Steps::Float { clamp } })
    }

    /// For a quantization that is valid for so many channels of `output`.
    pub(crate) fn integer(
        quantization: &Quantization<'_>,
        (output, channels): (ElementType, usize),
        late_biases: Option<Vec<i32>>,
    ) -> Result<Self> {
        let zero_point = quantization.output_zero_point as u8;
        let clamp = quantization.bounds(output).map(|bound| bound - quantization.output_zero_point);
        let steps = match quantization.rounding {
            Rounding::None => Steps::Unscaled,
            Rounding::Float(scales) => Steps::Scaled {
                scales: from_fn("the scales", channels, |channel| of_channel(scales, channel))?,
                residual: quantization.residual.map(|(scale, zero)| (scale, output.code(zero))),
                clamp: clamp.map(|bound| bound as f32),
                zero_point,
                rounds_by_addition: false,
            },
            Rounding::TensorFlowLite { input, weights, output, in_f64 } => {
                let exact = |channel| multiplier(input, of_channel(weights, channel), output);
                let name = "the multipliers";
                let factors = match in_f64 {
                    true => Factors::F64(from_fn(name, channels, exact)?),
                    false => Factors::FixedPoint {
                        fractions: from_fn(name, channels, |each| fixed_point(exact(each)).0)?,
                        shifts: from_fn(name, channels, |each| fixed_point(exact(each)).1)?,
                    },
                };
                Steps::Requantized { factors, clamp, zero_point }
            }
        };
        let (activation, output_scale) = quantization.activation.unwrap_or_default();
        let curve = activation.steps()?.0.map(|curve| ScaledCurve { curve, output_scale });
        Ok(Self { late_biases, curve, steps })
    }

    pub(crate) fn int16(scaling: Int16Scaling) -> Self {
        Self { late_biases: None, curve: None, steps: Steps::Int16(scaling) }
    }

    /// That of an int16 layer whose sums of products can leave `i32`.
    pub(crate) fn carried(&self) -> Option<&Int16Scaling> {
        match &self.steps {
            Steps::Int16(scaling) if scaling.carries => Some(scaling),
            _ => None,
        }
    }

    /// Lets kernels round by an addition, if that is exact for sums of at most `reach` beside these
    /// biases.
    pub(crate) fn round_by_addition_within(&mut self, reach: u64, biases: &[i32]) {
        /// Short of `i16::MAX` by more than the roundings on the way can add.
        const LARGEST: f64 = 32_000.0;
        let Steps::Scaled { scales, residual, rounds_by_addition, .. } = &mut self.steps else {
            return;
        };
        let of_residual =
            residual.map_or(0.0, |(scale, _)| f64::from(u8::MAX) * f64::from(scale.abs()));
        let fits = |(scale, &bias): (&f32, &i32)| {
            (reach as f64 + f64::from(bias).abs()) * f64::from(scale.abs()) + of_residual <= LARGEST
        };
        *rounds_by_addition = self.curve.is_none() && scales.iter().zip(biases).all(fits);
    }

    pub(crate) fn takes_residual(&self) -> bool {
        matches!(self.steps, Steps::Float { .. } | Steps::Scaled { residual: Some(_), .. })
    }

    /// The activation, if it is more than a clamp.
    pub(crate) fn curve(&self) -> Option<ScaledCurve> {
        self.curve
    }

    /// The epilogue of some channels as tiles apply it, or why they cannot.
    #[inline]
    pub(crate) fn in_tiles<'a>(
        &'a self,
        channels: Range<usize>,
        residual: Option<AnyMatrix<'a>>,
    ) -> Result<TileEpilogue<'a>, &'static str> {
        if self.late_biases.is_some() {
            return Err("a bias is too large to start a sum with");
        }
        self.in_floats(channels, residual).ok_or("tiles only round as scales in f32 do")
    }

    #[inline]
    fn in_floats<'a>(
        &'a self,
        channels: Range<usize>,
        residual: Option<AnyMatrix<'a>>,
    ) -> Option<TileEpilogue<'a>> {
        match self.steps {
            Steps::Float { clamp } => {
                Some(TileEpilogue { scaling: None, residual, curve: self.curve, clamp })
            }
            Steps::Scaled {
                ref scales,
                residual: coding,
                clamp,
                zero_point,
                rounds_by_addition,
            } => {
                let (scales, (residual_scale, residual_code)) =
                    (&scales[channels], coding.unwrap_or_default());
                let scaling = Some(Scaling {
                    scales,
                    residual_code,
                    residual_scale,
                    zero_point,
                    rounds_by_addition,
                });
                Some(TileEpilogue { scaling, residual, curve: self.curve, clamp })
            }
            Steps::Unscaled | Steps::Requantized { .. } | Steps::Int16(_) => None,
        }
    }

    /// Completes the integer sums of some channels, which started from their other biases.
    pub(crate) fn add_late_biases(&self, sums: &mut MatrixMut<'_, f32>, channels: Range<usize>) {
        let Some(biases) = &self.late_biases else { return };
        for row in 0..sums.rows() {
            for (sum, bias) in sums.row(row).iter_mut().zip(&biases[channels.clone()]) {
                *sum = cast(bias.saturating_add(cast(*sum)));
            }
        }
    }

    /// Finishes the complete sums of some channels. Integer sums are the bits of i32.
    pub(crate) fn finish(
        &self,
        kernels: &Kernels,
        (sums, channels): (Matrix<'_, f32>, Range<usize>),
        residual: Option<AnyMatrix<'_>>,
        output: AnyMatrixMut<'_>,
    ) {
        if let Some(epilogue) = self.in_floats(channels.clone(), residual) {
            kernels.convert.finish(sums, epilogue, output);
        } else if let Steps::Requantized { ref factors, clamp, zero_point } = self.steps {
            let multipliers = match factors {
                Factors::F64(factors) => Multipliers::F64(&factors[channels]),
                Factors::FixedPoint { fractions, shifts } => {
                    Multipliers::FixedPoint(&fractions[channels.clone()], &shifts[channels])
                }
            };
            let (steps, mut output) =
                (Requantization { multipliers, clamp, zero_point }, output.bytes());
            for row in 0..sums.rows() {
                kernels.convert.requantize(cast_slice(sums.row(row)), steps, output.row(row));
            }
        } else if let Steps::Int16(scaling) = &self.steps {
            scaling.finish(kernels, (sums.cast(), channels), output);
        } else {
            kernels.transpose.copy(sums, output.cast());
        }
    }
}
