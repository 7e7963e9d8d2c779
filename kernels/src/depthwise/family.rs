//! Chooses the tiles for a block, and calls them a row of tiles at a time.

use core::ops::Range;

use super::tile::{ANY, KernelRows, SQUARE, Strip, is_square};
use super::{Depthwise, GRANULE, Job};
use crate::Cuts;
use crate::gemm::even_tiles;

/// Tiles of several sizes for one kind of kernel row.
#[derive(Debug)]
pub struct Family {
    pub(crate) width: usize,
    pub(crate) stride: usize,
    pub(crate) rows: usize,
    pub(crate) lanes: usize,
    /// 0 for part of one.
    pub(crate) vectors: usize,
    /// The pixels in `tiles[0]`. Each further tile has one more.
    pub(crate) fewest_pixels: usize,
    pub(crate) tiles: &'static [unsafe fn(&Strip)],
}

/// What decides the family for a block.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The kernel's height and width.
    pub kernel: [usize; 2],
    /// The inputs between neighbouring windows.
    pub stride: [usize; 2],
    /// Output pixels down and across.
    pub pixels: [usize; 2],
    /// The most columns of zeros on one side.
    pub margin: usize,
    /// The channels to compute.
    pub channels: usize,
    /// Whether a tile's pixels compete for the same few cache sets. A line is then evicted before
    /// the next vector can use it, so tiles that take a whole line at once are faster.
    pub crowded: bool,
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

    pub(super) fn takes(&self, shape: Shape) -> bool {
        let is_symmetric = shape.kernel[0] == shape.kernel[1] && shape.stride[0] == shape.stride[1];
        (self.vectors <= 1 || shape.crowded)
            && (self.width == ANY
                || self.width == shape.kernel[1] && shape.margin <= self.width / 2)
            && [ANY, shape.stride[1]].contains(&self.stride)
            && (is_symmetric || !is_square(self.width, self.rows))
            && self.rows <= shape.pixels[0]
            && match self.vectors {
                0 => shape.channels < self.lanes,
                vectors => vectors * self.lanes <= shape.channels,
            }
            && self.fewest_pixels * self.tiles_across(shape.pixels[1]) <= shape.pixels[1]
    }
}

impl Depthwise {
    /// Computes a job, a cut of its channels at a time.
    ///
    /// # Safety
    /// The job must be for this format.
    pub(super) unsafe fn run_families(&self, job: &Job, most_channels: usize, crowded: bool) {
        let Job { kernel, stride, pixels, .. } = *job;
        let cuts = Cuts::at_most(job.channels, GRANULE, most_channels);
        // No family is wider than a granule, and no cut narrower unless the job is.
        let channels = job.channels.min(GRANULE);
        let shape = Shape { kernel, stride, pixels, margin: job.margin(), channels, crowded };
        // A row that does not fill a tall tile goes to another family.
        let main = self.family(shape);
        let whole = pixels[0] - pixels[0] % main.rows;
        let rest =
            (whole < pixels[0]).then(|| self.family(Shape { pixels: [1, pixels[1]], ..shape }));
        for channels in cuts.iter() {
            // SAFETY: owning `self` proves the CPU's features, and each family takes its rows.
            unsafe {
                run_rows(main, job, 0..whole, &channels);
                if let Some(rest) = rest {
                    run_rows(rest, job, whole..pixels[0], &channels);
                }
            }
        }
    }
}

#[inline]
unsafe fn run_rows(family: &Family, job: &Job, rows: Range<usize>, channels: &Range<usize>) {
    let tiles = even_tiles(job.pixels[1], family.tiles_across(job.pixels[1]));
    let mut strip = Strip {
        tiles: 0,
        corner: job.corner,
        steps: job.steps,
        following: job.corner,
        code: job.code,
        live_lines: 0,
        live: [0; 2],
        kernel_rows: Default::default(),
        kernel_width: job.kernel[1],
        stride: job.stride,
        first_channel: channels.start,
        end_channel: channels.end,
        bias: job.bias,
        weights: job.weights,
        tap_stride: job.tap_stride,
        clamps: job.sink.clamp != [f32::NEG_INFINITY, f32::INFINITY],
        sink: job.sink,
        down: job.down,
    };
    for row in rows.step_by(family.rows) {
        let top = row * job.stride[0];
        if is_square(family.width, family.rows) {
            let below = |line: usize| (1 << line.saturating_sub(top).min(2 * SQUARE)) - 1;
            strip.live_lines = below(job.live[0].end) - below(job.live[0].start);
        } else {
            strip.kernel_rows = kernel_rows(job, top, family.rows);
        }
        let mut pixel = 0;
        for (count, size) in tiles.clone() {
            let entry = pixel * job.stride[1];
            strip.tiles = count;
            strip.corner = job.input(top, entry);
            strip.live = [job.live[1].start, job.live[1].end]
                .map(|end| end.wrapping_sub(entry).cast_signed());
            strip.sink = job.sink(row).skip(pixel);
            pixel += count * size;
            strip.following = match pixel < job.pixels[1] {
                true => job.input(top, pixel * job.stride[1]),
                false => job.input(top.wrapping_add(family.rows.wrapping_mul(job.stride[0])), 0),
            };
            // SAFETY: passed on to the caller. The sizes add up to the row.
            unsafe { family.tiles[size - family.fewest_pixels](&strip) };
        }
    }
}

/// The kernel rows that meet no zeros, for a tile of `rows` rows whose first line is `top`. In
/// order: for its second row alone, for both, and for its first row alone.
#[inline]
fn kernel_rows(job: &Job, top: usize, rows: usize) -> [KernelRows; 3] {
    let live = |top: usize| {
        [job.live[0].start, job.live[0].end].map(|line| line.saturating_sub(top).min(job.kernel[0]))
    };
    let first = live(top);
    let second = if rows > 1 { live(top + job.stride[0]) } else { [0; 2] };
    let span = |row: usize, start: usize, end: usize| KernelRows {
        count: end.saturating_sub(start),
        input: start.wrapping_add(row * job.stride[0]).wrapping_mul(job.steps[0]),
        weights: start * job.kernel[1] * job.tap_stride,
    };
    [
        span(1, second[0], second[1].min(first[0])),
        span(0, first[0], second[1]),
        span(0, first[0].max(second[1]), first[1]),
    ]
}
