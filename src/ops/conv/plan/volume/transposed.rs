//! Runs a transposed 3-D layer. Its phases take turns, so a 2-D layer makes one *sheet* of the output
//! at a time: a row if rows are stacked, and otherwise a slice.
//!
//! ```text
//! for each phase that the tile has:            its weights stay in the cache
//!     for each of its sheets:
//!         stack the inputs that reach it, and run the phase's 2-D layer on those
//! ```

use std::ops::Range;

use super::AnyConv3d;
use crate::base::exec::{Scratch, Split};
use crate::ops::conv::layer::Placement;
use crate::ops::conv::route::{Job, Operands};
use crate::tensor::geometry::{Axis, Rectangle, TransposedAxis, rectangles};
use crate::tensor::{AnyInput, AnyOutput, AnyTensor, OutputTile};
use crate::{Context, Result};

/// What the workers of one run share.
struct Sheets<'a> {
    plan: &'a AnyConv3d,
    /// Along the depth, and down.
    axes: [TransposedAxis; 2],
    are_rows: bool,
    /// Those in a slice, and the pixels in each.
    count: usize,
    len: usize,
    input: AnyTensor<'a>,
    /// That of one volume of the input.
    shape: [usize; 5],
    residual: Option<AnyTensor<'a>>,
}

impl AnyConv3d {
    /// For operands that are known to fit. The input has this shape.
    pub(super) fn run_transposed(
        &self,
        ([z, y, x], [_, depth, height, width, channels]): ([TransposedAxis; 3], [usize; 5]),
        (input, residual): (AnyTensor<'_>, Option<AnyTensor<'_>>),
        output: AnyOutput<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let are_rows = self.stacks_rows();
        let count = if are_rows { y.output } else { 1 };
        let sheets = &Sheets {
            plan: self,
            axes: [z, y],
            are_rows,
            count,
            len: y.output / count * x.output,
            input,
            shape: [1, depth, height, width, channels],
            residual,
        };
        sheets.placement(0)?;
        let split = Split {
            granules: [x.output, output.shape[3]],
            channels_first: false,
            ..self.phases[0].route.split(output.shape)
        };
        output.for_each_tile(context, split, self.scratch_bytes(), &|tile, scratch| {
            sheets.compute(tile, scratch);
        })
    }
}

impl Sheets<'_> {
    /// The 2-D layer of a phase on the inputs of a sheet.
    fn placement(&self, phase: usize) -> Result<Placement> {
        let (layer, [_, _, height, width, _]) = (self.plan.phases[phase].layer(), self.shape);
        let rows = if self.are_rows { layer.window.kernel[0] } else { height };
        Placement::new(layer, [1, rows, width, layer.inputs])
    }

    fn compute(&self, mut tile: OutputTile<'_>, mut scratch: Scratch<'_>) {
        let layer = &self.plan.layer;
        let [deep, down] = [layer.depth.window, layer.plane.window].map(|window| window.stride[0]);
        let sheets = tile.pixels.start / self.len..tile.pixels.end.div_ceil(self.len);
        let size = [self.axes[0].output, self.count];
        for Rectangle { image: volume, rows: slices, columns: rows } in rectangles(size, sheets) {
            for slices in phases_among(slices, deep) {
                for rows in phases_among(rows.clone(), down) {
                    for z in slices.clone() {
                        for y in rows.clone() {
                            self.compute_sheet([volume, z, y], &mut tile, scratch.reborrow());
                        }
                    }
                }
            }
        }
    }

    /// Computes the part of a sheet that the tile has.
    fn compute_sheet(
        &self,
        [volume, z, y]: [usize; 3],
        tile: &mut OutputTile<'_>,
        scratch: Scratch<'_>,
    ) {
        let [slices, rows] = self.plan.layer.phase_taps(self.are_rows);
        let phases_down = rows.len();
        let (deep, under) = self.axes[0].window_of(z, slices);
        let (number, under, rows) = if self.are_rows {
            let (down, rows) = self.axes[1].window_of(y, rows);
            // The 2-D layer walks up its image, so that has the last tap's row first.
            (deep * phases_down + down, reversed(under), Some(reversed(rows)))
        } else {
            (deep, under, None)
        };
        let [_, depth, height, width, _] = self.shape;
        let input = self.input.pick_pixels(volume * depth * height * width, depth * height * width);
        let stack = self.plan.stack(input, under, rows);

        let first = ((volume * self.axes[0].output + z) * self.count + y) * self.len;
        let pixels = tile.pixels.start.max(first)..tile.pixels.end.min(first + self.len);
        let residual = self.residual.map(|all| all.pick_pixels(first, self.len));
        let operands = Operands {
            placement: self.placement(number).expect("the first phase is the largest, and fits"),
            input: AnyInput::of_stack(&stack, self.shape),
            residual: residual.map(|pixels| AnyInput::of_pixels(pixels, [1, 1, self.len])),
            residual_origin: [0; 2],
            is_output_planar: false,
        };
        let (within, phase) = (pixels.start - first..pixels.end - first, &self.plan.phases[number]);
        let part = OutputTile { pixels: within, ..tile.of_pixels(pixels) };
        phase.route.compute(&Job::new(&phase.setup, &operands), part, scratch);
    }
}

/// Some outputs along an axis with this stride, one phase after another.
fn phases_among(
    outputs: Range<usize>,
    stride: usize,
) -> impl Iterator<Item = impl Iterator<Item = usize> + Clone> {
    let end = outputs.end;
    outputs.take(stride).map(move |first| (first..end).step_by(stride))
}

/// The same window, from its last tap to its first.
fn reversed(axis: Axis) -> Axis {
    Axis { origin: axis.position(0, axis.taps - 1), dilation: -axis.dilation, ..axis }
}
