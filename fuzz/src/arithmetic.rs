//! A layer with its parameters, in each kind of arithmetic: its plan, and its reference.

use std::fmt::Debug;
use std::marker::PhantomData;

use isolane::{
    Activation, Backend, ByteElement, Conv2d, Conv2dBuilder, FloatElement, IntegerElement,
    Quantization, Result, Tensor, TensorBuf, WeightLayout, Weights, f16, reference,
};

use crate::description::{Description, activation};
use crate::draw::Draw;
use crate::values::{Value, noise, values};

pub(crate) trait Layer: Debug {
    type In: Value;
    type Out: Value;

    fn new(draw: &mut Draw<'_>, description: &Description) -> Self;

    fn plan(&self, backend: Backend) -> Result<Conv2d<Self::In, Self::Out>>;

    fn reference(
        &self,
        input: Tensor<'_, Self::In>,
        residual: Option<Tensor<'_, Self::Out>>,
    ) -> Result<TensorBuf<Self::Out>>;
}

/// Calls the generic function `$conv` or `$block` for the types that `$draw` chooses.
macro_rules! for_any_types {
    ($draw:ident, $conv:ident, $block:ident) => {{
        use isolane::f16;
        use $crate::arithmetic::{Half, Integer, Single};
        match $draw.below(13) {
            0..3 => $conv::<Single>($draw),
            3 => $conv::<Half<f32>>($draw),
            4 => $conv::<Half<f16>>($draw),
            5 => $conv::<Integer<u8, u8, i8>>($draw),
            6 => $conv::<Integer<i8, i8, u8>>($draw),
            7 => $conv::<Integer<i8, u8, i8>>($draw),
            8 => $conv::<Integer<u8, i32, u8>>($draw),
            9 => $block::<_, Single>($draw),
            10 => $block::<_, Half<f16>>($draw),
            11 => $block::<_, Integer<u8, u8, i8>>($draw),
            _ => $block::<_, Integer<i8, i8, u8>>($draw),
        }
    }};
}

pub(crate) use for_any_types;

struct Parameters<W, B> {
    builder: Conv2dBuilder,
    weights: Vec<W>,
    layout: WeightLayout,
    bias: Option<Vec<B>>,
}

impl<W: Value, B: Value> Parameters<W, B> {
    fn new(draw: &mut Draw<'_>, description: &Description) -> Self {
        use WeightLayout::{Hwio, Iohw, Ohwi, Oihw};
        Self {
            builder: description.builder,
            weights: values(draw, description.weight_count()),
            layout: draw.pick(&[Hwio, Oihw, Ohwi, Iohw]),
            bias: (!draw.one_in(4)).then(|| values(draw, description.bias_count())),
        }
    }

    /// With the options that only a float layer can have.
    fn of_floats(draw: &mut Draw<'_>, description: &Description) -> Self {
        let builder = description.builder.activation(activation(draw));
        let builder = builder.pad_value(draw.float(&[0.0, 0.0, 0.0, 0.3]));
        Self { builder, ..Self::new(draw, description) }
    }

    fn weights(&self) -> Weights<'_, W> {
        Weights::new(&self.weights, self.layout)
    }
}

impl<W: Debug, B: Debug> Debug for Parameters<W, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let weights = &self.weights[..self.weights.len().min(4)];
        let bias = self.bias.as_ref().map(|bias| bias.first());
        write!(f, "{:?}, {:?} from {weights:?}, bias from {bias:?}", self.builder, self.layout)
    }
}

#[derive(Debug)]
pub(crate) struct Single(Parameters<f32, f32>);

impl Layer for Single {
    type In = f32;
    type Out = f32;

    fn new(draw: &mut Draw<'_>, description: &Description) -> Self {
        Self(Parameters::of_floats(draw, description))
    }

    fn plan(&self, backend: Backend) -> Result<Conv2d> {
        self.0.builder.backend(backend).plan(self.0.weights(), self.0.bias.as_deref())
    }

    fn reference(&self, input: Tensor<'_>, residual: Option<Tensor<'_>>) -> Result<TensorBuf> {
        let Parameters { builder, bias, .. } = &self.0;
        reference::conv2d(builder, self.0.weights(), bias.as_deref(), input, residual)
    }
}

#[derive(Debug)]
pub(crate) struct Half<T>(Parameters<f16, f32>, PhantomData<T>);

impl<T: FloatElement + Value> Layer for Half<T> {
    type In = T;
    type Out = T;

    fn new(draw: &mut Draw<'_>, description: &Description) -> Self {
        Self(Parameters::of_floats(draw, description), PhantomData)
    }

    fn plan(&self, backend: Backend) -> Result<Conv2d<T>> {
        self.0.builder.backend(backend).plan_f16(self.0.weights(), self.0.bias.as_deref())
    }

    fn reference(
        &self,
        input: Tensor<'_, T>,
        residual: Option<Tensor<'_, T>>,
    ) -> Result<TensorBuf<T>> {
        let Parameters { builder, bias, .. } = &self.0;
        reference::conv2d_f16(builder, self.0.weights(), bias.as_deref(), input, residual)
    }
}

#[derive(Debug)]
pub(crate) struct Integer<In, Out, W> {
    parameters: Parameters<W, i32>,
    scales: Vec<f32>,
    weight_zero_points: Vec<i32>,
    rounding: Rounding,
    zero_points: [i32; 2],
    pad_value: Option<i32>,
    clamp: Option<[i32; 2]>,
    residual: Option<(f32, i32)>,
    activation: Option<(Activation, f32)>,
    types: PhantomData<(In, Out)>,
}

#[derive(Clone, Copy, Debug)]
enum Rounding {
    None,
    Float,
    FixedPoint(f32, f32),
}

/// Mostly a value of `T`, and rarely any.
fn level<T: Value + Into<i32>>(draw: &mut Draw<'_>) -> i32 {
    match draw.below(64) {
        ..16 => 0,
        16..63 => T::ordinary(u32::from(draw.byte()) << 24).into(),
        _ => draw.word().cast_signed(),
    }
}

fn scale(draw: &mut Draw<'_>) -> f32 {
    draw.float(&[0.001, 0.000_03, 0.031_25, 0.5, 1.0, 7.3])
}

impl<In, Out, W> Integer<In, Out, W> {
    fn quantization(&self) -> Quantization<'_> {
        let plain = match self.rounding {
            Rounding::None => Quantization::unscaled(),
            Rounding::Float => Quantization::scaled(&self.scales),
            Rounding::FixedPoint(input, output) => {
                Quantization::tensorflow_lite(input, &self.scales, output)
            }
        };
        let all = (plain.weight_zero_points(&self.weight_zero_points))
            .input_zero_point(self.zero_points[0])
            .output_zero_point(self.zero_points[1]);
        let all = self.pad_value.map_or(all, |value| all.pad_value(value));
        let all = self.clamp.map_or(all, |[low, high]| all.clamp(low, high));
        let all = self.residual.map_or(all, |(scale, zero)| all.residual(scale, zero));
        self.activation.map_or(all, |(curve, scale)| all.activation(curve, scale))
    }
}

impl<In, Out, W> Layer for Integer<In, Out, W>
where
    In: ByteElement + Value,
    Out: IntegerElement + Value,
    W: ByteElement + Value,
{
    type In = In;
    type Out = Out;

    fn new(draw: &mut Draw<'_>, description: &Description) -> Self {
        let is_scaled = (size_of::<Out>() == 1) != draw.one_in(64);
        let rounding = match (is_scaled, draw.one_in(4)) {
            (false, _) => Rounding::None,
            (true, false) => Rounding::Float,
            (true, true) => Rounding::FixedPoint(scale(draw), scale(draw)),
        };
        let has_options = matches!(rounding, Rounding::Float) != draw.one_in(64);
        let [scales, zero_points] = [(); 2]
            .map(|()| noise(draw.byte().into()).take(draw.pick(&[1, 1, description.bias_count()])));
        let (scale_of_all, zero_of_all) = (scale(draw), level::<W>(draw));
        Self {
            parameters: Parameters::new(draw, description),
            scales: scales.map(|noise| scale_of_all * (1 + noise % 3) as f32).collect(),
            weight_zero_points: (zero_points.zip(0..))
                .map(|(noise, i)| if i == 0 { zero_of_all } else { W::ordinary(noise).into() })
                .collect(),
            rounding,
            zero_points: [level::<In>(draw), if is_scaled { level::<Out>(draw) } else { 0 }],
            pad_value: draw.one_in(6).then(|| level::<In>(draw)),
            clamp: (is_scaled && draw.one_in(3)).then(|| [(); 2].map(|()| level::<Out>(draw))),
            residual: (has_options && !draw.one_in(4)).then(|| (scale(draw), level::<Out>(draw))),
            activation: (has_options && draw.one_in(4)).then(|| (activation(draw), scale(draw))),
            types: PhantomData,
        }
    }

    fn plan(&self, backend: Backend) -> Result<Conv2d<In, Out>> {
        let (weights, bias) = (self.parameters.weights(), self.parameters.bias.as_deref());
        self.parameters.builder.backend(backend).plan_int8(weights, bias, &self.quantization())
    }

    fn reference(
        &self,
        input: Tensor<'_, In>,
        residual: Option<Tensor<'_, Out>>,
    ) -> Result<TensorBuf<Out>> {
        let Parameters { builder, bias, .. } = &self.parameters;
        let (weights, quantization) = (self.parameters.weights(), &self.quantization());
        reference::conv2d_int8(builder, weights, bias.as_deref(), quantization, input, residual)
    }
}
