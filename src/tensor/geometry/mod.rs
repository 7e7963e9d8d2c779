//! Where each output pixel finds its inputs. Convolution and pooling share this.

mod axis;
mod depth;
mod strands;
mod transposed;
mod triples;
mod window;

use std::iter;
use std::ops::Range;

use isolane_kernels::Matrix;

pub(crate) use axis::{Axis, Walk};
pub use depth::Depth;
pub(crate) use strands::{Strands, Stretch};
pub(crate) use transposed::{Embedding, PhaseTaps, TransposedAxis};
pub(crate) use triples::{Decomposition, Triple, Triples};
pub use window::{Padding, Window};

/// A window on a batch of images of known size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub(crate) batch: usize,
    pub(crate) y: Axis,
    pub(crate) x: Axis,
}

/// Output pixels of one image.
#[derive(Clone, Debug)]
pub(crate) struct Rectangle {
    pub(crate) image: usize,
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
}

/// Some channels of every input pixel, and of the padding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source<'a, T> {
    pub(crate) pixels: Matrix<'a, T>,
    pub(crate) padding: &'a [T],
}

impl Geometry {
    /// A pointwise window on one row of pixels, which are then the rows of a plain matrix.
    pub(crate) fn of_rows(rows: usize) -> Self {
        Self { batch: 1, y: Axis::identity(1), x: Axis::identity(rows) }
    }

    pub(crate) fn output_shape(&self, channels: usize) -> [usize; 4] {
        [self.batch, self.y.output, self.x.output, channels]
    }

    pub(crate) fn output_pixels(&self) -> usize {
        self.batch * self.y.output * self.x.output
    }

    /// A pointwise window as one long row, which cuts into pieces best. Any other stays as it is.
    pub(crate) fn flattened(self) -> Self {
        if self.is_pointwise() && self.batch > 0 {
            Self::of_rows(self.output_pixels())
        } else {
            self
        }
    }

    /// Whether each output pixel reads just the input pixel of the same index.
    pub(crate) fn is_pointwise(&self) -> bool {
        self.y.is_identity() && self.x.is_identity()
    }

    /// The index of an output pixel, counted across, then down, then through the batch.
    #[inline]
    pub(crate) fn output_index(&self, image: usize, y: usize, x: usize) -> usize {
        (image * self.y.output + y) * self.x.output + x
    }

    /// The image, row and column of an output pixel.
    #[inline]
    pub(crate) fn output_position(&self, index: usize) -> [usize; 3] {
        position([self.y.output, self.x.output], index)
    }

    #[inline]
    pub(crate) fn rectangles(&self, pixels: Range<usize>) -> impl Iterator<Item = Rectangle> {
        rectangles([self.y.output, self.x.output], pixels)
    }

    /// The index of the first input pixel in the row at `position`, or `None` for a row of padding.
    #[inline]
    pub(crate) fn input_row(&self, image: usize, position: isize) -> Option<usize> {
        self.y.source(position).map(|y| (image * self.y.input + y) * self.x.input)
    }

    /// The input pixel, or the padding, at `position` of `row`.
    #[inline]
    pub(crate) fn pixel<'a, T: Copy>(
        &self,
        source: Source<'a, T>,
        row: Option<usize>,
        position: isize,
    ) -> &'a [T] {
        match (row, self.x.source(position)) {
            (Some(row), Some(x)) => source.pixels.row(row + x),
            _ => source.padding,
        }
    }

    /// Gives `visit` the pixels along `walk` in `row`, in order and in equally spaced spans.
    #[inline]
    pub(crate) fn spans<'a, T: Copy>(
        &self,
        source: Source<'a, T>,
        row: Option<usize>,
        walk: &Walk,
        mut visit: impl FnMut(Matrix<'a, T>),
    ) {
        let Some(first_pixel) = row else {
            return visit(Matrix::repeat(source.padding, walk.count));
        };
        let border = |step| Matrix::repeat(self.pixel(source, row, walk.position(step)), 1);
        (0..walk.inside.start).for_each(|step| visit(border(step)));
        if !walk.inside.is_empty() {
            let first = first_pixel + walk.position(walk.inside.start).unsigned_abs();
            visit(source.pixels.pick_rows(first, walk.step, walk.inside.len()));
        }
        (walk.inside.end..walk.count).for_each(|step| visit(border(step)));
    }

    /// The same for what a tap reads down some rows of the first column of outputs.
    #[inline]
    pub(crate) fn spans_down<'a, T: Copy>(
        &self,
        source: Source<'a, T>,
        (image, rows): (usize, Range<usize>),
        [ky, kx]: [usize; 2],
        visit: impl FnMut(Matrix<'a, T>),
    ) {
        let top =
            self.x.source(self.x.position(0, kx)).map(|x| image * self.y.input * self.x.input + x);
        let column = |top| source.pixels.pick_rows(top, self.x.input, self.y.input);
        let source = Source { pixels: top.map_or(source.pixels, column), ..source };
        let as_row = Self { x: self.y, ..*self };
        as_row.spans(source, top.and(Some(0)), &self.y.under_tap(rows, ky), visit);
    }

    /// The windows of one column of outputs.
    pub(crate) fn column(self, x: usize) -> Self {
        Self { x: Axis { origin: self.x.position(x, 0), output: 1, ..self.x }, ..self }
    }
}

/// The image, row and column of a pixel, among images of this size.
#[inline]
pub(crate) fn position([height, width]: [usize; 2], index: usize) -> [usize; 3] {
    if index < width {
        return [0, 0, index];
    }
    let row = index / width;
    [row / height, row % height, index % width]
}

/// Cuts a range of pixels into the fewest rectangles, in order.
#[inline]
pub(crate) fn rectangles(
    size @ [height, width]: [usize; 2],
    mut pixels: Range<usize>,
) -> impl Iterator<Item = Rectangle> {
    iter::from_fn(move || {
        let left = pixels.len();
        let [image, y, x] = (left > 0).then(|| position(size, pixels.start))?;
        let (rows, columns) = if x > 0 || left < width {
            (y..y + 1, x..width.min(x + left))
        } else {
            (y..height.min(y + left / width), 0..width)
        };
        pixels.start += rows.len() * columns.len();
        Some(Rectangle { image, rows, columns })
    })
}

/// Every `[ky, kx]` of a kernel, across and then down.
pub(crate) fn taps([height, width]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> + Clone {
    (0..height).flat_map(move |ky| (0..width).map(move |kx| [ky, kx]))
}
