//! What a convolution reads and writes, in any layout.

use std::ops::Range;
use std::slice;

use bytemuck::Pod;
use isolane_kernels::transpose::Transpose;
use isolane_kernels::{Matrix, MatrixMut, Tile};

use crate::error::{addressable, has_shape, nonzero};
use crate::exec::Scratch;
use crate::tensor::pixel_count;
use crate::{Nchw, NchwMut, Result, Tensor, TensorBuf, TensorMut};

/// An input or a residual: a [`Tensor`], an [`Nchw`], or several tensors side by side.
///
/// The layout never changes a result. NHWC is the fastest, since it is read where it lies; NCHW is
/// transposed into the workspace a piece at a time.
///
/// ```
/// use isolane::{Conv2d, Input, Tensor, Weights};
///
/// let parts = [Tensor::nhwc(&[1.0, 2.0], [1, 1, 1, 2])?, Tensor::nhwc(&[3.0], [1, 1, 1, 1])?];
/// let conv = Conv2d::builder([1, 1], 3, 1).plan(Weights::hwio(&[100.0, 10.0, 1.0]), None)?;
/// assert_eq!(conv.run(Input::concat(&parts)?)?.data(), [123.0]);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Input<'a, T = f32> {
    pub(crate) layout: InputLayout<'a, T>,
    shape: [usize; 4],
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum InputLayout<'a, T> {
    Pixels(Parts<'a, T>),
    Planes(Nchw<'a, T>),
}

/// NHWC tensors of one size, whose channels follow each other.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Parts<'a, T> {
    One(Tensor<'a, T>),
    Many(&'a [Tensor<'a, T>]),
}

impl<'a, T: Copy> Parts<'a, T> {
    /// The part that holds `channel`, and the range of channels that it holds.
    #[inline]
    pub(crate) fn holding(&self, channel: usize) -> (Tensor<'a, T>, Range<usize>) {
        let (mut parts, mut start) = match self {
            Self::One(tensor) => (slice::from_ref(tensor), 0),
            Self::Many(parts) => (*parts, 0),
        };
        while let [part, rest @ ..] = parts
            && !rest.is_empty()
            && start + part.shape()[3] <= channel
        {
            (parts, start) = (rest, start + part.shape()[3]);
        }
        (parts[0], start..start + parts[0].shape()[3])
    }

    /// The tensor, if there is just one.
    pub(crate) fn single(&self) -> Option<Tensor<'a, T>> {
        match *self {
            Self::One(tensor) | Self::Many(&[tensor]) => Some(tensor),
            Self::Many(_) => None,
        }
    }
}

impl<'a, T: Copy> Input<'a, T> {
    /// The channel concatenation of `parts`, which is never copied. They must agree in batch size,
    /// height and width.
    pub fn concat(parts: &'a [Tensor<'a, T>]) -> Result<Self> {
        nonzero(&[("the number of parts", parts.len())])?;
        let [batch, height, width, _] = parts[0].shape();
        for part in parts {
            has_shape(
                "a part of the concatenation",
                part.shape(),
                [batch, height, width, part.shape()[3]],
            )?;
        }
        let channels = addressable(
            "the channel count",
            parts.iter().map(|part| part.shape()[3] as u128).sum(),
        )?;
        let shape = [batch, height, width, channels];
        pixel_count(shape)?;
        Ok(Self { layout: InputLayout::Pixels(Parts::Many(parts)), shape })
    }

    /// `[batch, height, width, channels]`, in that order for every layout.
    pub fn shape(&self) -> [usize; 4] {
        self.shape
    }

    pub(crate) fn parts(&self) -> Option<Parts<'a, T>> {
        match self.layout {
            InputLayout::Pixels(parts) => Some(parts),
            InputLayout::Planes(_) => None,
        }
    }
}

impl<'a, T: Copy> From<Tensor<'a, T>> for Input<'a, T> {
    fn from(tensor: Tensor<'a, T>) -> Self {
        Self { layout: InputLayout::Pixels(Parts::One(tensor)), shape: tensor.shape() }
    }
}

impl<'a, T: Copy> From<&'a TensorBuf<T>> for Input<'a, T> {
    fn from(tensor: &'a TensorBuf<T>) -> Self {
        tensor.view().into()
    }
}

impl<'a, T: Copy> From<Nchw<'a, T>> for Input<'a, T> {
    fn from(planes: Nchw<'a, T>) -> Self {
        let shape = planes.nhwc_shape;
        if is_also_nhwc(shape) {
            return Tensor::from_valid(planes.data, shape, shape[3]).into();
        }
        Self { layout: InputLayout::Planes(planes), shape }
    }
}

/// An output: a [`TensorMut`], an [`NchwMut`], or a borrowed [`TensorBuf`].
#[derive(Debug)]
pub struct Output<'a, T = f32> {
    pub(crate) layout: OutputLayout<'a, T>,
    shape: [usize; 4],
}

#[derive(Debug)]
pub(crate) enum OutputLayout<'a, T> {
    Pixels(MatrixMut<'a, T>),
    Planes(NchwMut<'a, T>),
}

impl<T> Output<'_, T> {
    /// `[batch, height, width, channels]`, in that order for every layout.
    pub fn shape(&self) -> [usize; 4] {
        self.shape
    }
}

impl<'a, T: Copy> From<TensorMut<'a, T>> for Output<'a, T> {
    fn from(tensor: TensorMut<'a, T>) -> Self {
        Self { shape: tensor.shape(), layout: OutputLayout::Pixels(tensor.pixels) }
    }
}

impl<'a, T: Copy> From<&'a mut TensorBuf<T>> for Output<'a, T> {
    fn from(tensor: &'a mut TensorBuf<T>) -> Self {
        tensor.view_mut().into()
    }
}

impl<'a, T: Copy> From<NchwMut<'a, T>> for Output<'a, T> {
    fn from(planes: NchwMut<'a, T>) -> Self {
        let shape @ [.., channels] = planes.nhwc_shape;
        let layout = if is_also_nhwc(shape) {
            let pixels = planes.data.len() / channels;
            OutputLayout::Pixels(MatrixMut::new(planes.data, pixels, channels, channels))
        } else {
            OutputLayout::Planes(planes)
        };
        Self { layout, shape }
    }
}

/// With one pixel or one channel, the two layouts are the same.
fn is_also_nhwc([_, height, width, channels]: [usize; 4]) -> bool {
    height * width == 1 || channels == 1
}

/// Equally spaced pixels of one image, counted through the whole batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PixelRun {
    pub(crate) first: usize,
    pub(crate) step: usize,
}

impl<'a, T: Pod> Input<'a, T> {
    /// Some channels of `count` pixels: where they lie if that is one matrix, and else in
    /// `scratch`.
    pub(crate) fn pixels(
        &self,
        kernels: &Transpose,
        (run, count): (PixelRun, usize),
        channels: Range<usize>,
        scratch: &mut Scratch<'a>,
    ) -> Matrix<'a, T> {
        if let Some(tensor) = self.parts().and_then(|parts| parts.single()) {
            return tensor.pixels.pick_rows(run.first, run.step, count).pick_columns(channels);
        }
        let mut gathered = scratch.take_matrix(count, channels.len());
        self.gather(kernels, run, channels.start, gathered.reborrow());
        gathered.into_const()
    }

    /// Copies a pixel of `run` to each row of `target`, from `first_channel` on.
    pub(crate) fn gather(
        &self,
        kernels: &Transpose,
        run: PixelRun,
        first_channel: usize,
        mut target: MatrixMut<'_, T>,
    ) {
        let (count, end) = (target.rows(), first_channel + target.columns());
        match self.layout {
            InputLayout::Pixels(parts) => {
                let mut channel = first_channel;
                while channel < end {
                    let (part, held) = parts.holding(channel);
                    let next = held.end.min(end);
                    let source = part.pixels.pick_rows(run.first, run.step, count);
                    let target =
                        target.block(0..count, channel - first_channel..next - first_channel);
                    kernels
                        .copy(source.pick_columns(channel - held.start..next - held.start), target);
                    channel = next;
                }
            }
            InputLayout::Planes(planes) => {
                let area = self.shape[1] * self.shape[2];
                let (planes, first) = (planes.planes(run.first / area), run.first % area);
                if run.step == 1 {
                    return kernels
                        .run(planes.block(first_channel..end, first..first + count), target);
                }
                for row in 0..count {
                    for (value, channel) in target.row(row).iter_mut().zip(first_channel..) {
                        *value = planes.row(channel)[first + row * run.step];
                    }
                }
            }
        }
    }
}

/// A tile of an output, in either layout.
pub(crate) struct OutputTile<'a, T> {
    pub(crate) pixels: Range<usize>,
    pub(crate) channels: Range<usize>,
    /// Whether `matrix` has a row for each channel, instead of each pixel.
    planar: bool,
    matrix: MatrixMut<'a, T>,
}

impl<'a, T: Pod> OutputTile<'a, T> {
    pub(crate) fn of_pixels(tile: Tile<'a, T>) -> Self {
        Self { pixels: tile.rows, channels: tile.columns, planar: false, matrix: tile.matrix }
    }

    /// A tile of the planes of the image that starts at pixel `first`.
    pub(crate) fn of_planes(tile: Tile<'a, T>, first: usize) -> Self {
        let pixels = first + tile.columns.start..first + tile.columns.end;
        Self { pixels, channels: tile.rows, planar: true, matrix: tile.matrix }
    }

    /// The part that has only `channels`.
    pub(crate) fn of_channels(&mut self, channels: Range<usize>) -> OutputTile<'_, T> {
        let (first, matrix) = (channels.start - self.channels.start, self.matrix.reborrow());
        let matrix = match self.planar {
            true => matrix.pick_rows(first, 1, channels.len()),
            false => matrix.pick_columns(first..first + channels.len()),
        };
        OutputTile { pixels: self.pixels.clone(), channels, planar: self.planar, matrix }
    }

    /// Has `fill` write a row for each of `count` pixels: in place, or to be transposed from
    /// `scratch`.
    pub(crate) fn write(
        &mut self,
        kernels: &Transpose,
        run: (PixelRun, usize),
        scratch: Scratch<'_>,
        fill: impl FnOnce(MatrixMut<'_, T>),
    ) {
        self.write_with(kernels, run, scratch, |pixels, _| fill(pixels));
    }

    /// The same, and gives `fill` the rest of `scratch`.
    pub(crate) fn write_with(
        &mut self,
        kernels: &Transpose,
        (run, count): (PixelRun, usize),
        mut scratch: Scratch<'_>,
        fill: impl FnOnce(MatrixMut<'_, T>, Scratch<'_>),
    ) {
        let first = run.first - self.pixels.start;
        if !self.planar {
            return fill(self.matrix.reborrow().pick_rows(first, run.step, count), scratch);
        }
        let mut source = scratch.take_matrix(count, self.channels.len());
        fill(source.reborrow(), scratch);
        let source = source.into_const();
        if run.step == 1 {
            kernels.run(source, self.matrix.reborrow().pick_columns(first..first + count));
        } else {
            for channel in 0..source.columns() {
                let targets = self.matrix.row(channel)[first..].iter_mut().step_by(run.step);
                targets.zip(0..count).for_each(|(value, row)| *value = source.row(row)[channel]);
            }
        }
    }
}
