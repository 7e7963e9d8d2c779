//! Pools the neighbouring windows of an output row at once, so that vectors run across pixels too.
//!
//! Pixels without gaps are one long row of elements, in which each element's window lies at the same
//! offsets. A maximum is also separable: first down, into a line on the stack, and then along that.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use isolane_kernels::pool::Reduction;
use isolane_kernels::{AnyMatrixMut, Code, Cuts, ElementType, Kernels};

use super::windows::Grid;
use crate::base::element::{fill, float_bits};
use crate::base::memory::{LINE_WORDS, dense_matrix};
use crate::tensor::AnyTensor;
use crate::tensor::geometry::Axis;

/// The elements in a line. Pooling has no workspace, so they lie on the stack.
const LINE: usize = 4096;

/// A window this long is reduced in two steps of about its square root.
const LONG_WINDOW: usize = 12;

/// A call to the kernels takes as long as so many vectors of a window. An estimate, not measured.
const CALL_COST: usize = 24;

/// What the rows of a tile share.
pub(super) struct Lines<'a> {
    kernels: &'a Kernels,
    input: AnyTensor<'a>,
    code: Code,
    across: &'a Axis,
    /// The input pixels between the slices of a window, and between its rows.
    steps: [usize; 2],
    /// The channels that are pooled at a time.
    cut: usize,
    buffers: [[u32; LINE]; 2],
}

impl<'a> Lines<'a> {
    /// The channels to take at a time, if lines are faster than single windows for all of `input`.
    pub(super) fn cut(
        kernels: &Kernels,
        input: AnyTensor<'_>,
        (rows, across): (usize, &Axis),
        is_maximum: bool,
    ) -> Option<usize> {
        let (channels, lanes) = (input.pixels.columns(), kernels.planar.lanes());
        // At least half of a line should be outputs.
        let room = LINE / extent(across).max(across.stride).saturating_mul(2).max(lanes);
        let is_flat = input.pixels.stride() == channels && channels <= room;
        let cut = if is_flat { channels } else { channels.min(room / LINE_WORDS * LINE_WORDS) };
        if cut == 0 || !(is_maximum || is_flat) {
            return None;
        }
        let (taps, root) = (across.taps, across.taps.isqrt());
        let steps = match is_maximum {
            true if taps >= LONG_WINDOW => rows + root + taps / root + 8,
            true => rows + taps + 4,
            false => rows.saturating_mul(taps),
        };
        let calls = if is_flat || rows == 1 { 0 } else { CALL_COST * channels.div_ceil(cut) };
        let in_lines = steps
            .saturating_mul(channels)
            .div_ceil(lanes)
            .saturating_add(calls)
            .saturating_mul(across.stride);
        let alone = rows
            .saturating_mul(taps)
            .saturating_mul(channels.div_ceil(lanes))
            .saturating_add(CALL_COST);
        (in_lines < alone && across.output >= lanes.min(taps)).then_some(cut)
    }

    pub(super) fn new(
        kernels: &'a Kernels,
        (input, code): (AnyTensor<'a>, Code),
        (steps, across): ([usize; 2], &'a Axis),
        cut: usize,
    ) -> Self {
        Self { kernels, input, code, across, steps, cut, buffers: [[0; LINE]; 2] }
    }

    /// Computes some `columns` of an output row, whose windows have so many slices and rows of the
    /// input from pixel `first` on. There must be a row, and those of an average must meet no padding
    /// across.
    pub(super) fn run(
        &mut self,
        reduction: Reduction,
        (first, [slices, rows]): (usize, [usize; 2]),
        columns: Range<usize>,
        mut output: AnyMatrixMut<'_>,
    ) {
        let (element, stride, channels) = (output.element(), self.across.stride, output.columns());
        let most = (LINE / self.cut - extent(self.across)) / stride + 1;
        for start in (0..channels).step_by(self.cut) {
            let cut = start..channels.min(start + self.cut);
            for part in Cuts::at_most(columns.len(), 1, most).iter() {
                let start = self.across.position(columns.start + part.start, 0);
                // Every window is computed, and the stride picks from them.
                let windows = (part.len() - 1) * stride + 1;
                if let Reduction::Maximum = reduction {
                    self.take_maxima((first, [slices, rows]), (start, windows), cut.clone());
                } else {
                    let source = self.input.pick_pixels(first + start.unsigned_abs(), 1).bytes;
                    let window = [
                        [slices, rows, self.across.taps],
                        [self.steps[0], self.steps[1], self.across.dilation.unsigned_abs()],
                    ];
                    let flat = Flat { kernels: self.kernels, element, code: self.code, channels };
                    flat.reduce(
                        reduction,
                        source,
                        window,
                        windows,
                        cast_slice_mut(&mut self.buffers[0]),
                    );
                }
                let results = dense_matrix(
                    cast_slice_mut(&mut self.buffers[0]),
                    element,
                    [windows, cut.len()],
                );
                let results = results.into_const().pick_rows(0, stride, part.len());
                self.kernels
                    .transpose
                    .copy(results.bytes(), output.block(part, cut.clone()).bytes());
            }
        }
    }

    /// Leaves in the first buffer the maxima of so many `windows` from position `start` on.
    fn take_maxima(
        &mut self,
        (first, [slices, rows]): (usize, [usize; 2]),
        (start, windows): (isize, usize),
        cut: Range<usize>,
    ) {
        let Self { kernels, input, code, across, steps: [deep, down], .. } = *self;
        let column @ [size_of_column, steps] = [[slices, rows, 1], [deep, down, 1]];
        let (element, step, taps) =
            (input.pixels.element(), across.dilation.unsigned_abs(), across.taps);
        let (flat, size) =
            (Flat { kernels, element, code, channels: cut.len() }, cut.len() * element.size());
        let [results, line] =
            self.buffers.each_mut().map(|buffer| cast_slice_mut::<u32, u8>(buffer));

        // Padding gets the value that a window without inputs has.
        let walk = across.walk(start, 1, windows + extent(across) - 1);
        let inside = walk.inside.clone();
        let lowest = if element.is_byte() {
            code.flip.into()
        } else {
            float_bits(element, f32::NEG_INFINITY)
        };
        fill(&mut line[..inside.start * size], element, lowest);
        fill(&mut line[inside.end * size..walk.count * size], element, lowest);
        if !inside.is_empty() {
            let (first, target) = (
                first + walk.position(inside.start).unsigned_abs(),
                &mut line[inside.start * size..],
            );
            let pixels = input
                .pixels
                .pick_rows(first, 1, input.pixels.rows() - first)
                .pick_columns(cut.clone());
            if pixels.stride() == cut.len() {
                let source = input.pick_pixels(first, 1).bytes;
                flat.reduce(Reduction::Maximum, source, column, inside.len(), target);
            } else if [slices, rows] == [1, 1] {
                let target = dense_matrix(target, element, [inside.len(), cut.len()]);
                kernels
                    .transpose
                    .copy(pixels.pick_rows(0, 1, inside.len()).bytes(), target.bytes());
            } else {
                for (pixel, target) in target.chunks_exact_mut(size).take(inside.len()).enumerate()
                {
                    let window = (pixels.pick_rows(pixel, 1, pixels.rows() - pixel), code);
                    let target = dense_matrix(target, element, [1, cut.len()]);
                    kernels.pool.run(Reduction::Maximum, window, size_of_column, steps, target);
                }
            }
        }

        let along =
            |source: &[u8], [count, apart]: [usize; 2], reached: usize, target: &mut [u8]| {
                let pixels = windows + (taps - reached) * step;
                flat.reduce(
                    Reduction::Maximum,
                    source,
                    [[1, 1, count], [0, 0, apart * step]],
                    pixels,
                    target,
                );
            };
        if taps < LONG_WINDOW {
            return along(line, [taps, 1], taps, results);
        }
        // Short windows make up a longer one, and two of those that overlap make up the whole.
        let (short, long) = (taps.isqrt(), taps / taps.isqrt() * taps.isqrt());
        along(line, [short, 1], short, results);
        along(results, [long / short, short], long, line);
        along(line, [2, taps - long], taps, results);
    }
}

/// Pixels of so many channels without gaps.
struct Flat<'a> {
    kernels: &'a Kernels,
    element: ElementType,
    code: Code,
    channels: usize,
}

impl Flat<'_> {
    /// Reduces the windows, of this size and these steps, that start at the first `count` pixels.
    fn reduce(
        &self,
        reduction: Reduction,
        source: &[u8],
        [size, steps]: Grid,
        count: usize,
        target: &mut [u8],
    ) {
        let reach: usize = (0..3).map(|axis| (size[axis] - 1) * steps[axis]).sum();
        let len = count * self.channels;
        let pixels = AnyTensor::new(source, self.element, [reach + 1, len], self.channels).pixels;
        let target = dense_matrix(target, self.element, [1, len]);
        self.kernels.pool.run(reduction, (pixels, self.code), size, steps, target);
    }
}

/// The positions from a window's first tap to its last.
fn extent(axis: &Axis) -> usize {
    (axis.taps - 1) * axis.dilation.unsigned_abs() + 1
}
