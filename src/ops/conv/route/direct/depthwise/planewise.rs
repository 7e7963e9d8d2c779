//! Computes from NCHW to NCHW a channel at a time, which saves two transposes.

use std::ops::Range;

use bytemuck::pod_read_unaligned;
use isolane_kernels::planewise::{Block, Planewise};
use isolane_kernels::{AnyMatrix, Cuts, ElementType, Epilogue, Matrix};

use super::Depthwise;
use crate::PadMode;
use crate::base::exec::Scratch;
use crate::ops::conv::layer::Placement;
use crate::ops::conv::route::job::Job;
use crate::tensor::OutputTile;
use crate::tensor::geometry::{Axis, Geometry, Rectangle};

/// A run that the planewise kernel takes.
pub(crate) struct Planes<'a> {
    driver: &'a Depthwise,
    kernel: &'static Planewise,
    geometry: &'a Geometry,
    input: Matrix<'a, f32>,
    padding: f32,
    /// Its residual has a row for each channel of each image, as the input has.
    epilogue: Epilogue<'a>,
}

impl Depthwise {
    /// `job` as the planewise kernel sees it, if that takes it.
    pub(crate) fn planes<'a>(&'a self, job: &'a Job<'_>) -> Option<Planes<'a>> {
        let input = job.input.input.planes().filter(|input| input.element() == ElementType::F32)?;
        let Placement::Forward(geometry @ Geometry { y, x, .. }) = job.placement else {
            return None;
        };
        let is_plain =
            |axis: &Axis| axis.stride == 1 && axis.dilation == 1 && axis.mode == PadMode::Constant;
        let fills_lanes = 2 * x.output >= self.backend.kernels().planar.lanes();
        if !(job.is_output_planar
            && self.multiplier == 1
            && is_plain(y)
            && is_plain(x)
            && fills_lanes)
        {
            return None;
        }
        let residual: Option<AnyMatrix<'_>> = match &job.residual {
            Some(residual) => Some(residual.input.planes()?),
            None => None,
        };
        Some(Planes {
            driver: self,
            kernel: self.planewise()?,
            geometry,
            input: input.cast(),
            padding: pod_read_unaligned(&job.setup.padding[..size_of::<f32>()]),
            epilogue: job.setup.epilogue.in_tiles(0..self.channels, residual).ok()?,
        })
    }

    fn planewise(&self) -> Option<&'static Planewise> {
        self.backend.kernels().planewise.iter().find(|kernel| [kernel.size(); 2] == self.kernel)
    }

    /// The words for that kernel's largest patch.
    pub(super) fn patch_len(&self) -> usize {
        let block = self.backend.tuning().depthwise.plane_block;
        self.planewise().map_or(0, |kernel| kernel.patch(block).iter().product())
    }
}

impl Planes<'_> {
    pub(crate) fn compute(&self, mut tile: OutputTile<'_>, mut scratch: Scratch<'_>) {
        let (driver, tuning) = (self.driver, self.driver.backend.tuning());
        let weights = driver.weights_of(tile.channels.clone(), scratch.take(driver.widened_len()));
        let patch = scratch.take(driver.patch_len());
        let [most_rows, most_columns] = tuning.depthwise.plane_block;
        // A curve follows while the outputs are still in the cache.
        let most_outputs = self
            .epilogue
            .curve
            .map_or(usize::MAX, |_| tuning.staging.curve_bytes / size_of::<f32>());
        for Rectangle { image, rows, columns } in self.geometry.rectangles(tile.pixels.clone()) {
            let area = rows.len().min(most_rows) * columns.len().min(most_columns);
            for channels in cut(tile.channels.clone(), most_outputs / area) {
                for rows in cut(rows.clone(), most_rows) {
                    for columns in cut(columns.clone(), most_columns) {
                        let block = Rectangle { image, rows: rows.clone(), columns };
                        self.compute_block(
                            tile.of_channels(channels.clone()),
                            block,
                            (weights, patch),
                        );
                    }
                }
            }
        }
    }

    fn compute_block(
        &self,
        tile: OutputTile<'_>,
        Rectangle { image, rows, columns }: Rectangle,
        (weights, patch): (Matrix<'_, f32>, &mut [f32]),
    ) {
        let (driver, geometry, channels) = (self.driver, self.geometry, tile.channels);
        let planes =
            image * driver.channels + channels.start..image * driver.channels + channels.end;
        let [down, across] =
            [(&geometry.y, &rows), (&geometry.x, &columns)].map(|(axis, outputs)| {
                axis.walk(axis.position(outputs.start, 0), 1, outputs.len() + axis.taps - 1)
            });
        let widths = [geometry.x.input, geometry.x.output];
        let inputs = match [down.inside.len(), across.inside.len()] {
            [0, _] | [_, 0] => 0..0,
            size => span(
                [&down, &across].map(|walk| walk.position(walk.inside.start).unsigned_abs()),
                size,
                widths[0],
            ),
        };
        let size = [rows.len(), columns.len()];
        let outputs = span([rows.start, columns.start], size, widths[1]);
        let first = geometry.output_index(image, rows.start, columns.start) - tile.pixels.start;
        let mut output = tile.matrix.pick_columns(first..first + outputs.len());
        let block = Block {
            input: self.input.block(planes.clone(), inputs),
            live: [down.inside, across.inside],
            padding: self.padding,
            weights: weights.pick_columns(channels.clone()),
            biases: &driver.biases[channels],
            output: output.reborrow(),
            size,
            widths,
            epilogue: Epilogue { curve: None, ..self.epilogue.block(planes, outputs) },
        };
        self.kernel.run(block, patch);

        let Some(curve) = self.epilogue.curve else { return };
        let [runs, len] = if size[1] == widths[1] { [1, size[0] * size[1]] } else { size };
        for start in (0..runs).map(|run| run * widths[1]) {
            let values = output.reborrow().pick_columns(start..start + len).cast();
            driver.backend.kernels().convert.apply_curve(curve.curve, values);
        }
    }
}

fn cut(whole: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let cuts = Cuts::at_most(whole.len(), 1, most.clamp(1, whole.len()));
    cuts.iter().map(move |cut| whole.start + cut.start..whole.start + cut.end)
}

/// The pixels from the first of a rectangle to its last, in an image so wide.
fn span([top, left]: [usize; 2], [rows, columns]: [usize; 2], width: usize) -> Range<usize> {
    top * width + left..(top + rows - 1) * width + left + columns
}
