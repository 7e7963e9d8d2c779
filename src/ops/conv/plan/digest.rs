//! All that a plan's outputs depend on, in terms that are the same on every back end.

use crc32fast::Hasher;

use super::AnyConv2d;
use crate::ops::conv::layer::Conv2dBuilder;
use crate::ops::epilogue::Rounding;
use crate::weights::of_channel;
use crate::{Quantization, Result, Window};

impl AnyConv2d {
    /// Each argument by name, as a short text. Arrays are given by their CRC-32, which no change
    /// to a single value can keep. Two plans with the same types have the same names.
    pub(crate) fn digest(&self) -> Result<Vec<(&'static str, String)>> {
        macro_rules! texts {
            ($($name:literal: $value:expr),+ $(,)?) => { [$(($name, format!("{:?}", $value))),+] };
        }

        // With every field named, a new one cannot be forgotten.
        let Conv2dBuilder {
            window: Window { kernel, stride, dilation, padding },
            inputs,
            outputs,
            groups,
            pad_mode,
            pad_value,
            transposed,
            output_padding,
            activation,
            algorithm,
            size_hint,
            backend: _,
        } = *self.layer();
        let mut all = Vec::from(texts! {
            "the kernel's size": kernel,
            "the stride": stride,
            "the dilation": dilation,
            "the padding": padding,
            "the input channel count": inputs,
            "the output channel count": outputs,
            "the group count": groups,
            "the padding mode": pad_mode,
            "the padding value": pad_value,
            "the flag for a transposed layer": transposed,
            "the output padding": output_padding,
            "the activation": activation,
            "the algorithm": algorithm,
            "the size hint": size_hint,
        });

        let mut weights = Hasher::new();
        if let Some(codes) = &self.parameters.codes {
            codes.add_to_checksum(&mut weights);
        } else {
            for phase in self.weights() {
                phase
                    .stored()
                    .for_each_fan(&mut |_, words| add(&mut weights, words.iter().copied()))?;
            }
        }
        let biases = self.parameters.biases.iter().map(|bias| bias.to_bits());
        all.push(("the checksum of the bias", checksum(biases)));
        let Some(integer) = &self.parameters.integer else {
            all.push(("the checksum of the weights", hexadecimal(weights)));
            return Ok(all);
        };

        let quantization @ Quantization {
            rounding,
            input_zero_point,
            weight_zero_points: _,
            output_zero_point,
            pad_value: _,
            clamp: _,
            residual,
            activation,
        } = integer.quantization();
        let (kind, scales) = match rounding {
            Rounding::None => ("none", None),
            Rounding::Float(_) => ("in f32", None),
            Rounding::TensorFlowLite { input, output, in_f64, .. } => {
                (if in_f64 { "in f64" } else { "in fixed point" }, Some([input, output]))
            }
        };
        let channels = if rounding.scales().is_empty() { 0 } else { outputs };
        let each_scale = (0..channels).map(|each| of_channel(rounding.scales(), each).to_bits());
        all.extend([
            ("the checksum of the weights less their zero points", hexadecimal(weights)),
            ("the rounding", kind.to_owned()),
            ("the checksum of the scales", checksum(each_scale)),
        ]);
        all.extend(texts! {
            "the pair of input and output scales": scales,
            "the input's zero point": input_zero_point,
            "the output's zero point": output_zero_point,
            "the quantized padding value": quantization.padding(),
            "the clamp": quantization.bounds(self.types()[1]),
            "the residual's scale and zero point": residual,
            "the quantized activation": activation,
        });
        Ok(all)
    }
}

fn add(hasher: &mut Hasher, words: impl Iterator<Item = u32>) {
    words.for_each(|word| hasher.update(&word.to_le_bytes()));
}

fn checksum(words: impl Iterator<Item = u32>) -> String {
    let mut hasher = Hasher::new();
    add(&mut hasher, words);
    hexadecimal(hasher)
}

fn hexadecimal(hasher: Hasher) -> String {
    format!("{:08x}", hasher.finalize())
}
