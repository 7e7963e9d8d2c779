//! Copies a padded view out.
//!
//! A *cell* is what one index of an axis stands for in the output. Cells that come from the source
//! all have the same pattern of runs and borders, so a *band* of them is written as the rows of a
//! matrix: one strided copy for each run, however short the runs are.

use std::ops::Range;

use isolane_kernels::transpose::Transpose;
use isolane_kernels::{Matrix, MatrixMut};

use super::{PadMode, Padded};

/// The output bytes of a band. With its source it stays in a 32 KiB L1 from one run to the next.
const BAND_BYTES: usize = 12 << 10;

/// An axis of the output, with at least two indices.
struct Axis {
    len: usize,
    low: isize,
    source_len: usize,
    source_stride: usize,
    /// The output elements of one index.
    cell: usize,
    /// How many of its cells to write at once.
    band: usize,
}

impl Axis {
    /// The indices that are not padding.
    fn interior(&self) -> Range<usize> {
        let clip = |index: isize| index.max(0).unsigned_abs().min(self.len);
        clip(self.low)..clip(self.low + self.source_len.cast_signed())
    }

    fn is_plain(&self) -> bool {
        self.low == 0 && self.len == self.source_len
    }

    /// Where `index` starts in the source, or `None` for the constant.
    #[inline]
    fn offset(&self, mode: PadMode, index: usize) -> Option<usize> {
        Some(mode.source(index.cast_signed() - self.low, self.source_len)? * self.source_stride)
    }

    /// Whether the interior is one run of the source, given the axes inside this one.
    fn is_run(&self, inner: &[Self]) -> bool {
        inner.is_empty() && self.source_stride == self.cell
    }
}

/// Where the rows of a band start in the source.
#[derive(Clone, Copy)]
struct Rows {
    first: usize,
    stride: usize,
}

pub(super) fn write<T: Copy>(padded: &Padded<'_, T>, kernels: &Transpose, output: &mut [T]) {
    if size_of_val(output) == 0 {
        return;
    }
    let Some((first, axes)) = simplify(padded) else { return output.fill(padded.value) };
    let len = output.len();
    let writer =
        Writer { data: padded.source.data, mode: padded.mode, value: padded.value, kernels };
    writer.cells(&axes, Rows { first, stride: 0 }, MatrixMut::new(output, 1, len, len));
}

/// The first offset and the fewest axes that give the same output, or `None` if it is all constant.
/// Unpadded innermost axes that are contiguous are left out: they are the cell of the last axis.
fn simplify<T>(padded: &Padded<'_, T>) -> Option<(usize, Vec<Axis>)> {
    let source = &padded.source;
    if source.shape.contains(&0) {
        return None;
    }
    let (mut first, mut cell, mut axes) = (0, 1, Vec::<Axis>::new());
    for number in (0..padded.shape.len()).rev() {
        let (len, low) = (padded.shape[number], padded.lows[number]);
        let (source_len, source_stride) = (source.shape[number], source.strides[number]);
        let mut axis = Axis { len, low, source_len, source_stride, cell, band: 1 };
        cell *= len;
        if len == 1 || axis.interior().len() == len {
            first += axis.offset(padded.mode, 0)?;
            (axis.low, axis.source_len) = (0, len);
        }
        if len == 1 || (axis.is_plain() && axis.is_run(&axes)) {
            continue;
        }
        match axes.last_mut() {
            Some(inner)
                if axis.is_plain()
                    && inner.is_plain()
                    && inner.len.checked_mul(inner.source_stride) == Some(source_stride) =>
            {
                inner.len *= len;
                inner.source_len = inner.len;
            }
            _ => axes.push(axis),
        }
    }
    // An axis gets bands only if they are taller than those of the axes inside it.
    let mut tallest = 1;
    for number in 0..axes.len() {
        let (inner, [axis, ..]) = axes.split_at_mut(number) else { break };
        let band = (BAND_BYTES / (axis.cell * size_of::<T>())).min(axis.interior().len());
        if band > tallest && !axis.is_run(inner) {
            (axis.band, tallest) = (band, band);
        }
    }
    axes.reverse();
    Some((first, axes))
}

struct Writer<'a, T> {
    data: &'a [T],
    mode: PadMode,
    value: T,
    kernels: &'a Transpose,
}

impl<T: Copy> Writer<'_, T> {
    /// Fills each row of `target` with one cell, whose axes are `axes`.
    #[inline]
    fn cells(&self, axes: &[Axis], source: Rows, target: MatrixMut<'_, T>) {
        match axes {
            [] => {
                let (rows, columns) = (target.rows(), target.columns());
                let runs = Matrix::new(&self.data[source.first..], rows, columns, source.stride);
                self.kernels.copy(runs, target);
            }
            [axis, inner @ ..] => self.along(axis, inner, source, target),
        }
    }

    fn along(&self, axis: &Axis, inner: &[Axis], source: Rows, mut target: MatrixMut<'_, T>) {
        let (rows, interior) = (target.rows(), axis.interior());
        let columns = |indices: &Range<usize>| indices.start * axis.cell..indices.end * axis.cell;
        let from = |index| {
            let offset = axis.offset(self.mode, index).expect("constant borders are filled");
            Rows { first: source.first + offset, ..source }
        };

        let step = match rows {
            _ if axis.is_run(inner) => axis.len,
            1 => axis.band,
            _ => 1,
        };
        let mut start = interior.start;
        while start < interior.end {
            let indices = start..interior.end.min(start + step);
            let part = target.block(0..rows, columns(&indices));
            if rows == 1 && axis.band > 1 {
                let band = MatrixMut::new(part.into_row(0), indices.len(), axis.cell, axis.cell);
                self.cells(inner, Rows { stride: axis.source_stride, ..from(start) }, band);
            } else {
                self.cells(inner, from(start), part);
            }
            start = indices.end;
        }

        for border in [0..interior.start, interior.end..axis.len] {
            if self.mode == PadMode::Constant {
                self.fill(target.block(0..rows, columns(&border)));
            } else if axis.cell == 1 && border.len() >= rows {
                // Single elements, in a border that is wider than the band is tall.
                for row in 0..rows {
                    let elements = &mut target.row(row)[border.clone()];
                    for (element, index) in elements.iter_mut().zip(border.clone()) {
                        *element = self.data[from(index).first + row * source.stride];
                    }
                }
            } else {
                for index in border {
                    let part = target.block(0..rows, columns(&(index..index + 1)));
                    self.cells(inner, from(index), part);
                }
            }
        }
    }

    #[inline]
    fn fill(&self, mut target: MatrixMut<'_, T>) {
        /// Up to this width, filling a column at a time beats starting a loop for every row.
        const NARROW: usize = 4;
        let (rows, columns) = (target.rows(), target.columns());
        if columns <= NARROW {
            for column in 0..columns {
                (0..rows).for_each(|row| target.row(row)[column] = self.value);
            }
        } else {
            (0..rows).for_each(|row| target.row(row).fill(self.value));
        }
    }
}
