//! What layers of `i16` need besides the GEMM on pairs. These are plain loops, which compile to the
//! entry point's vectors.

use crate::view::{Matrix, MatrixMut};

/// The int16 kernels of one back end.
#[derive(Debug)]
pub struct Int16 {
    pub(crate) depthwise: unsafe fn(Windows<'_>, MatrixMut<'_, i32>),
    pub(crate) carry: unsafe fn(MatrixMut<'_, i32>, &[i32], MatrixMut<'_, i64>),
    pub(crate) requantize: unsafe fn(Matrix<'_, i32>, Rescaling<'_>, MatrixMut<'_, i16>),
}

/// A row of depthwise windows that meet no padding. Distances are in elements.
#[derive(Clone, Copy, Debug)]
pub struct Windows<'a> {
    /// From the first channel that is wanted on.
    pub inputs: &'a [i16],
    /// Where each tap meets the inputs in the first window.
    pub taps: &'a [usize],
    /// The distance between neighbouring windows.
    pub step: usize,
    /// A row for each tap, and a column for each channel.
    pub weights: Matrix<'a, i16>,
}

/// How sums become `i16`: `clamp((total + sum * multiplier) >> shift)`, in wrapping 64-bit arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct Rescaling<'a> {
    /// One for each sum.
    pub totals: Matrix<'a, i64>,
    /// One for each column.
    pub multipliers: &'a [i32],
    /// Likewise.
    pub shifts: &'a [u32],
    /// The lowest and the highest result.
    pub clamp: [i16; 2],
}

impl Int16 {
    /// Writes a row of sums for each window. They wrap around.
    #[inline]
    pub fn depthwise(&self, windows: Windows<'_>, sums: MatrixMut<'_, i32>) {
        assert!(windows.weights.rows() == windows.taps.len());
        // SAFETY: owning `self` proves the CPU's features.
        unsafe { (self.depthwise)(windows, sums) }
    }

    /// Adds each sum, times its column's multiplier, to its total, and clears it.
    #[inline]
    pub fn carry(&self, sums: MatrixMut<'_, i32>, multipliers: &[i32], totals: MatrixMut<'_, i64>) {
        // SAFETY: owning `self` proves the CPU's features.
        unsafe { (self.carry)(sums, multipliers, totals) }
    }

    /// Writes the result of each sum.
    #[inline]
    pub fn requantize(&self, sums: Matrix<'_, i32>, steps: Rescaling<'_>, to: MatrixMut<'_, i16>) {
        // SAFETY: owning `self` proves the CPU's features.
        unsafe { (self.requantize)(sums, steps, to) }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn depthwise(windows: Windows<'_>, sums: MatrixMut<'_, i32>) {
    /// The last tile steps back to end with the channels.
    #[cfg_attr(optimized, inline(always))]
    fn in_tiles<const CHANNELS: usize>(windows: Windows<'_>, mut sums: MatrixMut<'_, i32>) {
        let (Windows { inputs, taps, step, weights }, columns) = (windows, sums.columns());
        for row in 0..sums.rows() {
            for tile in 0..columns.div_ceil(CHANNELS) {
                let first = (tile * CHANNELS).min(columns - CHANNELS);
                let weights = weights.pick_columns(first..first + CHANNELS);
                let (inputs, mut tile) = (&inputs[row * step + first..], [0_i32; CHANNELS]);
                for (tap, &offset) in taps.iter().enumerate() {
                    let (inputs, weights) = (&inputs[offset..][..CHANNELS], weights.row(tap));
                    for i in 0..CHANNELS {
                        tile[i] =
                            tile[i].wrapping_add(i32::from(inputs[i]) * i32::from(weights[i]));
                    }
                }
                sums.row(row)[first..][..CHANNELS].copy_from_slice(&tile);
            }
        }
    }

    match sums.columns() {
        32.. => in_tiles::<32>(windows, sums),
        8.. => in_tiles::<8>(windows, sums),
        _ => in_tiles::<1>(windows, sums),
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn carry(
    mut sums: MatrixMut<'_, i32>,
    multipliers: &[i32],
    mut totals: MatrixMut<'_, i64>,
) {
    assert!([multipliers.len(), totals.columns()] == [sums.columns(); 2]);
    for row in 0..sums.rows() {
        let (sums, totals) = (sums.row(row), totals.row(row));
        for i in 0..sums.len() {
            totals[i] = totals[i].wrapping_add(i64::from(sums[i]) * i64::from(multipliers[i]));
            sums[i] = 0;
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) fn requantize(
    sums: Matrix<'_, i32>,
    Rescaling { totals, multipliers, shifts, clamp }: Rescaling<'_>,
    mut output: MatrixMut<'_, i16>,
) {
    let [low, high] = clamp.map(i64::from);
    let columns = [totals.columns(), multipliers.len(), shifts.len(), output.columns()];
    assert!(columns.iter().all(|&columns| columns == sums.columns()));
    for row in 0..sums.rows() {
        let (sums, totals, output) = (sums.row(row), totals.row(row), output.row(row));
        for i in 0..sums.len() {
            let total = totals[i].wrapping_add(i64::from(sums[i]) * i64::from(multipliers[i]));
            output[i] = total.wrapping_shr(shifts[i]).max(low).min(high) as i16;
        }
    }
}
