//! The plan of a convolution, whose element types are values.

mod chunk;
mod compressed;
mod digest;
mod dynamic;
#[cfg(test)]
mod evenness;
mod float;
mod fusion;
mod int16;
mod int8;
mod method;
mod packed;
mod parameters;
mod restore;
mod volume;

use std::sync::Arc;

pub use dynamic::AnyDynamicConv2d;
pub use fusion::{AnyFusion, Fusion};
use isolane_kernels::{AnyMatrixMut, ElementType};
use method::Method;
pub(crate) use parameters::{IntegerParameters, Parameters};
pub(crate) use restore::SavedPhase;
pub use volume::AnyConv3d;

use super::layer::{Algorithm, Conv2dBuilder, Placement};
use super::route::{Job, Operands, Route, Setup};
use crate::base::exec::{self, Scratch};
use crate::base::explanation::Explanation;
use crate::tensor::geometry::Geometry;
use crate::tensor::{AnyInput, AnyOutput, AnyTensor, OutputTile};
use crate::weights::PackedWeights;
use crate::{Backend, Context, Error, Result};

/// A [`Conv2d`](crate::Conv2d) of any types. Its methods are those of that.
#[derive(Clone, Debug)]
pub struct AnyConv2d {
    setup: Setup,
    route: Arc<Route>,
    /// Why it has no method with fewer multiplications, unless it has the one with the fewest.
    passed_over: Option<&'static str>,
    pub(crate) parameters: Parameters,
    /// Whether it was loaded from weights in another packing.
    pub(crate) repacked: bool,
}

#[allow(missing_docs, reason = "the typed plan describes each")]
impl AnyConv2d {
    /// The plan of a valid layer, from the method and the weights of each phase. Its sums start from
    /// `early_biases`, if those are not all of the layer's.
    fn new(
        (setup, parameters): (Setup, Parameters),
        early_biases: Option<&[f32]>,
        phases: Vec<(Method, PackedWeights)>,
    ) -> Result<Self> {
        let passed_over = phases[0].0.passed_over;
        let biases = &*parameters.biases;
        let route = method::route(&setup, phases, [early_biases.unwrap_or(biases), biases])?;
        Ok(Self { setup, route: route.into(), passed_over, parameters, repacked: false })
    }

    pub(crate) fn layer(&self) -> &Conv2dBuilder {
        &self.setup.layer
    }

    /// Those of the input and of the output.
    pub fn types(&self) -> [ElementType; 2] {
        [self.setup.input, self.setup.output]
    }

    /// Likewise.
    pub fn channels(&self) -> [usize; 2] {
        [self.layer().inputs, self.layer().outputs]
    }

    pub fn backend(&self) -> Backend {
        self.setup.backend
    }

    pub fn algorithm(&self) -> Algorithm {
        match self.layer().algorithm {
            // Int8 leaves `Auto` open, since each CPU may reach the direct sums in its own way.
            Algorithm::Auto => Algorithm::Direct,
            named => named,
        }
    }

    pub fn kernel_name(&self) -> String {
        self.route.kernel_name(&self.setup)
    }

    pub fn explain(&self, input: AnyInput<'_>) -> Result<String> {
        let placement = Placement::new(self.layer(), input.shape)?;
        let operands = self.operands(placement, (input, None), false)?;
        let (mut lines, backend) = (Explanation::default(), self.backend());
        self.route.explain(&Job::new(&self.setup, &operands), &mut lines);
        lines.add("kernel", self.kernel_name());
        if let Some(reason) = self.passed_over {
            lines.add("no faster method", reason);
        }
        let measured_on = backend.tuning().measured_on.unwrap_or("no CPU");
        let [l1, l2] = [backend.caches().l1, backend.caches().l2].map(|bytes| bytes >> 10);
        lines.add(
            "tuning",
            format_args!("measured on {measured_on}, for {l1} KiB of L1 and {l2} KiB of L2"),
        );
        Ok(lines.0)
    }

    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        Ok(Placement::new(self.layer(), input)?.output_shape(self.layer().outputs))
    }

    pub fn workspace_size(&self, threads: usize) -> usize {
        exec::workspace_size(self.scratch_bytes(), threads)
    }

    /// The bytes that are enough for one worker of any run.
    pub(crate) fn scratch_bytes(&self) -> usize {
        self.route.scratch_bytes(&self.setup, None)
    }

    /// The weights of each phase.
    pub(crate) fn weights(&self) -> impl Iterator<Item = &PackedWeights> {
        self.route.weights()
    }

    pub fn run(
        &self,
        input: AnyInput<'_>,
        residual: Option<AnyInput<'_>>,
        output: AnyOutput<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.run_placed(
            Placement::new(self.layer(), input.shape)?,
            (input, residual),
            output,
            context,
        )
    }

    /// Runs the layer as `placement` lays it on the input.
    pub(crate) fn run_placed(
        &self,
        placement: Placement,
        (input, residual): (AnyInput<'_>, Option<AnyInput<'_>>),
        output: AnyOutput<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.check_ends(placement.output_shape(self.layer().outputs), residual, &output)?;
        let operands = &self.operands(placement, (input, residual), output.is_planar)?;
        let (setup, route) = (&self.setup, &*self.route);
        let split = route.split(operands.placement.output_shape(setup.layer.outputs));
        let bytes = route.scratch_bytes(setup, Some(&Job::new(setup, operands)));
        output.for_each_tile(context, split, bytes, &move |tile, scratch| {
            route.compute(&Job::new(setup, operands), tile, scratch);
        })
    }

    /// Checks a residual and an output against the plan, and the shape that they must have.
    pub(crate) fn check_ends(
        &self,
        shape: [usize; 4],
        residual: Option<AnyInput<'_>>,
        output: &AnyOutput<'_>,
    ) -> Result<()> {
        output.check((self.setup.output, shape))?;
        let Some(residual) = residual else { return Ok(()) };
        residual.check("the residual", (self.setup.output, shape))?;
        if self.setup.epilogue.takes_residual() { Ok(()) } else { Err(Error::unplanned_residual()) }
    }

    fn operands<'a>(
        &self,
        placement: Placement,
        (input, residual): (AnyInput<'a>, Option<AnyInput<'a>>),
        is_output_planar: bool,
    ) -> Result<Operands<'a>> {
        input.check("the input", (self.setup.input, input.shape))?;
        // A run of planar pixels ends with its image.
        let has_planes =
            is_output_planar || [Some(input), residual].iter().flatten().any(AnyInput::is_planar);
        let keeps_rows = has_planes || input.is_stacked();
        let placement = if keeps_rows { placement } else { placement.flattened() };
        Ok(Operands { placement, input, residual, residual_origin: [0; 2], is_output_planar })
    }

    /// Computes the windows of `geometry` on the calling worker, with operands that are known to
    /// fit and with [`Self::scratch_bytes`].
    pub(crate) fn compute(
        &self,
        geometry: Geometry,
        (input, residual): (AnyTensor<'_>, Option<AnyTensor<'_>>),
        output: AnyMatrixMut<'_>,
        scratch: Scratch<'_>,
    ) {
        let Geometry { batch, y, x } = geometry;
        let operands = Operands {
            placement: Placement::Forward(geometry),
            input: AnyInput::of_pixels(input, [batch, y.input, x.input]),
            residual: residual
                .map(|tensor| AnyInput::of_pixels(tensor, [batch, y.output, x.output])),
            residual_origin: [0; 2],
            is_output_planar: false,
        };
        self.route.compute(&Job::new(&self.setup, &operands), OutputTile::whole(output), scratch);
    }
}

/// Checks that a layer can have these input, weight and output types.
pub(crate) fn check_types([input, weights, output]: [ElementType; 3]) -> Result<()> {
    use ElementType::*;
    match [input, weights, output] {
        [F32, F32 | F16, F32] | [F16, F16, F16] | [U8 | I8, U8 | I8, U8 | I8 | I32] => Ok(()),
        _ => {
            let (name, got) =
                ("the input, weight and output types", format!("{input}, {weights} and {output}"));
            Err(Error::unsupported(name, got, "types that a layer can be planned with"))
        }
    }
}
