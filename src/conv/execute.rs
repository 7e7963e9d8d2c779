//! Sends a run straight to a driver where it can, and through the workspace where it cannot.

use isolane_kernels::MatrixMut;

use super::driver::{Driver, Task};
use super::staged::Staged;
use super::{Conv2d, Phase, Placement, window};
use crate::error::has_shape;
use crate::geometry::Geometry;
use crate::operand::OutputLayout;
use crate::{Context, Element, Error, Input, Output, Result, Tensor};

impl<In: Element, Out: Element> Conv2d<In, Out> {
    /// Runs the layer as `placement` lays it on `input`.
    pub(crate) fn execute(
        &self,
        placement: Placement,
        input: Input<'_, In>,
        residual: Option<Input<'_, Out>>,
        output: Output<'_, Out>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let shape = placement.output_shape(self.layer.outputs);
        has_shape("the output", output.shape(), shape)?;
        has_shape("the residual", residual.map_or(shape, |residual| residual.shape()), shape)?;
        if residual.is_some() && !self.ending.takes_residual() {
            return Err(Error::unplanned_residual());
        }

        let mut run = Staged { conv: self, placement, input, residual };
        // The kernels read an NHWC input in any number of parts, but a residual only in one.
        let single_residual = residual.and_then(|residual| residual.parts()?.single());
        let is_plain = input.parts().is_some() && residual.is_some() == single_residual.is_some();
        match (placement, output.layout) {
            (Placement::Forward(geometry), OutputLayout::Pixels(output)) if is_plain => {
                let geometry = geometry.flattened();
                let wants_window = match (
                    &self.phases[0].driver,
                    In::if_f32(input).and_then(|input| input.parts()),
                ) {
                    (Driver::Gemm(gemm), Some(parts)) => gemm.wants_window_of(&geometry, parts),
                    _ => false,
                };
                if self.runs_in_place() && !wants_window {
                    return self.run_in_place(&geometry, input, single_residual, output, context);
                }
                run.placement = Placement::Forward(geometry);
                self.run_staged(&run, shape, OutputLayout::Pixels(output), context)
            }
            (_, output) => self.run_staged(&run, shape, output, context),
        }
    }

    fn run_staged(
        &self,
        run: &Staged<'_, In, Out>,
        shape: [usize; 4],
        output: OutputLayout<'_, Out>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let split = self.phases[0].driver.split(shape);
        let bytes = self.staged_scratch_bytes(run.input.parts().is_none());
        output.for_each_tile(context, split, bytes, |tile, scratch| run.compute(tile, scratch))
    }

    /// Whether there are kernels from `In` to `Out`. GEMM broadcasts each input many times, so it
    /// has them widened once instead.
    pub(super) fn runs_in_place(&self) -> bool {
        let has_epilogue =
            self.late_biases.is_none() && self.ending.epilogue::<Out>(0..0, None).is_some();
        let has_kernels = match &self.phases[0].driver {
            Driver::Depthwise(depthwise) => size_of::<In>() == 4 || depthwise.can_convert(),
            Driver::Gemm(_) => size_of::<In>() == 4,
            Driver::Winograd(_) => false,
        };
        has_kernels && has_epilogue
    }

    fn run_in_place(
        &self,
        geometry: &Geometry,
        input: Input<'_, In>,
        residual: Option<Tensor<'_, Out>>,
        output: MatrixMut<'_, Out>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (Phase { driver, widening, .. }, outputs) = (&self.phases[0], self.layer.outputs);
        let epilogue = self.ending.epilogue(0..outputs, residual.map(|tensor| tensor.pixels));
        let (parts, epilogue) = input.parts().zip(epilogue).expect("it runs in place");
        let floats = In::if_f32(input).and_then(|input| input.parts());
        let split = driver.split(geometry.output_shape(outputs));
        context.for_each_tile(output, split, driver.scratch_bytes(), &|tile, scratch| {
            let task = Task {
                geometry,
                input: parts,
                code: widening.code(),
                padding: self.convolver.padding(),
                pads_with_zero: self.pads_with_zero,
                epilogue: epilogue.block(tile.rows.clone(), tile.columns.clone()),
                pixels: tile.rows,
                channels: tile.columns,
                output: tile.matrix,
            };
            match (floats, driver) {
                (Some(input), _) => driver.compute(task.of_floats(input), scratch),
                (None, Driver::Depthwise(depthwise)) if const { size_of::<In>() < 4 } => {
                    depthwise.compute(task, scratch)
                }
                (None, _) => unreachable!("only depthwise kernels convert"),
            }
        })
    }

    pub(super) fn staged_scratch_bytes(&self, planar_input: bool) -> usize {
        let (layer, pixels) = (&self.layer, self.staging.inputs);
        if let Phase { driver: Driver::Winograd(winograd), widening, .. } = &self.phases[0] {
            return winograd.scratch_bytes::<In, Out>(layer, widening, planar_input);
        }
        let summing = self.phases.iter().map(|Phase { driver, widening, .. }| {
            let is_copied = planar_input || driver.wants_window();
            let window = window::scratch_bytes::<In>(layer, widening, pixels, is_copied);
            window.saturating_add(driver.scratch_bytes())
        });
        self.staging.ending_bytes::<Out>(&self.layer).saturating_add(summing.max().unwrap_or(0))
    }
}
