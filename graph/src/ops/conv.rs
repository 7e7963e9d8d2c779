//! Convolutions whose weights are inputs. Rewrites turn those with constant weights into layers, and any
//! other packs its weights in each run.

use isolane::{
    Activation, Algorithm, CompressedWeights, Conv2d, Conv2dBuilder, Depth, PadMode, Padding,
    WeightLayout, Weights, f16,
};
use serde::{Deserialize, Serialize};

use super::layer::with_residual;
use super::spatial::OptionalSpatial;
use super::window::{result_layout, volume_shape, without_depth};
use super::{Engine, Host, Layer, Outline, Place, Primitive, Window, mirrors, native_float, same};
use crate::array::{Buffer, Layout, Operand, Target, length};
use crate::error::{ensure, error};
use crate::{Element, Result, Type};

/// The options of [`Graph::conv`](crate::Graph::conv). They mean what those of
/// [`Conv2dBuilder`] do, and pairs are `[height, width]`. With one spatial axis, that is the width. With
/// three, the depth has no stride or dilation, and no padding but [`Padding::Same`].
///
/// The kernel's size and the channel counts come from the weights.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Conv {
    // As a primitive it takes the array, the weights, the bias and perhaps a residual. Without spatial
    // axes it is a product with the transposed weights.
    pub(crate) window: Window,
    pub(crate) groups: usize,
    /// The output padding of a transposed layer.
    #[serde(with = "OptionalSpatial::<0>")]
    pub(crate) transposed: Option<[usize; 3]>,
    #[serde(with = "mirrors::PadMode")]
    pub(crate) pad_mode: PadMode,
    pub(crate) pad_value: f32,
    #[serde(with = "mirrors::Activation")]
    pub(crate) activation: Activation,
    #[serde(with = "mirrors::Algorithm")]
    pub(crate) algorithm: Algorithm,
    #[serde(with = "OptionalSpatial::<1>")]
    pub(crate) size_hint: Option<[usize; 3]>,
}

/// A convolution as the library describes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Described {
    pub(crate) plane: Conv2dBuilder,
    /// That of three spatial axes.
    pub(crate) depth: Option<Depth>,
}

impl Conv {
    /// A convolution over so many spatial axes, from 1 to 3, with stride 1 and no padding.
    pub const fn new(axes: usize) -> Self {
        Self {
            window: Window::new(axes),
            groups: 1,
            transposed: None,
            pad_mode: PadMode::Constant,
            pad_value: 0.0,
            activation: Activation::None,
            algorithm: Algorithm::Direct,
            size_hint: None,
        }
    }

    /// Sets the distance between neighbouring windows.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { window: self.window.with_stride(stride), ..self }
    }

    /// Sets the distance between neighbouring taps.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { window: Window { dilation: [1, dilation[0], dilation[1]], ..self.window }, ..self }
    }

    /// Sets how many zeros surround the input.
    pub fn padding(self, padding: Padding) -> Self {
        Self { window: self.window.with_padding(padding), ..self }
    }

    /// Splits the channels into groups that are convolved apart.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Makes it a transposed convolution, with so many more outputs at the bottom and right.
    pub fn transposed(self, output_padding: [usize; 2]) -> Self {
        Self { transposed: Some([0, output_padding[0], output_padding[1]]), ..self }
    }

    /// The kernel's size, and the input and output channels, for weights of that shape.
    pub(crate) fn filter(&self, weights: &[usize]) -> Result<([usize; 3], [usize; 2])> {
        let (kernel, outer, inner) = match (self.window.axes, weights) {
            (0, &[outer, inner]) => ([1, 1, 1], outer, inner),
            (1, &[outer, inner, width]) => ([1, 1, width], outer, inner),
            (2, &[outer, inner, height, width]) => ([1, height, width], outer, inner),
            (3, &[outer, inner, depth, height, width]) => ([depth, height, width], outer, inner),
            (axes @ ..=3, _) => {
                return Err(error!(
                    Invalid,
                    "weights of shape {weights:?} must have {} axes",
                    axes + 2
                ));
            }
            (axes, _) => {
                return Err(error!(Unsupported, "it has {axes} spatial axes, but may have 3"));
            }
        };
        self.window.check(kernel)?;
        let inner = length(inner as i128 * self.groups.min(u32::MAX as usize) as i128)?;
        Ok((kernel, if self.transposed.is_some() { [outer, inner] } else { [inner, outer] }))
    }

    /// The depth, height and width of an input of that shape.
    pub(crate) fn size_of(&self, input: &[usize]) -> Option<[usize; 3]> {
        volume_shape(input, self.window.axes).ok().map(|[_, size @ .., _]| size)
    }

    /// It as the library describes it, unless its padding depends on a size that is not given.
    pub(crate) fn describe(
        &self,
        weights: &[usize],
        size: Option<[usize; 3]>,
        engine: &Engine<'_, '_>,
    ) -> Result<Option<Described>> {
        let (kernel, [inputs, outputs]) = self.filter(weights)?;
        let Some(padding) = self.window.padding(kernel, self.transposed, size)? else {
            return Ok(None);
        };
        let mut plane = Conv2d::builder(without_depth(kernel), inputs, outputs)
            .stride(without_depth(self.window.stride))
            .dilation(without_depth(self.window.dilation))
            .padding(padding[1])
            .pad_mode(self.pad_mode)
            .pad_value(self.pad_value)
            .groups(self.groups)
            .activation(self.activation)
            .algorithm(self.algorithm)
            .backend(engine.backend);
        let mut depth = self.window.depth(kernel, padding);
        if let Some(extra) = self.transposed {
            plane = plane.transposed(without_depth(extra));
            depth = depth.map(|depth| depth.output_padding(extra[0]));
        }
        if let Some(hint) = self.size_hint {
            plane = plane.size_hint(without_depth(hint));
            depth = depth.map(|depth| depth.size_hint(hint[0]));
        }
        Ok(Some(Described { plane, depth }))
    }

    pub(super) fn describe_for(
        &self,
        inputs: &[Operand<'_>],
        engine: &Engine<'_, '_>,
    ) -> Result<Described> {
        let layer = self.describe(inputs[1].shape(), self.size_of(inputs[0].shape()), engine)?;
        layer.ok_or_else(|| error!(Invalid, "only a transposed layer takes an output size"))
    }

    /// The weights in an order that the library takes, through a copy if they are in none.
    pub(super) fn weights<'a, T: Element>(
        &self,
        weights: &Operand<'a>,
        engine: &mut Engine<'_, '_>,
        spare: &'a mut Buffer,
    ) -> Result<Weights<'a, T>> {
        if self.window.axes == 0
            && self.transposed.is_none()
            && weights.layout.permuted([1, 0]).is_dense()
        {
            return Ok(Weights::hwio(weights.values()));
        }
        let order = if self.transposed.is_some() { WeightLayout::Iohw } else { WeightLayout::Oihw };
        Ok(Weights::new(engine.dense(weights, spare)?.values(), order))
    }

    /// An operand with one value or one for each output channel, as the latter and in another type.
    pub(super) fn per_channel<'a, T: Element>(
        &self,
        [weights, values]: [&Operand<'_>; 2],
        engine: &mut Engine<'_, '_>,
        spare: &'a mut Buffer,
    ) -> Result<&'a [T]> {
        let (_, [_, outputs]) = self.filter(weights.shape())?;
        engine.converted(&values.broadcast(&[outputs])?, spare)
    }

    /// Packs float weights and a bias for `layer`, which describes it, on arrays of that type.
    pub(crate) fn plan(
        &self,
        (&Described { plane: layer, depth }, element): (&Described, Type),
        [weights, bias]: [&Operand<'_>; 2],
        host: &mut Host<'_, '_>,
    ) -> Result<Layer> {
        let ([first, second, ..], engine, axes) =
            (&mut *host.spare, &mut host.engine, self.window.axes);
        let bias = Some(self.per_channel([weights, bias], engine, first)?);
        if let Some(layer) = depth.map(|depth| layer.with_depth(depth)) {
            return Ok(match [element, weights.element] {
                [Type::F16, _] => {
                    layer.plan_f16::<f16>(self.weights(weights, engine, second)?, bias)?.into()
                }
                [_, Type::F16] => {
                    layer.plan_f16::<f32>(self.weights(weights, engine, second)?, bias)?.into()
                }
                _ => layer.plan(self.weights(weights, engine, second)?, bias)?.into(),
            });
        }
        Ok(match [element, weights.element] {
            [Type::F16, _] => Layer::new(
                layer.plan_f16::<f16>(self.weights(weights, engine, second)?, bias)?,
                axes,
            ),
            [_, Type::F16] => Layer::new(
                layer.plan_f16::<f32>(self.weights(weights, engine, second)?, bias)?,
                axes,
            ),
            _ => Layer::new(layer.plan(self.weights(weights, engine, second)?, bias)?, axes),
        })
    }

    /// As [`Self::plan`].
    pub(crate) fn plan_compressed(
        &self,
        (&Described { plane: layer, depth }, element): (&Described, Type),
        weights: CompressedWeights<'_>,
        bias: &[f32],
    ) -> Result<Layer> {
        let (bias, axes) = (Some(bias), self.window.axes);
        Ok(match (element, depth.map(|depth| layer.with_depth(depth))) {
            (Type::F16, Some(layer)) => layer.plan_compressed::<f16>(weights, bias)?.into(),
            (_, Some(layer)) => layer.plan_compressed::<f32>(weights, bias)?.into(),
            (Type::F16, None) => Layer::new(layer.plan_compressed::<f16>(weights, bias)?, axes),
            (_, None) => Layer::new(layer.plan_compressed::<f32>(weights, bias)?, axes),
        })
    }

    /// Its weights with the outputs first and the inputs last, unless it is transposed and has groups or a depth.
    pub(crate) fn by_output(&self, weights: &Layout) -> Option<Layout> {
        let (rank, output) = (weights.rank(), usize::from(self.transposed.is_some()));
        let order = [output].into_iter().chain(2..rank).chain([1 - output]);
        (rank == self.window.axes + 2 && (output == 0 || self.groups == 1 && self.window.axes < 3))
            .then(|| weights.permuted(order))
    }

    pub(super) fn sums(&self, input: &[usize], weights: &[usize]) -> Result<Layout> {
        let (kernel, [inputs, outputs]) = self.filter(weights)?;
        let [batch, size @ .., channels] = volume_shape(input, self.window.axes)?;
        let fits = channels == inputs;
        ensure!(fits, Invalid, "the input has {channels} channels, but the weights take {inputs}");
        let padding = self.window.padding(kernel, self.transposed, Some(size))?.unwrap_or_default();
        let [depth, height, width] = match self.transposed {
            None => {
                let [height, width] =
                    self.window.plane(kernel, padding).output_size(without_depth(size))?;
                let depth = self.window.depth(kernel, padding);
                [depth.map_or(Ok(1), |depth| depth.output_size(size[0]))?, height, width]
            }
            Some(extra) => {
                let [[front, _, back, _], [top, left, bottom, right]] =
                    padding.map(|it| if let Padding::Explicit(pads) = it { pads } else { [0; 4] });
                let len = |axis: usize, [before, after]: [isize; 2]| {
                    let spread = (size[axis] as i128 - 1) * self.window.stride[axis] as i128;
                    let cropped = before as i128 + after as i128;
                    length(spread + self.window.span(kernel, axis) + extra[axis] as i128 - cropped)
                };
                [len(0, [front, back])?, len(1, [top, bottom])?, len(2, [left, right])?]
            }
        };
        result_layout(input, self.window.axes, [batch, depth, height, width, outputs])
    }

    pub(super) fn result_rank(&self, input: &Outline) -> Option<usize> {
        if self.window.axes > 0 { self.window.axes.checked_add(2) } else { input.rank() }
    }
}

impl Primitive for Conv {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        ensure!(matches!(inputs.len(), 3 | 4), Invalid, "it takes 3 or 4 inputs");
        native_float(inputs[2])?;
        // Weights of f16 serve either type.
        let weights = if inputs[1] == Type::F16 { inputs[0] } else { inputs[1] };
        native_float(same(&[&[inputs[0], weights], &inputs[3..]].concat())?)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        Some(self.result_rank(inputs[0])?.max(Outline::joint_rank(&inputs[3..])?))
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        with_residual(self.sums(inputs[0].shape(), inputs[1].shape())?, inputs.get(3))
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let layer = self.plan(
            (&self.describe_for(inputs, &host.engine)?, output.element),
            [&inputs[1], &inputs[2]],
            host,
        )?;
        run_once(&layer, &[inputs[0], inputs[inputs.len() - 1]][..inputs.len() - 2], output, host)
    }
}

/// Runs a layer that was planned for these very operands.
pub(super) fn run_once(
    layer: &Layer,
    inputs: &[Operand<'_>],
    output: Target<'_>,
    host: &mut Host<'_, '_>,
) -> Result<()> {
    layer.place(inputs)?;
    layer.run(inputs, output, host)
}
