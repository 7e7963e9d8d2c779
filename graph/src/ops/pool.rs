//! Pooling.

use isolane::{Depth, Padding, Pool2d, Volume, VolumeMut, f16};
use serde::{Deserialize, Serialize};

use super::spatial::OptionalSpatial;
use super::window::{result_layout, slice_by_slice, tensor, tensor_mut, volume_shape};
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
    #[serde(with = "OptionalSpatial::<1>")]
    pub(crate) kernel: Option<[usize; 3]>,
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
    pub(crate) const fn new(pooling: Pooling, kernel: Option<[usize; 3]>, window: Window) -> Self {
        Self { pooling, kernel, window, ceil_mode: false, zero_point: 0 }
    }

    /// The largest value in each window of an image.
    pub const fn max(kernel: [usize; 2]) -> Self {
        Self::new(Pooling::Max, Some([1, kernel[0], kernel[1]]), Window::new(2))
    }

    /// The mean of each window, without its padding.
    pub const fn average(kernel: [usize; 2]) -> Self {
        Self::new(Pooling::Average, Some([1, kernel[0], kernel[1]]), Window::new(2))
    }

    /// The mean of each whole image.
    pub const fn global_average() -> Self {
        Self::new(Pooling::Average, None, Window::new(2))
    }

    /// Sets the distance between neighbouring windows. The default is 1.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { window: self.window.with_stride(stride), ..self }
    }

    /// Sets how much padding there is. The default is none.
    pub fn padding(self, padding: Padding) -> Self {
        Self { window: self.window.with_padding(padding), ..self }
    }

    /// Sets the integer that stands for zero in an array of bytes. The default is 0.
    pub fn zero_point(self, zero_point: i32) -> Self {
        Self { zero_point, ..self }
    }

    /// It as the library describes it, for such volumes.
    fn describe(&self, [_, size @ .., _]: [usize; 5]) -> Result<(Pool2d, Option<Depth>)> {
        let kernel = self.kernel.unwrap_or(size);
        self.window.check(kernel)?;
        let padding = self.window.padding(kernel, None, Some(size))?.unwrap_or_default();
        let window = self.window.plane(kernel, padding);
        let pool = match self.pooling {
            Pooling::Max => Pool2d::max(window),
            Pooling::Average => Pool2d::average(window),
            Pooling::AverageWithPadding => Pool2d::average_with_padding(window),
        };
        let pool = pool.ceil_mode(self.ceil_mode).zero_point(self.zero_point);
        Ok((pool, self.window.depth(kernel, padding)))
    }

    fn run_as<T: isolane::Element>(
        &self,
        input: &Operand<'_>,
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let axes = self.window.axes;
        let (shape, [_, slices, ..]) =
            (volume_shape(input.shape(), axes)?, volume_shape(output.shape(), axes)?);
        let input = tensor::<T>((input, axes), &mut host.engine, &mut host.spare[0])?;
        let ((pool, depth), output) = (self.describe(shape)?, tensor_mut(output, axes)?);
        let (pool, context) = (pool.backend(host.engine.backend), &mut *host.engine.context);
        let Some(depth) = depth else { return Ok(pool.run_into(input, output, context)?) };
        let (input, output) =
            (Volume::of_slices(input, shape[1])?, VolumeMut::of_slices(output, slices)?);
        Ok(pool.with_depth(depth).run_into(input, output, context)?)
    }
}

impl Primitive for Pool {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let ([element], axes) = (exactly(inputs)?, self.window.axes);
        let is_taken = element.is_native_float() || element.is_byte();
        ensure!(is_taken, Unsupported, "it takes f32, f16, u8 or i8, not {element}");
        ensure!(
            matches!(axes, 1..=3),
            Unsupported,
            "it has {axes} spatial axes, but may have 1 to 3"
        );
        Ok(element)
    }

    fn rank(&self, _: &[&super::Outline]) -> Option<usize> {
        Some(self.window.axes + 2)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let volume = volume_shape(inputs[0].shape(), self.window.axes)?;
        let result = match self.describe(volume)? {
            (pool, Some(depth)) => pool.with_depth(depth).output_shape(volume)?,
            (pool, None) => slice_by_slice(volume, |images| pool.output_shape(images))?,
        };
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
