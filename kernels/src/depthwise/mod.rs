//! Depthwise convolution over a [`RowTable`] of input pixels.
//!
//! The table already holds the padding and only the rows and columns that a dilation reaches, so
//! every kernel here is an unpadded, undilated convolution. Vectors run across channels.

pub(crate) mod entry;
pub(crate) mod tile;

use core::ops::Range;

use bytemuck::Pod;

use crate::epilogue::{Sink, Storage};
use crate::gemm::even_tiles;
use crate::{Code, Epilogue, Matrix, MatrixMut, RowTable};
use tile::{ANY, Strip};

pub(crate) type Microkernel = unsafe fn(&Strip);

/// The depthwise kernels of one back end, for one format of input and output.
#[derive(Debug)]
pub struct Depthwise {
    pub(crate) lanes: usize,
    pub(crate) storage: Storage,
    /// From the most special to the most general.
    pub(crate) families: &'static [Family],
}

/// Tiles of several sizes for one kind of kernel row.
#[derive(Debug)]
pub struct Family {
    pub(crate) width: usize,
    pub(crate) stride: usize,
    pub(crate) rows: usize,
    /// 0 for part of one.
    pub(crate) vectors: usize,
    /// The pixels in `tiles[0]`. Each further tile has one more.
    pub(crate) fewest_pixels: usize,
    pub(crate) tiles: &'static [Microkernel],
}

impl Family {
    /// The kernel width that it is made for, if it does not take them all.
    pub fn width(&self) -> Option<usize> {
        (self.width != ANY).then_some(self.width)
    }

    /// The horizontal stride that it is made for, if it does not take them all.
    pub fn stride(&self) -> Option<usize> {
        (self.stride != ANY).then_some(self.stride)
    }

    /// The pixels across its smallest tile.
    pub fn fewest_pixels(&self) -> usize {
        self.fewest_pixels
    }

    /// The rows, pixels and vectors of its largest tile. 0 vectors stands for part of one.
    pub fn largest_tile(&self) -> [usize; 3] {
        [self.rows, self.fewest_pixels + self.tiles.len() - 1, self.vectors]
    }

    fn tiles_across(&self, pixels: usize) -> usize {
        pixels.div_ceil(self.largest_tile()[1])
    }

    fn takes(&self, shape: Shape, lanes: usize) -> bool {
        let is_square = shape.kernel[0] == shape.kernel[1] && shape.stride[0] == shape.stride[1];
        [ANY, shape.kernel[1]].contains(&self.width)
            && [ANY, shape.stride[1]].contains(&self.stride)
            && (self.rows == 1 || is_square && self.rows <= shape.pixels[0])
            && self.fewest_pixels <= shape.pixels[1] / self.tiles_across(shape.pixels[1])
            && if self.vectors == 0 {
                shape.channels < lanes
            } else {
                self.vectors * lanes <= shape.channels
            }
            && (self.vectors <= 1 || shape.crowded)
    }
}

/// What decides the family for a block.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The kernel's height and width.
    pub kernel: [usize; 2],
    /// The lines and entries between neighbouring windows.
    pub stride: [usize; 2],
    /// Output pixels down and across.
    pub pixels: [usize; 2],
    /// The channels to compute.
    pub channels: usize,
    /// Whether a tile's pixels compete for the same few cache sets. A line is then evicted before
    /// the next vector can use it, so tiles that take a whole line at once are faster.
    pub crowded: bool,
}

/// A grid of pixels among the rows of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    /// The matrix row of the top left pixel.
    pub first: usize,
    /// Pixels down and across.
    pub size: [usize; 2],
    /// The matrix rows from a pixel to the next one down, and across.
    pub steps: [usize; 2],
    /// Whether the first window belongs to the bottom right pixel, and so on back to the top left.
    pub backwards: bool,
}

/// A block of a depthwise convolution.
#[derive(Debug)]
pub struct Block<'a, In, Out> {
    /// A line for each input row under the block, and an entry for each column.
    pub inputs: &'a RowTable<'a, In>,
    /// What int8 inputs stand for.
    pub code: Code,
    /// The lines and the entries outside these ranges are all zeros, and may be skipped.
    pub live: [Range<usize>; 2],
    /// The kernel's height and width.
    pub kernel: [usize; 2],
    /// The lines and entries between neighbouring windows.
    pub stride: [usize; 2],
    /// As in [`Shape`].
    pub crowded: bool,
    /// A bias for each channel.
    pub bias: &'a [f32],
    /// A row for each tap, counted across and then down, and a column for each channel.
    pub weights: Matrix<'a, f32>,
    /// The channels to compute.
    pub channels: Range<usize>,
    /// A row for each pixel and a column for each channel.
    pub output: MatrixMut<'a, Out>,
    /// The pixels to compute.
    pub pixels: Lattice,
    /// Applied to each sum.
    pub epilogue: Epilogue<'a, Out>,
}

impl Depthwise {
    /// The channels in a vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// Every family.
    pub fn families(&self) -> &'static [Family] {
        self.families
    }

    /// The first family that takes `shape`.
    pub fn family(&self, shape: Shape) -> &Family {
        let mut families = self.families.iter();
        families.find(|family| family.takes(shape, self.lanes)).expect("the last families take all")
    }

    /// Computes a block, row by row.
    pub fn run<In: Pod, Out: Pod>(&self, mut block: Block<'_, In, Out>) {
        assert!(self.storage.holds::<In>());
        let Block { inputs, kernel, stride, weights, pixels, .. } = block;
        let reach = |count: usize, step: usize| (count - 1).saturating_mul(step);
        let windows = [0, 1].map(|axis| {
            assert!(pixels.size[axis] > 0 && kernel[axis] > 0 && stride[axis] > 0);
            reach(pixels.size[axis], stride[axis]).saturating_add(kernel[axis])
        });
        assert!(windows[0] <= inputs.lines() && windows[1] <= inputs.entries());
        let last_pixel = (reach(pixels.size[0], pixels.steps[0]))
            .saturating_add(reach(pixels.size[1], pixels.steps[1]))
            .saturating_add(pixels.first);
        assert!(last_pixel < block.output.rows() && kernel[0] * kernel[1] == weights.rows());
        let present =
            [inputs.least_width(), block.bias.len(), weights.columns(), block.output.columns()];
        assert!(!block.channels.is_empty() && present.iter().all(|&n| block.channels.end <= n));

        let (channels, crowded) = (block.channels.len(), block.crowded);
        let shape = Shape { kernel, stride, pixels: pixels.size, channels, crowded };
        let sink = Sink::new(self.storage, &mut block.output, block.epilogue);
        let (first, steps) = match pixels.backwards {
            false => (pixels.first, pixels.steps),
            true => (last_pixel, pixels.steps.map(usize::wrapping_neg)),
        };
        let down = sink.distance(steps[0]);
        let mut sink = sink.skip(first).step_by(steps[1]);
        let mut row = 0;
        // Rows that do not fill a tall tile go to another family.
        while row < pixels.size[0] {
            let family =
                self.family(Shape { pixels: [pixels.size[0] - row, pixels.size[1]], ..shape });
            let tiles = even_tiles(pixels.size[1], family.tiles_across(pixels.size[1]));
            while row + family.rows <= pixels.size[0] {
                let top = row * stride[0];
                let live = if family.rows == 1 { block.live[0].clone() } else { 0..usize::MAX };
                let skipped = live.start.saturating_sub(top).min(kernel[0]);
                let end = live.end.saturating_sub(top).clamp(skipped, kernel[0]);
                let mut strip = Strip {
                    tiles: 0,
                    pointers: inputs
                        .pointers()
                        .wrapping_add((top + skipped) * inputs.pitch())
                        .cast(),
                    code: block.code,
                    pitch: inputs.pitch(),
                    live: [block.live[1].start, block.live[1].end].map(usize::cast_signed),
                    kernel_rows: end - skipped,
                    kernel_width: kernel[1],
                    stride: stride[1],
                    first_channel: block.channels.start,
                    end_channel: block.channels.end,
                    bias: block.bias.as_ptr(),
                    weights: weights.as_ptr().wrapping_add(skipped * kernel[1] * weights.stride()),
                    tap_stride: weights.stride(),
                    sink,
                    down,
                };
                for (count, size) in tiles.clone() {
                    strip.tiles = count;
                    // SAFETY: owning `self` proves the CPU's features. The assertions above keep
                    // the strip inside every view, the family takes it, and the sizes add up to the
                    // row.
                    unsafe { family.tiles[size - family.fewest_pixels](&strip) };
                    let entries = (count * size).wrapping_mul(stride[1]);
                    strip.pointers = strip.pointers.wrapping_add(entries);
                    strip.live = strip.live.map(|entry| entry.wrapping_sub_unsigned(entries));
                    strip.sink = strip.sink.skip(count * size);
                }
                row += family.rows;
                sink = sink.advanced(down.map(|down| down.wrapping_mul(family.rows)));
            }
        }
    }
}
