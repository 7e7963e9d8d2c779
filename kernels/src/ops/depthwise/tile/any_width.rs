//! The steps of the tiles that take a kernel of any width.

use core::hint::select_unpredictable as select;

use super::{ANY, LINE_HOPS, Strip, Tile, vectors_in_line};
use crate::ops::depthwise::border::stand_in;
use crate::simd::floats::Vector;
use crate::simd::format::Format;
use crate::simd::schedule::{fresh_number, opaque, unroll};

/// The taps that share their loads. Not measured.
const CHUNK: usize = 3;

impl<V: Vector, F: Format, const STRIDE: usize, const PIXELS: usize>
    Tile<'_, V, F, STRIDE, PIXELS>
{
    /// Adds a kernel of any width, with any number of zeros beside the inputs.
    #[cfg_attr(optimized, inline(always))]
    pub(super) unsafe fn add_any_kernel<const VECTORS: usize>(
        &self,
        sums: &mut [[V; VECTORS]; PIXELS],
    ) {
        let Strip { kernel_rows: [.., rows], kernel_width, tap_stride, .. } = *self.strip;
        let stride = if STRIDE == ANY { self.strip.stride[1] } else { STRIDE };
        let hop = self.across.wrapping_mul(stride);
        let last = ((PIXELS - 1) * stride).cast_signed();
        // The taps that meet an input in some window, and those that do in all.
        let [start, inner_start, inner_end, end] =
            [self.live[0] - last, self.live[0], self.live[1] - last, self.live[1]]
                .map(|tap| tap.max(0).cast_unsigned().min(kernel_width));
        let mut line =
            self.corner.wrapping_add(rows.input.wrapping_add(start.wrapping_mul(self.across)));
        let mut row = self.weights.wrapping_add(rows.weights + start * tap_stride);
        for _ in 0..rows.count {
            let (mut tap, mut first, mut weights) = (start, line, row);
            while tap < end {
                let entry = tap.wrapping_sub_signed(self.live[0]);
                let taken = if STRIDE != ANY && tap + CHUNK <= end { CHUNK } else { 1 };
                let is_inner = tap >= inner_start && tap + taken <= inner_end;
                // SAFETY: passed on to the caller. Only inner taps go unchecked.
                unsafe {
                    let weights = &mut weights;
                    match (taken, is_inner) {
                        (1, true) => self.add_tap::<VECTORS>(sums, weights, first, None),
                        (1, false) => self.add_tap::<VECTORS>(sums, weights, first, Some(entry)),
                        (_, true) => self.add_chunk::<VECTORS>(sums, weights, first, None),
                        (_, false) => self.add_chunk::<VECTORS>(sums, weights, first, Some(entry)),
                    }
                }
                tap += taken;
                first = first.wrapping_add(taken.wrapping_mul(self.across));
            }
            let newest = first.wrapping_sub(self.across).wrapping_add(self.ahead);
            for pixel in (0..PIXELS).step_by(vectors_in_line::<V, F>(1)) {
                V::prefetch(newest.wrapping_add(pixel.wrapping_mul(hop)));
            }
            line = opaque(line.wrapping_add(self.strip.steps[0]));
            row = opaque(row.wrapping_add(kernel_width * tap_stride));
        }
    }

    /// The same where the windows meet a border that is not zeros, whose
    /// [`bounce`](crate::ops::depthwise::Border::bounce) this is.
    #[cfg_attr(optimized, inline(always))]
    pub(super) unsafe fn add_stand_ins<const VECTORS: usize>(
        &self,
        sums: &mut [[V; VECTORS]; PIXELS],
        bounce: usize,
    ) {
        let (mut line, mut weights) = (self.corner, self.weights);
        let [first, last] = [self.live[0], self.live[1] - 1];
        for left in (0..self.strip.kernel_rows[2].count).rev() {
            for tap in 0..self.strip.kernel_width {
                // SAFETY: passed on to the caller.
                let [weight] = unsafe { self.next_taps(&mut weights) };
                unroll!(P in 0..PIXELS, at most 8 => {
                    let entry = fresh_number(tap + P * self.strip.stride[1]);
                    // Without branches the loop stays small.
                    let mut nearest = entry.cast_signed();
                    nearest = select(nearest < first, first, nearest);
                    nearest = select(nearest > last, last, nearest);
                    let source = stand_in(entry, nearest.cast_unsigned(), bounce);
                    let pixel = line.wrapping_add(source.wrapping_mul(self.across));
                    // SAFETY: a stand-in is live.
                    sums[P][0] = sums[P][0].add_product(unsafe { self.input(pixel, 0) }, weight);
                });
            }
            line = line.wrapping_add(self.strip.line_hops[left % LINE_HOPS]);
        }
    }

    /// Adds the next tap, which meets `pixel` in the first window. If `entry` is given, which
    /// counts that pixel from the first live one, zeros are skipped.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_tap<const VECTORS: usize>(
        &self,
        sums: &mut [[V; VECTORS]; PIXELS],
        weights: &mut *const f32,
        mut pixel: *const u8,
        entry: Option<usize>,
    ) {
        let stride = if STRIDE == ANY { self.strip.stride[1] } else { STRIDE };
        // SAFETY: passed on to the caller.
        unsafe {
            let [weight] = self.next_taps(weights);
            unroll!(P in 0..PIXELS, at most 8 => {
                if self.is_live(entry, P * stride) {
                    sums[P][0] = sums[P][0].add_product(self.input(pixel, 0), weight);
                }
                pixel = opaque(pixel.wrapping_add(self.across.wrapping_mul(stride)));
            });
        }
    }

    /// As [`Self::add_tap`], for the next `CHUNK` taps.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_chunk<const VECTORS: usize>(
        &self,
        sums: &mut [[V; VECTORS]; PIXELS],
        weights: &mut *const f32,
        mut pixel: *const u8,
        entry: Option<usize>,
    ) {
        // SAFETY: passed on to the caller.
        unsafe {
            let taps: [V; CHUNK] = self.next_taps(weights);
            unroll!(COLUMN in 0..(PIXELS - 1) * STRIDE + CHUNK, at most 24 => {
                if self.is_live(entry, COLUMN) {
                    Self::spread(sums, 0, self.input(pixel, 0), COLUMN, taps);
                }
                pixel = opaque(pixel.wrapping_add(self.across));
            });
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn is_live(&self, entry: Option<usize>, column: usize) -> bool {
        let len = self.live[1].wrapping_sub(self.live[0]).cast_unsigned();
        entry.is_none_or(|entry| entry.wrapping_add(column) < len)
    }
}
