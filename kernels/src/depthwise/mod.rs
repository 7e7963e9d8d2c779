//! Depthwise convolution over a [`RowTable`] of input pixels.
//!
//! The table already holds the padding and only the rows and columns that a dilation reaches, so
//! every kernel here is an unpadded, undilated convolution. Vectors run across channels.

pub(crate) mod tile;

use core::ops::Range;

use crate::epilogue::Sink;
use crate::gemm::even_tiles;
use crate::{Epilogue, Matrix, MatrixMut, RowTable};
use tile::{ANY, Strip};

pub(crate) type Microkernel = unsafe fn(&Strip);

/// The depthwise kernels of one back end.
#[derive(Debug)]
pub struct Depthwise {
    pub(crate) lanes: usize,
    /// From the most special to the most general.
    pub(crate) families: &'static [Family],
}

/// Tiles of several sizes for one kind of kernel row.
#[derive(Debug)]
pub struct Family {
    pub(crate) width: usize,
    pub(crate) stride: usize,
    pub(crate) narrow: bool,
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

    /// Whether it is for less than one vector of channels.
    pub fn is_narrow(&self) -> bool {
        self.narrow
    }

    /// The sizes of its tiles.
    pub fn pixels(&self) -> Range<usize> {
        self.fewest_pixels..self.fewest_pixels + self.tiles.len()
    }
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
}

/// A block of a depthwise convolution.
#[derive(Debug)]
pub struct Block<'a> {
    /// A line for each input row under the block, and an entry for each column.
    pub inputs: &'a RowTable<'a, f32>,
    /// The lines outside this range are all zeros, and are skipped.
    pub live_lines: Range<usize>,
    /// The kernel's height and width.
    pub kernel: [usize; 2],
    /// The lines and entries between neighbouring windows.
    pub stride: [usize; 2],
    /// A bias for each channel.
    pub bias: &'a [f32],
    /// A row for each tap, counted across and then down, and a column for each channel.
    pub weights: Matrix<'a, f32>,
    /// The channels to compute.
    pub channels: Range<usize>,
    /// A row for each pixel and a column for each channel.
    pub output: MatrixMut<'a, f32>,
    /// The pixels to compute.
    pub pixels: Lattice,
    /// Applied to each sum.
    pub epilogue: Epilogue<'a>,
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

    /// The family that runs on rows of this many pixels and channels.
    pub fn family(&self, width: usize, stride: usize, pixels: usize, channels: usize) -> &Family {
        let fits = |family: &&Family| {
            [ANY, width].contains(&family.width)
                && [ANY, stride].contains(&family.stride)
                && family.narrow == (channels < self.lanes)
                && family.fewest_pixels <= pixels
        };
        self.families.iter().find(fits).expect("the general families take every row")
    }

    /// Computes a block, row by row.
    pub fn run(&self, mut block: Block<'_>) {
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

        let family = self.family(kernel[1], stride[1], pixels.size[1], block.channels.len());
        let tiles = even_tiles(pixels.size[1], pixels.size[1].div_ceil(family.pixels().end - 1));
        let sink = Sink::new(&mut block.output, block.epilogue);
        for row in 0..pixels.size[0] {
            let top = row * stride[0];
            let skipped = block.live_lines.start.saturating_sub(top).min(kernel[0]);
            let end = block.live_lines.end.saturating_sub(top).clamp(skipped, kernel[0]);
            let mut strip = Strip {
                tiles: 0,
                pointers: inputs.pointers().wrapping_add((top + skipped) * inputs.pitch()),
                pitch: inputs.pitch(),
                kernel_rows: end - skipped,
                kernel_width: kernel[1],
                stride: stride[1],
                first_channel: block.channels.start,
                end_channel: block.channels.end,
                bias: block.bias.as_ptr(),
                weights: weights.as_ptr().wrapping_add(skipped * kernel[1] * weights.stride()),
                tap_stride: weights.stride(),
                sink: sink.at(pixels.first + row * pixels.steps[0], 0).step_by(pixels.steps[1]),
            };
            for (count, size) in tiles.clone() {
                strip.tiles = count;
                // SAFETY: owning `self` proves the CPU's features. The assertions above keep the
                // strip inside every view, the family fits it, and the sizes add up to the row.
                unsafe { family.tiles[size - family.fewest_pixels](&strip) };
                strip.pointers =
                    strip.pointers.wrapping_add((count * size).wrapping_mul(stride[1]));
                strip.sink = strip.sink.at(count * size, 0);
            }
        }
    }
}
