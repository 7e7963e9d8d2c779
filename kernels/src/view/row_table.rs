//! The indirection that the GEMM and Winograd kernels read their input through.

use core::marker::PhantomData;
use core::{array, slice};

use super::matrix::Matrix;

/// Lines of pointers to pixels, built for one block of work at a time.
///
/// Every line has the same number of entries, and a *width*: how many elements a kernel reads at
/// each of them. For GEMM a line is a run of the sum and an entry is an output pixel. For Winograd's
/// transforms a line is an input row and an entry is an input column. Padding, dilation, strides and
/// channel slices are only other pointers, so no kernel knows of them.
#[derive(Debug)]
pub struct RowTable<'a, T> {
    /// Each line is its width, then its pointers.
    slots: &'a mut [usize],
    entries: usize,
    lines: usize,
    total_width: usize,
    least_width: usize,
    /// How far every pointer can advance and still have its line's width behind it.
    slack: usize,
    /// Whether every line is the first with one offset added.
    is_shifted: bool,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T: Copy> RowTable<'a, T> {
    /// The storage that a table of this size needs.
    pub const fn slots_for(lines: usize, entries: usize) -> usize {
        lines.saturating_mul(entries.saturating_add(1))
    }

    /// A table with no lines yet.
    #[inline]
    pub fn new(slots: &'a mut [usize], entries: usize) -> Self {
        assert!(entries < slots.len());
        let (least_width, slack) = (usize::MAX, usize::MAX);
        Self {
            slots,
            entries,
            lines: 0,
            total_width: 0,
            least_width,
            slack,
            is_shifted: true,
            borrow: PhantomData,
        }
    }

    /// Adds a line of the given width, whose entries `fill` supplies.
    #[inline]
    pub fn push_line(&mut self, width: usize, fill: impl FnOnce(&mut Line<'_, 'a, T>)) {
        let pitch = self.pitch();
        let (header, slots) = self.slots[self.lines * pitch..][..pitch].split_at_mut(1);
        header[0] = width;
        let mut line = Line { slots, least_columns: usize::MAX, borrow: PhantomData };
        fill(&mut line);
        assert!(line.slots.is_empty() && line.least_columns >= width, "a line is incomplete");
        self.slack = self.slack.min(line.least_columns - width);
        self.least_width = self.least_width.min(width);
        self.total_width = self.total_width.saturating_add(width);
        self.is_shifted &= self.lines == 0;
        self.lines += 1;
    }

    /// Adds a line like the first, whose entries lie `offset` elements further on than those of the
    /// last. Kernels then need not load its pointers.
    #[inline]
    pub fn push_shifted_line(&mut self, offset: usize) {
        assert!(self.is_shifted && self.lines > 0);
        self.slack = self.slack.checked_sub(offset).expect("a line lies outside its rows");
        let pitch = self.pitch();
        let (last, line) = self.slots[(self.lines - 1) * pitch..][..2 * pitch].split_at_mut(pitch);
        line[0] = last[0];
        let [last, line] = [&mut last[1..], &mut line[1..]].map(pointers::<T>);
        line.iter_mut().zip(last).for_each(|(next, last)| *next = last.wrapping_add(offset));
        self.total_width = self.total_width.saturating_add(self.least_width);
        self.lines += 1;
    }

    pub(crate) fn is_shifted(&self) -> bool {
        self.is_shifted
    }

    /// The number of lines.
    pub fn lines(&self) -> usize {
        self.lines
    }

    /// The number of entries in each line.
    pub fn entries(&self) -> usize {
        self.entries
    }

    /// The sum of the lines' widths.
    pub fn total_width(&self) -> usize {
        self.total_width
    }

    /// Joins the lines of one entry, read `offset` further on, at the start of `row`.
    pub fn copy_entry(&self, entry: usize, offset: usize, mut row: &mut [T]) {
        assert!(entry < self.entries && offset <= self.slack);
        for line in 0..self.lines {
            let slot = line * self.pitch();
            let target = row.split_off_mut(..self.slots[slot]).expect("the row is too short");
            // SAFETY: the table has this line, whose entries borrow their width and the slack.
            let source = unsafe {
                slice::from_raw_parts(
                    (*self.pointers().add(slot + entry)).add(offset),
                    target.len(),
                )
            };
            target.copy_from_slice(source);
        }
    }

    pub(crate) fn least_width(&self) -> usize {
        self.least_width
    }

    pub(crate) fn slack(&self) -> usize {
        self.slack
    }

    /// The slots from one line to the next.
    pub(crate) fn pitch(&self) -> usize {
        self.entries + 1
    }

    /// The first line's width.
    pub(crate) fn widths(&self) -> *const usize {
        self.slots.as_ptr()
    }

    /// The address of each entry in a line.
    #[inline]
    pub(crate) fn addresses(&self, line: usize) -> &[usize] {
        &self.slots[line * self.pitch() + 1..][..self.entries]
    }

    /// The first line's first entry.
    pub(crate) fn pointers(&self) -> *const *const T {
        self.slots.as_ptr().wrapping_add(1).cast()
    }
}

/// The unfilled part of a line.
#[derive(Debug)]
pub struct Line<'t, 'a, T> {
    slots: &'t mut [usize],
    least_columns: usize,
    /// Invariant, so that no row that dies before the table can be pushed.
    borrow: PhantomData<fn(&'a T) -> &'a T>,
}

impl<'a, T: Copy> Line<'_, 'a, T> {
    /// Points the next entries at the rows of `rows`.
    #[inline]
    pub fn push(&mut self, rows: Matrix<'a, T>) {
        let slots = self.slots.split_off_mut(..rows.rows()).expect("a line overflows");
        self.least_columns = self.least_columns.min(rows.columns());
        let slots = pointers::<T>(slots);
        // Four at a time becomes vector code. Layers with few channels spend a tenth of their time
        // here.
        let stride = rows.stride();
        let mut four: [_; 4] =
            array::from_fn(|i| rows.as_ptr().wrapping_add(stride.wrapping_mul(i)));
        let (body, tail) = slots.as_chunks_mut();
        for slots in body {
            *slots = four;
            four = four.map(|row| row.wrapping_add(stride.wrapping_mul(4)));
        }
        for i in 0..3 {
            if let Some(slot) = tail.get_mut(i) {
                *slot = four[i];
            }
        }
    }
}

#[inline]
fn pointers<T>(slots: &mut [usize]) -> &mut [*const T] {
    // SAFETY: a thin pointer has the size and alignment of `usize`, and any bits are a valid one.
    unsafe { slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), slots.len()) }
}
