//! Conversions from and to bytes, mostly as plain loops that compile to the entry point's vectors.

use super::{Multipliers, Requantization, SumScaling};
use crate::simd::floats::{Lanes, ROUNDER, Vector};
use crate::simd::quantized::{PACKED, ScaledCode};
use crate::simd::several::{Formula, Several};
use crate::view::{Code, Matrix, MatrixMut};

/// A type that bytes widen to.
pub(crate) trait Widened: Copy {
    fn from_byte(byte: u8, code: Code) -> Self;
}

impl Widened for u8 {
    /// A code flips no bit but the top one, and modulo 256 that is an addition.
    #[cfg_attr(optimized, inline(always))]
    fn from_byte(byte: u8, Code { flip, zero }: Code) -> Self {
        byte.wrapping_add(flip.wrapping_sub(zero))
    }
}

impl Widened for i16 {
    #[cfg_attr(optimized, inline(always))]
    fn from_byte(byte: u8, Code { flip, zero }: Code) -> Self {
        Self::from(byte ^ flip) - Self::from(zero)
    }
}

impl Widened for f32 {
    #[cfg_attr(optimized, inline(always))]
    fn from_byte(byte: u8, Code { flip, zero }: Code) -> Self {
        (i32::from(byte ^ flip) - i32::from(zero)) as Self
    }
}

/// In chunks of a fixed size. The last steps back to end with the row.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn widen<T: Widened>(source: Matrix<'_, u8>, code: Code, target: MatrixMut<'_, T>) {
    #[cfg_attr(optimized, inline(always))]
    fn convert<T: Widened, const CHUNK: usize>(
        bytes: [u8; CHUNK],
        code: Code,
        to: &mut [T; CHUNK],
    ) {
        for i in 0..CHUNK {
            to[i] = T::from_byte(bytes[i], code);
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn in_chunks<T: Widened, const CHUNK: usize>(
        source: Matrix<'_, u8>,
        code: Code,
        mut target: MatrixMut<'_, T>,
    ) {
        for row in 0..source.rows() {
            let (source, target) = (source.row(row), target.row(row));
            let (chunks, rest) = source.as_chunks();
            for (bytes, target) in chunks.iter().zip(target.as_chunks_mut::<CHUNK>().0) {
                convert(*bytes, code, target);
            }
            if let (false, Some(bytes), Some(target)) =
                (rest.is_empty(), source.last_chunk(), target.last_chunk_mut::<CHUNK>())
            {
                convert(*bytes, code, target);
            }
        }
    }

    assert!(source.rows() == target.rows() && source.columns() == target.columns());
    let (source, target) = source.joined_with(target);
    match source.columns() {
        64.. => in_chunks::<T, 64>(source, code, target),
        16.. => in_chunks::<T, 16>(source, code, target),
        4.. => in_chunks::<T, 4>(source, code, target),
        3 => in_chunks::<T, 3>(source, code, target),
        _ => in_chunks::<T, 1>(source, code, target),
    }
}

/// A loop for each size of pixel, which can compile to vectors.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn pixels_to_words(source: &[u8], channels: usize, code: Code, target: &mut [u32]) {
    #[cfg_attr(optimized, inline(always))]
    fn of_size<const CHANNELS: usize>(source: &[u8], code: Code, target: &mut [u32]) {
        for (word, pixel) in target.iter_mut().zip(source.as_chunks::<CHANNELS>().0) {
            let mut bytes = [0; 4];
            for channel in 0..CHANNELS {
                bytes[channel] = u8::from_byte(pixel[channel], code);
            }
            *word = u32::from_ne_bytes(bytes);
        }
    }

    match channels {
        1 => of_size::<1>(source, code, target),
        2 => of_size::<2>(source, code, target),
        _ => of_size::<3>(source, code, target),
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn requantize(sums: &[i32], steps: Requantization<'_>, output: &mut [u8]) {
    let Requantization { multipliers, clamp: [low, high], zero_point } = steps;
    let byte = |level: i32| (level.max(low).min(high) as u8).wrapping_add(zero_point);
    match multipliers {
        Multipliers::FixedPoint(fractions, shifts) => {
            assert!([fractions.len(), shifts.len(), output.len()] == [sums.len(); 3]);
            for i in 0..sums.len() {
                output[i] = byte(times_fixed_point(sums[i], fractions[i], shifts[i]));
            }
        }
        Multipliers::F64(factors) => {
            assert!([factors.len(), output.len()] == [sums.len(); 2]);
            for i in 0..sums.len() {
                // A whole half would also carry the number just below a half up to 1.
                let product = f64::from(sums[i]) * factors[i];
                output[i] = byte((product + 0.5_f64.next_down().copysign(product)) as i32);
            }
        }
    }
}

/// A doubling high multiply that rounds ties upwards, then a right shift that rounds them away from
/// zero. Where TensorFlow Lite's left shift would overflow, this one saturates.
#[cfg_attr(optimized, inline(always))]
fn times_fixed_point(sum: i32, fraction: i32, shift: i32) -> i32 {
    let (left, right) = (shift.clamp(0, 31), -shift.clamp(-31, 0));
    let shifted = (i64::from(sum) << left).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let product = ((i64::from(shifted) * i64::from(fraction) + (1 << 30)) >> 31) as i32;
    let mask = ((1_u32 << right) - 1).cast_signed();
    let rounds_up = product & mask > (mask >> 1) + i32::from(product < 0);
    (product >> right).wrapping_add(rounds_up.into())
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn scale_sums(mut sums: MatrixMut<'_, f32>, steps: SumScaling<'_>) {
    let SumScaling { scales, biases, clamp: [low, high] } = steps;
    for row in 0..sums.rows() {
        for ((sum, scale), bias) in sums.row(row).iter_mut().zip(scales).zip(biases) {
            *sum = (sum.to_bits().cast_signed() as f32 * scale + bias).clamp(low, high) + 0.0;
        }
    }
}

/// Some values, with 0 for each NaN.
struct WithoutNans(*const f32);

impl<V: Vector> Formula<V> for WithoutNans {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        let x = unsafe { Several::load(self.0.add(index), lanes) };
        x.if_equal(x, x, 0.0)
    }
}

/// # Safety
/// The CPU must have `V`'s features.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn quantize<V: Vector>(input: &[f32], scale: f32, code: Code, output: &mut [u8]) {
    let (scaled, step) = (ScaledCode { scale, code }, PACKED * V::LANES);
    let whole = if V::STAYS_SMALL { 0 } else { input.len().min(output.len()) / step * step };
    // SAFETY: the caller vouches for the CPU, and both slices have these elements.
    unsafe { scaled.write::<V>(&mut WithoutNans(input.as_ptr()), output.as_mut_ptr(), whole) };
    let (Code { flip, zero }, [low, high]) = (code, scaled.bounds());
    for (byte, value) in output[whole..].iter_mut().zip(&input[whole..]) {
        let steps = value / scale;
        let steps = if steps.is_nan() { 0.0 } else { steps }.clamp(low, high);
        *byte = ((steps + ROUNDER).to_bits() as u8).wrapping_add(zero) ^ flip;
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn dequantize(input: &[u8], scale: f32, Code { flip, zero }: Code, output: &mut [f32]) {
    for (value, byte) in output.iter_mut().zip(input) {
        *value = (i32::from(byte ^ flip) - i32::from(zero)) as f32 * scale;
    }
}
