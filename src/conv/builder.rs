//! The description of a convolution, and its validation.

use bytemuck::Zeroable;
use isolane_kernels::float_env;

use super::{Algorithm, Conv2d, Filter, plan_float, plan_int8};
use crate::error::{divisible, equal, has_length, nonzero, product};
use crate::memory::filled;
use crate::pack::{self, DepthwiseLayout};
use crate::{
    Activation, Backend, ByteElement, Error, FloatElement, IntegerElement, PadMode, Padding,
    Quantization, Result, Weights, Window, f16, limits,
};

/// Describes a convolution. Made by [`Conv2d::builder`], and checked when it is planned.
///
/// Pairs are `[height, width]`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Conv2dBuilder {
    pub(crate) window: Window,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) groups: usize,
    pub(crate) pad_mode: PadMode,
    pub(crate) pad_value: f32,
    pub(crate) transposed: bool,
    pub(crate) output_padding: [usize; 2],
    pub(crate) activation: Activation,
    pub(crate) algorithm: Algorithm,
    pub(crate) size_hint: Option<[usize; 2]>,
    pub(crate) backend: Option<Backend>,
}

impl Conv2dBuilder {
    pub(super) fn new(kernel: [usize; 2], inputs: usize, outputs: usize) -> Self {
        Self {
            window: Window::new(kernel),
            inputs,
            outputs,
            groups: 1,
            pad_mode: PadMode::Constant,
            pad_value: 0.0,
            transposed: false,
            output_padding: [0, 0],
            activation: Activation::None,
            algorithm: Algorithm::Auto,
            size_hint: None,
            backend: None,
        }
    }

    /// Sets the distance between neighbouring windows. The default is 1.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { window: self.window.stride(stride), ..self }
    }

    /// Sets the distance between neighbouring taps. The default is 1.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { window: self.window.dilation(dilation), ..self }
    }

    /// Sets how much padding there is. The default is none.
    pub fn padding(self, padding: Padding) -> Self {
        Self { window: self.window.padding(padding), ..self }
    }

    /// Sets what the padding is filled with. The default is a constant.
    pub fn pad_mode(self, pad_mode: PadMode) -> Self {
        Self { pad_mode, ..self }
    }

    /// Sets the constant of [`PadMode::Constant`]. The default is 0.
    pub fn pad_value(self, pad_value: f32) -> Self {
        Self { pad_value, ..self }
    }

    /// Splits the channels into groups that are convolved apart. The default is 1.
    ///
    /// With one group for each input channel the layer is depthwise, and its depth multiplier is
    /// `output channels / input channels`.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Makes it a transposed convolution, with `output_padding` more outputs at the bottom and
    /// right.
    ///
    /// Along each axis, `output[i * stride + k * dilation - pad before] += input[i] * weight[k]`,
    /// as in ONNX. The padding therefore crops the output, and [`Padding::Same`] leaves
    /// `input * stride` of it. There is no padding mode or value. See
    /// [`WeightLayout`](crate::WeightLayout) for groups.
    ///
    /// ```
    /// use isolane::{Conv2d, Tensor, Weights};
    ///
    /// let layer = Conv2d::builder([1, 3], 1, 1).stride([1, 2]).transposed([0, 0]);
    /// let conv = layer.plan(Weights::iohw(&[1.0, 2.0, 3.0]), None)?;
    /// let output = conv.run(Tensor::nhwc(&[1.0, 10.0], [1, 1, 2, 1])?)?;
    /// assert_eq!(output.data(), [1.0, 2.0, 13.0, 20.0, 30.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn transposed(self, output_padding: [usize; 2]) -> Self {
        Self { transposed: true, output_padding, ..self }
    }

    /// Sets the activation. The default is none.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Sets the algorithm. The default is [`Algorithm::Auto`].
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// Tells [`Algorithm::Auto`] the usual `[height, width]` of the whole input. The plan still runs
    /// on any size.
    pub fn size_hint(self, size: [usize; 2]) -> Self {
        Self { size_hint: Some(size), ..self }
    }

    /// Forces a back end. The default is [`Backend::selected`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Validates the layer, chooses its kernels, and packs a copy of the weights and the bias.
    ///
    /// The [crate](crate) has an example. It refuses:
    ///
    /// - a size, stride, dilation, channel count or group count of 0;
    /// - channels that the groups do not divide;
    /// - weights that are not finite, or not as many as the layer has;
    /// - a bias that is not one value for each output channel;
    /// - an [`Activation`] or [`Algorithm`] that breaks its own rules;
    /// - a padding mode or value in a transposed layer.
    pub fn plan(&self, weights: Weights<'_>, bias: Option<&[f32]>) -> Result<Conv2d> {
        float_env::with_defaults(|| plan_float::plan(self, weights, bias))
    }

    /// Plans a layer whose weights stay f16 in memory, for tensors of f16 or f32. Sums are f32, and
    /// an f16 output is rounded once. With f16 tensors the padding value is rounded to f16 too.
    ///
    /// Refuses what [`Self::plan`] does.
    ///
    /// ```
    /// use isolane::{Conv2d, Tensor, Weights, f16};
    ///
    /// let (weights, input) = ([f16::ONE; 3], [2048.0, 1.0, 1.0].map(f16::from_f32));
    /// let conv = Conv2d::builder([1, 1], 3, 1).plan_f16(Weights::hwio(&weights), None)?;
    /// let output = conv.run(Tensor::nhwc(&input, [1, 1, 1, 3])?)?;
    /// assert_eq!(output.data()[0].to_f32(), 2050.0);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn plan_f16<T: FloatElement>(
        &self,
        weights: Weights<'_, f16>,
        bias: Option<&[f32]>,
    ) -> Result<Conv2d<T>> {
        float_env::with_defaults(|| plan_float::plan(self, weights, bias))
    }

    /// Plans an exact int8 layer. Inputs and weights are `u8` or `i8`, and outputs those or `i32`.
    ///
    /// The activation and the padding value are quantized, so they belong to `quantization`, which
    /// has an example, and are refused on the layer. So are weights whose sum some input could take
    /// out of i32, and what [`Self::plan`] and [`Quantization`] refuse.
    pub fn plan_int8<In: ByteElement, Out: IntegerElement>(
        &self,
        weights: Weights<'_, impl ByteElement>,
        bias: Option<&[i32]>,
        quantization: &Quantization<'_>,
    ) -> Result<Conv2d<In, Out>> {
        float_env::with_defaults(|| plan_int8::plan(self, weights, bias, quantization))
    }

    /// Plans a depthwise layer from f32 weights and biases that [`DepthwiseLayout`] packed.
    ///
    /// The layout's channels are the layer's output channels. Refuses what [`Self::plan`] does, a
    /// layer without a group for each input channel, and bytes of another length than the layout's.
    ///
    /// ```
    /// use isolane::{Conv2d, Tensor, pack::DepthwiseLayout};
    ///
    /// let packed = DepthwiseLayout::<f32>::new([1, 1], 2)?.pack(&[2.0, 3.0], Some(&[0.5; 2]))?;
    /// let conv = Conv2d::builder([1, 1], 2, 2).groups(2).plan_packed(&packed)?;
    /// assert_eq!(conv.run(Tensor::nhwc(&[1.0, 10.0], [1, 1, 1, 2])?)?.data(), [2.5, 30.5]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn plan_packed(&self, packed: &[u8]) -> Result<Conv2d> {
        let (weights, bias) = self.unpack::<f32>(packed)?;
        self.plan(Weights::hwio(&weights), Some(&bias))
    }

    /// As [`Self::plan_f16`], for a depthwise layer whose f16 weights and f16 biases are packed.
    ///
    /// ```
    /// use isolane::{Conv2d, Tensor, f16, pack::DepthwiseLayout};
    ///
    /// let packed = DepthwiseLayout::new([1, 2], 1)?.pack(&[f16::ONE; 2], Some(&[f16::ONE]))?;
    /// let conv = Conv2d::builder([1, 2], 1, 1).plan_packed_f16::<f32>(&packed)?;
    /// assert_eq!(conv.run(Tensor::nhwc(&[2.0, 4.0], [1, 1, 2, 1])?)?.data(), [7.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn plan_packed_f16<T: FloatElement>(&self, packed: &[u8]) -> Result<Conv2d<T>> {
        let (weights, halves) = self.unpack::<f16>(packed)?;
        let mut bias = filled("the bias", 0.0, self.outputs)?;
        bias.iter_mut().zip(halves).for_each(|(bias, half)| *bias = half.to_f32_const());
        self.plan_f16(Weights::hwio(&weights), Some(&bias))
    }

    /// As [`Self::plan_int8`], for a depthwise layer whose weights and i32 biases are packed. The
    /// bytes do not tell whether the weights are `u8` or `i8`, so `W` does.
    ///
    /// ```
    /// use isolane::{Conv2d, Quantization, Tensor, pack::DepthwiseLayout};
    ///
    /// let packed = DepthwiseLayout::<i8>::new([1, 2], 1)?.pack(&[3, -1], Some(&[1000]))?;
    /// let layer = Conv2d::builder([1, 2], 1, 1);
    /// let conv = layer.plan_packed_int8::<u8, i32, i8>(&packed, &Quantization::unscaled())?;
    /// assert_eq!(conv.run(Tensor::nhwc(&[2, 4], [1, 1, 2, 1])?)?.data(), [1002]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn plan_packed_int8<In, Out, W>(
        &self,
        packed: &[u8],
        quantization: &Quantization<'_>,
    ) -> Result<Conv2d<In, Out>>
    where
        In: ByteElement,
        Out: IntegerElement,
        W: ByteElement + pack::Element<Bias = i32>,
    {
        let (weights, bias) = self.unpack::<W>(packed)?;
        self.plan_int8(Weights::hwio(&weights), Some(&bias), quantization)
    }

    /// The HWIO weights and the biases of a depthwise layer.
    fn unpack<W: pack::Element>(&self, packed: &[u8]) -> Result<(Vec<W>, Vec<W::Bias>)> {
        self.validate()?;
        equal("the group count of a depthwise layer", self.groups, self.inputs)?;
        let layout = DepthwiseLayout::<W>::new(self.window.kernel, self.outputs)?;
        has_length("the packed parameters", packed.len(), layout.packed_len())?;
        let mut weights = filled("the weights", W::zeroed(), self.window.taps() * self.outputs)?;
        let mut bias = filled("the bias", Zeroable::zeroed(), self.outputs)?;
        layout.unpack(packed, &mut weights, &mut bias)?;
        Ok((weights, bias))
    }

    /// The number of weights, if the description is valid.
    pub(crate) fn validate(&self) -> Result<usize> {
        let inputs = ("the input channel count", self.inputs);
        let outputs = ("the output channel count", self.outputs);
        let groups = ("the group count", self.groups);
        self.window.validate()?;
        nonzero(&[inputs, outputs, groups])?;
        divisible(inputs, groups)?;
        divisible(outputs, groups)?;
        self.activation.steps()?;
        self.check_algorithm()?;
        if self.transposed && self.pad_mode != PadMode::Constant {
            let (name, got) = ("the padding mode", format!("{:?}", self.pad_mode));
            return Err(Error::unsupported(name, got, "Constant in a transposed layer"));
        }
        if self.transposed && self.pad_value != 0.0 {
            let (name, got) = ("the padding value", self.pad_value);
            return Err(Error::unsupported(name, got, "0 in a transposed layer"));
        }
        let [height, width] = self.window.kernel;
        let factors = [height, width, self.inputs / self.groups, self.outputs];
        let weights = product("the number of weights", &factors)?;
        limits::CHANNELS.check(inputs)?;
        limits::CHANNELS.check(outputs)?;
        limits::TAPS.check(("the kernel's height x width", height * width))?;
        if self.transposed {
            let phases = self.window.phase_taps(0).len() * self.window.phase_taps(1).len();
            limits::PHASES.check(("the number of phases of the transposed stride", phases))?;
        }
        Ok(weights)
    }

    /// Checks the description, and the number of weights against it.
    pub(super) fn filter<'a, W: Copy>(&self, weights: Weights<'a, W>) -> Result<Filter<'a, W>> {
        has_length("the weight array", weights.values.len(), self.validate()?)?;
        Ok(Filter::new(self, weights))
    }

    pub(super) fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.inputs
    }
}
