//! The typed face of a plan. Each method only hands its types on, as values.

use std::marker::PhantomData;

use isolane_kernels::ElementType;

use super::layer::{Algorithm, Conv2dBuilder};
use super::plan::{AnyConv2d, Fusion};
use crate::{
    Backend, ByteElement, CompressedWeights, Context, Element, FloatElement, Input, IntegerElement,
    Output, Quantization, Result, TensorBuf, TensorMut, Weights, f16, pack,
};

/// A planned convolution. Its clones share its packed weights. It runs on any batch and image size, in any
/// layout that [`Input`] and [`Output`] have.
///
/// It reads tensors of `In`, and writes tensors of `Out`. A fully connected layer is a 1x1
/// convolution of a `[batch, 1, 1, features]` tensor.
///
/// The [crate](crate) has an example.
#[derive(Clone, Debug)]
pub struct Conv2d<In = f32, Out = In> {
    pub(crate) plan: AnyConv2d,
    types: PhantomData<(In, Out)>,
}

impl Conv2dBuilder {
    /// Validates the layer, chooses its kernels, and packs a copy of the weights and the bias.
    ///
    /// The [crate](crate) has an example. It refuses:
    ///
    /// - a size, stride, dilation, channel count or group count of 0;
    /// - channels that the groups do not divide;
    /// - weights that are not finite, or not as many as the layer has;
    /// - a bias that is not one value for each output channel;
    /// - an [`Activation`](crate::Activation) or [`Algorithm`] that breaks its own rules;
    /// - a padding mode or value in a transposed layer.
    pub fn plan(&self, weights: Weights<'_>, bias: Option<&[f32]>) -> Result<Conv2d> {
        AnyConv2d::float(self, ElementType::F32, weights.into(), bias).map(AnyConv2d::typed)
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
        AnyConv2d::float(self, T::TYPE, weights.into(), bias).map(AnyConv2d::typed)
    }

    /// Plans a layer whose weights stay compressed, in memory and when it is saved, for tensors of f32 or f16. It has
    /// the bits of decoding them first and running [`Algorithm::Direct`].
    ///
    /// Refuses what [`Self::plan`] does, Winograd's algorithms, arrays that do not fit the layer, and a scale or a
    /// range that the codec would refuse.
    ///
    /// ```
    /// use isolane::{CompressedWeights, Conv2d, Tensor, Weights};
    ///
    /// let weights = CompressedWeights::int8(Weights::oihw(&[1, 2, -3, 4]), &[0.5, 10.0]);
    /// let conv = Conv2d::builder([1, 1], 2, 2).plan_compressed::<f32>(weights, None)?;
    /// assert_eq!(conv.run(Tensor::nhwc(&[1.0, 2.0], [1, 1, 1, 2])?)?.data(), [2.5, 50.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn plan_compressed<T: FloatElement>(
        &self,
        weights: CompressedWeights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<Conv2d<T>> {
        AnyConv2d::compressed(self, T::TYPE, weights, bias).map(AnyConv2d::typed)
    }

    /// Plans an exact int8 layer. Inputs and weights are `u8` or `i8`, and outputs those or `i32`.
    ///
    /// The activation and the padding value are quantized, so they belong to `quantization`, which
    /// has an example, and are refused on the layer. So are weights whose products some input could
    /// take out of i32, and what [`Self::plan`] and [`Quantization`] refuse.
    pub fn plan_int8<In: ByteElement, Out: IntegerElement>(
        &self,
        weights: Weights<'_, impl ByteElement>,
        bias: Option<&[i32]>,
        quantization: &Quantization<'_>,
    ) -> Result<Conv2d<In, Out>> {
        AnyConv2d::int8(self, [In::TYPE, Out::TYPE], weights.into(), bias, quantization)
            .map(AnyConv2d::typed)
    }

    /// Plans a depthwise layer from f32 weights and biases that [`pack::DepthwiseLayout`] packed.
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
        AnyConv2d::packed(self, [ElementType::F32; 3], packed, None).map(AnyConv2d::typed)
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
        AnyConv2d::packed(self, [T::TYPE, ElementType::F16, T::TYPE], packed, None)
            .map(AnyConv2d::typed)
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
        AnyConv2d::packed(self, [In::TYPE, W::TYPE, Out::TYPE], packed, Some(quantization))
            .map(AnyConv2d::typed)
    }
}

impl AnyConv2d {
    /// The typed plan. Its runs are refused unless these are its types.
    pub fn typed<In: Element, Out: Element>(self) -> Conv2d<In, Out> {
        Conv2d { plan: self, types: PhantomData }
    }
}

impl Conv2d {
    /// Starts to describe a layer with a kernel of `[height, width]`.
    pub fn builder(
        kernel: [usize; 2],
        input_channels: usize,
        output_channels: usize,
    ) -> Conv2dBuilder {
        Conv2dBuilder::new(kernel, input_channels, output_channels)
    }
}

impl<In: Element, Out: Element> Conv2d<In, Out> {
    /// The back end that it runs on.
    pub fn backend(&self) -> Backend {
        self.plan.backend()
    }

    /// The algorithm whose bits it gives, which is never [`Algorithm::Auto`]. An int8 layer may
    /// reach them by another, which [`Self::kernel_name`] shows.
    pub fn algorithm(&self) -> Algorithm {
        self.plan.algorithm()
    }

    /// The name of the kernel that does most of its work. It may change in any release.
    pub fn kernel_name(&self) -> String {
        self.plan.kernel_name()
    }

    /// How it would run from `input` into an NHWC output: its route, kernel and blocking, and why a
    /// faster way is not open. The text is for people, and may change in any release.
    ///
    /// Refuses what [`Self::output_shape`] does.
    ///
    /// ```
    /// use isolane::{Conv2d, Nchw, Weights};
    ///
    /// let conv = Conv2d::builder([1, 1], 2, 16).plan(Weights::hwio(&[1.0; 32]), None)?;
    /// let explanation = conv.explain(Nchw::new(&[0.0; 8], [1, 2, 2, 2])?)?;
    /// assert!(explanation.contains("NCHW"), "{explanation}");
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn explain<'a>(&self, input: impl Into<Input<'a, In>>) -> Result<String> {
        self.plan.explain((&input.into()).into())
    }

    /// The `[batch, height, width, channels]` of the output, for an input of that shape.
    /// An empty batch gives an empty output.
    ///
    /// Refuses a height or width of 0, another channel count than the layer's, an image that
    /// the padded window does not fit or that is too small for its [`PadMode`](crate::PadMode), and
    /// pads that crop a transposed layer's whole output.
    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        self.plan.output_shape(input)
    }

    /// The bytes of workspace that are enough for `threads` threads, any input and any layout.
    /// Most of them are for NCHW, and other runs never touch those.
    pub fn workspace_size(&self, threads: usize) -> usize {
        self.plan.workspace_size(threads)
    }

    /// Runs on the calling thread and returns a new NHWC tensor.
    ///
    /// Refuses what [`Self::output_shape`] does. The [crate](crate) has an example.
    pub fn run<'a>(&self, input: impl Into<Input<'a, In>>) -> Result<TensorBuf<Out>> {
        let input = input.into();
        let mut output = TensorBuf::zeros(self.output_shape(input.shape())?)?;
        self.run_into(input, &mut output, &mut Context::new())?;
        Ok(output)
    }

    /// Runs into `output`, which must have the [`Self::output_shape`].
    ///
    /// Refuses what that does, and a lent workspace that is too small. [`Context`] has an example.
    pub fn run_into<'a>(
        &self,
        input: impl Into<Input<'a, In>>,
        output: impl Into<Output<'a, Out>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.plan.run((&input.into()).into(), None, output.into().into(), context)
    }

    /// As [`Self::run_into`], adding `residual` to the sums before the activation.
    ///
    /// It must have the output's shape, and an int8 layer must have been planned with
    /// [`Quantization::residual`](crate::Quantization::residual).
    ///
    /// ```
    /// use isolane::{Activation, Context, Conv2d, Tensor, TensorBuf, Weights};
    ///
    /// let layer = Conv2d::builder([1, 1], 1, 1).activation(Activation::Relu);
    /// let conv = layer.plan(Weights::hwio(&[10.0]), None)?;
    /// let input = Tensor::nhwc(&[-1.0, 2.0], [1, 1, 2, 1])?;
    /// let mut output = TensorBuf::zeros(input.shape())?;
    /// conv.run_with_residual(input, input, &mut output, &mut Context::new())?;
    /// assert_eq!(output.data(), [0.0, 22.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn run_with_residual<'a>(
        &self,
        input: impl Into<Input<'a, In>>,
        residual: impl Into<Input<'a, Out>>,
        output: impl Into<Output<'a, Out>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (input, residual) = (input.into(), residual.into());
        self.plan.run((&input).into(), Some((&residual).into()), output.into().into(), context)
    }

    /// As [`Self::run_into`], with one more step. It refuses an operand that does not fit the output, and a
    /// residual that [`Self::run_with_residual`] would.
    ///
    /// ```
    /// use isolane::{Context, Conv2d, Fusion, Tensor, TensorMut, Weights};
    ///
    /// let conv = Conv2d::builder([1, 1], 1, 1).plan(Weights::hwio(&[10.0]), None)?;
    /// let (input, mut sums) = (Tensor::nhwc(&[1.0, 2.0], [1, 1, 2, 1])?, [3.0, 4.0]);
    /// let output = TensorMut::nhwc(&mut sums, [1, 1, 2, 1])?;
    /// conv.run_fused(input, Fusion::Accumulate, output, &mut Context::new())?;
    /// assert_eq!(sums, [13.0, 24.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn run_fused<'a>(
        &self,
        input: impl Into<Input<'a, In>>,
        fusion: Fusion<'_, Out>,
        output: impl Into<TensorMut<'a, Out>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.plan.run_fused(
            (&input.into()).into(),
            fusion.into(),
            Output::from(output.into()).into(),
            context,
        )
    }

    /// [`Self::workspace_size`] for [`Self::run_fused`] too, which holds a piece of the output besides.
    pub fn fused_workspace_size(&self, threads: usize) -> usize {
        self.plan.fused_workspace_size(threads)
    }
}
