//! Pooling: one window of pixels reduced to one pixel. Vectors run across channels.

use bytemuck::Pod;

use crate::Matrix;
use crate::format::{Code, Format};
use crate::vector::{Lanes, Vector};

pub(crate) type Microkernel = unsafe fn(&Window);

/// The pooling kernels of one back end, for f32, f16 and int8.
#[derive(Debug)]
pub struct Pool {
    pub(crate) maximum: [Microkernel; 3],
    pub(crate) average: [Microkernel; 3],
}

/// How a window becomes one value. A zero result is `+0`, and an int8 result saturates.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    /// The largest value, or NaN if there is one.
    Maximum,
    /// The sum from `+0`, across and then down, divided by this. For int8 it must be positive.
    Average(f32),
}

pub(crate) struct Window {
    first: *const (),
    size: [usize; 2],
    /// Elements from a pixel to the next one down, and across.
    strides: [usize; 2],
    channels: usize,
    divisor: f32,
    code: Code,
    output: *mut (),
}

impl Pool {
    /// Reduces a window that starts at the first row of `pixels`. It has `size` pixels down and
    /// across, which lie `steps` rows apart. The size of `T` tells the format, and only int8 has a
    /// `code`.
    #[inline]
    pub fn run<T: Pod>(
        &self,
        reduction: Reduction,
        pixels: Matrix<'_, T>,
        code: Code,
        size: [usize; 2],
        steps: [usize; 2],
        output: &mut [T],
    ) {
        let reach = |axis: usize| size[axis].saturating_sub(1).saturating_mul(steps[axis]);
        assert!(size.contains(&0) || reach(0).saturating_add(reach(1)) < pixels.rows());
        assert!(output.len() == pixels.columns());
        let format = match (size_of::<T>(), align_of::<T>()) {
            (4, 4) => 0,
            (2, 2) => 1,
            (1, 1) => 2,
            _ => panic!("no format has such elements"),
        };
        let (kernel, divisor) = match reduction {
            Reduction::Maximum => (self.maximum[format], 1.0),
            Reduction::Average(divisor) => (self.average[format], divisor),
        };
        let strides = steps.map(|step| step.wrapping_mul(pixels.stride()));
        let (first, channels) = (pixels.as_ptr().cast(), output.len());
        let window = Window {
            first,
            size,
            strides,
            channels,
            divisor,
            code,
            output: output.as_mut_ptr().cast(),
        };
        // SAFETY: owning `self` proves the CPU's features, and the window lies inside `pixels`.
        unsafe { kernel(&window) }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `window` must come from [`Pool::run`] for `F`.
#[inline(always)]
pub(crate) unsafe fn reduce<V: Vector, F: Format, const AVERAGE: bool>(window: &Window) {
    /// Enough independent chains to hide the latency of an addition.
    const WIDE: usize = 8;
    let mut channel = 0;
    // SAFETY: each call stays within the window's channels.
    unsafe {
        while channel + WIDE * V::LANES <= window.channels {
            reduce_vectors::<V, F, AVERAGE, WIDE>(window, channel, Lanes::All);
            channel += WIDE * V::LANES;
        }
        while channel + V::LANES <= window.channels {
            reduce_vectors::<V, F, AVERAGE, 1>(window, channel, Lanes::All);
            channel += V::LANES;
        }
        if channel < window.channels {
            reduce_vectors::<V, F, AVERAGE, 1>(
                window,
                channel,
                Lanes::First(window.channels - channel),
            );
        }
    }
}

#[inline(always)]
unsafe fn reduce_vectors<V: Vector, F: Format, const AVERAGE: bool, const VECTORS: usize>(
    window: &Window,
    channel: usize,
    lanes: Lanes,
) {
    let (first, output) = (window.first.cast::<F::Element>(), window.output.cast::<F::Element>());
    let Code { flip, zero } = window.code;
    // SAFETY: the caller has these channels in every pixel of the window and in the output.
    unsafe {
        let mut results = [V::splat(if AVERAGE { 0.0 } else { f32::NEG_INFINITY }); VECTORS];
        for y in 0..window.size[0] {
            for x in 0..window.size[1] {
                let pixel = first.add(y * window.strides[0] + x * window.strides[1] + channel);
                for v in 0..VECTORS {
                    let value = F::load(pixel.add(v * V::LANES), lanes, window.code);
                    results[v] =
                        if AVERAGE { results[v].add(value) } else { results[v].maximum(value) };
                }
            }
        }
        for v in 0..VECTORS {
            let mut result =
                if AVERAGE { results[v].div(V::splat(window.divisor)) } else { results[v] };
            if F::SCALED {
                let (low, high) = (-f32::from(zero), f32::from(u8::MAX - zero));
                result = result.at_least(V::splat(low)).at_most(V::splat(high));
            }
            F::store(result, output.add(channel + v * V::LANES), lanes, zero ^ flip);
        }
    }
}
