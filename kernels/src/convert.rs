//! Passes into and out of the 32-bit words that the GEMM kernels work on.

use bytemuck::Pod;

use crate::curve::Curve;
use crate::epilogue::{Sink, Storage};
use crate::format::{Code, F16, F32, Format, Int8};
use crate::vector::{Lanes, MOST_LANES, Vector};
use crate::{Epilogue, Matrix, MatrixMut};

type Finish = unsafe fn(Matrix<'_, f32>, &Sink, Option<Bend>);
type Widen<T> = unsafe fn(Matrix<'_, u8>, Code, MatrixMut<'_, T>);

/// The conversion kernels of one back end.
#[derive(Debug)]
pub struct Convert {
    /// For f32, f16 and int8 outputs.
    pub(crate) finish: [Finish; 3],
    pub(crate) to_bytes: Widen<u8>,
    pub(crate) to_i16: Widen<i16>,
    pub(crate) to_f32: Widen<f32>,
    pub(crate) fixed_point: unsafe fn(&[i32], FixedPoint<'_>, &mut [u8]),
}

/// A curve, between the residual and the clamp.
#[derive(Clone, Copy, Debug)]
pub struct Bend {
    /// The function.
    pub curve: Curve,
    /// For int8, the real value of one level of the output.
    pub output_scale: f32,
}

/// TensorFlow Lite's requantization, with a multiplier and a shift for each column.
#[derive(Clone, Copy, Debug)]
pub struct FixedPoint<'a> {
    /// Fractions of 2^31.
    pub multipliers: &'a [i32],
    /// Powers of two in `-31..=31`.
    pub shifts: &'a [i32],
    /// The lowest and the highest result, less the zero point.
    pub clamp: [i32; 2],
    /// Added last.
    pub zero_point: u8,
}

impl Convert {
    /// Applies `epilogue` to `sums` and stores them as f32, f16 or int8, by the size of `T`. For
    /// int8 the sums hold the bits of i32.
    #[inline]
    pub fn finish<T: Pod>(
        &self,
        sums: Matrix<'_, f32>,
        epilogue: Epilogue<'_, T>,
        bend: Option<Bend>,
        mut output: MatrixMut<'_, T>,
    ) {
        assert!(sums.rows() == output.rows() && sums.columns() == output.columns());
        let (storage, kernel) = match size_of::<T>() {
            4 => (Storage::of::<F32>(), self.finish[0]),
            2 => (Storage::of::<F16>(), self.finish[1]),
            _ => (Storage::of::<Int8>(), self.finish[2]),
        };
        // SAFETY: owning `self` proves the CPU's features. The sink has the kernel's format and the
        // shape of `sums`.
        unsafe { kernel(sums, &Sink::new(storage, &mut output, epilogue), bend) }
    }

    /// Writes what each byte stands for, modulo 256.
    #[inline]
    pub fn to_bytes(&self, source: Matrix<'_, u8>, code: Code, target: MatrixMut<'_, u8>) {
        // SAFETY: owning `self` proves the CPU's features.
        unsafe { (self.to_bytes)(source, code, target) }
    }

    /// Writes what each byte stands for.
    #[inline]
    pub fn to_i16(&self, source: Matrix<'_, u8>, code: Code, target: MatrixMut<'_, i16>) {
        // SAFETY: owning `self` proves the CPU's features.
        unsafe { (self.to_i16)(source, code, target) }
    }

    /// Writes what each byte stands for.
    #[inline]
    pub fn to_f32(&self, source: Matrix<'_, u8>, code: Code, target: MatrixMut<'_, f32>) {
        // SAFETY: owning `self` proves the CPU's features.
        unsafe { (self.to_f32)(source, code, target) }
    }

    /// Requantizes one row.
    #[inline]
    pub fn fixed_point(&self, sums: &[i32], steps: FixedPoint<'_>, output: &mut [u8]) {
        // SAFETY: owning `self` proves the CPU's features.
        unsafe { (self.fixed_point)(sums, steps, output) }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and `sink` must have been made for `F` and the shape of
/// `sums`.
#[inline(always)]
pub(crate) unsafe fn finish<V: Vector, F: Format>(
    sums: Matrix<'_, f32>,
    sink: &Sink,
    bend: Option<Bend>,
) {
    let (mut row, mut sink) = (0, *sink);
    // SAFETY: passed on to the caller, for rows that exist.
    unsafe {
        while const { !V::IS_SOFT } && row + 4 <= sums.rows() && sums.columns() >= V::LANES {
            finish_rows::<V, F, 4>(sums.pick_rows(row, 1, 4), &sink, bend);
            (row, sink) = (row + 4, sink.skip(4));
        }
        for row in row..sums.rows() {
            let sums = sums.pick_rows(row, 1, 1);
            if sums.columns() >= V::LANES {
                finish_rows::<V, F, 1>(sums, &sink, bend);
            } else {
                finish_vector::<V, F, 1>(sums, &sink, bend, 0, Lanes::First(sums.columns()));
            }
            sink = sink.skip(1);
        }
    }
}

/// For rows of a vector or more. The last vector steps back to end with them.
#[inline(always)]
unsafe fn finish_rows<V: Vector, F: Format, const ROWS: usize>(
    sums: Matrix<'_, f32>,
    sink: &Sink,
    bend: Option<Bend>,
) {
    for vector in 0..sums.columns().div_ceil(V::LANES) {
        let column = (vector * V::LANES).min(sums.columns() - V::LANES);
        // SAFETY: the vector lies within the rows.
        unsafe { finish_vector::<V, F, ROWS>(sums, sink, bend, column, Lanes::All) };
    }
}

#[inline(always)]
unsafe fn finish_vector<V: Vector, F: Format, const ROWS: usize>(
    sums: Matrix<'_, f32>,
    sink: &Sink,
    bend: Option<Bend>,
    column: usize,
    lanes: Lanes,
) {
    // SAFETY: the caller has these elements in the sums and in the sink.
    unsafe {
        let mut tile = [[V::splat(0.0)]; ROWS];
        for row in 0..ROWS {
            let sums = sums.as_ptr().add(row * sums.stride() + column);
            tile[row][0] = match F::SCALED {
                true => V::load_i32(lanes.padded(sums.cast(), &mut [0; MOST_LANES])),
                false => lanes.load(sums),
            };
        }
        sink.combine::<V, F, ROWS, 1>(&mut tile, [column], lanes);
        if let Some(Bend { curve, output_scale }) = bend {
            let (scale, mut values) = (V::splat(output_scale), [tile[0][0]; ROWS]);
            for row in 0..ROWS {
                let [value] = tile[row];
                // A slope of 0 would turn minus infinity into a NaN, which no byte stands for.
                values[row] =
                    if F::SCALED { value.mul(scale).at_least(V::splat(f32::MIN)) } else { value };
            }
            curve.apply(&mut values);
            for row in 0..ROWS {
                tile[row][0] = if F::SCALED { values[row].div(scale) } else { values[row] };
            }
        }
        sink.emit::<V, F, ROWS, 1>(tile, [column], lanes);
    }
}

/// A type that bytes widen to.
pub(crate) trait Widened: Copy {
    fn from_difference(value: u8, zero: u8) -> Self;
}

impl Widened for u8 {
    #[inline(always)]
    fn from_difference(value: u8, zero: u8) -> Self {
        value.wrapping_sub(zero)
    }
}

impl Widened for i16 {
    #[inline(always)]
    fn from_difference(value: u8, zero: u8) -> Self {
        Self::from(value) - Self::from(zero)
    }
}

impl Widened for f32 {
    #[inline(always)]
    fn from_difference(value: u8, zero: u8) -> Self {
        (i32::from(value) - i32::from(zero)) as Self
    }
}

/// Plain loops over chunks of a fixed size, which compile to the entry point's vectors.
#[inline(always)]
pub(crate) fn widen<T: Widened>(source: Matrix<'_, u8>, code: Code, target: MatrixMut<'_, T>) {
    #[inline(always)]
    fn in_chunks<T: Widened, const CHUNK: usize>(
        source: Matrix<'_, u8>,
        code: Code,
        mut target: MatrixMut<'_, T>,
    ) {
        let convert = |bytes: &[u8; CHUNK], target: &mut [T; CHUNK]| {
            let bytes = *bytes;
            for i in 0..CHUNK {
                target[i] = T::from_difference(bytes[i] ^ code.flip, code.zero);
            }
        };
        for row in 0..source.rows() {
            let (source, target) = (source.row(row), target.row(row));
            let (chunks, rest) = source.as_chunks();
            chunks
                .iter()
                .zip(target.as_chunks_mut().0)
                .for_each(|(bytes, target)| convert(bytes, target));
            if let (false, Some(bytes), Some(target)) =
                (rest.is_empty(), source.last_chunk(), target.last_chunk_mut())
            {
                convert(bytes, target);
            }
        }
    }

    assert!(source.rows() == target.rows() && source.columns() == target.columns());
    let (source, target) = source.joined_with(target);
    match source.columns() {
        16.. => in_chunks::<T, 16>(source, code, target),
        4.. => in_chunks::<T, 4>(source, code, target),
        3 => in_chunks::<T, 3>(source, code, target),
        _ => in_chunks::<T, 1>(source, code, target),
    }
}

/// A doubling high multiply that rounds ties upwards, then a right shift that rounds them away from
/// zero. Where TensorFlow Lite's left shift would overflow, this one saturates.
#[inline(always)]
pub(crate) fn fixed_point(sums: &[i32], steps: FixedPoint<'_>, output: &mut [u8]) {
    let FixedPoint { multipliers, shifts, clamp: [low, high], zero_point } = steps;
    assert!([multipliers.len(), shifts.len(), output.len()] == [sums.len(); 3]);
    for i in 0..sums.len() {
        let (left, right) = (shifts[i].clamp(0, 31), -shifts[i].clamp(-31, 0));
        let shifted = (i64::from(sums[i]) << left).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        let product = ((i64::from(shifted) * i64::from(multipliers[i]) + (1 << 30)) >> 31) as i32;
        let mask = ((1_u32 << right) - 1).cast_signed();
        let rounds_up = product & mask > (mask >> 1) + i32::from(product < 0);
        let result = (product >> right).wrapping_add(rounds_up.into());
        output[i] = (result.max(low).min(high) as u8).wrapping_add(zero_point);
    }
}
