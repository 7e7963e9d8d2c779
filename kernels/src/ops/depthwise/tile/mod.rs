//! The depthwise microkernel that reads its inputs where they lie.
//!
//! ```text
//! for each tile of neighbouring outputs, for each vector of channels:
//!     sums = bias
//!     for each row of the kernel:
//!         load its weights
//!         for each input column under the tile:
//!             load it once, and add it to every sum that it belongs to
//!     finish the sums
//! ```
//!
//! Rows and columns ascend, so each sum meets its taps in the contract's order. A sum is one chain
//! of dependent additions, and it takes about ten to fill two FMA units: hence tiles of two rows.
//!
//! A border of zeros is skipped. Any other takes no extra branch if the width is fixed: near its
//! sides a tile moves between inputs by hops that it is given, which can stand still or turn back.

mod any_width;

use core::array;
use core::marker::PhantomData;

use crate::ops::epilogue::Sink;
use crate::simd::CACHE_LINE;
use crate::simd::floats::{Lanes, Vector};
use crate::simd::format::Format;
use crate::simd::schedule::{fresh, opaque, unroll};
use crate::view::Code;

/// As a kernel width or a stride: whatever the strip says at run time.
pub(crate) const ANY: usize = 0;

/// The size of the square kernels that some tiles are made for.
pub(super) const SQUARE: usize = 3;

/// The lines that can each have a hop of their own.
pub(super) const LINE_HOPS: usize = 8;

/// The same for the columns at each side of a tile, which is half of the widest fixed kernel.
pub(super) const SIDE_HOPS: usize = 3;

/// Whether a tile takes only square kernels at equal strides. It then loads each input just once.
pub(super) const fn is_square(width: usize, rows: usize) -> bool {
    width == SQUARE && rows > 1
}

/// A row of tiles. Its pointers are all to channel 0, and its steps in bytes.
pub(crate) struct Strip {
    pub(super) tiles: usize,
    /// Where the corner of the first window would lie, or its stand-in.
    pub(super) corner: *const u8,
    pub(super) steps: [usize; 2],
    /// From each line to the next, counted up from the last. A taller kernel goes round them.
    pub(super) line_hops: [usize; LINE_HOPS],
    /// For tiles of a fixed width, from each column to the next, counted inwards from each side.
    pub(super) side_hops: [[usize; SIDE_HOPS]; 2],
    /// For the others, the border's bounce if they meet it and it is not zeros.
    pub(super) bounce: Option<usize>,
    /// The corner of the next strip, to prefetch.
    pub(super) following: *const u8,
    pub(super) code: Code,
    /// For square tiles, a bit for each line that is not zeros.
    pub(super) live_lines: u32,
    /// For the others, what to add to the second row alone, to both, and to the first alone.
    pub(super) kernel_rows: [KernelRows; 3],
    /// The entries outside this range, counted from the corner, do not exist. Without a bounce
    /// they are zeros.
    pub(super) live: [isize; 2],
    pub(super) kernel_width: usize,
    pub(super) stride: [usize; 2],
    pub(super) first_channel: usize,
    pub(super) end_channel: usize,
    pub(super) bias: *const f32,
    /// The first tap, and the weights from one to the next.
    pub(super) weights: *const f32,
    pub(super) tap_stride: usize,
    /// Whether the sink's bounds are worth applying.
    pub(super) clamps: bool,
    pub(super) sink: Sink,
    /// The sink's distance to the next output row.
    pub(super) down: [usize; 2],
}

/// Consecutive rows of the kernel.
#[derive(Clone, Copy, Default)]
pub(super) struct KernelRows {
    pub(super) count: usize,
    /// The bytes from the corner to the first line that they meet.
    pub(super) input: usize,
    /// The weights before them.
    pub(super) weights: usize,
}

/// Computes a strip in tiles of `ROWS` x `PIXELS` pixels and `VECTORS` vectors, or part of one if
/// `NARROW`.
///
/// # Safety
/// The CPU must have `V`'s features, and the strip must be one that this tile's family takes.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn strip<
    V: Vector,
    F: Format,
    const WIDTH: usize,
    const STRIDE: usize,
    const NARROW: bool,
    const ROWS: usize,
    const VECTORS: usize,
    const PIXELS: usize,
>(
    strip: &Strip,
) {
    const { assert!(ROWS <= 2 && (WIDTH != ANY || ROWS * VECTORS == 1)) };
    const { assert!(WIDTH / 2 <= SIDE_HOPS) };
    let stride = if STRIDE == ANY { strip.stride[1] } else { STRIDE };
    // The last tile steps back to end with the channels, and computes some of them again.
    let (lanes, last_channel) = if NARROW {
        (Lanes::First(strip.end_channel - strip.first_channel), strip.first_channel)
    } else {
        (Lanes::All, strip.end_channel - VECTORS * V::LANES)
    };
    let element = size_of::<F::Element>();
    let (mut corner, mut live, mut sink) = (strip.corner, strip.live, strip.sink);

    for left in (0..strip.tiles).rev() {
        let entries = PIXELS.wrapping_mul(stride);
        let next = corner.wrapping_add(entries.wrapping_mul(strip.steps[1]));
        let following = if left > 0 { next } else { strip.following };
        let turn = (following.addr().wrapping_sub(corner.addr()))
            .wrapping_sub((strip.end_channel - strip.first_channel) * element);
        let mut channel = strip.first_channel;
        loop {
            // The hardware cannot follow so many short streams. Each pixel's next cache line is
            // asked for, and from the last line the first of the next tile: 25% on Zen 3, for
            // images in L3. The vectors of a line share the pixels between them.
            let is_last_line = channel + CACHE_LINE / element >= strip.end_channel;
            let share = channel / V::LANES % vectors_in_line::<V, F>(VECTORS);
            let ahead = (CACHE_LINE.wrapping_add(share.wrapping_mul(strip.steps[1])))
                .wrapping_add(if is_last_line { turn } else { 0 });
            let tile = Tile::<V, F, STRIDE, PIXELS> {
                corner: corner.wrapping_add(channel * element),
                weights: strip.weights.wrapping_add(channel),
                across: strip.steps[1],
                ahead: opaque(core::ptr::without_provenance::<u8>(ahead)).addr(),
                live,
                lanes,
                strip,
                types: PhantomData,
            };
            let channels: [usize; VECTORS] = array::from_fn(|v| channel + v * V::LANES);
            // SAFETY: the job has every live input of the strip, and the inputs, the weights and
            // the sink all have these channels.
            unsafe {
                let mut bias = [V::splat(0.0); VECTORS];
                for v in 0..VECTORS {
                    bias[v] = lanes.load(strip.bias.add(channels[v]));
                }
                let mut sums = [[bias; PIXELS]; ROWS];
                if const { is_square(WIDTH, ROWS) } {
                    tile.add_square(&mut sums);
                } else if const { WIDTH == ANY } {
                    match strip.bounce {
                        Some(bounce) if const { !NARROW } => {
                            tile.add_stand_ins(&mut sums[0], bounce)
                        }
                        _ => tile.add_any_kernel(&mut sums[0]),
                    }
                } else {
                    let [second, both, first] = &strip.kernel_rows;
                    if const { ROWS > 1 } {
                        tile.add_kernel_rows::<WIDTH, ROWS, VECTORS>(&mut sums[1..], second);
                        tile.add_kernel_rows::<WIDTH, ROWS, VECTORS>(&mut sums, both);
                    }
                    tile.add_kernel_rows::<WIDTH, ROWS, VECTORS>(&mut sums[..1], first);
                }
                let clamps = F::SCALED || WIDTH == ANY || strip.clamps;
                finish::<V, F, PIXELS, VECTORS>(&sink, sums[0], channels, lanes, clamps);
                if const { ROWS > 1 } {
                    let sink = &sink.advanced(strip.down);
                    finish::<V, F, PIXELS, VECTORS>(sink, sums[ROWS - 1], channels, lanes, clamps);
                }
            }
            if channel == last_channel {
                break;
            }
            channel = (channel + VECTORS * V::LANES).min(last_channel);
        }
        corner = next;
        live = live.map(|entry| entry.wrapping_sub_unsigned(entries));
        sink = sink.skip(PIXELS);
    }
}

/// As [`Sink::finish`]. A clamp takes the FMA units' time on x86, so it is left out if it can be.
#[cfg_attr(optimized, inline(always))]
unsafe fn finish<V: Vector, F: Format, const PIXELS: usize, const VECTORS: usize>(
    sink: &Sink,
    mut sums: [[V; VECTORS]; PIXELS],
    channels: [usize; VECTORS],
    lanes: Lanes,
    clamps: bool,
) {
    // SAFETY: passed on to the caller.
    unsafe {
        sink.scale_and_add::<V, F, PIXELS, VECTORS>(&mut sums, channels, lanes);
        // Part of a vector takes no curve.
        if let Lanes::All = lanes {
            sink.apply_hard_swish::<V, F, PIXELS, VECTORS>(&mut sums);
        }
        if clamps {
            return sink.clamp_and_store::<V, F, PIXELS, VECTORS>(sums, channels, lanes);
        }
        let mut pixel = sink.output.cast_const();
        for sums in sums {
            for v in 0..VECTORS {
                F::store(sums[v], pixel.cast::<F::Element>().add(channels[v]).cast_mut(), lanes, 0);
            }
            pixel = opaque(pixel.wrapping_add(sink.strides[0]));
        }
    }
}

/// How many tiles of `vectors` vectors read one cache line.
const fn vectors_in_line<V: Vector, F: Format>(vectors: usize) -> usize {
    CACHE_LINE.div_ceil(vectors * V::LANES * size_of::<F::Element>())
}

/// One tile's inputs and weights. Its methods need those that they name to exist, unless they are
/// zeros.
struct Tile<'a, V, F, const STRIDE: usize, const PIXELS: usize> {
    corner: *const u8,
    weights: *const f32,
    across: usize,
    /// The bytes from an input to the one to prefetch with it.
    ahead: usize,
    /// As in the strip, counted from this corner.
    live: [isize; 2],
    lanes: Lanes,
    strip: &'a Strip,
    types: PhantomData<(V, F)>,
}

impl<V: Vector, F: Format, const STRIDE: usize, const PIXELS: usize>
    Tile<'_, V, F, STRIDE, PIXELS>
{
    /// Adds a whole square kernel, a line at a time.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_square<const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: &mut [[[V; VECTORS]; PIXELS]; ROWS],
    ) {
        let mut kernel = [[sums[0][0][0]; SQUARE]; SQUARE];
        let mut line = self.corner;
        unroll!(LINE in 0..(ROWS - 1) * STRIDE + SQUARE, at most 8 => {
            if LINE != 0 {
                let hop = self.strip.line_hops[(ROWS - 1) * STRIDE + SQUARE - LINE];
                line = opaque(line.wrapping_add(hop));
            }
            // At stride 1 a kernel row serves the next line too. At stride 2, keeping it would
            // spill.
            let keeps = STRIDE == 1 && VECTORS == 1;
            if keeps && LINE < SQUARE {
                // SAFETY: passed on to the caller.
                kernel[LINE % SQUARE] = unsafe { self.row_of_square(LINE, 0) };
            }
            if self.strip.live_lines & 1 << LINE != 0 {
                unroll!(VECTOR in 0..VECTORS, at most 4 => {
                    for row in 0..ROWS {
                        let ky = LINE.wrapping_sub(row * STRIDE);
                        if !keeps && ky < SQUARE {
                            // SAFETY: passed on to the caller.
                            kernel[ky] = unsafe { self.row_of_square(ky, VECTOR) };
                        }
                    }
                    let mut pixel = line;
                    unroll!(COLUMN in 0..(PIXELS - 1) * STRIDE + SQUARE, at most 24 => {
                        if !self.is_margin(COLUMN, SQUARE) {
                            // SAFETY: passed on to the caller.
                            let input = unsafe { self.input(pixel, VECTOR) };
                            for row in 0..ROWS {
                                if let Some(&taps) = kernel.get(LINE.wrapping_sub(row * STRIDE)) {
                                    Self::spread(&mut sums[row], VECTOR, input, COLUMN, taps);
                                }
                            }
                        }
                        if VECTOR == 0 {
                            self.prefetch(pixel, COLUMN, SQUARE, VECTORS);
                        }
                        pixel = opaque(pixel.wrapping_add(self.hop(COLUMN, SQUARE)));
                    });
                    for row in 0..ROWS {
                        if LINE.wrapping_sub(row * STRIDE) < SQUARE {
                            for sums in &mut sums[row] {
                                sums[VECTOR] = sums[VECTOR].fence();
                            }
                        }
                    }
                });
            }
        });
    }

    /// Adds some rows of a kernel of `WIDTH` to some of a tile's `ROWS` rows of sums.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_kernel_rows<const WIDTH: usize, const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: &mut [[[V; VECTORS]; PIXELS]],
        rows: &KernelRows,
    ) {
        let down = self.strip.steps[0].wrapping_mul(self.strip.stride[0]);
        let mut line = self.corner.wrapping_add(rows.input);
        let mut weights = self.weights.wrapping_add(rows.weights);
        for left in (0..rows.count).rev() {
            let first_tap = weights;
            unroll!(VECTOR in 0..VECTORS, at most 4 => {
                weights = first_tap.wrapping_add(VECTOR * V::LANES);
                // SAFETY: passed on to the caller.
                let taps: [V; WIDTH] = unsafe { self.next_taps(&mut weights) };
                let mut pixel = line;
                unroll!(COLUMN in 0..(PIXELS - 1) * STRIDE + WIDTH, at most 24 => {
                    if !self.is_margin(COLUMN, WIDTH) {
                        for row in 0..sums.len() {
                            let pixel = pixel.wrapping_add(row * down);
                            // SAFETY: passed on to the caller.
                            let input = unsafe { self.input(pixel, VECTOR) };
                            Self::spread(&mut sums[row], VECTOR, input, COLUMN, taps);
                        }
                    }
                    if VECTORS == 1 {
                        let lowest = pixel.wrapping_add((sums.len() - 1) * down);
                        self.prefetch(lowest, COLUMN, WIDTH, 1);
                    }
                    pixel = opaque(pixel.wrapping_add(self.hop(COLUMN, WIDTH)));
                });
                if VECTORS > 1 {
                    for sums in &mut sums[0] {
                        sums[VECTOR] = sums[VECTOR].fence();
                    }
                }
            });
            weights = weights.wrapping_sub((VECTORS - 1) * V::LANES);
            // Tall tiles meet no stand-ins above or below.
            let hop =
                if ROWS > 1 { self.strip.steps[0] } else { self.strip.line_hops[left % LINE_HOPS] };
            line = opaque(line.wrapping_add(hop));
        }
    }

    /// The bytes from `column` to the next, for a kernel of this `width`.
    #[cfg_attr(optimized, inline(always))]
    fn hop(&self, column: usize, width: usize) -> usize {
        let [left, right] = &self.strip.side_hops;
        let from_right = ((PIXELS - 1) * STRIDE + width - 2).wrapping_sub(column);
        let hop = left[..width / 2].get(column).or(right[..width / 2].get(from_right));
        hop.copied().unwrap_or(self.across)
    }

    /// Whether `column` is zeros. Tiles of a fixed `width` have those only in their outer half
    /// kernels.
    #[cfg_attr(optimized, inline(always))]
    fn is_margin(&self, column: usize, width: usize) -> bool {
        column < width / 2 && column.cast_signed() < self.live[0]
            || column >= (PIXELS - 1) * STRIDE + width - width / 2
                && column.cast_signed() >= self.live[1]
    }

    /// Prefetches for this tile's share of the columns that the tile before it did not read.
    #[cfg_attr(optimized, inline(always))]
    fn prefetch(&self, pixel: *const u8, column: usize, width: usize, vectors: usize) {
        let new = (column + STRIDE).checked_sub(width);
        if new.is_some_and(|new| new.is_multiple_of(vectors_in_line::<V, F>(vectors))) {
            V::prefetch(pixel.wrapping_add(self.ahead));
        }
    }

    /// Vector `v` of a pixel.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn input(&self, pixel: *const u8, v: usize) -> V {
        // SAFETY: passed on to the caller.
        unsafe {
            F::load(pixel.cast::<F::Element>().add(v * V::LANES), self.lanes, self.strip.code)
        }
    }

    /// Vector `v` of each tap in row `ky` of a square kernel.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn row_of_square(&self, ky: usize, v: usize) -> [V; SQUARE] {
        let first = ky * SQUARE * self.strip.tap_stride + v * V::LANES;
        // SAFETY: passed on to the caller.
        unsafe { self.next_taps(&mut fresh(self.weights.wrapping_add(first))) }
    }

    /// Loads `COUNT` taps, and moves past them.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn next_taps<const COUNT: usize>(&self, weights: &mut *const f32) -> [V; COUNT] {
        // SAFETY: passed on to the caller.
        unsafe {
            let mut taps = [V::splat(0.0); COUNT];
            for tap in &mut taps {
                *tap = self.lanes.load(*weights);
                *weights = opaque(weights.wrapping_add(self.strip.tap_stride));
            }
            taps
        }
    }

    /// Adds the input in `column` to vector `v` of each pixel whose window holds it. The indices
    /// are constants once this is inlined.
    #[cfg_attr(optimized, inline(always))]
    fn spread<const COUNT: usize, const VECTORS: usize>(
        sums: &mut [[V; VECTORS]; PIXELS],
        v: usize,
        input: V,
        column: usize,
        taps: [V; COUNT],
    ) {
        for tap in (0..COUNT).rev() {
            let start = column.wrapping_sub(tap);
            if start.is_multiple_of(STRIDE)
                && let Some(pixel) = sums.get_mut(start / STRIDE.max(1))
            {
                pixel[v] = pixel[v].add_product(input, taps[tap]);
            }
        }
    }
}
