//! A convolution, a constant matrix or a block of layers whose weights are packed.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use isolane::{
    Backend, Block, Context, Conv2d, Conv3d, Input, Nchw, Tensor, TensorMut, Volume, VolumeMut, f16,
};

use super::engine::room;
use super::window::{
    image_shape, pixel_stride, result_layout, slice_by_slice, tensor, tensor_mut, volume_shape,
};
use super::{Host, Outline, Place, Primitive};
use crate::array::{Layout, Operand, Target, joint_shape};
use crate::error::{ensure, error};
use crate::{Element, Result, Type};

/// The inputs are the array and perhaps a residual, which broadcasts together with the sums.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    plan: Arc<dyn Plan>,
    /// The number of spatial axes.
    pub(crate) axes: usize,
    /// Of the input and the output.
    pub(crate) types: [Type; 2],
}

/// The library's plans without their type parameters.
trait Plan: Any + Debug + Send + Sync {
    fn output_shape(&self, input: [usize; 5]) -> isolane::Result<[usize; 5]>;
    fn run(&self, call: Call<'_, '_>, host: &mut Host<'_, '_>) -> Result<()>;
    fn detail(&self) -> String;

    /// A block is saved as its layers.
    fn save(&self) -> Option<isolane::Result<Vec<u8>>> {
        None
    }

    /// The block in which it is the depthwise layer, if the library makes one of them.
    fn block(&self, _expand: Option<&dyn Any>, _project: &dyn Any) -> Option<Arc<dyn Plan>> {
        None
    }
}

struct Call<'a, 'b> {
    axes: usize,
    input: &'a Operand<'a>,
    /// It has the output's shape.
    residual: Option<Operand<'a>>,
    output: Target<'b>,
}

/// The input, the residual and the output.
type Tensors<'a, In, Out> = (Input<'a, In>, Option<Tensor<'a, Out>>, TensorMut<'a, Out>);

impl Call<'_, '_> {
    fn run<In: isolane::Element, Out: isolane::Element>(
        self,
        host: &mut Host<'_, '_>,
        run: impl FnOnce(Tensors<'_, In, Out>, &mut Context<'_>) -> isolane::Result<()>,
    ) -> Result<()> {
        let (Self { axes, input, residual, output }, [first, second, ..]) =
            (self, &mut *host.spare);
        let is_planar =
            axes > 0 && input.layout.is_dense() && pixel_stride(&input.layout, axes).is_none();
        let input = if is_planar {
            let [batch, height, width, channels] = image_shape(input.shape(), axes)?;
            let values = &bytemuck::cast_slice(input.bytes)[..input.layout.count()];
            Nchw::new(values, [batch, channels, height, width])?.into()
        } else {
            tensor((input, axes), &mut host.engine, first)?.into()
        };
        let residual =
            residual.map(|it| tensor((&it, axes), &mut host.engine, second)).transpose()?;
        Ok(run((input, residual, tensor_mut(output, axes)?), host.engine.context)?)
    }
}

impl<In: isolane::Element, Out: isolane::Element> Plan for Conv2d<In, Out> {
    fn output_shape(&self, input: [usize; 5]) -> isolane::Result<[usize; 5]> {
        slice_by_slice(input, |images| self.output_shape(images))
    }

    fn run(&self, call: Call<'_, '_>, host: &mut Host<'_, '_>) -> Result<()> {
        call.run(host, |(input, residual, output), context| match residual {
            Some(residual) => self.run_with_residual(input, residual, output, context),
            None => self.run_into(input, output, context),
        })
    }

    fn detail(&self) -> String {
        self.kernel_name()
    }

    fn save(&self) -> Option<isolane::Result<Vec<u8>>> {
        Some(self.save())
    }

    fn block(&self, expand: Option<&dyn Any>, project: &dyn Any) -> Option<Arc<dyn Plan>> {
        let typed = |plan: &dyn Any| plan.downcast_ref::<Conv2d<In>>().cloned();
        let block = match expand {
            Some(expand) => Block::inverted(typed(expand)?, typed(self)?, typed(project)?),
            None => Block::separable(typed(self)?, typed(project)?),
        };
        Some(Arc::new(block.ok()?))
    }
}

impl<In: isolane::Element, Out: isolane::Element> Plan for Conv3d<In, Out> {
    fn output_shape(&self, input: [usize; 5]) -> isolane::Result<[usize; 5]> {
        self.output_shape(input)
    }

    fn run(&self, call: Call<'_, '_>, host: &mut Host<'_, '_>) -> Result<()> {
        let (Call { axes, input, residual, output }, [first, second, ..]) =
            (call, &mut *host.spare);
        let (engine, depth) = (&mut host.engine, output.shape()[2]);
        let input = Volume::of_slices(tensor((input, axes), engine, first)?, input.shape()[2])?;
        let output = VolumeMut::of_slices(tensor_mut(output, axes)?, depth)?;
        let Some(residual) = residual else {
            return Ok(self.run_into(input, output, engine.context)?);
        };
        let residual = Volume::of_slices(tensor((&residual, axes), engine, second)?, depth)?;
        Ok(self.run_with_residual(input, residual, output, engine.context)?)
    }

    fn detail(&self) -> String {
        self.kernel_name()
    }

    fn save(&self) -> Option<isolane::Result<Vec<u8>>> {
        Some(self.save())
    }
}

impl<T: isolane::Element> Plan for Block<T> {
    fn output_shape(&self, input: [usize; 5]) -> isolane::Result<[usize; 5]> {
        slice_by_slice(input, |images| self.output_shape(images))
    }

    fn run(&self, call: Call<'_, '_>, host: &mut Host<'_, '_>) -> Result<()> {
        call.run(host, |(input, residual, output), context| match residual {
            Some(residual) => self.run_with_residual(input, residual, output, context),
            None => self.run_into(input, output, context),
        })
    }

    fn detail(&self) -> String {
        self.layers().map(Conv2d::kernel_name).collect::<Vec<_>>().join(", ")
    }
}

impl<In, Out> From<Conv3d<In, Out>> for Layer
where
    In: isolane::Element + Element,
    Out: isolane::Element + Element,
{
    fn from(plan: Conv3d<In, Out>) -> Self {
        Self { plan: Arc::new(plan), axes: 3, types: [In::TYPE, Out::TYPE] }
    }
}

impl Layer {
    pub(crate) fn new<In, Out>(plan: Conv2d<In, Out>, axes: usize) -> Self
    where
        In: isolane::Element + Element,
        Out: isolane::Element + Element,
    {
        Self { plan: Arc::new(plan), axes, types: [In::TYPE, Out::TYPE] }
    }

    /// The same for layers that share their plan.
    pub(crate) fn identity(&self) -> *const () {
        Arc::as_ptr(&self.plan).cast()
    }

    pub(crate) fn saved(&self) -> Result<Vec<u8>> {
        Ok(self.plan.save().ok_or_else(|| error!(Invalid, "a block cannot be saved"))??)
    }

    pub(crate) fn load(
        bytes: &[u8],
        types: [Type; 2],
        axes: usize,
        backend: Backend,
    ) -> Result<Self> {
        macro_rules! load {
            ($([$input:ty, $output:ty]),+) => {$(
                if types == [<$input>::TYPE, <$output>::TYPE] {
                    return Ok(match axes {
                        3 => Conv3d::<$input, $output>::load_on(bytes, backend)?.into(),
                        _ => Self::new(Conv2d::<$input, $output>::load_on(bytes, backend)?, axes),
                    });
                }
            )+};
        }
        load!([f32, f32], [f16, f16], [u8, u8], [u8, i8], [u8, i32], [i8, u8], [i8, i8], [i8, i32]);
        Err(error!(Damaged, "no layer turns {} into {}", types[0], types[1]))
    }

    /// It fused with the pointwise layers around it, if it is depthwise.
    pub(crate) fn block(&self, expand: Option<&Self>, project: &Self) -> Option<Self> {
        if self.axes == 0 || expand.iter().chain([&project]).any(|other| other.axes != self.axes) {
            return None;
        }
        let plan =
            self.plan.block(expand.map(|expand| &*expand.plan as &dyn Any), &*project.plan)?;
        Some(Self { plan, ..*self })
    }

    fn sums(&self, input: &[usize]) -> Result<Layout> {
        let volume = volume_shape(input, self.axes)?;
        let result = self.plan.output_shape(volume)?;
        let flat = self.axes..3;
        let is_flat = flat.into_iter().all(|axis| result[3 - axis] == volume[3 - axis]);
        ensure!(is_flat, Invalid, "the layer has more than {} spatial axes", self.axes);
        result_layout(input, self.axes, result)
    }

    /// For a residual that is larger than the sums: once for each part of it that has their shape.
    fn run_in_parts(
        &self,
        [input, residual]: [&Operand<'_>; 2],
        mut output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (sums, mut spare) = (self.sums(input.shape())?, std::mem::take(&mut host.spare[3]));
        let repeats = sums.broadcast(output.shape())?;
        let split = |layout: &Layout| {
            let starts = layout.axes().zip(repeats.strides());
            let starts =
                starts.map(|((len, stride), &own)| (if own == 0 { len } else { 1 }, stride));
            let part =
                Layout::strided(sums.shape(), &layout.strides()[layout.rank() - sums.rank()..]);
            Result::<_>::Ok((Layout::from_axes(starts)?.offsets(), part?))
        };
        let ((sources, source), (targets, target)) =
            (split(&residual.layout)?, split(&output.layout)?);
        for (from, to) in sources.zip(targets) {
            let mut part = room(&mut spare, output.element, sums)?;
            let residual = Some(residual.part(from, source));
            self.plan
                .run(Call { axes: self.axes, input, residual, output: part.reborrow() }, host)?;
            host.engine.copy(&part.into_operand(), output.part(to, target))?;
        }
        host.spare[3] = spare;
        Ok(())
    }
}

impl Primitive for Layer {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [input, output] = self.types;
        let fits = !inputs.is_empty() && self.types.starts_with(inputs) && self.axes <= 3;
        ensure!(fits, Invalid, "the layer takes {input}, and perhaps a residual of {output}");
        Ok(output)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        let own = if self.axes > 0 { self.axes + 2 } else { inputs[0].rank()? };
        Some(own.max(Outline::joint_rank(&inputs[1..])?))
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        with_residual(self.sums(inputs[0].shape())?, inputs.get(1))
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let residual =
            inputs.get(1).map(|residual| residual.broadcast(output.shape())).transpose()?;
        match residual {
            Some(residual) if self.sums(inputs[0].shape())? != output.layout => {
                self.run_in_parts([&inputs[0], &residual], output, host)
            }
            _ => self.plan.run(Call { axes: self.axes, input: &inputs[0], residual, output }, host),
        }
    }

    fn detail(&self) -> String {
        self.plan.detail()
    }
}

pub(super) fn with_residual(sums: Layout, residual: Option<&Operand<'_>>) -> Result<Place> {
    let shape = joint_shape([sums.shape()].into_iter().chain(residual.map(Operand::shape)))?;
    Ok(Place::New(if *shape == *sums.shape() { sums } else { Layout::following(&shape, [&sums])? }))
}
