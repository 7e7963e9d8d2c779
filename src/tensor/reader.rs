//! Reads some pixels of an input as a matrix, whatever its layout.

use std::cell::Cell;
use std::ops::Range;

use bytemuck::Pod;
use isolane_kernels::transpose::Transpose;
use isolane_kernels::{AnyMatrix, AnyMatrixMut, ElementType, Matrix, MatrixMut};

use super::any::{AnyInput, AnyInputLayout, AnyTensor, PartList, PixelRun};
use super::stack::Stack;
use crate::base::exec::Scratch;

/// One worker's access to an input.
pub(crate) struct Reader<'a> {
    pub(crate) input: AnyInput<'a>,
    cursor: Cursor,
}

/// The part of a concatenation that was read last, and its first channel. Drivers go through the
/// channels in order, so searching from there keeps them linear in the number of parts.
type Cursor = Cell<[usize; 2]>;

/// NHWC tensors of one size, whose channels follow each other.
#[derive(Clone, Copy)]
pub(crate) enum Parts<'a> {
    One(AnyTensor<'a>),
    Many(&'a dyn PartList, &'a Cursor),
    /// Their rows are not in order, so only a `WindowedInput` finds them.
    Stacked(&'a Stack<'a>),
}

impl<'a> Parts<'a> {
    /// The pixels of the part that holds `channel`, and the range of channels that it holds.
    #[inline]
    pub(crate) fn holding(&self, channel: usize) -> (AnyMatrix<'a>, Range<usize>) {
        match *self {
            Self::One(tensor) => (tensor.pixels, 0..tensor.pixels.columns()),
            Self::Many(list, cursor) => seek(list, cursor, channel),
            Self::Stacked(stack) => stack.holding(channel),
        }
    }

    /// The tensor, if there is just one.
    pub(crate) fn single(&self) -> Option<AnyTensor<'a>> {
        if let Self::One(tensor) = *self { Some(tensor) } else { None }
    }
}

fn seek<'a>(
    list: &'a dyn PartList,
    cursor: &Cursor,
    channel: usize,
) -> (AnyMatrix<'a>, Range<usize>) {
    let part = |index| list.part(index).expect("the parts hold every channel").pixels;
    let [mut index, mut start] = if channel == 0 { [0, 0] } else { cursor.get() };
    let mut pixels = part(index);
    while channel < start {
        (index, pixels) = (index - 1, part(index - 1));
        start -= pixels.columns();
    }
    while channel >= start + pixels.columns() {
        (index, start, pixels) = (index + 1, start + pixels.columns(), part(index + 1));
    }
    cursor.set([index, start]);
    (pixels, start..start + pixels.columns())
}

impl<'a> Reader<'a> {
    pub(crate) fn new(input: AnyInput<'a>) -> Self {
        Self { input, cursor: Cell::default() }
    }

    /// Its tensors, unless it is NCHW.
    #[inline]
    pub(crate) fn parts(&self) -> Option<Parts<'_>> {
        match self.input.layout {
            AnyInputLayout::Pixels(tensor) => Some(Parts::One(tensor)),
            AnyInputLayout::Parts(list) => Some(Parts::Many(list, &self.cursor)),
            AnyInputLayout::Stacked(stack) => Some(Parts::Stacked(stack)),
            AnyInputLayout::Planes(_) => None,
        }
    }

    /// Some channels of a run: where they lie if that is one matrix, and else in `scratch`.
    pub(crate) fn pixels<'s>(
        &self,
        kernels: &Transpose,
        run: PixelRun,
        channels: Range<usize>,
        scratch: &mut Scratch<'s>,
    ) -> AnyMatrix<'s>
    where
        'a: 's,
    {
        if let Some(tensor) = self.input.single() {
            return tensor.pixels.pick_rows(run.first, run.step, run.count).pick_columns(channels);
        }
        let mut gathered = scratch.take_matrix(self.input.element, [run.count, channels.len()]);
        self.gather(kernels, run, channels.start, gathered.reborrow());
        gathered.into_const()
    }

    /// Copies a pixel of `run` to each row of `target`, from channel `first` on.
    pub(crate) fn gather(
        &self,
        kernels: &Transpose,
        run: PixelRun,
        first: usize,
        mut target: AnyMatrixMut<'_>,
    ) {
        let end = first + target.columns();
        if let AnyInputLayout::Planes(planes) = self.input.layout {
            let (image, start) = (run.first / planes.columns(), run.first % planes.columns());
            let planes = planes.pick_rows(image * self.input.shape[3] + first, 1, end - first);
            let planes = planes.pick_columns(start..start + (run.count - 1) * run.step + 1);
            return transpose_spaced(kernels, (planes, run.step), (target, 1));
        }
        let mut channel = first;
        while let Some(parts) = self.parts().filter(|_| channel < end) {
            let (part, held) = parts.holding(channel);
            let next = held.end.min(end);
            let source = part.pick_rows(run.first, run.step, run.count);
            let source = source.pick_columns(channel - held.start..next - held.start);
            let target = target.block(0..run.count, channel - first..next - first);
            kernels.copy(source.bytes(), target.bytes());
            channel = next;
        }
    }
}

/// Transposes between matrices of which only the columns at multiples of a step take part.
pub(super) fn transpose_spaced(
    kernels: &Transpose,
    (source, from): (AnyMatrix<'_>, usize),
    (target, to): (AnyMatrixMut<'_>, usize),
) {
    fn one_by_one<T: Pod>(source: Matrix<'_, T>, mut target: MatrixMut<'_, T>, steps: [usize; 2]) {
        for row in 0..target.rows() {
            for (column, value) in target.row(row).iter_mut().step_by(steps[1]).enumerate() {
                *value = source.row(column)[row * steps[0]];
            }
        }
    }

    use ElementType::*;
    match source.element() {
        _ if [from, to] == [1, 1] => kernels.run_any(source, target),
        F32 | I32 => one_by_one::<u32>(source.cast(), target.cast(), [from, to]),
        F16 | I16 => one_by_one::<u16>(source.cast(), target.cast(), [from, to]),
        U8 | I8 => one_by_one::<u8>(source.cast(), target.cast(), [from, to]),
    }
}
