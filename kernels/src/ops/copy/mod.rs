//! Matrix copies: transposed, between NHWC and NCHW, or straight, for padded and sliced tensors.
//! They move bits and do no arithmetic.

pub(crate) mod pattern;
pub(crate) mod rows;
pub(crate) mod shuffle;

use bytemuck::Pod;

use crate::view::{AnyMatrix, AnyMatrixMut, Matrix, MatrixMut, Storage};

pub use pattern::{Moves, WIDEST_MOVE};

pub(crate) type Microkernel = unsafe fn(&Job);

/// The matrix copies of one back end.
#[derive(Debug)]
pub struct Transpose {
    /// For elements of 1, 2, 4 and 8 bytes.
    pub(crate) by_size: [Microkernel; 4],
    pub(crate) copy_rows: Microkernel,
    pub(crate) gather: pattern::Microkernel,
}

/// A source that is not empty, and a target with room for it. Strides are in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    rows: usize,
    columns: usize,
    source: *const u8,
    source_stride: usize,
    target: *mut u8,
    target_stride: usize,
}

impl Transpose {
    /// Writes row `r`, column `c` of `source` to row `c`, column `r` of `target`. What lies between
    /// the rows of either is never touched.
    #[inline]
    pub fn run<T: Pod>(&self, source: Matrix<'_, T>, mut target: MatrixMut<'_, T>) {
        let (rows, columns, size) = (source.rows(), source.columns(), size_of::<T>());
        assert!(target.rows() == columns && target.columns() == rows);
        if rows == 0 || columns == 0 {
            return;
        }
        let microkernel = match size {
            1 | 2 | 4 | 8 => self.by_size[size.ilog2() as usize],
            _ => scalar::<T>,
        };
        let job = Job::new(source, &mut target);
        // SAFETY: owning `self` proves the CPU's features. The views fit each other and cannot
        // share an element, and every byte of a `Pod` is initialized.
        unsafe {
            if (rows == 1 && target.stride() == 1) || (columns == 1 && source.stride() == 1) {
                job.target.copy_from_nonoverlapping(job.source, rows * columns * size);
            } else {
                microkernel(&job);
            }
        }
    }

    /// [`Self::run`] for any type of element.
    pub fn run_any(&self, source: AnyMatrix<'_>, target: AnyMatrixMut<'_>) {
        match source.element().storage() {
            Storage::Words => self.run::<u32>(source.cast(), target.cast()),
            Storage::Halves => self.run::<u16>(source.cast(), target.cast()),
            Storage::Bytes => self.run::<u8>(source.cast(), target.cast()),
        }
    }

    /// Copies `source` to a `target` of the same size. What lies between the rows of either is
    /// never touched.
    #[inline]
    pub fn copy<T: Copy>(&self, source: Matrix<'_, T>, mut target: MatrixMut<'_, T>) {
        let (rows, columns) = (source.rows(), source.columns());
        assert!(target.rows() == rows && target.columns() == columns);
        if rows == 0 || columns == 0 || size_of::<T>() == 0 {
            return;
        }
        let packed = source.stride() == columns && target.stride() == columns;
        let (rows, columns) = if packed { (1, rows * columns) } else { (rows, columns) };
        let bytes =
            Job { rows, columns: columns * size_of::<T>(), ..Job::new(source, &mut target) };
        // SAFETY: owning `self` proves the CPU's features. The views fit each other and cannot
        // share an element.
        unsafe { (self.copy_rows)(&bytes) }
    }
}

impl Job {
    #[inline]
    fn new<T: Copy>(source: Matrix<'_, T>, target: &mut MatrixMut<'_, T>) -> Self {
        // The stride of a single row may be anything, and is never used.
        Self {
            rows: source.rows(),
            columns: source.columns(),
            source: source.as_ptr().cast(),
            source_stride: source.stride().wrapping_mul(size_of::<T>()),
            target: target.as_mut_ptr().cast(),
            target_stride: target.stride().wrapping_mul(size_of::<T>()),
        }
    }

    /// Where the source's element at `[row, column]` lies, and where it goes.
    ///
    /// # Safety
    /// The element must exist, and have `size` bytes.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn locate(&self, [row, column]: [usize; 2], size: usize) -> (*const u8, *mut u8) {
        // SAFETY: both offsets stay inside their views.
        unsafe {
            (
                self.source.add(row * self.source_stride + column * size),
                self.target.add(column * self.target_stride + row * size),
            )
        }
    }
}

/// Moves one element at a time, with the inner loop along the longer side.
///
/// # Safety
/// `job` must come from [`Transpose::run`], for elements of `T`'s size.
#[inline(never)]
pub(crate) unsafe fn scalar<T: Pod>(job: &Job) {
    /// The cache lines that one run touches stay in any L1 for the next run. Not measured.
    const RUN: usize = 64;
    let job = *job;
    let copy = |at| {
        // SAFETY: both loops below stay within the job's rows and columns.
        unsafe {
            let (source, target) = job.locate(at, size_of::<T>());
            target.cast::<T>().write_unaligned(source.cast::<T>().read_unaligned());
        }
    };
    let (long, short) = (job.rows.max(job.columns), job.rows.min(job.columns));
    for start in (0..long).step_by(RUN) {
        let run = start..long.min(start + RUN);
        for across in 0..short {
            if job.rows == long {
                run.clone().for_each(|row| copy([row, across]));
            } else {
                run.clone().for_each(|column| copy([across, column]));
            }
        }
    }
}
