//! Max and average pooling.

mod large;
mod line;
mod run;
mod volume;
mod windows;

use isolane_kernels::ElementType;
pub(crate) use large::LONGEST_PLAIN_SUM;
pub use volume::Pool3d;
pub(crate) use windows::Windows;

use crate::base::element::levels;
use crate::base::error::in_range;
use crate::tensor::{AnyTensor, pixel_count};
use crate::{
    Backend, Context, Element, Error, Output, Result, Tensor, TensorBuf, TensorMut, Window,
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
    ceil_mode: bool,
    pub(crate) zero_point: i32,
    pub(crate) rounds_as_tensorflow_lite: bool,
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
        Self { kind: PoolKind::Max, window: Some(window), ..Self::global_average() }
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
        Self {
            kind: PoolKind::Average,
            window: None,
            ceil_mode: false,
            zero_point: 0,
            rounds_as_tensorflow_lite: false,
            backend: None,
        }
    }

    /// Rounds the number of windows up, as `ceil_mode` does in PyTorch and ONNX.
    ///
    /// The last window may then hang over the padding's end, and what lies there never counts. One
    /// that would start after the input is left out.
    ///
    /// ```
    /// use isolane::{Pool2d, Tensor, Window};
    ///
    /// let pool = Pool2d::average(Window::new([1, 2]).stride([1, 2])).ceil_mode(true);
    /// assert_eq!(pool.run(Tensor::nwc(&[1.0, 2.0, 7.0], [1, 3, 1])?)?.data(), [1.5, 7.0]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn ceil_mode(self, ceil_mode: bool) -> Self {
        Self { ceil_mode, ..self }
    }

    /// Rounds an average of `u8` or `i8` as TensorFlow Lite does: a tie goes away from the integer 0,
    /// whatever the zero point. By default it goes to an even distance from the zero point.
    ///
    /// ```
    /// use isolane::{Pool2d, Tensor};
    ///
    /// let (pool, input) = (Pool2d::global_average(), Tensor::nwc(&[0_i8, 0, 1, 1], [1, 4, 1])?);
    /// assert_eq!(pool.run(input)?.data(), [0]);
    /// assert_eq!(pool.tensorflow_lite_rounding().run(input)?.data(), [1]);
    /// # Ok::<(), isolane::Error>(())
    /// ```
    pub fn tensorflow_lite_rounding(self) -> Self {
        Self { rounds_as_tensorflow_lite: true, ..self }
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
    /// Refuses a channel count of 0, and what [`Window::output_size`] does.
    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        Ok(self.windows(input)?.geometry.output_shape(input[3]))
    }

    /// Runs on the calling thread and returns a new tensor.
    ///
    /// Refuses what [`Self::output_shape`] does, tensors of `i16` or `i32`, and a zero point that is outside
    /// the type or, for floats, not 0.
    pub fn run<'a, T: Element>(&self, input: impl Into<Tensor<'a, T>>) -> Result<TensorBuf<T>> {
        let input = input.into();
        let mut output = TensorBuf::zeros(self.output_shape(input.shape())?)?;
        self.run_into(input, &mut output, &mut Context::new())?;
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
        let (input, output) = (input.into(), Output::from(output.into()));
        self.validate(T::TYPE)?;
        let windows = self.windows(input.shape())?;
        self.run_windows(AnyTensor::of(&input), (None, &windows), output.into(), context)
    }

    pub(crate) fn validate(&self, element: ElementType) -> Result<()> {
        if matches!(element, ElementType::I16 | ElementType::I32) {
            let needed = "f32, f16, u8 or i8 for pooling";
            return Err(Error::unsupported("the tensor's type", element, needed));
        }
        in_range("the zero point", self.zero_point, levels(element))
    }

    pub(crate) fn windows(&self, input: [usize; 4]) -> Result<Windows> {
        pixel_count(input)?;
        Windows::new(
            self.window.unwrap_or(Window::new([input[1], input[2]])),
            input,
            self.ceil_mode,
        )
    }
}
