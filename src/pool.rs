//! Max and average pooling.

use std::ops::Range;

use isolane_kernels::pool::Reduction;

use crate::element::code;
use crate::error::{has_shape, in_range, product};
use crate::exec::Split;
use crate::geometry::{Axis, Geometry};
use crate::{
    Backend, Context, Element, Error, PadMode, Result, Tensor, TensorBuf, TensorMut, Window,
};

/// A pooling layer. It works on each channel alone, and needs no workspace.
///
/// Tensors are `f32`, [`f16`](struct@crate::f16), `u8` or `i8`, and only NHWC. An int8 output has
/// the scale and the zero point of the input. [`reference::pool2d`](crate::reference::pool2d)
/// states the arithmetic.
///
/// ```
/// use isolane::{Pool2d, Tensor, Window};
///
/// let input = Tensor::nhwc(&[1.0, 5.0, 2.0, 4.0], [1, 2, 2, 1])?;
/// assert_eq!(Pool2d::max(Window::new([1, 2])).run(input)?.data(), [5.0, 4.0]);
/// assert_eq!(Pool2d::global_average().run(input)?.data(), [3.0]);
///
/// let bytes = Tensor::nhwc(&[10_u8, 255, 20, 30], [1, 2, 2, 1])?;
/// assert_eq!(Pool2d::global_average().zero_point(10).run(bytes)?.data(), [79]);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Pool2d {
    pub(crate) kind: PoolKind,
    /// `None` for the whole image.
    window: Option<Window>,
    pub(crate) zero_point: i32,
    backend: Option<Backend>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PoolKind {
    Max,
    Average,
    AverageWithPadding,
}

impl Pool2d {
    /// The largest value in each window, or NaN if it holds one. Padding is left out, so a window
    /// that holds nothing else gives `-inf`, or the lowest integer.
    pub fn max(window: Window) -> Self {
        Self { kind: PoolKind::Max, window: Some(window), zero_point: 0, backend: None }
    }

    /// The mean of each window. Padding is left out, as in TensorFlow and by default in ONNX, so a
    /// window that holds nothing else gives NaN, or the zero point.
    pub fn average(window: Window) -> Self {
        Self { kind: PoolKind::Average, ..Self::max(window) }
    }

    /// The mean of each window, with padding counted as zeros, as by default in PyTorch.
    pub fn average_with_padding(window: Window) -> Self {
        Self { kind: PoolKind::AverageWithPadding, ..Self::max(window) }
    }

    /// The mean of each whole image.
    pub fn global_average() -> Self {
        Self { kind: PoolKind::Average, window: None, zero_point: 0, backend: None }
    }

    /// Sets the integer that stands for zero in `u8` and `i8` tensors. The default is 0.
    pub fn zero_point(self, zero_point: i32) -> Self {
        Self { zero_point, ..self }
    }

    /// Forces a back end. The default is [`Backend::selected`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// The `[batch, height, width, channels]` of the output, for an input of that shape.
    ///
    /// Refuses a shape with a 0 in it, and what [`Window::output_size`] does.
    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        Ok(self.geometry(input)?.output_shape(input[3]))
    }

    /// Runs on the calling thread and returns a new tensor.
    ///
    /// Refuses what [`Self::output_shape`] does, tensors of `i32`, and a zero point that is outside
    /// the type or, for floats, not 0.
    pub fn run<'a, T: Element>(&self, input: impl Into<Tensor<'a, T>>) -> Result<TensorBuf<T>> {
        let input = input.into();
        let mut output = TensorBuf::zeros(self.output_shape(input.shape())?)?;
        self.execute(input, output.view_mut(), &mut Context::new())?;
        Ok(output)
    }

    /// Runs into `output`, which must have the [`Self::output_shape`].
    ///
    /// It refuses what [`Self::run`] does too.
    ///
    /// ```
    /// use isolane::{Context, Pool2d, TensorBuf, Window};
    ///
    /// let mut input = TensorBuf::zeros([1, 2, 4, 1])?;
    /// input.data_mut().copy_from_slice(&[1_u8, 2, 3, 4, 8, 7, 6, 5]);
    /// let pool = Pool2d::max(Window::new([2, 2]).stride([2, 2]));
    /// let mut output = TensorBuf::zeros(pool.output_shape(input.shape())?)?;
    /// pool.run_into(&input, &mut output, &mut Context::new())?;
    /// assert_eq!(output.data(), [8, 6]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn run_into<'a, T: Element>(
        &self,
        input: impl Into<Tensor<'a, T>>,
        output: impl Into<TensorMut<'a, T>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.execute(input.into(), output.into(), context)
    }

    fn execute<T: Element>(
        &self,
        input: Tensor<'_, T>,
        output: TensorMut<'_, T>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.validate::<T>()?;
        let kernels = &Backend::or_selected(self.backend)?.kernels().pool;
        let geometry = self.geometry(input.shape())?;
        has_shape("the output", output.shape(), geometry.output_shape(input.shape()[3]))?;

        let Geometry { y: down, x: across, .. } = geometry;
        let taps = down.taps * across.taps;
        let code = code::<T>(self.zero_point);
        // Bytes have no NaN to hold 0 / 0.
        let fewest = usize::from(size_of::<T>() == 1);
        let steps = [
            down.dilation.unsigned_abs().saturating_mul(across.input),
            across.dilation.unsigned_abs(),
        ];
        let split = Split {
            granules: [1, 64],
            channels_first: false,
            work_per_output: taps.saturating_mul(2),
        };
        context.for_each_tile(output.pixels, split, 0, &|mut tile, _| {
            let pixels = input.pixels.pick_columns(tile.columns.clone());
            let mut index = 0;
            for rectangle in geometry.rectangles(tile.rows.clone()) {
                for y in rectangle.rows {
                    let (top, height) = clip(&down, y);
                    for x in rectangle.columns.clone() {
                        let (left, width) = clip(&across, x);
                        let reduction = match self.kind {
                            PoolKind::Max => Reduction::Maximum,
                            PoolKind::Average => {
                                Reduction::Average((height * width).max(fewest) as f32)
                            }
                            PoolKind::AverageWithPadding => Reduction::Average(taps as f32),
                        };
                        let first = (rectangle.image * down.input + top) * across.input + left;
                        let window = pixels.pick_rows(first, 1, pixels.rows() - first);
                        kernels.run(
                            reduction,
                            window,
                            code,
                            [height, width],
                            steps,
                            tile.matrix.row(index),
                        );
                        index += 1;
                    }
                }
            }
        })
    }

    pub(crate) fn validate<T: Element>(&self) -> Result<()> {
        if T::RANGE == [i32::MIN, i32::MAX] {
            let (got, needed) = ("i32".to_owned(), "f32, f16, u8 or i8 for pooling");
            return Err(Error::unsupported("the tensor's type", got, needed));
        }
        in_range("the zero point", self.zero_point, T::RANGE)
    }

    pub(crate) fn window(&self, input: [usize; 4]) -> Window {
        self.window.unwrap_or(Window::new([input[1], input[2]]))
    }

    fn geometry(&self, input: [usize; 4]) -> Result<Geometry> {
        crate::tensor::pixel_count(input)?;
        let geometry = self.window(input).over(input, PadMode::Constant)?;
        product("the output's size", &geometry.output_shape(input[3]))?;
        Ok(geometry)
    }
}

/// The first input in an output's window and how many it has, leaving out the padding.
#[inline]
fn clip(axis: &Axis, output: usize) -> (usize, usize) {
    let walk = axis.walk(axis.position(output, 0), axis.dilation.unsigned_abs(), axis.taps);
    let Range { start, end } = walk.inside;
    if start < end { (walk.position(start).unsigned_abs(), end - start) } else { (0, 0) }
}
