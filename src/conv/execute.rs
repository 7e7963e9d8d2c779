//! Sends a run straight to a driver where it can, and through the workspace where it cannot.

use isolane_kernels::{Matrix, MatrixMut};

use super::driver::{Driver, Task};
use super::staged::Staged;
use super::{Conv2d, Placement, window};
use crate::error::has_shape;
use crate::exec::Scratch;
use crate::geometry::Geometry;
use crate::operand::{OutputLayout, OutputTile, Parts};
use crate::{Context, Element, Error, Input, Output, Result};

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

        let split = self.phases[0].driver.split(shape);
        let scratch = self.staged_scratch_bytes(input.parts().is_none());
        let mut staged = Staged { conv: self, placement, input, residual };
        match output.layout {
            OutputLayout::Pixels(output) => {
                // `None` if there is a residual that the kernels cannot read where it lies.
                let plain_residual = residual.map_or(Some(None), |residual| {
                    residual.parts()?.single().map(|tensor| Some(tensor.pixels))
                });
                if let (Placement::Forward(geometry), Some(parts), Some(residual)) =
                    (placement, input.parts(), plain_residual)
                {
                    if self.runs_in_place() {
                        return self.run_in_place(
                            &geometry,
                            (input, parts),
                            residual,
                            output,
                            context,
                        );
                    }
                    staged.placement = Placement::Forward(geometry.flattened());
                }
                context.for_each_tile(output, split, scratch, &|tile, scratch| {
                    let (pixels, channels, matrix) = (tile.rows, tile.columns, tile.matrix);
                    staged.compute(OutputTile { pixels, channels, planar: false, matrix }, scratch);
                })
            }
            OutputLayout::Planes(mut output) => (0..shape[0]).try_for_each(|image| {
                let first = image * shape[1] * shape[2];
                context.for_each_tile(
                    output.planes(image),
                    split.transposed(),
                    scratch,
                    &|tile, scratch| {
                        let pixels = first + tile.columns.start..first + tile.columns.end;
                        staged.compute(
                            OutputTile {
                                pixels,
                                channels: tile.rows,
                                planar: true,
                                matrix: tile.matrix,
                            },
                            scratch,
                        );
                    },
                )
            }),
        }
    }

    /// Whether there are kernels from `In` to `Out`. GEMM broadcasts each input many times, so it has
    /// them widened once instead.
    pub(super) fn runs_in_place(&self) -> bool {
        let has_epilogue =
            self.late_biases.is_none() && self.ending.epilogue::<Out>(0..0, None).is_some();
        let converts = matches!(&self.phases[0].driver, Driver::Depthwise(depthwise) if depthwise.can_convert());
        size_of::<In>() == 4 || converts && has_epilogue
    }

    fn run_in_place(
        &self,
        geometry: &Geometry,
        (input, parts): (Input<'_, In>, Parts<'_, In>),
        residual: Option<Matrix<'_, Out>>,
        output: MatrixMut<'_, Out>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (driver, code) = (&self.phases[0].driver, self.phases[0].widening.code());
        let epilogue =
            self.ending.epilogue(0..self.layer.outputs, residual).expect("it runs in place");
        let (padding, pads_with_zero) = (self.convolver.padding(), self.pads_with_zero);
        let floats = In::if_f32(input).and_then(|input| input.parts());
        let split = driver.split(geometry.output_shape(self.layer.outputs));
        context.for_each_tile(
            output,
            split,
            driver.scratch_bytes(),
            &|tile, scratch: Scratch<'_>| {
                let epilogue = epilogue.block(tile.rows.clone(), tile.columns.clone());
                let (pixels, channels, output) = (tile.rows, tile.columns, tile.matrix);
                let task = Task {
                    geometry,
                    input: parts,
                    code,
                    padding,
                    pads_with_zero,
                    pixels,
                    channels,
                    output,
                    epilogue,
                };
                match (floats, driver) {
                    (Some(input), _) => driver.compute(task.of_floats(input), scratch),
                    (None, Driver::Depthwise(depthwise)) if const { size_of::<In>() < 4 } => {
                        depthwise.compute(task, scratch)
                    }
                    (None, _) => unreachable!("only depthwise kernels convert"),
                }
            },
        )
    }

    pub(super) fn staged_scratch_bytes(&self, planar_input: bool) -> usize {
        let summing = self.phases.iter().map(|phase| {
            let window = window::scratch_bytes::<In>(
                &self.layer,
                &phase.widening,
                self.staging.inputs,
                planar_input,
            );
            window.saturating_add(phase.driver.scratch_bytes())
        });
        self.staging.ending_bytes::<Out>(&self.layer).saturating_add(summing.max().unwrap_or(0))
    }
}
