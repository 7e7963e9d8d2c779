//! A convolution's input as the left matrix of a product, without copying it.
//!
//! A matrix **row** is an output pixel, counted across, then down, then through the batch. A
//! matrix **column** is `tap * rounded + channel`, where taps are counted across and then down, and
//! `rounded` is the channel count rounded up to what a microkernel consumes at once.
//!
//! | level | fixed by | gives |
//! |---|---|---|
//! | [`Convolver`] | a window and a channel count | the row of padding values |
//! | [`Columns`] | an input and a range of columns, which may start and end inside a tap | |
//! | [`Rows`] | a range of rows, which may wrap over image rows | a [`Block`] for each tap |
//!
//! ```
//! use isolane::convolver::Convolver;
//! use isolane::{Padding, Tensor, Window};
//!
//! let convolver = Convolver::new(Window::new([1, 3]).padding(Padding::Same), 1, 0)?;
//! let input = Tensor::nhwc(&[7, 8, 9], [1, 1, 3, 1])?;
//! let taps: Vec<Vec<i32>> = (convolver.columns(input, 0..3)?.rows(0..3)?)
//!     .map(|block| block.rows().map(|row| row[0]).collect())
//!     .collect();
//! assert_eq!(taps, [[0, 7, 8], [7, 8, 9], [8, 9, 0]]);
//! # Ok::<(), isolane::Error>(())
//! ```

use std::ops::Range;

use isolane_kernels::Matrix;

use crate::base::error::{at_least, equal, nonzero, product, within};
use crate::base::limits;
use crate::base::memory::Aligned;
use crate::tensor::WindowedInput;
use crate::tensor::geometry::{Geometry, Source};
use crate::{PadMode, Result, Tensor, Window};

/// The part of the matrix that no input changes.
#[derive(Clone, Debug)]
pub struct Convolver<T = f32> {
    window: Window,
    mode: PadMode,
    rounded: usize,
    padding: Aligned<T>,
}

impl<T: Copy> Convolver<T> {
    /// A convolver for inputs of `channels` channels that are surrounded by `pad_value`.
    ///
    /// Refuses a size, stride, dilation or channel count of 0.
    pub fn new(window: Window, channels: usize, pad_value: T) -> Result<Self> {
        window.validate()?;
        nonzero(&[("the channel count", channels)])?;
        product("the number of columns", &[window.taps(), channels])?;
        limits::CHANNELS.check(("the channel count", channels))?;
        let padding = Aligned::filled("the padding row", pad_value, channels)?;
        Ok(Self { window, mode: PadMode::Constant, rounded: channels, padding })
    }

    /// Gives each tap `rounded` columns. Those past the real channels are filler. Refuses fewer
    /// than the channels.
    pub fn rounded(self, rounded: usize) -> Result<Self> {
        at_least("the rounded channel count", rounded, self.padding.len())?;
        product("the number of columns", &[self.window.taps(), rounded])?;
        Ok(Self { rounded, ..self })
    }

    /// Sets what padding points at.
    #[must_use]
    pub fn pad_mode(self, mode: PadMode) -> Self {
        Self { mode, ..self }
    }

    /// The columns of the whole matrix.
    pub fn column_count(&self) -> usize {
        self.window.taps() * self.rounded
    }

    /// Some columns of the matrix that `input` makes.
    ///
    /// Refuses a range beyond [`Self::column_count`], and an input that has another channel count
    /// or that the window does not fit.
    pub fn columns<'a>(
        &'a self,
        input: Tensor<'a, T>,
        columns: Range<usize>,
    ) -> Result<Columns<'a, T>> {
        let channels = self.padding.len();
        equal("the input's channel count", input.shape()[3], channels)?;
        within("the column range", &columns, self.column_count())?;
        let geometry = self.window.over(input.shape(), self.mode)?;
        let source = Source { pixels: input.pixels, padding: &self.padding };
        Ok(Columns { geometry, source, rounded: self.rounded, range: columns })
    }
}

/// A range of the matrix's columns.
#[derive(Clone, Debug)]
pub struct Columns<'a, T = f32> {
    geometry: Geometry,
    source: Source<'a, T>,
    rounded: usize,
    range: Range<usize>,
}

impl<'a, T: Copy> Columns<'a, T> {
    /// The rows of the whole matrix.
    pub fn row_count(&self) -> usize {
        self.geometry.output_pixels()
    }

    /// Some rows of these columns. They must lie within [`Self::row_count`].
    pub fn rows(&self, rows: Range<usize>) -> Result<Rows<'_, 'a, T>> {
        within("the row range", &rows, self.row_count())?;
        Ok(Rows { columns: self, rows, column: self.range.start })
    }
}

/// A rectangle of the matrix, as one [`Block`] for each tap that it touches.
#[derive(Clone, Debug)]
pub struct Rows<'c, 'a, T = f32> {
    columns: &'c Columns<'a, T>,
    rows: Range<usize>,
    column: usize,
}

impl<'c, 'a, T: Copy> Iterator for Rows<'c, 'a, T> {
    type Item = Block<'c, 'a, T>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let Columns { geometry, source, rounded, range } = self.columns;
        let left = range.end - self.column;
        if left == 0 {
            return None;
        }
        let (tap, offset) = (self.column / rounded, self.column % rounded);
        let (channels, width) = (source.padding.len(), left.min(rounded - offset));
        let real = offset.min(channels)..channels;
        let (read, padding) = (left.min(real.len()), &source.padding[real.clone()]);
        let source = Source { pixels: source.pixels.pick_columns(real), padding };
        self.column += width;
        Some(Block { geometry, source, rows: self.rows.clone(), tap, offset, width, read })
    }
}

/// The part of a rectangle that belongs to one tap.
#[derive(Clone, Debug)]
pub struct Block<'c, 'a, T = f32> {
    geometry: &'c Geometry,
    source: Source<'a, T>,
    rows: Range<usize>,
    tap: usize,
    offset: usize,
    width: usize,
    read: usize,
}

impl<'a, T: Copy> Block<'_, 'a, T> {
    /// The tap, counted across and then down.
    pub fn tap(&self) -> usize {
        self.tap
    }

    /// The first channel. It is 0 except in the first block.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The columns that the block stands for.
    pub fn width(&self) -> usize {
        self.width
    }

    /// How many of those columns hold real values. The rest are filler.
    pub fn read(&self) -> usize {
        self.read
    }

    /// The [`Self::read`] values of each row. They lie in the input or in the padding row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &'a [T]> {
        let (geometry, source) = (self.geometry, self.source);
        let [ky, kx] = kernel_position(geometry, self.tap);
        self.rows.clone().map(move |index| {
            let [image, y, x] = geometry.output_position(index);
            let row = geometry.input_row(image, geometry.y.position(y, ky));
            &geometry.pixel(source, row, geometry.x.position(x, kx))[..self.read]
        })
    }
}

/// The `rows` of a tap's block in equally spaced spans, which cost far less than a row at a time.
/// Each row runs from `channel` on to the last one of its `source`.
#[inline]
pub(super) fn spans<'a, T: Copy>(
    (input, channel, source): (&WindowedInput<'_>, usize, Source<'a, T>),
    rows: Range<usize>,
    tap: usize,
    mut visit: impl FnMut(Matrix<'a, T>),
) {
    let (geometry, is_in_order) = (&input.geometry, input.stack().is_none());
    if geometry.is_pointwise() && is_in_order {
        return visit(source.pixels.pick_rows(rows.start, 1, rows.len()));
    }
    let [ky, kx] = kernel_position(geometry, tap);
    for rectangle in geometry.rectangles(rows) {
        if geometry.x.output == 1 && is_in_order {
            geometry.spans_down(source, (rectangle.image, rectangle.rows), [ky, kx], &mut visit);
            continue;
        }
        let walk = geometry.x.under_tap(rectangle.columns, kx);
        for y in rectangle.rows {
            let row = input.row([rectangle.image, channel], geometry.y.position(y, ky));
            geometry.spans(source, row, &walk, &mut visit);
        }
    }
}

fn kernel_position(geometry: &Geometry, tap: usize) -> [usize; 2] {
    [tap / geometry.x.taps, tap % geometry.x.taps]
}
