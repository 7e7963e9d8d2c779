//! Pooling: one window of pixels reduced to one pixel. Vectors run across channels.

use core::array::from_fn;

use crate::simd::floats::{Lanes, MOST_LANES, Vector};
use crate::simd::format::Format;
use crate::view::{AnyMatrix, AnyMatrixMut, Code};

/// The sums among which the values of a long sum take turns.
pub const PARTIAL_SUMS: usize = 16;

/// The channels whose long sums are taken together.
pub const LONG_SUM_CHANNELS: usize = 4 * MOST_LANES;

/// The partial sums of some channels.
pub type PartialSums = [[f32; LONG_SUM_CHANNELS]; PARTIAL_SUMS];

type AddToPartialSums = unsafe fn(AnyMatrix<'_>, Code, &mut PartialSums, usize);

/// The pooling kernels of one back end, for each storage.
#[derive(Debug)]
pub struct Pool {
    pub(crate) maximum: [unsafe fn(&Window); 3],
    pub(crate) average: [unsafe fn(&Window); 3],
    pub(crate) add_to_partial_sums: [AddToPartialSums; 3],
}

/// How a window becomes one value. A zero result is `+0`, and an int8 result saturates.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    /// The largest value, or NaN if there is one.
    Maximum,
    /// The sum from `+0`, across, then down and then through the depth, divided once.
    Average {
        /// For bytes it must be positive, and the result is exact if it is at most 16,384.
        divisor: f32,
        /// For bytes, the sum from which ties are rounded away. Without one they go to even.
        ties_away_from: Option<f32>,
    },
}

pub(crate) struct Window {
    first: *const (),
    size: [usize; 3],
    /// Elements from a pixel to the next one in depth, down, and across.
    strides: [usize; 3],
    channels: usize,
    divisor: f32,
    ties_away_from: Option<f32>,
    code: Code,
    output: *mut (),
}

impl Pool {
    /// Reduces a window that starts at the first row of `pixels` to the one row of `output`. It has
    /// `size` pixels in depth, down and across, which lie `steps` rows apart. Only bytes have a
    /// `code`.
    #[inline]
    pub fn run(
        &self,
        reduction: Reduction,
        (pixels, code): (AnyMatrix<'_>, Code),
        size: [usize; 3],
        steps: [usize; 3],
        output: AnyMatrixMut<'_>,
    ) {
        let reach = |axis: usize| size[axis].saturating_sub(1).saturating_mul(steps[axis]);
        let last = reach(0).saturating_add(reach(1)).saturating_add(reach(2));
        assert!(size.contains(&0) || last < pixels.rows());
        assert!(output.rows() == 1 && output.columns() == pixels.columns());
        assert!(output.element() == pixels.element());
        let (kernels, divisor, ties_away_from) = match reduction {
            Reduction::Maximum => (&self.maximum, 1.0, None),
            Reduction::Average { divisor, ties_away_from } => {
                (&self.average, divisor, ties_away_from)
            }
        };
        let window = Window {
            first: pixels.bytes().as_ptr().cast(),
            size,
            strides: steps.map(|step| step.wrapping_mul(pixels.stride())),
            channels: pixels.columns(),
            divisor,
            ties_away_from,
            code,
            output: output.bytes().as_mut_ptr().cast(),
        };
        // SAFETY: owning `self` proves the CPU's features, and the window lies inside `pixels`.
        unsafe { kernels[pixels.element().storage() as usize](&window) }
    }

    /// Adds row `r` of `pixels` to partial sum `(first + r) % PARTIAL_SUMS`.
    #[inline]
    pub fn add_to_partial_sums(
        &self,
        (pixels, code): (AnyMatrix<'_>, Code),
        sums: &mut PartialSums,
        first: usize,
    ) {
        assert!(pixels.columns() <= LONG_SUM_CHANNELS);
        let kernel = self.add_to_partial_sums[pixels.element().storage() as usize];
        // SAFETY: owning `self` proves the CPU's features, and the kernel is for these pixels.
        unsafe { kernel(pixels, code, sums, first) }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `pixels` must be of `F` and no wider than the sums.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn add_to_partial_sums<V: Vector, F: Format>(
    pixels: AnyMatrix<'_>,
    code: Code,
    sums: &mut PartialSums,
    first: usize,
) {
    let (channels, pixels) = (pixels.columns(), pixels.bytes());
    for row in 0..pixels.rows() {
        let values = pixels.row(row).as_ptr().cast::<F::Element>();
        let sums = sums[first.wrapping_add(row) % PARTIAL_SUMS].as_mut_ptr();
        for channel in (0..channels).step_by(V::LANES) {
            let left = channels - channel;
            let lanes = if left < V::LANES { Lanes::First(left) } else { Lanes::All };
            // SAFETY: the row has those lanes, and the sums have whole vectors.
            unsafe {
                let value = F::load(values.add(channel), lanes, code);
                V::load(sums.add(channel)).add(value).store(sums.add(channel));
            }
        }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `window` must come from [`Pool::run`] for `F`.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn reduce<V: Vector, F: Format, const AVERAGE: bool>(window: &Window) {
    let Some(last) = window.channels.checked_sub(V::LANES) else {
        // SAFETY: passed on to the caller.
        unsafe { reduce_vectors::<V, F, AVERAGE, 1>(window, [0], Lanes::First(window.channels)) };
        return;
    };
    let mut channel = 0;
    while channel < window.channels {
        // Vectors past the end step back, and compute some channels again.
        let at = |vector: usize| (channel + vector * V::LANES).min(last);
        // SAFETY: every vector lies within the window's channels.
        channel += V::LANES
            * unsafe {
                // Each vector is one chain of operations, so several hide each other's latency.
                match (window.channels - channel).div_ceil(V::LANES) {
                    7.. => reduce_vectors::<V, F, AVERAGE, 8>(window, from_fn(at), Lanes::All),
                    3.. => reduce_vectors::<V, F, AVERAGE, 4>(window, from_fn(at), Lanes::All),
                    _ => reduce_vectors::<V, F, AVERAGE, 1>(window, from_fn(at), Lanes::All),
                }
            };
    }
}

/// Reduces the vectors that start at `channels`, and returns how many they are.
#[cfg_attr(optimized, inline(always))]
unsafe fn reduce_vectors<V: Vector, F: Format, const AVERAGE: bool, const VECTORS: usize>(
    window: &Window,
    channels: [usize; VECTORS],
    lanes: Lanes,
) -> usize {
    let (first, output) = (window.first.cast::<F::Element>(), window.output.cast::<F::Element>());
    let Code { flip, zero } = window.code;
    // SAFETY: the caller has these channels in every pixel of the window and in the output.
    unsafe {
        let mut results = [V::splat(if AVERAGE { 0.0 } else { f32::NEG_INFINITY }); VECTORS];
        let [deep, down, across] = window.strides;
        for z in 0..window.size[0] {
            for y in 0..window.size[1] {
                for x in 0..window.size[2] {
                    let pixel = first.add(z * deep + y * down + x * across);
                    for v in 0..VECTORS {
                        let value = F::load(pixel.add(channels[v]), lanes, window.code);
                        results[v] =
                            if AVERAGE { results[v].add(value) } else { results[v].maximum(value) };
                    }
                }
            }
        }
        for v in 0..VECTORS {
            let mut result = results[v];
            if let (true, Some(origin)) = (AVERAGE && F::SCALED, window.ties_away_from) {
                // Sums are integers, so a quarter breaks a tie and moves no other across one.
                let side = result.sub(V::splat(origin));
                result = result.add(side.at_least(V::splat(-0.25)).at_most(V::splat(0.25)));
            }
            if AVERAGE {
                result = result.div(V::splat(window.divisor));
            }
            if F::SCALED {
                let (low, high) = (-f32::from(zero), f32::from(u8::MAX - zero));
                result = result.at_least(V::splat(low)).at_most(V::splat(high));
            }
            F::store(result, output.add(channels[v]), lanes, zero ^ flip);
        }
    }
    VECTORS
}
