//! The windows of a layer that reads no padding, as runs of neighbouring elements.

use std::ops::Range;

use bytemuck::cast_slice;
use isolane_kernels::{Matrix, RowTable};

use crate::tensor::WindowedInput;
use crate::tensor::geometry::{Axis, Geometry, taps};

#[derive(Clone, Copy)]
pub(super) struct Unpadded<'a> {
    geometry: &'a Geometry,
    words: &'a [f32],
    pixel_stride: usize,
    /// The runs down and across a window.
    grid: [usize; 2],
    len: usize,
}

impl<'a> Unpadded<'a> {
    /// The runs of a group with that many channels, if every window lies within one tensor.
    pub(super) fn of(input: &'a WindowedInput<'_>, channels: usize) -> Option<Self> {
        let is_inside = |axis: &Axis| {
            let last = axis.position(axis.output - 1, axis.taps - 1);
            axis.origin >= 0 && last < axis.input.cast_signed()
        };
        let Geometry { y, x, .. } = &input.geometry;
        Self::ignoring_padding(input, channels).filter(|_| is_inside(y) && is_inside(x))
    }

    /// The same for any windows. One that hangs over a side gets the pixels at the other side, and
    /// one that leaves the tensor must not be asked for.
    pub(super) fn ignoring_padding(input: &'a WindowedInput<'_>, channels: usize) -> Option<Self> {
        let geometry @ Geometry { y, x, .. } = &input.geometry;
        let tensor = input.parts.single().filter(|_| y.dilation > 0 && x.dilation > 0)?;
        let (words, pixel_stride) = (cast_slice(tensor.bytes), tensor.pixels.stride());
        let joined = if x.dilation == 1 && pixel_stride == channels { x.taps } else { 1 };
        let (grid, len) = ([y.taps, x.taps / joined], joined * channels);
        Some(Self { geometry, words, pixel_stride, grid, len })
    }

    /// How many a window has.
    pub(super) fn count(&self) -> usize {
        self.grid[0] * self.grid[1]
    }

    /// Where the window of an output pixel starts in the input.
    pub(super) fn offset(&self, pixel: usize) -> usize {
        self.start(self.geometry.output_position(pixel))
    }

    fn start(&self, [image, y, x]: [usize; 3]) -> usize {
        let Geometry { y: down, x: across, .. } = self.geometry;
        let row = image * down.input + down.position(y, 0).unsigned_abs();
        (row * across.input).wrapping_add_signed(across.position(x, 0)) * self.pixel_stride
    }

    /// From there to a run.
    fn distance(&self, [ky, kx]: [usize; 2]) -> usize {
        let Geometry { y: down, x: across, .. } = self.geometry;
        let rows = ky * down.dilation.unsigned_abs();
        (rows * across.input + kx * across.dilation.unsigned_abs()) * self.pixel_stride
    }

    /// Equal for two ranges of output pixels only if their windows differ by one offset.
    pub(super) fn shape(&self, pixels: &Range<usize>) -> (usize, [Option<usize>; 2]) {
        let [first, last] =
            [pixels.start, pixels.end - 1].map(|pixel| self.geometry.output_position(pixel));
        // Where they start matters only along the axes that they wrap around.
        let wraps = |axis: usize| (first[..axis] != last[..axis]).then_some(first[axis]);
        (pixels.len(), [wraps(1), wraps(2)])
    }

    /// The table of some output pixels. Its rows reach to the end of the input, so that an offset can
    /// move it on to later pixels.
    pub(super) fn table<'t>(
        &self,
        pixels: Range<usize>,
        slots: &'t mut [usize],
    ) -> RowTable<'t, f32>
    where
        'a: 't,
    {
        let stride = self.geometry.x.stride.saturating_mul(self.pixel_stride);
        let mut table = RowTable::new(slots, pixels.len());
        table.push_line(self.len, |line| {
            for rectangle in self.geometry.rectangles(pixels.clone()) {
                for y in rectangle.rows {
                    let Range { start, end } = rectangle.columns;
                    let rest = &self.words[self.start([rectangle.image, y, start])..];
                    let reach = rest.len() - (end - start - 1) * stride;
                    line.push(Matrix::new(rest, end - start, reach, stride));
                }
            }
        });
        let starts = taps(self.grid).map(|tap| self.distance(tap));
        starts
            .clone()
            .zip(starts.skip(1))
            .for_each(|(last, next)| table.push_shifted_line(next - last));
        table
    }
}
