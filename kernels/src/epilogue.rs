//! What happens to a finished sum on its way to the output.

use core::ops::Range;
use core::ptr;

use crate::schedule::opaque;
use crate::vector::{Lanes, Vector};
use crate::{Matrix, MatrixMut};

/// The steps after the sum, in the order in which they apply. Last, `-0` becomes `+0`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// Added element by element. It has the output's shape.
    pub residual: Option<Matrix<'a, f32>>,
    /// The lowest and the highest result.
    pub clamp: Option<[f32; 2]>,
}

impl Epilogue<'_> {
    /// The epilogue of a rectangle of the output.
    #[inline]
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { residual: self.residual.map(|residual| residual.block(rows, columns)), ..self }
    }
}

/// An output and its epilogue, as a microkernel sees them. A stride may be a wrapped negative one.
#[derive(Clone, Copy)]
pub(crate) struct Sink {
    output: *mut f32,
    output_stride: usize,
    /// Null if there is none.
    residual: *const f32,
    residual_stride: usize,
    /// Each is left out if it is infinite: it would take turns from the FMA units.
    low: Option<f32>,
    high: Option<f32>,
}

impl Sink {
    #[inline]
    pub(crate) fn new(output: &mut MatrixMut<'_, f32>, epilogue: Epilogue<'_>) -> Self {
        let (residual, residual_stride) = epilogue.residual.map_or((ptr::null(), 0), |residual| {
            assert!(residual.rows() == output.rows() && residual.columns() == output.columns());
            (residual.as_ptr(), residual.stride())
        });
        let bound = |side: usize, idle: f32| {
            epilogue.clamp.map(|clamp| clamp[side]).filter(|&bound| bound != idle)
        };
        let (low, high) = (bound(0, f32::NEG_INFINITY), bound(1, f32::INFINITY));
        let output_stride = output.stride();
        Self { output: output.as_mut_ptr(), output_stride, residual, residual_stride, low, high }
    }

    /// The part that starts at `row` and `column`.
    #[inline(always)]
    pub(crate) fn at(mut self, row: usize, column: usize) -> Self {
        // Stepping past the last row is allowed, and may wrap.
        let offset = |stride: usize| row.wrapping_mul(stride).wrapping_add(column);
        self.output = self.output.wrapping_add(offset(self.output_stride));
        if !self.residual.is_null() {
            self.residual = self.residual.wrapping_add(offset(self.residual_stride));
        }
        self
    }

    /// The elements from a row of the output, and of the residual, to the one `rows` further on.
    #[inline]
    pub(crate) fn distance(&self, rows: usize) -> [usize; 2] {
        [self.output_stride, self.residual_stride].map(|stride| stride.wrapping_mul(rows))
    }

    /// The part that lies a [`Self::distance`] further on. Without a residual, its stride is 0.
    #[inline(always)]
    pub(crate) fn advanced(mut self, [output, residual]: [usize; 2]) -> Self {
        self.output = self.output.wrapping_add(output);
        self.residual = self.residual.wrapping_add(residual);
        self
    }

    /// Every `step`-th row.
    #[inline]
    pub(crate) fn step_by(mut self, step: usize) -> Self {
        [self.output_stride, self.residual_stride] = self.distance(step);
        self
    }

    /// The address of an output element.
    #[inline(always)]
    pub(crate) fn address(&self, row: usize, column: usize) -> *mut f32 {
        self.output.wrapping_add(row.wrapping_mul(self.output_stride)).wrapping_add(column)
    }

    /// Applies the epilogue to a tile that starts at `row`, and stores it. `columns` says where
    /// each of a row's vectors goes.
    ///
    /// # Safety
    /// The output and the residual must have all those elements.
    #[inline(always)]
    pub(crate) unsafe fn finish<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        mut sums: [[V; VECTORS]; ROWS],
        row: usize,
        columns: [usize; VECTORS],
        lanes: Lanes,
    ) {
        // SAFETY: `sums` proves the CPU's features, and the caller vouches for the elements.
        unsafe {
            if !self.residual.is_null() {
                let mut residual =
                    self.residual.wrapping_add(row.wrapping_mul(self.residual_stride));
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        sums[r][v] = sums[r][v].add(lanes.load(residual.add(columns[v])));
                    }
                    residual = opaque(residual.wrapping_add(self.residual_stride));
                }
            }
            if let Some(low) = self.low {
                for sum in sums.as_flattened_mut() {
                    *sum = sum.at_least(V::splat(low));
                }
            }
            if let Some(high) = self.high {
                for sum in sums.as_flattened_mut() {
                    *sum = sum.at_most(V::splat(high));
                }
            }
            // Adding +0 turns -0 into +0 and changes nothing else.
            let zero = V::splat(0.0);
            for sum in sums.as_flattened_mut() {
                *sum = sum.add(zero);
            }
            self.store(sums, row, columns, lanes);
        }
    }

    /// Loads a tile that [`Self::store`] left in the output.
    ///
    /// # Safety
    /// As for [`Self::finish`], and the CPU must have `V`'s features.
    #[inline(always)]
    pub(crate) unsafe fn load<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        row: usize,
        columns: [usize; VECTORS],
        lanes: Lanes,
    ) -> [[V; VECTORS]; ROWS] {
        let mut output = self.address(row, 0).cast_const();
        // SAFETY: passed on to the caller.
        unsafe {
            let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    sums[r][v] = lanes.load(output.add(columns[v]));
                }
                output = opaque(output.wrapping_add(self.output_stride));
            }
            sums
        }
    }

    /// Stores a tile as it is.
    ///
    /// # Safety
    /// As for [`Self::finish`].
    #[inline(always)]
    pub(crate) unsafe fn store<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: [[V; VECTORS]; ROWS],
        row: usize,
        columns: [usize; VECTORS],
        lanes: Lanes,
    ) {
        let mut output = self.address(row, 0).cast_const();
        for r in 0..ROWS {
            for v in 0..VECTORS {
                // SAFETY: the caller vouches for the elements.
                unsafe { lanes.store(sums[r][v], output.add(columns[v]).cast_mut()) };
            }
            output = opaque(output.wrapping_add(self.output_stride));
        }
    }
}
