//! Pooling.

use isolane::{Padding, Pool2d, f16};
use serde::{Deserialize, Serialize};

use super::window::{image_shape, result_layout, tensor, tensor_mut};
use super::{Host, Place, Primitive, Window, exactly};
use crate::array::{Operand, Target};
use crate::error::ensure;
use crate::{Result, Type};

/// The options of [`Graph::pool`](crate::Graph::pool). They mean what those of [`Pool2d`] do, and pairs
/// are `[height, width]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Pool {
    pub(crate) pooling: Pooling,
    /// `None` for the whole image.
    pub(crate) kernel: Option<[usize; 2]>,
    pub(crate) window: Window,
    pub(crate) ceil_mode: bool,
    pub(crate) zero_point: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Pooling {
    Max,
    Average,
    AverageWithPadding,
}

impl Pool {
    pub(crate) const fn new(pooling: Pooling, kernel: Option<[usize; 2]>, window: Window) -> Self {
        Self { pooling, kernel, window, ceil_mode: false, zero_point: 0 }
    }

    /// The largest value in each window of an image.
    pub const fn max(kernel: [usize; 2]) -> Self {
        Self::new(Pooling::Max, Some(kernel), Window::new(2))
    }

    /// The mean of each window, without its padding.
    pub const fn average(kernel: [usize; 2]) -> Self {
        Self::new(Pooling::Average, Some(kernel), Window::new(2))
    }

    /// The mean of each whole image.
    pub const fn global_average() -> Self {
        Self::new(Pooling::Average, None, Window::new(2))
    }

    /// Sets the distance between neighbouring windows. The default is 1.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { window: Window { stride, ..self.window }, ..self }
    }

    /// Sets how much padding there is. The default is none.
    pub fn padding(self, padding: Padding) -> Self {
        Self { window: self.window.with_padding(padding), ..self }
    }

    /// Sets the integer that stands for zero in an array of bytes. The default is 0.
    pub fn zero_point(self, zero_point: i32) -> Self {
        Self { zero_point, ..self }
    }

    fn describe(&self, [_, height, width, _]: [usize; 4]) -> Result<Pool2d> {
        let kernel = self.kernel.unwrap_or([height, width]);
        self.window.check(kernel)?;
        let padding = self.window.padding(kernel, None, Some([height, width])).unwrap_or_default();
        let window = isolane::Window::new(kernel).padding(padding);
        let window = window.stride(self.window.stride).dilation(self.window.dilation);
        let pool = match self.pooling {
            Pooling::Max => Pool2d::max(window),
            Pooling::Average => Pool2d::average(window),
            Pooling::AverageWithPadding => Pool2d::average_with_padding(window),
        };
        Ok(pool.ceil_mode(self.ceil_mode).zero_point(self.zero_point))
    }

    fn run_as<T: isolane::Element>(
        &self,
        input: &Operand<'_>,
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let input = tensor::<T>((input, self.window.axes), &mut host.engine, &mut host.spare[0])?;
        let pool = self.describe(input.shape())?.backend(host.engine.backend);
        Ok(pool.run_into(input, tensor_mut(output, self.window.axes)?, host.engine.context)?)
    }
}

impl Primitive for Pool {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let ([element], axes) = (exactly(inputs)?, self.window.axes);
        let is_taken = element.is_native_float() || element.is_byte();
        ensure!(is_taken, Unsupported, "it takes f32, f16, u8 or i8, not {element}");
        ensure!(
            matches!(axes, 1 | 2),
            Unsupported,
            "it has {axes} spatial axes, but may have 1 or 2"
        );
        Ok(element)
    }

    fn rank(&self, _: &[&super::Outline]) -> Option<usize> {
        Some(self.window.axes + 2)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let image = image_shape(inputs[0].shape(), self.window.axes)?;
        let result = self.describe(image)?.output_shape(image)?;
        result_layout(inputs[0].shape(), self.window.axes, result).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        match output.element {
            Type::F32 => self.run_as::<f32>(&inputs[0], output, host),
            Type::F16 => self.run_as::<f16>(&inputs[0], output, host),
            Type::U8 => self.run_as::<u8>(&inputs[0], output, host),
            _ => self.run_as::<i8>(&inputs[0], output, host),
        }
    }

    fn detail(&self) -> String {
        format!("{:?}", self.pooling)
    }
}
