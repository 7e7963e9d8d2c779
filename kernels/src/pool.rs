//! Pooling: one window of pixels reduced to one pixel. Vectors run across channels.

use crate::Matrix;
use crate::vector::{Lanes, Vector};

pub(crate) type Microkernel = unsafe fn(&Window);

/// The pooling kernels of one back end.
#[derive(Debug)]
pub struct Pool {
    pub(crate) maximum: Microkernel,
    pub(crate) average: Microkernel,
}

/// How a window becomes one value. A zero result is `+0`.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    /// The largest value, or NaN if there is one.
    Maximum,
    /// The sum from `+0`, across and then down, divided by this.
    Average(f32),
}

pub(crate) struct Window {
    first: *const f32,
    size: [usize; 2],
    /// Elements from a pixel to the next one down, and across.
    strides: [usize; 2],
    channels: usize,
    divisor: f32,
    output: *mut f32,
}

impl Pool {
    /// Reduces a window that starts at the first row of `pixels`. It has `size` pixels down and
    /// across, which lie `steps` rows apart.
    #[inline]
    pub fn run(
        &self,
        reduction: Reduction,
        pixels: Matrix<'_, f32>,
        size: [usize; 2],
        steps: [usize; 2],
        output: &mut [f32],
    ) {
        let reach = |axis: usize| size[axis].saturating_sub(1).saturating_mul(steps[axis]);
        assert!(size.contains(&0) || reach(0).saturating_add(reach(1)) < pixels.rows());
        assert!(output.len() == pixels.columns());
        let (kernel, divisor) = match reduction {
            Reduction::Maximum => (self.maximum, 1.0),
            Reduction::Average(divisor) => (self.average, divisor),
        };
        let strides = steps.map(|step| step.wrapping_mul(pixels.stride()));
        let (first, channels) = (pixels.as_ptr(), output.len());
        let window =
            Window { first, size, strides, channels, divisor, output: output.as_mut_ptr() };
        // SAFETY: owning `self` proves the CPU's features, and the window lies inside `pixels`.
        unsafe { kernel(&window) }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `window` must come from [`Pool::run`].
#[inline(always)]
pub(crate) unsafe fn reduce<V: Vector, const AVERAGE: bool>(window: &Window) {
    /// Enough independent chains to hide the latency of an addition.
    const WIDE: usize = 8;
    let mut channel = 0;
    // SAFETY: each call stays within the window's channels.
    unsafe {
        while channel + WIDE * V::LANES <= window.channels {
            reduce_vectors::<V, AVERAGE, WIDE>(window, channel, Lanes::All);
            channel += WIDE * V::LANES;
        }
        while channel + V::LANES <= window.channels {
            reduce_vectors::<V, AVERAGE, 1>(window, channel, Lanes::All);
            channel += V::LANES;
        }
        if channel < window.channels {
            reduce_vectors::<V, AVERAGE, 1>(
                window,
                channel,
                Lanes::First(window.channels - channel),
            );
        }
    }
}

#[inline(always)]
unsafe fn reduce_vectors<V: Vector, const AVERAGE: bool, const VECTORS: usize>(
    window: &Window,
    channel: usize,
    lanes: Lanes,
) {
    // SAFETY: the caller has these channels in every pixel of the window and in the output.
    unsafe {
        let mut results = [V::splat(if AVERAGE { 0.0 } else { f32::NEG_INFINITY }); VECTORS];
        for y in 0..window.size[0] {
            for x in 0..window.size[1] {
                let pixel =
                    window.first.add(y * window.strides[0] + x * window.strides[1] + channel);
                for v in 0..VECTORS {
                    let value = lanes.load(pixel.add(v * V::LANES));
                    results[v] =
                        if AVERAGE { results[v].add(value) } else { results[v].maximum(value) };
                }
            }
        }
        for v in 0..VECTORS {
            let result =
                if AVERAGE { results[v].div(V::splat(window.divisor)) } else { results[v] };
            lanes.store(result.add(V::splat(0.0)), window.output.add(channel + v * V::LANES));
        }
    }
}
