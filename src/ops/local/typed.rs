//! The public face of a plan.

use std::sync::Arc;

use isolane_kernels::ElementType::F32;

use super::Plan;
use crate::base::error::has_shape;
use crate::base::exec::workspace_size;
use crate::tensor::{AnyInput, AnyOutput, check_size};
use crate::{Backend, Context, Input, Output, Result, TensorBuf};

/// A planned locally connected layer: a convolution in which every output pixel has a filter of its
/// own. Its clones share its packed weights.
///
/// It runs on f32 images of the size that it was planned for, in any batch and layout. With the same
/// filter at every pixel it has the bits of [`Algorithm::Direct`](crate::Algorithm::Direct).
/// [`Conv2dBuilder::plan_local`](crate::Conv2dBuilder::plan_local) plans one from an array, and
/// [`pvp::LocalLayer`](crate::pvp::LocalLayer) from PetaVision's non-shared weights.
///
/// ```
/// use isolane::{Conv2d, Tensor, Weights};
///
/// let filters = [1.0, 10.0, 100.0, 1000.0];
/// let conv = Conv2d::builder([1, 2], 1, 1).plan_local([1, 3], Weights::hwio(&filters), None)?;
/// assert_eq!(conv.run(Tensor::nhwc(&[1.0, 2.0, 3.0], [1, 1, 3, 1])?)?.data(), [21.0, 3200.0]);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LocalConv2d(Arc<Plan>);

impl LocalConv2d {
    pub(crate) fn new(plan: Plan) -> Self {
        Self(Arc::new(plan))
    }

    /// The back end that it runs on.
    pub fn backend(&self) -> Backend {
        self.0.backend
    }

    /// The name of the kernel that does most of its work. It may change in any release.
    pub fn kernel_name(&self) -> String {
        format!("f32_local_across_{:?}_{}", self.0.packing.across, self.backend()).to_lowercase()
    }

    /// The `[batch, height, width, channels]` of the output, for an input of that shape.
    ///
    /// Refuses another height, width or channel count than it was planned for.
    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        has_shape("the input", input, self.0.layer.input_shape(input[0]))?;
        let shape = self.0.layer.output_shape(input[0]);
        check_size("the output's size", shape).map(|()| shape)
    }

    /// The bytes of workspace that are enough for `threads` threads, any batch and any layout.
    pub fn workspace_size(&self, threads: usize) -> usize {
        workspace_size(self.0.scratch_bytes(), threads)
    }

    /// Runs on the calling thread and returns a new NHWC tensor.
    ///
    /// Refuses what [`Self::output_shape`] does.
    pub fn run<'a>(&self, input: impl Into<Input<'a>>) -> Result<TensorBuf> {
        let input = input.into();
        let mut output = TensorBuf::zeros(self.output_shape(input.shape())?)?;
        self.run_into(input, &mut output, &mut Context::new())?;
        Ok(output)
    }

    /// Runs into `output`, which must have the [`Self::output_shape`].
    ///
    /// Refuses what that does, and a lent workspace that is too small.
    pub fn run_into<'a>(
        &self,
        input: impl Into<Input<'a>>,
        output: impl Into<Output<'a>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.run_untyped((&input.into()).into(), None, output.into().into(), context)
    }

    /// As [`Self::run_into`], adding `residual` to the sums before the activation. It must have the
    /// output's shape.
    pub fn run_with_residual<'a>(
        &self,
        input: impl Into<Input<'a>>,
        residual: impl Into<Input<'a>>,
        output: impl Into<Output<'a>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (input, residual) = (input.into(), residual.into());
        self.run_untyped((&input).into(), Some((&residual).into()), output.into().into(), context)
    }

    /// This is for isolane's own command and C library, and may change in any release.
    #[doc(hidden)]
    pub fn run_untyped(
        &self,
        input: AnyInput<'_>,
        residual: Option<AnyInput<'_>>,
        output: AnyOutput<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (plan, shape) = (&*self.0, self.output_shape(input.shape)?);
        input.check("the input", (F32, input.shape))?;
        residual.map_or(Ok(()), |residual| residual.check("the residual", (F32, shape)))?;
        output.check((F32, shape))?;
        let (split, bytes) = (plan.split(shape[0]), plan.scratch_bytes());
        output.for_each_batch_tile(context, split, bytes, &|tile, scratch| {
            plan.compute((input, residual), tile, scratch);
        })
    }
}
