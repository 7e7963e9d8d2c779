//! Linear and cubic resizing, as plain loops that compile to the entry point's vectors.

use core::slice;

use crate::view::{Matrix, MatrixMut};

/// The most taps of one output along one axis.
pub const MOST_TAPS: usize = 4;

/// The inputs of one output along one axis. They lie within [`MOST_TAPS`] places of each other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taps {
    /// Where they lie.
    pub indices: [usize; MOST_TAPS],
    /// Their factors.
    pub weights: [f32; MOST_TAPS],
}

/// Some outputs along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Axis<'a> {
    /// Those of each output.
    pub taps: &'a [Taps],
    /// How many of each are used: 1, 2 or 4.
    pub count: usize,
    /// The index of the first input that the source has.
    pub first: usize,
}

/// A block of an image. A row has its pixels side by side, and a pixel its channels.
#[derive(Debug)]
pub struct Job<'a> {
    /// The inputs that the taps name.
    pub source: Matrix<'a, f32>,
    /// Down and across.
    pub axes: [Axis<'a>; 2],
    /// The values in a pixel.
    pub channels: usize,
    /// Room for [`MOST_TAPS`] rows of the target.
    pub ring: &'a mut [f32],
    /// The outputs.
    pub target: MatrixMut<'a, f32>,
}

/// The resizing kernel of one back end.
#[derive(Debug)]
pub struct Resample(pub(crate) unsafe fn(Job<'_>));

impl Resample {
    /// Blends each input row across, and then those results down.
    #[inline]
    pub fn run(&self, job: Job<'_>) {
        // SAFETY: owning `self` proves the CPU's features.
        unsafe { (self.0)(job) }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn resample(job: Job<'_>) {
    let Job { source, axes: [down, across], channels, ring, mut target } = job;
    let (len, mut held) = (target.columns(), [usize::MAX; MOST_TAPS]);
    assert!([down.count, across.count].iter().all(|count| [1, 2, 4].contains(count)));
    assert!(across.taps.len().checked_mul(channels) == Some(len) && ring.len() / down.count >= len);
    // The leading pixels whose taps all lie at least so many pixels before the source's end.
    let within = |margin: usize| {
        let pixels = (source.columns() / channels).saturating_sub(margin);
        let is_inside = |index: &usize| index.wrapping_sub(across.first) < pixels;
        across
            .taps
            .iter()
            .take_while(|taps| taps.indices[..across.count].iter().all(is_inside))
            .count()
    };
    assert!(within(0) == across.taps.len());
    let wide = if channels == 3 { within(1).min(across.taps.len() - 1) } else { 0 };

    for (row, taps) in down.taps.iter().enumerate() {
        for &index in &taps.indices[..down.count] {
            let slot = index & (down.count - 1);
            if core::mem::replace(&mut held[slot], index) == index {
                continue;
            }
            let ends = (source.row(index - down.first).as_ptr(), ring[slot * len..].as_mut_ptr());
            // SAFETY: the taps lie within a row of the source, and the ring has a row there.
            unsafe {
                match across.count {
                    1 => blend_across::<1>(ends, across, [channels, wide]),
                    2 => blend_across::<2>(ends, across, [channels, wide]),
                    _ => blend_across::<4>(ends, across, [channels, wide]),
                }
            }
        }
        let rows = taps.indices.map(|index| ring[(index & (down.count - 1)) * len..].as_ptr());
        // SAFETY: each is a row of the ring.
        unsafe {
            match down.count {
                1 => blend::<1>(rows, taps.weights, target.row(row)),
                2 => blend::<2>(rows, taps.weights, target.row(row)),
                _ => blend::<4>(rows, taps.weights, target.row(row)),
            }
        }
    }
}

/// The first `wide` pixels have three channels, and a next pixel on both sides. They are taken as four.
///
/// # Safety
/// The source must have the pixels that the taps name, and the target one for each output.
#[cfg_attr(optimized, inline(always))]
unsafe fn blend_across<const TAPS: usize>(
    (source, target): (*const f32, *mut f32),
    axis: Axis<'_>,
    [channels, wide]: [usize; 2],
) {
    macro_rules! each_pixel {
        ($pixels:expr, $channels:expr, |$inputs:ident, $weights:ident, $target:ident| $body:expr) => {
            for pixel in $pixels {
                // SAFETY: passed on to the caller.
                unsafe {
                    let &Taps { indices, weights: $weights } = axis.taps.get_unchecked(pixel);
                    let (mut $inputs, $target) =
                        ([source; MOST_TAPS], target.add(pixel * $channels));
                    for tap in 0..TAPS {
                        $inputs[tap] = source.add((indices[tap] - axis.first) * $channels);
                    }
                    $body
                }
            }
        };
    }
    each_pixel!(0..wide, 3, |inputs, weights, target| {
        let mut sums = [0.0; 4];
        blend::<TAPS>(inputs, weights, &mut sums);
        target.cast::<[f32; 4]>().write(sums)
    });
    let rest = wide..axis.taps.len();
    match channels {
        1 => each_pixel!(rest, 1, |inputs, weights, target| blend::<TAPS>(
            inputs,
            weights,
            slice::from_raw_parts_mut(target, 1)
        )),
        _ => each_pixel!(rest, channels, |inputs, weights, target| {
            blend::<TAPS>(inputs, weights, slice::from_raw_parts_mut(target, channels))
        }),
    }
}

/// # Safety
/// The first `TAPS` inputs must each have as many values as `target`, and lie apart from it.
#[cfg_attr(optimized, inline(always))]
unsafe fn blend<const TAPS: usize>(
    inputs: [*const f32; MOST_TAPS],
    weights: [f32; MOST_TAPS],
    target: &mut [f32],
) {
    for i in 0..target.len() {
        // SAFETY: passed on to the caller.
        let value = |tap: usize| unsafe { *inputs[tap].add(i) };
        let mut sum = value(0) * weights[0];
        for tap in 1..TAPS {
            sum += value(tap) * weights[tap];
        }
        target[i] = sum;
    }
}
