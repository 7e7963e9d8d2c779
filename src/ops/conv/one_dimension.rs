//! One-dimensional convolution, as a layer of height 1.

use crate::{
    Activation, Algorithm, Backend, ByteElement, CompressedWeights, Conv2d, Conv2dBuilder,
    FloatElement, IntegerElement, Nchw, NchwMut, PadMode, Padding, Quantization, Result, Tensor,
    TensorMut, Weights, f16,
};

/// Describes a one-dimensional convolution. Made by [`Conv2d::builder_1d`].
///
/// Its options are those of [`Conv2dBuilder`], and its weights lack the height: [`Weights::oihw`]
/// takes PyTorch's `[output channels, input channels / groups, kernel]`. It converts into a
/// [`Conv2dBuilder`] for the calls that need one, such as the [references](crate::reference).
///
/// ```
/// use isolane::{Conv2d, Tensor, Weights};
///
/// let causal = Conv2d::builder_1d(2, 1, 1).dilation(2).padding(2, 0);
/// let conv = causal.plan(Weights::oihw(&[10.0, 1.0]), None)?;
/// let output = conv.run(Tensor::nwc(&[1.0, 2.0, 3.0, 4.0], [1, 4, 1])?)?;
/// assert_eq!(output.data(), [1.0, 2.0, 13.0, 24.0]);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Conv1dBuilder(Conv2dBuilder);

impl Conv2d {
    /// Starts to describe a one-dimensional layer, which is a layer of height 1.
    pub fn builder_1d(
        kernel: usize,
        input_channels: usize,
        output_channels: usize,
    ) -> Conv1dBuilder {
        Conv1dBuilder(Self::builder([1, kernel], input_channels, output_channels))
    }
}

impl Conv1dBuilder {
    /// Sets the distance between neighbouring windows.
    pub fn stride(self, stride: usize) -> Self {
        Self(self.0.stride([1, stride]))
    }

    /// Sets the distance between neighbouring taps.
    pub fn dilation(self, dilation: usize) -> Self {
        Self(self.0.dilation([1, dilation]))
    }

    /// Sets the padding at each end. A negative amount crops.
    pub fn padding(self, before: isize, after: isize) -> Self {
        Self(self.0.padding(Padding::Explicit([0, before, 0, after])))
    }

    /// Sets [`Padding::Same`].
    pub fn same_padding(self) -> Self {
        Self(self.0.padding(Padding::Same))
    }

    /// Sets what the padding is filled with.
    pub fn pad_mode(self, pad_mode: PadMode) -> Self {
        Self(self.0.pad_mode(pad_mode))
    }

    /// Sets the constant of [`PadMode::Constant`].
    pub fn pad_value(self, pad_value: f32) -> Self {
        Self(self.0.pad_value(pad_value))
    }

    /// Splits the channels into groups that are convolved apart.
    pub fn groups(self, groups: usize) -> Self {
        Self(self.0.groups(groups))
    }

    /// Makes it a transposed convolution, with `output_padding` more outputs at the end.
    pub fn transposed(self, output_padding: usize) -> Self {
        Self(self.0.transposed([0, output_padding]))
    }

    /// Sets the activation.
    pub fn activation(self, activation: Activation) -> Self {
        Self(self.0.activation(activation))
    }

    /// See [`Conv2dBuilder::algorithm`].
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self(self.0.algorithm(algorithm))
    }

    /// Tells [`Algorithm::Auto`] the usual length of the input. It takes Winograd's algorithms only
    /// with such a hint, and a [`Stream`](crate::Stream) refuses those.
    pub fn size_hint(self, length: usize) -> Self {
        Self(self.0.size_hint([1, length]))
    }

    /// Forces a back end.
    pub fn backend(self, backend: Backend) -> Self {
        Self(self.0.backend(backend))
    }

    /// As [`Conv2dBuilder::plan`]. The plan runs on tensors of height 1.
    pub fn plan(&self, weights: Weights<'_>, bias: Option<&[f32]>) -> Result<Conv2d> {
        self.0.plan(weights, bias)
    }

    /// As [`Conv2dBuilder::plan_f16`].
    pub fn plan_f16<T: FloatElement>(
        &self,
        weights: Weights<'_, f16>,
        bias: Option<&[f32]>,
    ) -> Result<Conv2d<T>> {
        self.0.plan_f16(weights, bias)
    }

    /// As [`Conv2dBuilder::plan_compressed`].
    pub fn plan_compressed<T: FloatElement>(
        &self,
        weights: CompressedWeights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<Conv2d<T>> {
        self.0.plan_compressed(weights, bias)
    }

    /// As [`Conv2dBuilder::plan_int8`].
    pub fn plan_int8<In: ByteElement, Out: IntegerElement>(
        &self,
        weights: Weights<'_, impl ByteElement>,
        bias: Option<&[i32]>,
        quantization: &Quantization<'_>,
    ) -> Result<Conv2d<In, Out>> {
        self.0.plan_int8(weights, bias, quantization)
    }
}

impl From<Conv1dBuilder> for Conv2dBuilder {
    fn from(builder: Conv1dBuilder) -> Self {
        builder.0
    }
}

impl<'a, T: Copy> Tensor<'a, T> {
    /// Views `[batch, length, channels]` values as images of height 1.
    pub fn nwc(data: &'a [T], [batch, length, channels]: [usize; 3]) -> Result<Self> {
        Self::nhwc(data, [batch, 1, length, channels])
    }
}

impl<'a, T: Copy> TensorMut<'a, T> {
    /// Views `[batch, length, channels]` values as images of height 1.
    pub fn nwc(data: &'a mut [T], [batch, length, channels]: [usize; 3]) -> Result<Self> {
        Self::nhwc(data, [batch, 1, length, channels])
    }
}

impl<'a, T: Copy> Nchw<'a, T> {
    /// Views `[batch, channels, length]` values as images of height 1.
    pub fn ncw(data: &'a [T], [batch, channels, length]: [usize; 3]) -> Result<Self> {
        Self::new(data, [batch, channels, 1, length])
    }
}

impl<'a, T: Copy> NchwMut<'a, T> {
    /// Views `[batch, channels, length]` values as images of height 1.
    pub fn ncw(data: &'a mut [T], [batch, channels, length]: [usize; 3]) -> Result<Self> {
        Self::new(data, [batch, channels, 1, length])
    }
}
