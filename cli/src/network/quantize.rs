//! Quantizes a network to `u8` activations and per-channel `i8` weights.
//!
//! The f32 network runs once, to find each tensor's range. Every step below is one f32 operation,
//! so the result is the same on every machine, and the recorded digests depend on it.
//!
//! ```text
//! a tensor:   low = min(0, values), high = max(0, values)     (a pool keeps its input's)
//!             scale = (high - low) / 255, zero point = round_half_even(-low / scale)
//! a channel:  scale = max(max |weight| / 127, |bias| / input scale / 2^30)
//!             weight = round_half_even(weight / scale)
//!             bias = round_half_even(bias / input scale / scale)
//!             multiplier = input scale * scale / output scale
//! ```

use anyhow::{Context, Result, ensure};
use isolane::{Activation, Backend, Quantization, TensorBuf, quantize};

use super::graph::{Graph, Operation, Parameters, Value};
use super::planned::ranges;
use super::pool::Pooling;
use crate::memory::array;

/// Leaves half of i32 to the products. Trained networks have channels that are nearly all bias.
const LARGEST_BIAS: f32 = (1 << 30) as f32;

/// What a tensor's integers stand for: `(value - zero_point) * scale`.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub(super) scale: f32,
    pub(super) zero_point: i32,
}

/// An int8 convolution's parameters.
pub struct Quantized {
    pub(super) weights: Vec<i8>,
    pub(super) bias: Vec<i32>,
    multipliers: Vec<f32>,
    ends: Ends,
}

/// The tensors that a layer reads and writes.
#[derive(Clone, Copy)]
struct Ends {
    input: Levels,
    residual: Option<Levels>,
    output: Levels,
    activation: Activation,
}

pub(super) fn quantized(
    graph: Graph,
    input: &TensorBuf,
    backend: Backend,
) -> Result<(Graph<u8>, TensorBuf<u8>)> {
    let of_input = Levels::spanning(input.data()).context("the input")?;
    let mut bytes = TensorBuf::zeros(input.shape())?;
    quantize(input.data(), of_input.scale, of_input.zero_point, bytes.data_mut())?;

    let ranges = ranges(&graph, input, backend)?;
    let mut layers: Vec<Ends> = Vec::new();
    for (index, (node, range)) in graph.nodes.iter().zip(ranges).enumerate() {
        let levels = |value: Value| value.node.map_or(of_input, |node| layers[node].output);
        let (input, residual) = (levels(node.input), node.residual.map(levels));
        let output = match node.operation {
            Operation::Conv(..) => {
                Levels::spanning(&range).with_context(|| format!("the output of layer {index}"))?
            }
            Operation::Pool(_) => input,
        };
        layers.push(Ends { input, residual, output, activation: node.activation });
    }

    let of_result = layers.last().map_or(of_input, |ends| ends.output);
    let graph = graph.convert(of_result, |index, operation| {
        Ok(match operation {
            Operation::Conv(layer, parameters) => Operation::Conv(
                layer.activation(Activation::None),
                Quantized::new(&parameters, layers[index])?,
            ),
            Operation::Pool(pool) => {
                Operation::Pool(Pooling { zero_point: layers[index].input.zero_point, ..pool })
            }
        })
    })?;
    Ok((graph, bytes))
}

impl Levels {
    /// Those of floats, which stand for themselves.
    pub(super) const PLAIN: Self = Self { scale: 1.0, zero_point: 0 };

    /// The 256 levels that cover `values` and zero. With nothing to cover, they span `[0, 1]`.
    fn spanning(values: &[f32]) -> Result<Self> {
        let (mut low, mut high) = (0.0_f32, 0.0_f32);
        for &value in values {
            ensure!(value.is_finite(), "it holds {value}, but must be finite to be quantized");
            (low, high) = (low.min(value), high.max(value));
        }
        let scale = Some((high - low) / 255.0).filter(|&scale| scale >= f32::MIN_POSITIVE);
        let scale = scale.unwrap_or(1.0 / 255.0);
        Ok(Self { scale, zero_point: (-low / scale).round_ties_even() as i32 })
    }
}

impl Quantized {
    fn new(Parameters { weights, bias }: &Parameters, ends: Ends) -> Result<Self> {
        let mut layer = Self {
            weights: array("the weights", &[weights.len()], |_| 0)?,
            bias: array("the bias", &[bias.len()], |_| 0)?,
            multipliers: array("the scales", &[bias.len()], |_| 0.0)?,
            ends,
        };
        let len = weights.len() / bias.len();
        let channels = weights.chunks(len).zip(layer.weights.chunks_mut(len));
        for (channel, (weights, bytes)) in channels.enumerate() {
            let peak = weights.iter().fold(0.0, |peak, weight| weight.abs().max(peak));
            let bias = bias[channel] / ends.input.scale;
            let scale = (peak / 127.0).max(bias.abs() / LARGEST_BIAS).max(f32::MIN_POSITIVE);
            quantize(weights, scale, 0, bytes)?;
            layer.bias[channel] = (bias / scale).round_ties_even() as i32;
            layer.multipliers[channel] =
                (ends.input.scale * scale / ends.output.scale).max(f32::MIN_POSITIVE);
        }
        Ok(layer)
    }

    pub(super) fn quantization(&self) -> Quantization<'_> {
        let Ends { input, residual, output, activation } = self.ends;
        let quantization = Quantization::scaled(&self.multipliers)
            .input_zero_point(input.zero_point)
            .output_zero_point(output.zero_point);
        let quantization = match activation {
            // The output's range lies within a clamp's, so saturating applies it.
            Activation::None | Activation::Relu | Activation::Relu6 => quantization,
            curve => quantization.activation(curve, output.scale),
        };
        residual.map_or(quantization, |residual| {
            quantization.residual(residual.scale / output.scale, residual.zero_point)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::network::ConvSpec;

    #[test]
    fn a_seeded_layer_uses_every_level() -> Result<()> {
        let graph = Graph::of_layer([1, 20, 20, 16], ConvSpec::square(8, 3, 1))?;
        let (graph, input) = graph.seeded_as::<u8>(Backend::fastest())?;
        assert_eq!(input.data().iter().collect::<BTreeSet<_>>().len(), 256);
        let Operation::Conv(_, layer) = &graph.nodes[0].operation else { unreachable!() };
        for channel in layer.weights.chunks(9 * 16) {
            assert_eq!(channel.iter().map(|weight| weight.unsigned_abs()).max(), Some(127));
        }
        Ok(())
    }

    #[test]
    fn channels_with_faint_or_no_weights_keep_their_bias() -> Result<()> {
        let mut graph = Graph::new([1, 2, 2, 1]);
        let parameters =
            Parameters { weights: vec![1e-20, 0.0, 0.0], bias: vec![200.0, -55.0, 0.0] };
        graph.conv(graph.input(), ConvSpec::square(3, 1, 1), |_| Ok(parameters))?;
        let (graph, input) = graph.seeded_as::<u8>(Backend::fastest())?;
        assert_eq!(graph.reference(input.view())?, [200.0, -55.0, 0.0].repeat(4));
        Ok(())
    }
}
