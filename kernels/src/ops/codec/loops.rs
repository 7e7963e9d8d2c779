//! Each codec's loop, once for all vectors. What does not fill a vector goes through the same loop
//! with one lane.
//!
//! # Safety
//! The CPU must have the features of `V`, and the slices must fit each other as the method of the
//! same name on [`Codecs`](super::Codecs) asserts.

use super::{CodecVector, Extremes, Levels};
use crate::simd::floats::MOST_LANES;

/// A scan reads this many parts of its array side by side. That hides the latency of a comparison,
/// and one core draws more from memory over several streams than over one. No other count was
/// recorded.
const CHAINS: usize = 4;

/// The whole vectors of `source` and `target`, each with the index of its first element.
#[cfg_attr(optimized, inline(always))]
fn vectors<V: CodecVector, S, T>(
    source: &[S],
    target: &mut [T],
) -> impl Iterator<Item = (usize, *const S, *mut T)> {
    let (len, source, target) =
        (source.len().min(target.len()), source.as_ptr(), target.as_mut_ptr());
    let starts = (0..len / V::LANES).map(|vector| vector * V::LANES);
    starts.map(move |start| (start, source.wrapping_add(start), target.wrapping_add(start)))
}

#[cfg_attr(optimized, inline(always))]
fn lanes<V: CodecVector>(vector: V) -> impl Iterator<Item = f32> {
    const { assert!(V::LANES <= MOST_LANES) };
    let mut lanes = [0.0; MOST_LANES];
    // SAFETY: the vector proves the CPU's features, and the array is long enough.
    unsafe { vector.store(lanes.as_mut_ptr()) };
    lanes.into_iter().take(V::LANES)
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn scan<V: CodecVector>(values: &[f32]) -> Extremes {
    let each = values.len() / (CHAINS * V::LANES);
    let (mut min, mut max, mut nan) = (f32::INFINITY, f32::NEG_INFINITY, false);
    // SAFETY: the caller vouches for the CPU, and each chain has `each` vectors to itself.
    unsafe {
        let (mut lows, mut highs) = ([V::splat(min); CHAINS], [V::splat(max); CHAINS]);
        let mut nans = [V::splat(0.0); CHAINS];
        for vector in 0..each {
            for chain in 0..CHAINS {
                let value = V::load(values.as_ptr().add((chain * each + vector) * V::LANES));
                lows[chain] = value.lesser_or(lows[chain]);
                highs[chain] = value.greater_or(highs[chain]);
                nans[chain] = value.nan_if_either(nans[chain]);
            }
        }
        for chain in 0..CHAINS {
            min = lanes(lows[chain]).fold(min, f32::lesser_or);
            max = lanes(highs[chain]).fold(max, f32::greater_or);
            nan |= lanes(nans[chain]).any(f32::is_nan);
        }
    }
    for &value in &values[each * CHAINS * V::LANES..] {
        (min, max, nan) = (value.lesser_or(min), value.greater_or(max), nan | value.is_nan());
    }
    // Which zero came first depends on the lane count. Adding +0 makes either one +0.
    Extremes { min: min + 0.0, max: max + 0.0, nan }
}

/// Divides, as the format does: a reciprocal would change some bytes.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn encode_u8<V: CodecVector>(
    values: &[f32],
    levels: Levels,
    offset: f32,
    codes: &mut [u8],
) -> bool {
    // SAFETY: the caller vouches for the CPU, and each step gets one vector of both slices.
    unsafe {
        let (min, span, shift) = (V::splat(levels.min), V::splat(levels.span), V::splat(offset));
        let (zero, top) = (V::splat(0.0), V::splat(255.0));
        let mut nans = zero;
        for (_, value, code) in vectors::<V, _, _>(values, codes) {
            let value = V::load(value);
            nans = value.nan_if_either(nans);
            // A span of 0 gives 0/0, which `greater_or` turns into code 0.
            let level = top.mul(value.sub(min).div(span)).add(shift);
            level.greater_or(zero).lesser_or(top).store_u8(code);
        }
        let done = values.len() / V::LANES * V::LANES;
        lanes(nans).any(f32::is_nan)
            | (V::LANES > 1
                && encode_u8::<f32>(&values[done..], levels, offset, &mut codes[done..]))
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn decode_u8<V: CodecVector>(codes: &[u8], levels: Levels, values: &mut [f32]) {
    // SAFETY: the caller vouches for the CPU, and each step gets one vector of both slices.
    unsafe {
        let (min, span, top) = (V::splat(levels.min), V::splat(levels.span), V::splat(255.0));
        for (_, code, value) in vectors::<V, _, _>(codes, values) {
            V::load_u8(code).div(top).mul(span).add(min).store(value);
        }
        let done = codes.len() / V::LANES * V::LANES;
        if V::LANES > 1 {
            decode_u8::<f32>(&codes[done..], levels, &mut values[done..]);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn raise_peaks<V: CodecVector>(values: &[f32], peaks: &mut [f32]) -> bool {
    // SAFETY: the caller vouches for the CPU, and each step gets one vector of both slices.
    unsafe {
        let mut nans = V::splat(0.0);
        for (_, value, peak) in vectors::<V, _, _>(values, peaks) {
            let value = V::load(value);
            nans = value.nan_if_either(nans);
            value.abs().greater_or(V::load(peak)).store(peak);
        }
        let done = values.len() / V::LANES * V::LANES;
        lanes(nans).any(f32::is_nan)
            | (V::LANES > 1 && raise_peaks::<f32>(&values[done..], &mut peaks[done..]))
    }
}

/// The scales of the vector at `start`, from a slice that has one scale or one for each element.
#[cfg_attr(optimized, inline(always))]
unsafe fn scales_at<V: CodecVector>(scales: &[f32], start: usize) -> V {
    // SAFETY: the caller vouches for the CPU, and for a vector at `start` in the longer kind.
    unsafe {
        if let [scale] = scales { V::splat(*scale) } else { V::load(scales.as_ptr().add(start)) }
    }
}

#[cfg_attr(optimized, inline(always))]
fn scales_from(scales: &[f32], start: usize) -> &[f32] {
    if scales.len() == 1 { scales } else { &scales[start..] }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn encode_i8<V: CodecVector>(values: &[f32], scales: &[f32], codes: &mut [i8]) {
    // SAFETY: the caller vouches for the CPU and the scales, and each step gets one vector.
    unsafe {
        let (bottom, top) = (V::splat(-127.0), V::splat(127.0));
        for (start, value, code) in vectors::<V, _, _>(values, codes) {
            let level = V::load(value).div(scales_at(scales, start));
            level.greater_or(bottom).lesser_or(top).store_i8(code);
        }
        let done = values.len() / V::LANES * V::LANES;
        if V::LANES > 1 {
            encode_i8::<f32>(&values[done..], scales_from(scales, done), &mut codes[done..]);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn decode_i8<V: CodecVector>(codes: &[i8], scales: &[f32], values: &mut [f32]) {
    // SAFETY: the caller vouches for the CPU and the scales, and each step gets one vector.
    unsafe {
        for (start, code, value) in vectors::<V, _, _>(codes, values) {
            V::load_i8(code).mul(scales_at(scales, start)).store(value);
        }
        let done = codes.len() / V::LANES * V::LANES;
        if V::LANES > 1 {
            decode_i8::<f32>(&codes[done..], scales_from(scales, done), &mut values[done..]);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn encode_f16<V: CodecVector>(values: &[f32], codes: &mut [u16]) {
    // SAFETY: the caller vouches for the CPU, and each step gets one vector of both slices.
    unsafe {
        for (_, value, code) in vectors::<V, _, _>(values, codes) {
            V::load(value).store_f16(code);
        }
        let done = values.len() / V::LANES * V::LANES;
        if V::LANES > 1 {
            encode_f16::<f32>(&values[done..], &mut codes[done..]);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn decode_f16<V: CodecVector>(codes: &[u16], values: &mut [f32]) {
    // SAFETY: the caller vouches for the CPU, and each step gets one vector of both slices.
    unsafe {
        for (_, code, value) in vectors::<V, _, _>(codes, values) {
            V::load_f16(code).store(value);
        }
        let done = codes.len() / V::LANES * V::LANES;
        if V::LANES > 1 {
            decode_f16::<f32>(&codes[done..], &mut values[done..]);
        }
    }
}
