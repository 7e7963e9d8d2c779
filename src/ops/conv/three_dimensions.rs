//! The typed face of a 3-D plan.

use std::marker::PhantomData;

use isolane_kernels::ElementType;

use super::layer::{Algorithm, Conv3dBuilder};
use super::plan::AnyConv3d;
use crate::tensor::has_volume_shape;
use crate::{
    Backend, ByteElement, CompressedWeights, Context, Element, FloatElement, IntegerElement,
    Output, Quantization, Result, Volume, VolumeBuf, VolumeMut, Weights, f16,
};

/// A planned 3-D convolution. Its clones share its packed weights, and it runs on any batch and
/// size of [`Volume`].
///
/// ```
/// use isolane::{Conv2d, Depth, Padding, Volume, Weights};
///
/// let layer = Conv2d::builder([3, 3], 1, 1).padding(Padding::Same);
/// let conv = layer.with_depth(Depth::new(3).same_padding()).plan(Weights::oihw(&[1.0; 27]), None)?;
/// let output = conv.run(Volume::ndhwc(&[1.0; 12], [1, 3, 2, 2, 1])?)?;
/// assert_eq!(output.data(), [[8.0; 4], [12.0; 4], [8.0; 4]].concat());
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Conv3d<In = f32, Out = In> {
    pub(crate) plan: AnyConv3d,
    types: PhantomData<(In, Out)>,
}

impl Conv3dBuilder {
    /// As [`Conv2dBuilder::plan`](crate::Conv2dBuilder::plan). It also refuses output padding in
    /// the depth of a layer that is not transposed.
    pub fn plan(&self, weights: Weights<'_>, bias: Option<&[f32]>) -> Result<Conv3d> {
        AnyConv3d::float(self, ElementType::F32, weights.into(), bias).map(Conv3d::of)
    }

    /// As [`Conv2dBuilder::plan_f16`](crate::Conv2dBuilder::plan_f16).
    pub fn plan_f16<T: FloatElement>(
        &self,
        weights: Weights<'_, f16>,
        bias: Option<&[f32]>,
    ) -> Result<Conv3d<T>> {
        AnyConv3d::float(self, T::TYPE, weights.into(), bias).map(Conv3d::of)
    }

    /// As [`Conv2dBuilder::plan_compressed`](crate::Conv2dBuilder::plan_compressed), with the depth before the
    /// height. It also refuses a transposed layer.
    pub fn plan_compressed<T: FloatElement>(
        &self,
        weights: CompressedWeights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<Conv3d<T>> {
        AnyConv3d::compressed(self, T::TYPE, weights, bias).map(Conv3d::of)
    }

    /// As [`Conv2dBuilder::plan_int8`](crate::Conv2dBuilder::plan_int8).
    pub fn plan_int8<In: ByteElement, Out: IntegerElement>(
        &self,
        weights: Weights<'_, impl ByteElement>,
        bias: Option<&[i32]>,
        quantization: &Quantization<'_>,
    ) -> Result<Conv3d<In, Out>> {
        AnyConv3d::int8(self, [In::TYPE, Out::TYPE], weights.into(), bias, quantization)
            .map(Conv3d::of)
    }

    /// As [`Conv2dBuilder::plan_int16`](crate::Conv2dBuilder::plan_int16).
    pub fn plan_int16(
        &self,
        weights: Weights<'_, i8>,
        bias: Option<&[i64]>,
        quantization: &Quantization<'_>,
    ) -> Result<Conv3d<i16>> {
        AnyConv3d::int16(self, weights.into(), bias, quantization).map(Conv3d::of)
    }
}

impl<In: Element, Out: Element> Conv3d<In, Out> {
    pub(crate) fn of(plan: AnyConv3d) -> Self {
        Self { plan, types: PhantomData }
    }

    /// The back end that it runs on.
    pub fn backend(&self) -> Backend {
        self.plan.backend()
    }

    /// As [`Conv2d::algorithm`](crate::Conv2d::algorithm). Winograd's algorithms transform the
    /// height and the width.
    pub fn algorithm(&self) -> Algorithm {
        self.plan.algorithm()
    }

    /// The name of the kernel that does most of its work. It may change in any release.
    pub fn kernel_name(&self) -> String {
        self.plan.kernel_name()
    }

    /// The `[batch, depth, height, width, channels]` of the output, for an input of that shape.
    ///
    /// Refuses along all three axes what [`Conv2d::output_shape`](crate::Conv2d::output_shape) does.
    pub fn output_shape(&self, input: [usize; 5]) -> Result<[usize; 5]> {
        self.plan.output_shape(input)
    }

    /// The bytes of workspace that are enough for `threads` threads and any input.
    pub fn workspace_size(&self, threads: usize) -> usize {
        self.plan.workspace_size(threads)
    }

    /// Runs on the calling thread and returns new volumes.
    ///
    /// Refuses what [`Self::output_shape`] does.
    pub fn run<'a>(&self, input: impl Into<Volume<'a, In>>) -> Result<VolumeBuf<Out>> {
        let input = input.into();
        let mut output = VolumeBuf::zeros(self.output_shape(input.shape())?)?;
        self.run_into(input, &mut output, &mut Context::new())?;
        Ok(output)
    }

    /// Runs into `output`, which must have the [`Self::output_shape`].
    ///
    /// Refuses what that does, and a lent workspace that is too small.
    pub fn run_into<'a>(
        &self,
        input: impl Into<Volume<'a, In>>,
        output: impl Into<VolumeMut<'a, Out>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.run_on(input.into(), None, output.into(), context)
    }

    /// As [`Conv2d::run_with_residual`](crate::Conv2d::run_with_residual).
    pub fn run_with_residual<'a>(
        &self,
        input: impl Into<Volume<'a, In>>,
        residual: impl Into<Volume<'a, Out>>,
        output: impl Into<VolumeMut<'a, Out>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.run_on(input.into(), Some(residual.into()), output.into(), context)
    }

    fn run_on(
        &self,
        input: Volume<'_, In>,
        residual: Option<Volume<'_, Out>>,
        output: VolumeMut<'_, Out>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let shape = self.output_shape(input.shape())?;
        has_volume_shape("the output", output.shape(), shape)?;
        residual.map_or(Ok(()), |it| has_volume_shape("the residual", it.shape(), shape))?;
        self.plan.run(
            (input.slices().into(), input.shape()[1]),
            residual.map(|residual| residual.slices().into()),
            Output::from(output.slices).into(),
            context,
        )
    }
}
