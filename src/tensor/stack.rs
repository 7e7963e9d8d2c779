//! Volumes as the images of a 2-D layer. Nothing is copied: a row of those images is only looked up
//! in another place.

use std::ops::Range;

use isolane_kernels::AnyMatrix;

use super::geometry::{Axis, Geometry, position};

/// The input of the 2-D layer that computes a 3-D one.
#[derive(Clone, Copy)]
pub(crate) struct Stack<'a> {
    /// Those of all volumes.
    pub(crate) pixels: AnyMatrix<'a>,
    /// The windows along the depth.
    pub(crate) z: Axis,
    pub(crate) stacking: Stacking,
}

/// Where the 2-D layer finds the taps along the depth.
#[derive(Clone, Copy)]
pub(crate) enum Stacking {
    /// There is an image for each output slice. In each group, which has so many `inputs` in the
    /// volume, the channels of the slices under it follow each other.
    Channels { inputs: usize },
    /// There is one image. For each output row in turn, it has the rows under that one: down each
    /// slice, and then through the slices. `y` has the windows down a slice.
    Rows { y: Axis },
}

impl<'a> Stack<'a> {
    /// The images that it makes of volumes of this shape.
    pub(crate) fn shape(&self, [batch, _, height, width, channels]: [usize; 5]) -> [usize; 4] {
        let z = &self.z;
        match self.stacking {
            Stacking::Channels { .. } => [batch * z.output, height, width, z.taps * channels],
            Stacking::Rows { y } => {
                let rows = batch.max(1) * z.output * y.output;
                [batch.min(1), rows.saturating_mul(z.taps * y.taps), width, channels]
            }
        }
    }

    /// The pixels of the volumes that hold `channel`, and the range of channels that they hold.
    pub(super) fn holding(&self, channel: usize) -> (AnyMatrix<'a>, Range<usize>) {
        match self.stacking {
            Stacking::Channels { inputs } if self.z.taps > 1 => {
                let (part, group) = (channel / inputs, channel / inputs / self.z.taps);
                let pixels = self.pixels.pick_columns(group * inputs..(group + 1) * inputs);
                (pixels, part * inputs..(part + 1) * inputs)
            }
            _ => (self.pixels, 0..self.pixels.columns()),
        }
    }

    /// As [`Geometry::input_row`], among those pixels.
    pub(super) fn input_row(
        &self,
        geometry: &Geometry,
        [image, channel]: [usize; 2],
        row: isize,
    ) -> Option<usize> {
        let (z, row) = (&self.z, geometry.y.source(row)?);
        let (volume, slice, row, height) = match &self.stacking {
            Stacking::Channels { inputs } => {
                let slice = z.position(image % z.output, channel / inputs % z.taps);
                (image / z.output, slice, row, geometry.y.input)
            }
            Stacking::Rows { y } => {
                let [window, kz, ky] = position([z.taps, y.taps], row);
                let [volume, deep, down] = position([z.output, y.output], window);
                (volume, z.position(deep, kz), y.source(y.position(down, ky))?, y.input)
            }
        };
        Some(((volume * z.input + z.source(slice)?) * height + row) * geometry.x.input)
    }
}
