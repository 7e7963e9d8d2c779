//! 3x3 kernels on plain bytes, paired in registers.
//!
//! At stride 2, or on few pixels, they use each word too seldom to repay its way through the ring.
//! A tile is two rows of one vector of channels, and takes its lines in up to three steps:
//!
//! ```text
//! stride 1:  lines 0 and 1,  lines 2 and 3            each for both rows
//! stride 2:  lines 0 and 1,  line 2,  lines 3 and 4   for the first row, for both, for the second
//! ```

use core::ops::RangeInclusive;

use super::words::{GROUP, Groups, Levels, Words};
use super::{Border, Job};
use crate::ops::epilogue::Sink;
use crate::ops::sizes::Sizes;
use crate::simd::schedule::{fresh, opaque, unroll};
use crate::view::Code;

const SIZE: usize = 3;

/// The words in the kernel for each line that a window can start at.
pub(super) const TAPS: usize = 2 * SIZE;

/// The pixels across a tile. [`Pairs::narrow_four`] sets the most.
pub(crate) const SIZES: RangeInclusive<usize> = 2..=4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Squares {
    /// At stride 1 and at stride 2.
    pub(crate) tiles: [Sizes<Microkernel>; 2],
    /// At stride 1 they take a block of at most this many rows, or this many columns.
    pub(crate) small_block: [usize; 2],
}

type Microkernel = unsafe fn(&Groups, &Strip<'_>);

/// Words of two lines that can be made straight from unsigned bytes.
pub(crate) trait Pairs: Words {
    /// The words of a vector of bytes, and of the one that lies `gap` bytes further on.
    unsafe fn load_pair(upper: *const u8, gap: usize) -> Self;

    /// The words of a vector of bytes, and of zeros.
    unsafe fn load_upper(upper: *const u8) -> Self;

    /// Only these bits of each word.
    fn masked(self, mask: u32) -> Self;

    /// As [`Words::narrow`], for one vector in each of four pixels, which are written in order.
    unsafe fn narrow_four(pixels: [Self; 4], targets: [*mut u8; 4], levels: Levels);
}

/// A row of tiles.
pub(crate) struct Strip<'a> {
    job: &'a Job,
    tiles: usize,
    /// The first output row, and the strip's first pixel in it.
    row: usize,
    pixel: usize,
    steps: [Step; 3],
    levels: Levels,
}

/// One or two lines. One that is zeros reads the other, and meets weights of zero.
#[derive(Clone, Copy)]
struct Step {
    /// The bytes from the corner of a tile to the upper line, and from there to the lower.
    upper: usize,
    gap: usize,
    /// The halves of a word whose lines are not zeros.
    mask: u32,
}

const fn steps_at(stride: usize) -> usize {
    if stride == 1 { 2 } else { 3 }
}

/// Whether the tiles take a job.
pub(super) fn takes(squares: &Squares, job: &Job) -> bool {
    let is_small =
        job.pixels[0] <= squares.small_block[0] || job.pixels[1] <= squares.small_block[1];
    job.kernel == [SIZE; 2]
        && (job.stride == [2, 2] || job.stride == [1, 1] && is_small)
        && job.code == Code::default()
        && job.margin(1) <= SIZE / 2
        && job.pixels[1] >= *SIZES.start()
}

/// Computes some channels of a job.
///
/// # Safety
/// The CPU must have the tiles' features, they must take the job, and `groups` must hold its packed
/// weights.
pub(super) unsafe fn run(squares: &Squares, job: &Job, groups: &Groups, levels: Levels) {
    let squares = &squares.tiles[job.stride[0] - 1];
    let tiles = squares.cover(job.pixels[1]);
    for row in (0..job.pixels[0]).step_by(2) {
        let top = row * job.stride[0];
        let is_live = |line: usize| job.filled(0).contains(&(top + line));
        let offset =
            |line: usize| job.stand_in(0, top + line).wrapping_sub(top).wrapping_mul(job.steps[0]);
        let step = |line: usize, is_pair: bool| {
            let [upper, lower] = [is_live(line), is_pair && is_live(line + 1)];
            Step {
                upper: offset(line + usize::from(!upper)),
                gap: if upper && lower { offset(line + 1).wrapping_sub(offset(line)) } else { 0 },
                mask: u32::from(upper) * 0xffff + u32::from(lower) * 0xffff_0000,
            }
        };
        let steps = [step(0, true), step(2, job.stride[0] == 1), step(3, true)];
        let mut strip = Strip { job, tiles: 0, row, pixel: 0, steps, levels };
        for (count, size) in tiles.clone() {
            strip.tiles = count;
            // SAFETY: passed on to the caller. The sizes add up to the row.
            unsafe { squares.get(size)(groups, &strip) };
            strip.pixel += count * size;
        }
    }
}

/// Computes a strip in tiles of `PIXELS` pixels across.
///
/// # Safety
/// The CPU must have `V`'s features, and the strip must come from [`run`].
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<V: Pairs, const STRIDE: usize, const PIXELS: usize>(
    groups: &Groups,
    strip: &Strip<'_>,
) {
    // Where each step finds the weights of each row, as `words::pack` lays them out.
    let [whole, last, first, shifted] = [0, 1, 2, 3].map(|row| Some(1 + row * SIZE));
    let weights_of = match STRIDE {
        1 => [[whole, first], [last, shifted], [None; 2]],
        _ => [[whole, None], [last, whole], [None, shifted]],
    };
    let Strip { job, row, pixel, levels, .. } = *strip;
    let (across, last_column) = (job.steps[1], (PIXELS - 1) * STRIDE + SIZE - 1);
    let bounce = job.border.bounce().unwrap_or(0).wrapping_mul(across);
    let mut corner = job.input(row * STRIDE, pixel * STRIDE);
    let Sink { mut output, strides: [hop, _], scales, .. } = job.sink(row).skip(pixel);
    // A second row that does not exist is written first, where the first overwrites it.
    let down = if row + 1 < job.pixels[0] { job.down[0] } else { 0 };

    for tile in 0..strip.tiles {
        let entry = (pixel + tile * PIXELS) * STRIDE;
        let margins = [entry < job.live[1].start, entry + last_column >= job.live[1].end];
        // A margin that is not zeros changes only where a line starts, and its outermost hops.
        let [left, right] = margins.map(|is_margin| if is_margin { bounce } else { 0 });
        let zeros = margins.map(|is_margin| is_margin && job.border == Border::Zeros);
        let (first, hops) =
            (corner.wrapping_add(left), [left, right].map(|bounce| across.wrapping_sub(bounce)));
        for (channel, words) in groups.vectors(V::LANES) {
            // SAFETY: the job has every live input, and all its views have these channels.
            unsafe {
                let mut sums = [[V::load(words); PIXELS]; 2];
                unroll!(STEP in 0..steps_at(STRIDE), at most 4 => {
                    let (step, weights_of) = (&strip.steps[STEP % 3], weights_of[STEP % 3]);
                    let Step { upper, gap, mask } = *step;
                    let is_pair = STRIDE == 1 || STEP != 1;
                    if mask != 0 {
                        let (mut kernel, words) = ([[sums[0][0]; SIZE]; 2], fresh(words));
                        for row in 0..2 {
                            let Some(first) = weights_of[row] else { continue };
                            for kx in 0..SIZE {
                                kernel[row][kx] = V::load(words.add((first + kx) * GROUP));
                            }
                        }
                        if is_pair && mask != u32::MAX {
                            let mask = fresh(&raw const step.mask).read();
                            for weight in kernel.as_flattened_mut() {
                                *weight = weight.masked(mask);
                            }
                        }
                        let mut source = first.wrapping_add(upper).wrapping_add(channel);
                        unroll!(COLUMN in 0..(PIXELS - 1) * STRIDE + SIZE, at most 24 => {
                            let hop = match COLUMN {
                                0 => 0,
                                1 => hops[0],
                                _ if COLUMN == last_column => hops[1],
                                _ => across,
                            };
                            source = opaque(source.wrapping_add(hop));
                            if !(COLUMN == 0 && zeros[0] || COLUMN == last_column && zeros[1]) {
                                let input = match is_pair {
                                    true => V::load_pair(source, gap),
                                    false => V::load_upper(source),
                                };
                                for row in 0..2 {
                                    let (sums, taps) = (&mut sums[row], kernel[row]);
                                    if weights_of[row].is_some() {
                                        spread::<V, STRIDE, PIXELS>(sums, input, COLUMN, taps);
                                    }
                                }
                            }
                        });
                    }
                });
                let scale = V::load(scales.add(channel));
                for sum in sums.as_flattened_mut() {
                    *sum = sum.to_floats().mul(scale);
                }
                let target = opaque(output.wrapping_add(channel)).cast_mut();
                narrow(sums[1], target.wrapping_add(down), hop, levels);
                narrow(sums[0], target, hop, levels);
            }
        }
        corner = corner.wrapping_add(across.wrapping_mul(PIXELS * STRIDE));
        output = output.wrapping_add(hop.wrapping_mul(PIXELS));
    }
}

/// Adds the input in `column` to each pixel whose window holds it.
#[cfg_attr(optimized, inline(always))]
fn spread<V: Pairs, const STRIDE: usize, const PIXELS: usize>(
    sums: &mut [V; PIXELS],
    input: V,
    column: usize,
    taps: [V; SIZE],
) {
    for pixel in 0..PIXELS {
        if let Some(&weights) = taps.get(column.wrapping_sub(pixel * STRIDE)) {
            sums[pixel] = sums[pixel].add_words(input, weights);
        }
    }
}

/// Writes a row of a tile. Its last pixel stands in for those that it lacks of four.
#[cfg_attr(optimized, inline(always))]
unsafe fn narrow<V: Pairs, const PIXELS: usize>(
    sums: [V; PIXELS],
    target: *mut u8,
    hop: usize,
    levels: Levels,
) {
    let pixels = [0, 1, 2, 3].map(|pixel: usize| pixel.min(PIXELS - 1));
    let targets = pixels.map(|pixel| target.wrapping_add(hop.wrapping_mul(pixel)));
    // SAFETY: the caller vouches for the pixels and channels.
    unsafe { V::narrow_four(pixels.map(|pixel| sums[pixel]), targets, levels) }
}
