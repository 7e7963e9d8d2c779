//! Chooses the tiles for a block, and calls them a row of tiles at a time.

use core::array;
use core::ops::Range;

use super::tile::{ANY, KernelRows, LINE_HOPS, SIDE_HOPS, SQUARE, Strip, is_square};
use super::{Border, Depthwise, GRANULE, Job};
use crate::ops::sizes::Sizes;
use crate::view::Cuts;

/// Tiles of several sizes for one kind of kernel row.
#[derive(Debug)]
pub struct Family {
    pub(crate) width: usize,
    pub(crate) stride: usize,
    pub(crate) rows: usize,
    pub(crate) lanes: usize,
    /// 0 for part of one.
    pub(crate) vectors: usize,
    /// By the pixels across.
    pub(crate) tiles: Sizes<unsafe fn(&Strip)>,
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
    /// The most columns of the border on one side.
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

    /// The channels in a vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// The pixels across its smallest tile.
    pub fn fewest_pixels(&self) -> usize {
        self.tiles.least
    }

    /// The rows, pixels and vectors of its largest tile. 0 vectors stands for part of one.
    pub fn largest_tile(&self) -> [usize; 3] {
        [self.rows, self.tiles.most, self.vectors]
    }

    /// The output rows that it takes of a job. Of the tall tiles, only the square ones can reach
    /// stand-ins above and below.
    fn rows_for(&self, job: &Job) -> Range<usize> {
        let takes_all =
            self.rows == 1 || job.border == Border::Zeros || is_square(self.width, self.rows);
        let rows = if takes_all { 0..job.pixels[0] } else { job.interior(0) };
        rows.start..rows.end - rows.len() % self.rows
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
            && self.tiles.least * self.tiles.tiles_for(shape.pixels[1]) <= shape.pixels[1]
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
        let shape = Shape { kernel, stride, pixels, margin: job.margin(1), channels, crowded };
        let main = self.family(shape);
        // The rows that do not suit a tall tile go to another family.
        let Range { start, end } = main.rows_for(job);
        let rest = match start > 0 || end < pixels[0] {
            true => self.family(Shape { pixels: [1, pixels[1]], ..shape }),
            false => main,
        };
        let mut strip = Strip::new(job);
        for channels in cuts.iter() {
            (strip.first_channel, strip.end_channel) = (channels.start, channels.end);
            for (family, rows) in [(rest, 0..start), (main, start..end), (rest, end..pixels[0])] {
                // SAFETY: owning `self` proves the CPU's features, and each family takes its rows.
                unsafe {
                    match job.border {
                        _ if rows.is_empty() => {}
                        Border::Zeros => run_rows::<false>(family, job, rows, &mut strip),
                        _ => run_rows::<true>(family, job, rows, &mut strip),
                    }
                }
            }
        }
    }
}

impl Strip {
    /// Has what all the strips of a job share.
    #[inline]
    fn new(job: &Job) -> Self {
        Self {
            tiles: 0,
            corner: job.corner,
            steps: job.steps,
            line_hops: [job.steps[0]; LINE_HOPS],
            side_hops: [[job.steps[1]; SIDE_HOPS]; 2],
            bounce: None,
            following: job.corner,
            code: job.code,
            live_lines: 0,
            live: [0; 2],
            kernel_rows: Default::default(),
            kernel_width: job.kernel[1],
            stride: job.stride,
            first_channel: 0,
            end_channel: 0,
            bias: job.bias,
            weights: job.weights,
            tap_stride: job.tap_stride,
            clamps: job.sink.clamp != [f32::NEG_INFINITY, f32::INFINITY],
            sink: job.sink,
            down: job.down,
        }
    }

    /// Leaves out all but these `lines`, for the tiles whose first line is `top`.
    #[cfg_attr(optimized, inline(always))]
    fn skip_zero_lines(&mut self, family: &Family, job: &Job, lines: &Range<usize>, top: usize) {
        if is_square(family.width, family.rows) {
            let below = |line: usize| (1 << line.saturating_sub(top).min(2 * SQUARE)) - 1;
            self.live_lines = below(lines.end) - below(lines.start);
        } else {
            self.kernel_rows = kernel_rows(job, lines, top, family.rows);
        }
    }

    /// Sets the hops at the sides of a tile of `pixels` pixels with this corner. If it `hops` over
    /// stand-ins there, it starts at one too.
    #[cfg_attr(optimized, inline(always))]
    fn meet_sides(&mut self, job: &Job, [line, entry]: [usize; 2], pixels: usize, hops: bool) {
        self.side_hops = [[job.steps[1]; SIDE_HOPS]; 2];
        if hops {
            let last = entry + (pixels - 1) * job.stride[1] + job.kernel[1] - 1;
            self.corner = job.input(line, job.stand_in(1, entry));
            self.side_hops = [
                array::from_fn(|column| job.hop(1, entry + column)),
                array::from_fn(|column| job.hop(1, last.saturating_sub(column + 1))),
            ];
        }
    }
}

/// # Safety
/// The CPU must have the family's features, and the family must take the job and these rows. The
/// strip must be the job's, and `STAND_INS` say whether its border is other than zeros.
unsafe fn run_rows<const STAND_INS: bool>(
    family: &Family,
    job: &Job,
    rows: Range<usize>,
    strip: &mut Strip,
) {
    let tiles = family.tiles.cover(job.pixels[1]);
    let hops_sideways = STAND_INS && family.width != ANY;
    let (lines, live) =
        (job.filled(0), if hops_sideways { job.filled(1) } else { job.live[1].clone() });
    let [inner_rows, inner_columns] =
        [0, 1].map(|axis| if STAND_INS { job.interior(axis) } else { 0..0 });
    for row in rows.step_by(family.rows) {
        let top = row * job.stride[0];
        let is_inner = inner_rows.start <= row && row + family.rows <= inner_rows.end;
        let first_line = if STAND_INS { job.stand_in(0, top) } else { top };
        strip.skip_zero_lines(family, job, &lines, top);
        if STAND_INS {
            strip.line_hops = line_hops(job, top, family.rows, is_inner);
        }
        let mut pixel = 0;
        for (mut left, size) in tiles.clone() {
            while left > 0 {
                let entry = pixel * job.stride[1];
                (strip.tiles, strip.corner) = (left, job.input(first_line, entry));
                if STAND_INS {
                    // A tile that meets the border at a side is a strip of its own.
                    let is_clear =
                        inner_columns.start <= pixel && pixel + size <= inner_columns.end;
                    strip.tiles =
                        if is_clear { left.min((inner_columns.end - pixel) / size) } else { 1 };
                    strip.bounce = job.border.bounce().filter(|_| !(is_clear && is_inner));
                    strip.meet_sides(job, [first_line, entry], size, hops_sideways && !is_clear);
                }
                strip.live =
                    [live.start, live.end].map(|end| end.wrapping_sub(entry).cast_signed());
                strip.sink = job.sink(row).skip(pixel);
                (pixel, left) = (pixel + strip.tiles * size, left - strip.tiles);
                strip.following = match pixel < job.pixels[1] {
                    true => job.input(top, pixel * job.stride[1]),
                    false => {
                        job.input(top.wrapping_add(family.rows.wrapping_mul(job.stride[0])), 0)
                    }
                };
                // SAFETY: passed on to the caller. The sizes add up to the row.
                unsafe { family.tiles.get(size)(strip) };
            }
        }
    }
}

/// The hops between the lines of a tile of `rows` rows whose first line is `top`.
#[cfg_attr(optimized, inline(always))]
fn line_hops(job: &Job, top: usize, rows: usize, is_inner: bool) -> [usize; LINE_HOPS] {
    let last = top + (rows - 1) * job.stride[0] + job.kernel[0] - 1;
    match is_inner {
        true => [job.steps[0]; LINE_HOPS],
        false => array::from_fn(|up| job.hop(0, last.saturating_sub(up))),
    }
}

/// The kernel rows that meet these `lines`, for a tile of `rows` rows whose first line is `top`. In
/// order: for its second row alone, for both, and for its first row alone.
#[inline]
fn kernel_rows(job: &Job, lines: &Range<usize>, top: usize, rows: usize) -> [KernelRows; 3] {
    let live = |top: usize| {
        [lines.start, lines.end].map(|line| line.saturating_sub(top).min(job.kernel[0]))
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
