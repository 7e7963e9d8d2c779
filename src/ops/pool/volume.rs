//! Pooling in three dimensions.

use super::{Pool2d, Windows};
use crate::base::error::product;
use crate::tensor::{AnyTensor, has_volume_shape, slices_shape};
use crate::{Context, Depth, Element, Output, Result, Volume, VolumeBuf, VolumeMut};

/// A 3-D pooling layer. Made by [`Pool2d::with_depth`].
///
/// [`reference::pool3d`](crate::reference::pool3d) states the arithmetic.
///
/// ```
/// use isolane::{Depth, Pool2d, Volume, Window};
///
/// let input = Volume::ndhwc(&[1.0, 5.0, 2.0, 4.0, 0.0, 3.0], [1, 3, 1, 2, 1])?;
/// let pool = Pool2d::max(Window::new([1, 2])).with_depth(Depth::new(2));
/// assert_eq!(pool.run(input)?.data(), [5.0, 4.0]);
/// assert_eq!(Pool2d::global_average().with_depth(Depth::new(3)).run(input)?.data(), [2.5]);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Pool3d {
    pub(crate) plane: Pool2d,
    depth: Depth,
}

impl Pool2d {
    /// Makes it a 3-D layer. Its [`Self::ceil_mode`] holds for the depth too, and the window of a
    /// global average has whole slices.
    pub fn with_depth(self, depth: Depth) -> Pool3d {
        Pool3d { plane: self, depth }
    }
}

impl Pool3d {
    /// The `[batch, depth, height, width, channels]` of the output, for an input of that shape.
    ///
    /// Refuses output padding, and along all three axes what [`Pool2d::output_shape`] does.
    pub fn output_shape(&self, input: [usize; 5]) -> Result<[usize; 5]> {
        let [slices, plane] = self.windows(input)?.map(|windows| windows.geometry);
        Ok([input[0], slices.y.output, plane.y.output, plane.x.output, input[4]])
    }

    /// As [`Pool2d::run`].
    pub fn run<'a, T: Element>(&self, input: impl Into<Volume<'a, T>>) -> Result<VolumeBuf<T>> {
        let input = input.into();
        let mut output = VolumeBuf::zeros(self.output_shape(input.shape())?)?;
        self.run_into(input, &mut output, &mut Context::new())?;
        Ok(output)
    }

    /// As [`Pool2d::run_into`].
    pub fn run_into<'a, T: Element>(
        &self,
        input: impl Into<Volume<'a, T>>,
        output: impl Into<VolumeMut<'a, T>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.into());
        self.plane.validate(T::TYPE)?;
        has_volume_shape("the output", output.shape(), self.output_shape(input.shape())?)?;
        let ([slices, plane], output) = (self.windows(input.shape())?, Output::from(output.slices));
        let input = AnyTensor::of(&input.slices());
        self.plane.run_windows(input, (Some(&slices), &plane), output.into(), context)
    }

    /// Those along the depth, as if it were a height, and those on the slices under each of them.
    pub(crate) fn windows(&self, input: [usize; 5]) -> Result<[Windows; 2]> {
        let ([batch, depth, ..], [_, height, width, channels]) = (input, slices_shape(input)?);
        let mut plane =
            self.plane.windows([1, height, width, channels]).map_err(Depth::renumber_axis)?;
        let (y, x) = (plane.geometry.y, plane.geometry.x);
        self.depth.validate([y.taps, x.taps], false)?;
        let slices = Windows::new(self.depth.window, [batch, depth, 1, 1], self.plane.ceil_mode)
            .map_err(Depth::rename_height)?;
        let deep = slices.geometry.y.output;
        product("the output's size", &[batch.max(1), deep, y.output, x.output, channels])?;
        plane.geometry.batch = batch * deep;
        Ok([slices, plane])
    }
}
