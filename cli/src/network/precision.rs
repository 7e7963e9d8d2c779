//! The types that a network can run in, and what differs between them.

use anyhow::Result;
use isolane::{
    Backend, Conv2d, Conv2dBuilder, Element, Tensor, TensorBuf, Weights, dequantize, f16, reference,
};

use super::graph::{Graph, Operation, Parameters};
use super::quantize::{Levels, Quantized, quantized};
use crate::memory::array;

/// The type of a network's activations: `f32`, `f16`, or `u8` for int8.
pub trait Precision: Element + isolane_graph::Element {
    /// What a convolution needs besides its description.
    type Parameters;

    /// Fills memory that a run must overwrite.
    const POISON: Self;

    /// An f32 network and its input in this type. Any calibration runs on `backend`.
    fn convert(
        graph: Graph,
        input: &TensorBuf,
        backend: Backend,
    ) -> Result<(Graph<Self>, TensorBuf<Self>)>;

    /// Plans one layer.
    fn plan(layer: &Conv2dBuilder, parameters: &Self::Parameters) -> isolane::Result<Conv2d<Self>>;

    /// One layer's output by the scalar reference.
    fn reference(
        layer: &Conv2dBuilder,
        parameters: &Self::Parameters,
        input: Tensor<'_, Self>,
        residual: Option<Tensor<'_, Self>>,
    ) -> isolane::Result<TensorBuf<Self>>;

    /// The numbers that `values` stand for.
    fn widen(values: &[Self], levels: Levels) -> Result<Vec<f32>>;
}

impl Precision for f32 {
    type Parameters = Parameters;

    const POISON: Self = Self::NAN;

    fn convert(graph: Graph, input: &TensorBuf, _: Backend) -> Result<(Graph, TensorBuf)> {
        Ok((graph, map(input, |value| value)?))
    }

    fn plan(layer: &Conv2dBuilder, parameters: &Parameters) -> isolane::Result<Conv2d> {
        layer.plan(Weights::oihw(&parameters.weights), Some(&parameters.bias))
    }

    fn reference(
        layer: &Conv2dBuilder,
        Parameters { weights, bias }: &Parameters,
        input: Tensor<'_>,
        residual: Option<Tensor<'_>>,
    ) -> isolane::Result<TensorBuf> {
        reference::conv2d(layer, Weights::oihw(weights), Some(bias), input, residual)
    }

    fn widen(values: &[Self], _: Levels) -> Result<Vec<f32>> {
        array("the output", &[values.len()], |index| values[index])
    }
}

impl Precision for f16 {
    type Parameters = Parameters<Self>;

    const POISON: Self = Self::NAN;

    /// The weights and the input are rounded to nearest even. Biases stay f32.
    fn convert(
        graph: Graph,
        input: &TensorBuf,
        _: Backend,
    ) -> Result<(Graph<Self>, TensorBuf<Self>)> {
        let graph = graph.convert(Levels::PLAIN, |_, operation| {
            Ok(match operation {
                Operation::Conv(layer, Parameters { weights, bias }) => {
                    let weights =
                        array("the weights", &[weights.len()], |i| Self::from_f32(weights[i]))?;
                    Operation::Conv(layer, Parameters { weights, bias })
                }
                Operation::Pool(pool) => Operation::Pool(pool),
            })
        })?;
        Ok((graph, map(input, Self::from_f32)?))
    }

    fn plan(layer: &Conv2dBuilder, parameters: &Parameters<Self>) -> isolane::Result<Conv2d<Self>> {
        layer.plan_f16(Weights::oihw(&parameters.weights), Some(&parameters.bias))
    }

    fn reference(
        layer: &Conv2dBuilder,
        Parameters { weights, bias }: &Parameters<Self>,
        input: Tensor<'_, Self>,
        residual: Option<Tensor<'_, Self>>,
    ) -> isolane::Result<TensorBuf<Self>> {
        reference::conv2d_f16(layer, Weights::oihw(weights), Some(bias), input, residual)
    }

    fn widen(values: &[Self], _: Levels) -> Result<Vec<f32>> {
        array("the output", &[values.len()], |index| values[index].to_f32())
    }
}

impl Precision for u8 {
    type Parameters = Quantized;

    const POISON: Self = 0xa5;

    fn convert(
        graph: Graph,
        input: &TensorBuf,
        backend: Backend,
    ) -> Result<(Graph<Self>, TensorBuf<Self>)> {
        quantized(graph, input, backend)
    }

    fn plan(layer: &Conv2dBuilder, parameters: &Quantized) -> isolane::Result<Conv2d<Self>> {
        let Quantized { weights, bias, .. } = parameters;
        layer.plan_int8(Weights::oihw(weights), Some(bias), &parameters.quantization())
    }

    fn reference(
        layer: &Conv2dBuilder,
        parameters: &Quantized,
        input: Tensor<'_, Self>,
        residual: Option<Tensor<'_, Self>>,
    ) -> isolane::Result<TensorBuf<Self>> {
        let (weights, bias) = (Weights::oihw(&parameters.weights), Some(&parameters.bias[..]));
        reference::conv2d_int8(layer, weights, bias, &parameters.quantization(), input, residual)
    }

    fn widen(values: &[Self], levels: Levels) -> Result<Vec<f32>> {
        let mut wide = array("the output", &[values.len()], |_| 0.0)?;
        dequantize(values, levels.scale, levels.zero_point, &mut wide)?;
        Ok(wide)
    }
}

fn map<T: Element>(tensor: &TensorBuf, convert: impl Fn(f32) -> T) -> Result<TensorBuf<T>> {
    let mut result = TensorBuf::zeros(tensor.shape())?;
    result.data_mut().iter_mut().zip(tensor.data()).for_each(|(to, &from)| *to = convert(from));
    Ok(result)
}
