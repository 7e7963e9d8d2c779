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

/// An output and its epilogue, as a microkernel sees them.
#[derive(Clone, Copy)]
pub(crate) struct Sink {
    output: *mut f32,
    output_stride: usize,
    /// Null if there is none.
    residual: *const f32,
    residual_stride: usize,
    clamp: Option<[f32; 2]>,
}

impl Sink {
    #[inline]
    pub(crate) fn new(output: &mut MatrixMut<'_, f32>, epilogue: Epilogue<'_>) -> Self {
        let (residual, residual_stride) = epilogue.residual.map_or((ptr::null(), 0), |residual| {
            assert!(residual.rows() == output.rows() && residual.columns() == output.columns());
            (residual.as_ptr(), residual.stride())
        });
        let (output_stride, clamp) = (output.stride(), epilogue.clamp);
        Self { output: output.as_mut_ptr(), output_stride, residual, residual_stride, clamp }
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

    /// Every `step`-th row.
    #[inline]
    pub(crate) fn step_by(mut self, step: usize) -> Self {
        self.output_stride = self.output_stride.wrapping_mul(step);
        self.residual_stride = self.residual_stride.wrapping_mul(step);
        self
    }

    /// The address of an output element.
    #[inline(always)]
    pub(crate) fn address(&self, row: usize, column: usize) -> *mut f32 {
        self.output.wrapping_add(row * self.output_stride + column)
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
                let mut residual = self.residual.add(row * self.residual_stride);
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        sums[r][v] = sums[r][v].add(lanes.load(residual.add(columns[v])));
                    }
                    residual = opaque(residual.wrapping_add(self.residual_stride));
                }
            }
            if let Some([low, high]) = self.clamp {
                for sum in sums.as_flattened_mut() {
                    *sum = sum.at_least(V::splat(low));
                }
                // These take turns from the FMA units, and ReLU can do without.
                if high.to_bits() != f32::INFINITY.to_bits() {
                    for sum in sums.as_flattened_mut() {
                        *sum = sum.at_most(V::splat(high));
                    }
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
