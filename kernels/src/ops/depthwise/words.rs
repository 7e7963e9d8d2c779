//! The depthwise microkernels for bytes: those that fill a ring, and the tile.
//!
//! All work on groups of 16 channels, with a 32-bit word for each. A word holds one line's value
//! as an f32 or, where a lane can sum two products at once, two lines' values as `i16`.

use core::iter;
use core::ops::Range;

use super::Job;
use crate::ops::convert::ScaledCurve;
use crate::ops::convert::finish::finish_tile;
use crate::ops::epilogue::Sink;
use crate::simd::floats::{Lanes, Vector};
use crate::simd::format::{Format, Int8, PlainU8};
use crate::simd::schedule::{opaque, unroll};
use crate::view::Code;

/// The channels in a group, whose words fill a cache line.
pub(crate) const GROUP: usize = 16;

/// A vector that also holds words, and sums of their products. As given here, both are f32.
pub(crate) trait Words: Vector {
    /// The lines in a word: 1 or 2.
    const LINES: usize = 1;

    /// Writes the words of a group, given its bytes in each line.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn widen(lines: [*const u8; 2], code: Code, target: *mut f32) {
        for channel in (0..GROUP).step_by(Self::LANES) {
            // SAFETY: the caller vouches for the CPU and the group.
            unsafe {
                let values: Self = match code == Code::default() {
                    true => PlainU8::load_all(lines[0].add(channel), code),
                    false => Int8::load_all(lines[0].add(channel), code),
                };
                values.store(target.add(channel));
            }
        }
    }

    /// The words of two lines' weights, which are given as sums. With one line, the lower's.
    #[cfg_attr(optimized, inline(always))]
    fn weight_words(_upper: Self, lower: Self) -> Self {
        lower
    }

    /// The sums that these whole numbers are.
    #[cfg_attr(optimized, inline(always))]
    fn to_sums(self) -> Self {
        self
    }

    /// These sums as f32.
    #[cfg_attr(optimized, inline(always))]
    fn to_floats(self) -> Self {
        self
    }

    /// Adds each line's product. Whole numbers need no fused operation.
    #[cfg_attr(optimized, inline(always))]
    fn add_words(self, inputs: Self, weights: Self) -> Self {
        self.add(inputs.mul(weights))
    }

    /// Clamps and rounds the scaled sums of a group in two pixels, and writes their bytes. They
    /// must be within the range of `i32`.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn narrow(pixels: [&[Self]; 2], targets: [*mut u8; 2], levels: Levels) {
        for (pixel, target) in pixels.into_iter().zip(targets) {
            for (v, values) in pixel.iter().enumerate() {
                // SAFETY: the caller vouches for the groups.
                unsafe {
                    let [low, high] =
                        [Self::splat(levels.low.into()), Self::splat(levels.high.into())];
                    let target = target.add(v * Self::LANES);
                    values.at_least(low).at_most(high).store_rounded(target, levels.zero_point);
                }
            }
        }
    }
}

/// The range of an output, less its zero point.
#[derive(Clone, Copy)]
pub(crate) struct Levels {
    pub(crate) low: i16,
    pub(crate) high: i16,
    pub(crate) zero_point: u8,
}

impl Levels {
    /// The byte of the lowest level.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn lowest(self) -> u8 {
        self.zero_point.wrapping_add(self.low as u8)
    }

    /// The levels above the lowest.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn span(self) -> u8 {
        (self.high - self.low) as u8
    }
}

/// At least a group of channels, and the words of each group. The last steps back to end with the
/// channels.
pub(crate) struct Groups {
    pub(super) channels: Range<usize>,
    /// The first group's words, and the distance to the next one's.
    pub(super) words: *mut f32,
    pub(super) pitch: usize,
}

impl Groups {
    /// The first channel and the words of each.
    #[cfg_attr(optimized, inline(always))]
    fn iter(&self) -> impl Iterator<Item = (usize, *mut f32)> + use<> {
        let Self { channels: Range { mut start, end }, mut words, pitch } = *self;
        iter::from_fn(move || {
            let group = (start < end).then_some((start.min(end - GROUP), words));
            (start, words) = (start + GROUP, words.wrapping_add(pitch));
            group
        })
    }

    /// The first channel and the first word of each vector of `lanes`, but for those that the last
    /// group only repeats.
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn vectors(
        &self,
        lanes: usize,
    ) -> impl Iterator<Item = (usize, *const f32)> + use<> {
        let Self { channels: Range { start, end }, words, pitch } = *self;
        let padded = (end - start).next_multiple_of(GROUP);
        let (last, repeated) = (padded - GROUP, padded - (end - start));
        let mut next = 0;
        iter::from_fn(move || {
            let offset = next;
            next += lanes;
            next += if next == last { repeated / lanes * lanes } else { 0 };
            let channel = start + offset - if offset >= last { repeated } else { 0 };
            let first = words.wrapping_add(offset / GROUP * pitch + offset % GROUP);
            (offset < padded).then_some((channel, first.cast_const()))
        })
    }
}

/// Packs a job's biases into each group's first words. The kernel follows once for each line of a
/// word that a window can start at, in `taps` groups of words each.
///
/// # Safety
/// The CPU must have `V`'s features, the job these channels, and the groups room for all that.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn pack<V: Words, const VECTORS: usize>(groups: &Groups, job: &Job, taps: usize) {
    let Job { kernel: [height, width], bias, weights, tap_stride, .. } = *job;
    // SAFETY: passed on to the caller.
    unsafe {
        let zeros = [V::splat(0.0); VECTORS];
        for (channel, words) in groups.iter() {
            for lane in (0..GROUP).step_by(V::LANES) {
                V::load(bias.add(channel + lane)).to_sums().store(words.add(lane));
            }
            for kx in 0..width {
                // Each weight ends one word and starts another. The kernels take them in turn.
                let mut source = weights.add(kx * tap_stride + channel);
                let first = words.add((1 + kx) * GROUP);
                let mut targets = [first.wrapping_add((V::LINES - 1) * taps * GROUP), first];
                let mut upper = zeros;
                for _ in 0..height {
                    for v in 0..VECTORS {
                        let lower = V::load(source.add(v * V::LANES)).to_sums();
                        V::weight_words(upper[v], lower).store(targets[0].add(v * V::LANES));
                        upper[v] = lower;
                    }
                    source = source.wrapping_add(width * tap_stride);
                    let next = targets[0].wrapping_add(width * GROUP);
                    targets = if V::LINES > 1 { [targets[1], next] } else { [next; 2] };
                }
                for v in 0..if V::LINES > 1 { VECTORS } else { 0 } {
                    V::weight_words(upper[v], zeros[v]).store(targets[0].add(v * V::LANES));
                }
            }
        }
    }
}

/// Equally spaced pixels in the lines of one row of words.
pub(crate) struct Run {
    /// The first pixel in each line. The second is missing where the inputs end.
    pub(super) lines: (*const u8, Option<*const u8>),
    pub(super) step: usize,
    pub(super) count: usize,
    pub(super) code: Code,
    /// Where the first pixel goes among a group's words.
    pub(super) target: usize,
}

/// Widens a run into each group's words.
///
/// # Safety
/// The CPU must have `V`'s features, the pixels these channels, and the groups room for them.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn widen<V: Words>(groups: &Groups, run: &Run) {
    // SAFETY: passed on to the caller.
    unsafe {
        // Plain bytes, as after a ReLU, take half the steps.
        if run.code == Code::default() {
            widen_coded::<V>(groups, run, Code::default());
        } else {
            widen_coded::<V>(groups, run, run.code);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn widen_coded<V: Words>(groups: &Groups, run: &Run, code: Code) {
    let Run { lines, step, count, target, .. } = *run;
    let zeros = [code.zero ^ code.flip; GROUP];
    for (channel, words) in groups.iter() {
        let mut upper = lines.0.wrapping_add(channel);
        let (mut lower, lower_step) =
            lines.1.map_or((zeros.as_ptr(), 0), |line| (line.wrapping_add(channel), step));
        for pixel in 0..count {
            // SAFETY: passed on to the caller.
            unsafe { V::widen([upper, lower], code, words.add(target + pixel * GROUP)) };
            (upper, lower) = (upper.wrapping_add(step), lower.wrapping_add(lower_step));
        }
    }
}

/// A row of tiles. Offsets are in words, from the start of a group's.
pub(crate) struct Strip<'a> {
    pub(super) tiles: usize,
    /// The offset of the input that each tap meets in the row's first window.
    pub(super) taps: &'a [u32],
    /// The offset of the first of their weights.
    pub(super) weights: usize,
    /// The output row, and the strip's first pixel in it.
    pub(super) row: usize,
    pub(super) pixel: usize,
    pub(super) job: &'a Job,
    /// For a sink that only scales within `i32`, clamps and rounds.
    pub(super) levels: Option<Levels>,
    /// For any other.
    pub(super) finish: Finish,
}

/// Takes the sums of each pixel, and last their channels, which are whole vectors of a group.
pub(crate) type Finish = unsafe fn(&[[f32; GROUP]], &Sink, Option<ScaledCurve>, Range<usize>);

/// Computes a strip in tiles of `PIXELS` pixels of one group, which is `VECTORS` vectors.
///
/// # Safety
/// The CPU must have `V`'s features, the groups every word that the strip names, and the sink these
/// pixels and channels.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<V: Words, const VECTORS: usize, const PIXELS: usize>(
    groups: &Groups,
    strip: &Strip<'_>,
) {
    const { assert!(VECTORS * V::LANES == GROUP) };
    let job = strip.job;
    let Sink { output, strides: [across, _], scales, .. } = job.sink(strip.row).skip(strip.pixel);
    for (channel, words) in groups.iter() {
        let mut target = output.wrapping_add(channel);
        for tile in 0..strip.tiles {
            // SAFETY: passed on to the caller.
            unsafe {
                let mut bias = [V::splat(0.0); VECTORS];
                for v in 0..VECTORS {
                    bias[v] = V::load(words.add(v * V::LANES));
                }
                let mut sums = [bias; PIXELS];
                let first = words.add((strip.pixel + tile * PIXELS) * GROUP);
                let mut weights = words.wrapping_add(strip.weights).cast_const();
                for &tap in strip.taps {
                    let inputs = opaque(first.add(tap as usize));
                    for v in 0..VECTORS {
                        let weight = V::load(weights.add(v * V::LANES));
                        unroll!(P in 0..PIXELS, at most 8 => {
                            let input = V::load(inputs.add(P * GROUP + v * V::LANES));
                            sums[P][v] = sums[P][v].add_words(input, weight);
                        });
                    }
                    weights = weights.add(GROUP);
                }

                let Some(levels) = strip.levels else {
                    let mut floats = [[0.0; GROUP]; PIXELS];
                    unroll!(P in 0..PIXELS, at most 8 => {
                        for v in 0..VECTORS {
                            sums[P][v].to_floats().store(floats[P].as_mut_ptr().add(v * V::LANES));
                        }
                    });
                    let sink = job.sink(strip.row).skip(strip.pixel + tile * PIXELS);
                    (strip.finish)(&floats, &sink, job.curve, channel..channel + GROUP);
                    continue;
                };
                unroll!(PAIR in 0..PIXELS.div_ceil(2), at most 4 => {
                    // A last pixel is its own partner.
                    let pair = [2 * PAIR, (2 * PAIR + 1).min(PIXELS - 1)];
                    for p in pair[0]..pair[1] + 1 {
                        for v in 0..VECTORS {
                            let scale = V::load(scales.add(channel + v * V::LANES));
                            sums[p][v] = sums[p][v].to_floats().mul(scale);
                        }
                    }
                    let partner = target.wrapping_add(across.wrapping_mul(pair[1] - pair[0]));
                    V::narrow([&sums[pair[0]], &sums[pair[1]]], [target, partner], levels);
                    target = opaque(partner.wrapping_add(across)).cast_mut();
                });
            }
        }
    }
}

/// A [`Finish`] for every epilogue.
///
/// # Safety
/// The CPU must have `V`'s features, and the sink these pixels and channels.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn finish<V: Words>(
    sums: &[[f32; GROUP]],
    sink: &Sink,
    curve: Option<ScaledCurve>,
    channels: Range<usize>,
) {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn in_chunks<V: Words, const PIXELS: usize>(
        sums: &[[f32; GROUP]],
        sink: &Sink,
        curve: Option<ScaledCurve>,
        channels: Range<usize>,
    ) {
        for chunk in 0..sums.len().div_ceil(PIXELS) {
            // The last chunk steps back to end with the pixels.
            let first = (chunk * PIXELS).min(sums.len() - PIXELS);
            for lane in (0..channels.len()).step_by(V::LANES) {
                // SAFETY: passed on to the caller.
                unsafe {
                    let mut tile = [[V::splat(0.0)]; PIXELS];
                    for pixel in 0..PIXELS {
                        tile[pixel][0] = V::load(sums[first + pixel].as_ptr().add(lane));
                    }
                    finish_tile::<V, Int8, PIXELS, 1>(
                        tile,
                        &sink.skip(first),
                        curve,
                        [channels.start + lane],
                        Lanes::All,
                    );
                }
            }
        }
    }

    // SAFETY: passed on to the caller.
    unsafe {
        match sums.len() {
            4.. if !V::STAYS_SMALL => in_chunks::<V, 4>(sums, sink, curve, channels),
            _ => in_chunks::<V, 1>(sums, sink, curve, channels),
        }
    }
}
