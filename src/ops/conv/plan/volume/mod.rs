//! The plan of a 3-D convolution: a 2-D plan for each phase, which reads the volumes as a [`Stack`].

mod transposed;
mod weights;

use std::sync::Arc;

use isolane_kernels::ElementType;

use super::{AnyConv2d, check_types, int16};
use crate::base::error::damaged;
use crate::base::exec;
use crate::base::memory::collect;
use crate::ops::conv::layer::{Algorithm, Conv2dBuilder, Conv3dBuilder, VolumePlacement};
use crate::tensor::geometry::Axis;
use crate::tensor::{AnyInput, AnyOutput, AnyTensor, Stack, Stacking, slices_shape, volume_shape};
use crate::weights::AnyWeights;
use crate::{Backend, CompressedWeights, Context, Error, Quantization, Result};

/// A [`Conv3d`](crate::Conv3d) of any types. Its methods are those of that, but volumes are given as
/// their slices.
#[derive(Clone, Debug)]
pub struct AnyConv3d {
    /// With its algorithm resolved, unless it is of integers.
    pub(crate) layer: Conv3dBuilder,
    /// One, unless the layer is transposed. The first has the most taps.
    pub(crate) phases: Arc<Vec<AnyConv2d>>,
}

/// Plans a 2-D layer from its weights.
type Plan<'a> = &'a dyn Fn(&Conv2dBuilder, AnyWeights<'_>) -> Result<AnyConv2d>;

#[allow(missing_docs, reason = "the typed plan describes each")]
impl AnyConv3d {
    pub fn float(
        layer: &Conv3dBuilder,
        element: ElementType,
        weights: AnyWeights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<Self> {
        check_types([element, weights.element, element])?;
        layer.validate()?;
        layer.of_one_window().float_filter(weights, bias)?;
        Self::new(&layer.resolved([element, weights.element]), weights, &|phase, weights| {
            AnyConv2d::float(phase, element, weights, bias)
        })
    }

    pub fn compressed(
        layer: &Conv3dBuilder,
        element: ElementType,
        weights: CompressedWeights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<Self> {
        layer.validate()?;
        if layer.plane.transposed {
            return Err(Error::unsupported(
                "a 3-D layer",
                "transposed",
                "plain with compressed weights",
            ));
        }
        // Its one phase then has the same weights, in the same order.
        let layer = &Conv3dBuilder { plane: layer.plane.for_compressed_weights()?, ..*layer };
        let plan = |(phase, _)| AnyConv2d::compressed(&phase, element, weights, bias);
        Self::of_phases(layer, layer.phases(false).map(plan))
    }

    pub fn int8(
        layer: &Conv3dBuilder,
        types @ [input, output]: [ElementType; 2],
        weights: AnyWeights<'_>,
        bias: Option<&[i32]>,
        quantization: &Quantization<'_>,
    ) -> Result<Self> {
        check_types([input, weights.element, output])?;
        if !input.is_byte() {
            return Err(Error::unsupported("the input's type", input, "u8 or i8"));
        }
        layer.validate()?;
        layer.of_one_window().integer_filter(types, (weights, bias), quantization)?;
        Self::new(layer, weights, &|phase, weights| {
            AnyConv2d::int8(phase, types, weights, bias, quantization)
        })
    }

    pub fn int16(
        layer: &Conv3dBuilder,
        weights: AnyWeights<'_>,
        bias: Option<&[i64]>,
        quantization: &Quantization<'_>,
    ) -> Result<Self> {
        int16::check_type(weights)?;
        layer.validate()?;
        layer.of_one_window().int16_filter(weights, bias)?;
        Self::new(layer, weights, &|phase, weights| {
            AnyConv2d::int16(phase, weights, bias, quantization)
        })
    }

    /// For a valid layer, and as many weights as it has.
    fn new(layer: &Conv3dBuilder, weights: AnyWeights<'_>, plan: Plan<'_>) -> Result<Self> {
        let phases = (layer.phases(weights.element.is_byte()))
            .map(|phase| weights::plan_phase(layer, phase, weights, plan));
        Self::of_phases(layer, phases)
    }

    /// The plan of a saved layer with this input, whose phases `next` loads in turn.
    pub(crate) fn restore(
        (layer, input): (&Conv3dBuilder, ElementType),
        mut next: impl FnMut() -> Result<AnyConv2d>,
    ) -> Result<Self> {
        layer.validate()?;
        if input.is_float() && layer.plane.algorithm == Algorithm::Auto {
            return Err(damaged("the algorithm", "Auto", "a named one in a float layer"));
        }
        let outline = |it: &Conv2dBuilder| {
            let channels = [it.inputs, it.outputs, it.groups];
            (it.window, channels, it.pad_mode, it.transposed, it.output_padding, it.algorithm)
        };
        let phases = layer.phases(!input.is_float()).map(|(needed, _)| match next()? {
            phase if outline(phase.layer()) == outline(&needed) => Ok(phase),
            _ => Err(damaged("a phase", "another layer", "the one that the 3-D layer has")),
        });
        Self::of_phases(layer, phases)
    }

    fn of_phases(
        layer: &Conv3dBuilder,
        phases: impl Iterator<Item = Result<AnyConv2d>>,
    ) -> Result<Self> {
        let mut phases = collect("the list of phases", phases)?;
        if !layer.plane.transposed && !layer.is_flat() {
            Arc::get_mut(&mut phases[0].route).expect("a new plan has no clone").expect_stacks();
        }
        Ok(Self { layer: *layer, phases: phases.into() })
    }

    /// Those of the input and of the output.
    pub fn types(&self) -> [ElementType; 2] {
        self.phases[0].types()
    }

    pub fn backend(&self) -> Backend {
        self.phases[0].backend()
    }

    pub fn algorithm(&self) -> Algorithm {
        match self.layer.plane.algorithm {
            Algorithm::Auto => Algorithm::Direct,
            named => named,
        }
    }

    pub fn kernel_name(&self) -> String {
        self.phases[0].kernel_name()
    }

    pub fn output_shape(&self, input: [usize; 5]) -> Result<[usize; 5]> {
        Ok(self.layer.place(input)?.1)
    }

    pub fn workspace_size(&self, threads: usize) -> usize {
        exec::workspace_size(self.scratch_bytes(), threads)
    }

    fn scratch_bytes(&self) -> usize {
        self.phases.iter().map(AnyConv2d::scratch_bytes).fold(0, usize::max)
    }

    fn stacks_rows(&self) -> bool {
        self.layer.stacks_rows(!self.types()[0].is_float())
    }

    /// `input` as its 2-D layers read it, under these windows along the depth and down.
    fn stack<'a>(&self, input: AnyTensor<'a>, z: Axis, rows: Option<Axis>) -> Stack<'a> {
        let inputs = self.layer.plane.filter_shape().inputs;
        let stacking = rows.map_or(Stacking::Channels { inputs }, |y| Stacking::Rows { y });
        Stack { pixels: input.pixels, z, stacking }
    }

    /// The input's volumes have `depth` slices.
    pub fn run(
        &self,
        (input, depth): (AnyInput<'_>, usize),
        residual: Option<AnyInput<'_>>,
        mut output: AnyOutput<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (first, shape) = (&self.phases[0], volume_shape(input.shape, depth)?);
        let (placement, output_shape) = self.layer.place(shape)?;
        input.check("the input", (self.types()[0], input.shape))?;
        first.check_ends(slices_shape(output_shape)?, residual, &output)?;
        let not_nhwc = |name| Error::unsupported(name, "in another layout", "NHWC in a 3-D layer");
        let pixels = input.single().ok_or_else(|| not_nhwc("the input"))?;
        let residual = residual.map(|it| it.single().ok_or_else(|| not_nhwc("the residual")));
        let residual = residual.transpose()?;
        if output.is_planar {
            return Err(not_nhwc("the output"));
        }

        let [z, y, _] = match placement {
            VolumePlacement::Forward(axes) => axes,
            VolumePlacement::Transposed(axes) => {
                return self.run_transposed((axes, shape), (pixels, residual), output, context);
            }
        };
        let stack = self.stack(pixels, z, self.stacks_rows().then_some(y));
        let input = if self.layer.is_flat() { input } else { AnyInput::of_stack(&stack, shape) };
        // The 2-D layer has the same output pixels, in the same order.
        output.shape = first.output_shape(input.shape)?;
        let [images, height, width, _] = output.shape;
        let residual = residual.map(|pixels| AnyInput::of_pixels(pixels, [images, height, width]));
        first.run(input, residual, output, context)
    }
}
