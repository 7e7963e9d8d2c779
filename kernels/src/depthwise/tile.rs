//! The depthwise microkernel.
//!
//! ```text
//! for each tile of neighbouring outputs, for each vector of channels:
//!     sums = bias
//!     for each input row under the tile:
//!         load a row of weights
//!         for each input column under the tile:
//!             load it once, and add it to every sum that it belongs to
//!     finish the sums
//! ```
//!
//! Rows and columns ascend, so each sum meets its taps in the contract's order.

use core::array;
use core::marker::PhantomData;

use crate::epilogue::Sink;
use crate::format::{Code, Format, PlainU8};
use crate::schedule::{fresh, opaque, unroll};
use crate::vector::{Lanes, Vector};

/// As a kernel width or a stride: whatever the strip says at run time.
pub(crate) const ANY: usize = 0;

/// A row of tiles.
pub(crate) struct Strip {
    pub(super) tiles: usize,
    /// The first tile's first entry in the line of the first kernel row.
    pub(super) pointers: *const *const u8,
    pub(super) code: Code,
    pub(super) pitch: usize,
    /// The entries outside this range, counted from that first one, are zeros.
    pub(super) live: [isize; 2],
    pub(super) kernel_rows: usize,
    pub(super) kernel_width: usize,
    pub(super) stride: usize,
    /// The channels to compute. The pointers, the weights and the sink all start at channel 0.
    pub(super) first_channel: usize,
    pub(super) end_channel: usize,
    pub(super) bias: *const f32,
    /// The first tap of the first kernel row, and the distance to the next tap.
    pub(super) weights: *const f32,
    pub(super) tap_stride: usize,
    pub(super) sink: Sink,
    /// The sink's distance to the next output row.
    pub(super) down: [usize; 2],
}

/// Computes a strip in tiles of `ROWS` x `PIXELS` pixels and `VECTORS` vectors, or part of one if
/// `NARROW`. Two-row tiles need a square kernel and equal strides.
///
/// # Safety
/// The CPU must have `V`'s features, and `strip` must come from [`super::Depthwise::run`] for this
/// tile.
#[inline(always)]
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
    // SAFETY: passed on to the caller. With that code, both formats read the same values.
    unsafe {
        // 3x3 tiles spend the most on their loads: one step less gains 16% on Zen 3.
        if const { cfg!(x86_kernels) && F::SCALED && ROWS > 1 } && strip.code == Code::default() {
            tiles::<V, PlainU8, F, WIDTH, STRIDE, NARROW, ROWS, VECTORS, PIXELS>(strip);
        } else {
            tiles::<V, F, F, WIDTH, STRIDE, NARROW, ROWS, VECTORS, PIXELS>(strip);
        }
    }
}

#[inline(always)]
unsafe fn tiles<
    V: Vector,
    In: Format,
    Out: Format,
    const WIDTH: usize,
    const STRIDE: usize,
    const NARROW: bool,
    const ROWS: usize,
    const VECTORS: usize,
    const PIXELS: usize,
>(
    strip: &Strip,
) {
    let stride = if STRIDE == ANY { strip.stride } else { STRIDE };
    // The last tile steps back to end with the channels, and computes some of them again.
    let (lanes, last_channel) = if NARROW {
        (Lanes::First(strip.end_channel - strip.first_channel), strip.first_channel)
    } else {
        (Lanes::All, strip.end_channel - VECTORS * V::LANES)
    };

    for tile in 0..strip.tiles {
        let pixel = tile * PIXELS;
        let mut sinks = [strip.sink.skip(pixel); ROWS];
        for row in 1..ROWS {
            sinks[row] = sinks[row - 1].advanced(strip.down);
        }
        let live = strip.live.map(|entry| entry.wrapping_sub_unsigned(pixel * stride));
        let mut channel = strip.first_channel;
        loop {
            let channels: [usize; VECTORS] = array::from_fn(|v| channel + v * V::LANES);
            // SAFETY: `run` checked that the table has every window of the strip, and that its
            // entries, the weights and the sink all have these channels.
            unsafe {
                let mut bias = [V::splat(0.0); VECTORS];
                for v in 0..VECTORS {
                    bias[v] = lanes.load(strip.bias.add(channels[v]));
                }
                let mut sums = [[bias; PIXELS]; ROWS];
                let mut cursor = Cursor::<In> {
                    line: strip.pointers.wrapping_add(pixel * stride),
                    weights: strip.weights.wrapping_add(channel),
                    live,
                    channel,
                    lanes,
                    strip,
                    format: PhantomData,
                };
                if const { ROWS == 1 } {
                    for _ in 0..strip.kernel_rows {
                        cursor.add_kernel_row::<V, WIDTH, STRIDE, VECTORS, PIXELS>(&mut sums[0]);
                    }
                } else {
                    cursor.add_square::<V, WIDTH, STRIDE, ROWS, VECTORS, PIXELS>(&mut sums);
                }
                unroll!(ROW in 0..ROWS, at most 4 => {
                    sinks[ROW].finish::<V, Out, PIXELS, VECTORS>(sums[ROW], channels, lanes);
                });
            }
            if channel == last_channel {
                break;
            }
            channel = (channel + VECTORS * V::LANES).min(last_channel);
        }
    }
}

/// Where a tile has got to. Its methods need the inputs and weights that they name to exist.
struct Cursor<'a, F> {
    /// The tile's first entry in the next line of the table.
    line: *const *const u8,
    /// The next tap.
    weights: *const f32,
    /// As in the strip, counted from the tile's first entry.
    live: [isize; 2],
    channel: usize,
    lanes: Lanes,
    strip: &'a Strip,
    format: PhantomData<F>,
}

impl<F: Format> Cursor<'_, F> {
    /// Adds the next kernel row to a one-row tile.
    #[inline(always)]
    unsafe fn add_kernel_row<
        V: Vector,
        const WIDTH: usize,
        const STRIDE: usize,
        const VECTORS: usize,
        const PIXELS: usize,
    >(
        &mut self,
        sums: &mut [[V; VECTORS]; PIXELS],
    ) {
        // SAFETY: either branch takes `kernel_width` taps.
        unsafe {
            if const { WIDTH != ANY } {
                self.add_taps::<V, true, WIDTH, STRIDE, VECTORS, PIXELS>(sums, 0);
            } else {
                let mut tap = 0;
                if const { STRIDE != ANY } {
                    while tap + 3 <= self.strip.kernel_width {
                        self.add_taps::<V, false, 3, STRIDE, VECTORS, PIXELS>(sums, tap);
                        tap += 3;
                    }
                }
                let stride = if STRIDE == ANY { self.strip.stride } else { STRIDE };
                while tap < self.strip.kernel_width {
                    for v in 0..VECTORS {
                        let [weight] = self.weights(v);
                        for p in 0..PIXELS {
                            sums[p][v] =
                                sums[p][v].add_product(self.input(p * stride + tap, v), weight);
                        }
                    }
                    self.skip_weights(1);
                    tap += 1;
                }
            }
        }
        self.line = self.line.wrapping_add(self.strip.pitch);
    }

    /// Adds the next `COUNT` taps, which start at number `first` of their row.
    #[inline(always)]
    unsafe fn add_taps<
        V: Vector,
        const WHOLE_ROW: bool,
        const COUNT: usize,
        const STRIDE: usize,
        const VECTORS: usize,
        const PIXELS: usize,
    >(
        &mut self,
        sums: &mut [[V; VECTORS]; PIXELS],
        first: usize,
    ) {
        unroll!(VECTOR in 0..VECTORS, at most 4 => {
            // SAFETY: passed on to the caller.
            let weights: [V; COUNT] = unsafe { self.weights(VECTOR) };
            unroll!(COLUMN in 0..(PIXELS - 1) * STRIDE + COUNT, at most 24 => {
                if !(WHOLE_ROW && self.is_padding(COLUMN, (PIXELS - 1) * STRIDE, COUNT)) {
                    // SAFETY: passed on to the caller.
                    let input = unsafe { self.input(first + COLUMN, VECTOR) };
                    spread(sums, VECTOR, input, COLUMN, STRIDE, weights);
                }
            });
            if VECTORS > 1 {
                for pixel in &mut *sums {
                    pixel[VECTOR] = pixel[VECTOR].fence();
                }
            }
        });
        self.skip_weights(COUNT);
    }

    /// Adds a whole square kernel to a tile of several rows, which share the lines between them.
    #[inline(always)]
    unsafe fn add_square<
        V: Vector,
        const SIZE: usize,
        const STRIDE: usize,
        const ROWS: usize,
        const VECTORS: usize,
        const PIXELS: usize,
    >(
        &mut self,
        sums: &mut [[[V; VECTORS]; PIXELS]; ROWS],
    ) {
        const { assert!(ROWS == 1 || VECTORS == 1) };
        let (mut kernel, first_tap) = ([[sums[0][0][0]; SIZE]; SIZE], self.weights);
        unroll!(LINE in 0..(ROWS - 1) * STRIDE + SIZE, at most 8 => {
            // At stride 1 a kernel row serves the next line too. At stride 2, keeping it would
            // spill.
            for r in 0..if STRIDE == 1 { 1 } else { ROWS } {
                let ky = LINE.wrapping_sub(r * STRIDE);
                if ky < SIZE {
                    self.weights = fresh(first_tap.wrapping_add(ky * SIZE * self.strip.tap_stride));
                    // SAFETY: passed on to the caller.
                    kernel[ky] = unsafe { self.weights(0) };
                }
            }
            unroll!(COLUMN in 0..(PIXELS - 1) * STRIDE + SIZE, at most 24 => {
                if !self.is_padding(COLUMN, (PIXELS - 1) * STRIDE, SIZE) {
                    // SAFETY: passed on to the caller.
                    let input = unsafe { self.input(COLUMN, 0) };
                    for r in 0..ROWS {
                        if let Some(&weights) = kernel.get(LINE.wrapping_sub(r * STRIDE)) {
                            spread(&mut sums[r], 0, input, COLUMN, STRIDE, weights);
                        }
                    }
                }
            });
            for r in 0..ROWS {
                if LINE.wrapping_sub(r * STRIDE) < SIZE {
                    for pixel in &mut sums[r] { pixel[0] = pixel[0].fence(); }
                }
            }
            self.line = opaque(self.line.wrapping_add(self.strip.pitch));
        });
    }

    /// Whether `column` is known to be zeros. Only the outer half-kernel of a tile is looked at,
    /// whose last window starts at `last`. On a 7x7 image, that is a sixth of a 5x5 kernel's work.
    #[inline(always)]
    fn is_padding(&self, column: usize, last: usize, width: usize) -> bool {
        column < width / 2 && column.cast_signed() < self.live[0]
            || column > last + width / 2 && column.cast_signed() >= self.live[1]
    }

    /// Vector `v` of an input in the current line.
    #[inline(always)]
    unsafe fn input<V: Vector>(&self, column: usize, v: usize) -> V {
        // SAFETY: passed on to the caller.
        unsafe {
            let pixel = (*self.line.add(column)).cast::<F::Element>();
            F::load(pixel.add(self.channel + v * V::LANES), self.lanes, self.strip.code)
        }
    }

    /// Vector `v` of the next `COUNT` taps.
    #[inline(always)]
    unsafe fn weights<V: Vector, const COUNT: usize>(&self, v: usize) -> [V; COUNT] {
        // SAFETY: passed on to the caller.
        unsafe {
            let mut weights = [V::splat(0.0); COUNT];
            for tap in 0..COUNT {
                weights[tap] =
                    self.lanes.load(self.weights.add(tap * self.strip.tap_stride + v * V::LANES));
            }
            weights
        }
    }

    #[inline(always)]
    fn skip_weights(&mut self, taps: usize) {
        self.weights = opaque(self.weights.wrapping_add(taps * self.strip.tap_stride));
    }
}

/// Adds the input in `column` to vector `v` of each pixel whose window holds it. The indices are
/// constants once this is inlined.
#[inline(always)]
fn spread<V: Vector, const COUNT: usize, const VECTORS: usize, const PIXELS: usize>(
    sums: &mut [[V; VECTORS]; PIXELS],
    v: usize,
    input: V,
    column: usize,
    stride: usize,
    weights: [V; COUNT],
) {
    for tap in (0..COUNT).rev() {
        let start = column.wrapping_sub(tap);
        if start.is_multiple_of(stride)
            && let Some(pixel) = sums.get_mut(start / stride)
        {
            pixel[v] = pixel[v].add_product(input, weights[tap]);
        }
    }
}
