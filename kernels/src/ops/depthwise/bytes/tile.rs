//! The depthwise microkernel for stacks of bytes.
//!
//! ```text
//! for each tile, for each few vectors of channels:
//!     sums = bias
//!     for each few lines under the tile:
//!         for each input column: load its stack, and add it to every sum that it belongs to
//!     finish the sums
//! ```

use core::array;

use super::packing::Packing;
use super::stack::{Stack, TALLEST, Walk};
use crate::ops::depthwise::Job;
use crate::ops::depthwise::words::{Finish, GROUP};
use crate::ops::epilogue::Sink;
use crate::simd::floats::{Lanes, Vector};
use crate::simd::format::Int8;
use crate::simd::integers::Integers32;
use crate::simd::schedule::{cold, fresh, unroll};

/// The most lines under a tile.
pub(super) const DEEPEST: usize = 8;

/// A row of tiles.
pub(crate) struct Strip<'a> {
    pub(super) job: &'a Job,
    /// The first channel's record.
    pub(super) packed: *const u8,
    pub(super) tiles: usize,
    /// The first output row, and the strip's first pixel in it.
    pub(super) row: usize,
    pub(super) pixel: usize,
    /// For each line, where its entry 0 lies, and a mask for offsets from there. A line of zeros has
    /// a mask of 0, and points at one group of them.
    pub(super) lines: [(*const u8, usize); DEEPEST],
    /// Whether to leave out the first stack, and the last.
    pub(super) skips: [bool; 2],
    /// For an epilogue with a curve.
    pub(super) finish: Finish,
}

/// Computes a strip in tiles of `ROWS` x `PIXELS` pixels.
///
/// # Safety
/// The CPU must have the features of `V` and `S`, and the strip must come from
/// [`super::ByteFamily::run`].
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<
    V: Integers32,
    S: Stack<V, VECTORS>,
    const VECTORS: usize,
    const SIZE: usize,
    const STRIDE: usize,
    const ROWS: usize,
    const PIXELS: usize,
>(
    strip: &Strip<'_>,
) {
    let packing = const { Packing::of::<V, S, VECTORS>([SIZE, STRIDE, ROWS]) };
    let (job, columns) = (strip.job, packing.under(PIXELS));
    let (across, last_channel) = (job.steps[1], job.channels - packing.channels);
    let in_every_byte = |byte: u8| f32::from_ne_bytes([byte ^ S::OFFSET; 4]);
    let (flips, zeros) = (in_every_byte(job.code.flip), in_every_byte(job.code.zero));
    let mut floats = [[[0.0; GROUP]; PIXELS]; ROWS];
    for pixel in (0..strip.tiles).map(|tile| strip.pixel + tile * PIXELS) {
        let (entry, sink) = (pixel * STRIDE, job.sink(strip.row).skip(pixel));
        // A bit for each column of zeros, on either side.
        let left = job.live[1].start.saturating_sub(entry);
        let right = (entry + columns).saturating_sub(job.live[1].end);
        let zero_columns = ((1_u32 << left) - 1) | (u32::MAX << (columns - right));
        let (mut channel, mut record) = (0, strip.packed);
        loop {
            let offset = entry.wrapping_mul(across).wrapping_add(channel);
            // SAFETY: the job has every live input, and all its views have these channels.
            unsafe {
                let skips =
                    if packing.skippable_lines().is_some() { strip.skips } else { [false; 2] };
                let biases = record.add(packing.biases_at(skips)).cast();
                let mut sums = load_biases(biases);
                let mut weights = record.add(packing.weights_at());
                unroll!(STACK in 0..Packing::of::<V, S, VECTORS>([SIZE, STRIDE, ROWS]).stacks(), at most 4 => {
                    let lines = packing.lines_of(STACK);
                    let count = lines.end - lines.start;
                    if !(STACK == 0 && skips[0] || STACK == packing.stacks() - 1 && skips[1]) {
                        let mut walk = Walk { lines: [job.corner; TALLEST], steps: [0; TALLEST] };
                        for line in 0..count {
                            let (first, mask) = strip.lines[(lines.start + line) % DEEPEST];
                            walk.lines[line] = first.wrapping_add(offset & mask);
                            walk.steps[line] = across & mask;
                        }
                        add_lines::<V, S, VECTORS, SIZE, STRIDE, ROWS, PIXELS>(
                            &mut sums,
                            (walk, count),
                            (weights, packing.stack_bytes(count)),
                            (V::splat(flips), zeros, zero_columns),
                        );
                    }
                    weights = weights.add(packing.stack_bytes(count) * ROWS * SIZE);
                });
                finish(strip, sums, &mut floats, sink, [pixel, channel]);
            }
            if channel == last_channel {
                break;
            }
            channel = (channel + packing.channels).min(last_channel);
            record = record.wrapping_add(packing.record_bytes());
        }
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn load_biases<V: Vector, const VECTORS: usize, const ROWS: usize, const PIXELS: usize>(
    biases: *const f32,
) -> [[[V; VECTORS]; PIXELS]; ROWS] {
    // SAFETY: the caller has the biases.
    unsafe {
        let mut sums = [[[V::splat(0.0); VECTORS]; PIXELS]; ROWS];
        unroll!(INDEX in 0..ROWS * PIXELS, at most 24 => {
            let biases = if V::SHARES_PIPES { fresh(biases) } else { biases };
            for v in 0..VECTORS {
                sums[INDEX / PIXELS][INDEX % PIXELS][v] = V::load(biases.add(v * V::LANES));
            }
        });
        sums
    }
}

/// Adds the first `count` lines of a walk, whose stacks of `weights` lie `pitch` apart. Its inputs are
/// flipped by `flips`, but the columns that have a bit in `zero_columns` are `zeros` instead.
#[cfg_attr(optimized, inline(always))]
unsafe fn add_lines<
    V: Vector,
    S: Stack<V, VECTORS>,
    const VECTORS: usize,
    const SIZE: usize,
    const STRIDE: usize,
    const ROWS: usize,
    const PIXELS: usize,
>(
    sums: &mut [[[V; VECTORS]; PIXELS]; ROWS],
    (mut walk, count): (Walk, usize),
    (weights, pitch): (*const u8, usize),
    (flips, zeros, zero_columns): (V, f32, u32),
) {
    let (mut kernel, mut stacks) = ([[S::filled(flips); SIZE]; ROWS], [S::filled(flips); 2]);
    // SAFETY: the caller has the weights, and the inputs in all other columns.
    unsafe {
        unroll!(INDEX in 0..ROWS * SIZE, at most 24 => {
            kernel[INDEX / SIZE][INDEX % SIZE] = S::load_weights(weights.add(INDEX * pitch), count);
        });
        unroll!(COLUMN in 0..(PIXELS - 1) * STRIDE + SIZE, at most 24 => {
            let is_outer = !(SIZE / 2..=(PIXELS - 1) * STRIDE + SIZE / 2).contains(&COLUMN);
            let stack = if is_outer && zero_columns & (1 << COLUMN) != 0 {
                cold();
                walk.next(count);
                S::filled(flips.constant(zeros))
            } else {
                S::load(&mut walk, count, flips)
            };
            stacks = [stacks[1], stack];
            unroll!(PIXEL in 0..PIXELS, at most 8 => {
                let kx = COLUMN.wrapping_sub(PIXEL * STRIDE);
                if const { COLUMN.wrapping_sub(PIXEL * STRIDE) < SIZE } {
                    add_tap::<V, S, VECTORS, SIZE, ROWS, PIXELS>(
                        (sums, PIXEL), (stacks, count), (&kernel, kx),
                    );
                }
            });
        });
    }
}

/// Adds the second of two neighbouring stacks, which is column `kx` of a pixel's window, to that
/// pixel in each row. Stacks of one line wait to be added two at a time.
#[cfg_attr(optimized, inline(always))]
unsafe fn add_tap<
    V: Vector,
    S: Stack<V, VECTORS>,
    const VECTORS: usize,
    const SIZE: usize,
    const ROWS: usize,
    const PIXELS: usize,
>(
    (sums, pixel): (&mut [[[V; VECTORS]; PIXELS]; ROWS], usize),
    (stacks, count): ([S; 2], usize),
    (kernel, kx): (&[[S; SIZE]; ROWS], usize),
) {
    for row in 0..ROWS {
        let (sums, taps) = (&mut sums[row][pixel], &kernel[row]);
        // SAFETY: the caller vouches for the CPU.
        unsafe {
            if count > 1 || kx == SIZE - 1 {
                stacks[1].add_to(sums, taps[kx], count);
            } else if kx % 2 == 1 {
                S::add_single_lines(stacks, sums, [taps[kx - 1], taps[kx]]);
            }
        }
    }
}

/// Finishes the tile that starts at this pixel and channel, as `sink` does at that pixel. Sums go
/// to a curve through `floats`.
#[cfg_attr(optimized, inline(always))]
unsafe fn finish<V: Integers32, const VECTORS: usize, const ROWS: usize, const PIXELS: usize>(
    &Strip { job, row, finish, .. }: &Strip<'_>,
    sums: [[[V; VECTORS]; PIXELS]; ROWS],
    floats: &mut [[[f32; GROUP]; PIXELS]; ROWS],
    sink: Sink,
    [pixel, channel]: [usize; 2],
) {
    // SAFETY: the caller has these pixels and channels, in the rows that the job has.
    unsafe {
        unroll!(ROW in 0..ROWS, at most 4 => {
            if ROW == 0 || row + ROW < job.pixels[0] {
                let mut sums = sums[ROW];
                unroll!(PIXEL in 0..PIXELS, at most 8 => {
                    for v in 0..VECTORS {
                        sums[PIXEL][v] = sums[PIXEL][v].integers_to_floats();
                    }
                });
                if job.curve.is_none() {
                    let sink = sink.advanced(job.down.map(|down| down.wrapping_mul(ROW)));
                    let columns = array::from_fn(|v| channel + v * V::LANES);
                    sink.finish::<V, Int8, PIXELS, VECTORS>(sums, columns, Lanes::All);
                } else {
                    unroll!(PIXEL in 0..PIXELS, at most 8 => {
                        for v in 0..VECTORS {
                            sums[PIXEL][v].store(floats[ROW][PIXEL].as_mut_ptr().add(v * V::LANES));
                        }
                    });
                }
            }
        });
        for below in 0..if job.curve.is_some() { ROWS.min(job.pixels[0] - row) } else { 0 } {
            let (sink, end) = (job.sink(row + below).skip(pixel), channel + VECTORS * V::LANES);
            finish(&floats[below], &sink, job.curve, channel..end);
        }
    }
}
