//! The depthwise microkernel.
//!
//! ```text
//! for each tile of PIXELS neighbouring outputs, for each vector of channels:
//!     sums = bias
//!     for each kernel row:
//!         load its weights
//!         for each input column under the tile:
//!             load it once, and add it to every sum that it belongs to
//!     finish the sums
//! ```
//!
//! Columns ascend, so each sum meets its taps in the contract's order.

use crate::epilogue::{Sink, opaque};
use crate::vector::{Lanes, Vector};

/// As a kernel width or a stride: whatever the strip says at run time.
pub(crate) const ANY: usize = 0;

/// A row of tiles.
pub(crate) struct Strip {
    pub(super) tiles: usize,
    /// The first tile's first entry in the line of the first kernel row.
    pub(super) pointers: *const *const f32,
    pub(super) pitch: usize,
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
}

/// Computes a strip in tiles of `PIXELS` pixels. `NARROW` is for less than a vector of channels.
///
/// # Safety
/// The CPU must have `V`'s features, and `strip` must come from [`super::Depthwise::run`] for this
/// tile.
#[inline(always)]
pub(crate) unsafe fn strip<
    V: Vector,
    const WIDTH: usize,
    const STRIDE: usize,
    const NARROW: bool,
    const PIXELS: usize,
>(
    strip: &Strip,
) {
    let stride = if STRIDE == ANY { strip.stride } else { STRIDE };
    // The last vector steps back to end with the channels, and computes some of them again.
    let (lanes, last_channel) = if NARROW {
        (Lanes::First(strip.end_channel - strip.first_channel), strip.first_channel)
    } else {
        (Lanes::All, strip.end_channel - V::LANES)
    };

    for tile in 0..strip.tiles {
        let pixel = tile * PIXELS;
        let mut channel = strip.first_channel;
        loop {
            // SAFETY: `run` checked that the table has every window of the strip, and that its
            // entries, the weights and the sink all have these channels.
            unsafe {
                let mut sums = [[lanes.load::<V>(strip.bias.add(channel))]; PIXELS];
                let mut taps =
                    Taps { weights: strip.weights.wrapping_add(channel), strip, channel, lanes };
                let mut line = strip.pointers.wrapping_add(pixel * stride);
                for _ in 0..strip.kernel_rows {
                    taps.add_row::<V, WIDTH, STRIDE, PIXELS>(&mut sums, line);
                    line = line.wrapping_add(strip.pitch);
                }
                strip.sink.finish(sums, pixel, [channel], lanes);
            }
            if channel == last_channel {
                break;
            }
            channel = (channel + V::LANES).min(last_channel);
        }
    }
}

/// Walks over the taps of one vector of channels.
struct Taps<'a> {
    weights: *const f32,
    strip: &'a Strip,
    channel: usize,
    lanes: Lanes,
}

impl Taps<'_> {
    /// Adds one kernel row, whose first input is at `line`.
    #[inline(always)]
    unsafe fn add_row<V: Vector, const WIDTH: usize, const STRIDE: usize, const PIXELS: usize>(
        &mut self,
        sums: &mut [[V; 1]; PIXELS],
        line: *const *const f32,
    ) {
        // SAFETY: each branch takes `kernel_width` taps, all of which the caller has.
        unsafe {
            if WIDTH != ANY {
                return self.add::<V, WIDTH, PIXELS>(sums, line, STRIDE);
            }
            let stride = if STRIDE == ANY { self.strip.stride } else { STRIDE };
            let mut tap = 0;
            while STRIDE != ANY && tap + 3 <= self.strip.kernel_width {
                self.add::<V, 3, PIXELS>(sums, line.add(tap), stride);
                tap += 3;
            }
            while tap < self.strip.kernel_width {
                self.add::<V, 1, PIXELS>(sums, line.add(tap), stride);
                tap += 1;
            }
        }
    }

    /// Adds `COUNT` neighbouring taps. Unless that is one, `stride` must be a constant, so that the
    /// loops unroll and each input is loaded once.
    #[inline(always)]
    unsafe fn add<V: Vector, const COUNT: usize, const PIXELS: usize>(
        &mut self,
        sums: &mut [[V; 1]; PIXELS],
        line: *const *const f32,
        stride: usize,
    ) {
        // SAFETY: the caller has these taps and the inputs under them.
        unsafe {
            let mut weights = [V::splat(0.0); COUNT];
            for weight in &mut weights {
                *weight = self.lanes.load(self.weights);
                self.weights = opaque(self.weights.wrapping_add(self.strip.tap_stride));
            }
            for p in 0..PIXELS {
                for tap in 0..COUNT {
                    let input = (*line.add(p * stride + tap)).add(self.channel);
                    sums[p][0] = self.lanes.load::<V>(input).mul_add(weights[tap], sums[p][0]);
                }
            }
        }
    }
}
