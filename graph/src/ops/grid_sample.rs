//! Samples images at given points. All arithmetic is in f64, with nothing fused.

use bytemuck::{cast_slice, cast_slice_mut};
use isolane::f16;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::engine::room;
use super::{Host, Outline, Place, Primitive, exactly};
use crate::array::{Layout, Operand, Scalar, Shape, Target};
use crate::error::ensure;
use crate::{Element, Result, Type};

/// The inputs are `[batch, channels, spatial axes]` and `[batch, the points' axes, coordinates]`. A
/// point's coordinates run from -1 to 1, and the first is that of the last axis.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct GridSample {
    pub(crate) sampling: Sampling,
    pub(crate) padding: GridPadding,
    /// Whether -1 and 1 are the centres of the outer pixels, and not their edges.
    pub(crate) aligns_corners: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Sampling {
    Nearest,
    Linear,
    Cubic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum GridPadding {
    Zeros,
    Border,
    Reflection,
}

/// Offsets, each with its weight.
type Taps = SmallVec<[(usize, f64); 16]>;

/// Keys' cubic, with the coefficient -0.75.
fn cubic(distance: f64) -> f64 {
    match distance.abs() {
        x @ ..=1.0 => (1.25 * x - 2.25) * x * x + 1.0,
        x => ((-0.75 * x + 3.75) * x - 6.0) * x + 3.0,
    }
}

impl GridSample {
    /// Both the image and the output have their channels last, and `sums` has room for those.
    fn sample<T: Element + Into<f64>>(
        self,
        [image, grid]: [&Operand<'_>; 2],
        output: Target<'_>,
        sums: &mut [f64],
    ) {
        let (values, channels, mut coordinates) =
            (cast_slice::<_, T>(image.bytes), sums.len(), grid.scalars());
        let points = output.layout.count() / channels;
        let per_image = points / image.shape()[0];
        for point in 0..points {
            let mut taps: Taps = smallvec![(point / per_image * image.layout.strides()[0], 1.0)];
            for (axis, coordinate) in
                image.layout.axes().rev().take(image.rank() - 2).zip(&mut coordinates)
            {
                let along = self.taps(coordinate.float(), axis);
                let joined = |&(start, a): &(usize, f64)| {
                    taps.iter().map(move |&(at, b)| (start + at, a * b))
                };
                taps = along.iter().flat_map(joined).collect();
            }
            sums.fill(0.0);
            for (at, weight) in taps {
                sums.iter_mut()
                    .zip(&values[at..])
                    .for_each(|(sum, &value)| *sum += weight * value.into());
            }
            for (place, &sum) in (point * channels..).zip(&*sums) {
                T::TYPE.write(output.bytes, place, Scalar::Float(sum));
            }
        }
    }

    /// Brings a coordinate that lies outside an axis into it, unless zeros lie there.
    fn folded(self, at: f64, len: f64) -> f64 {
        let (low, span) = if self.aligns_corners { (0.0, len - 1.0) } else { (-0.5, len) };
        match self.padding {
            GridPadding::Zeros => at,
            GridPadding::Reflection if span > 0.0 => {
                let turned = libm::fmod((at - low).abs(), 2.0 * span);
                (low + span - (turned - span).abs()).max(0.0).min(len - 1.0)
            }
            _ => at.max(0.0).min(len - 1.0),
        }
    }

    /// The pixels along one axis that make up the sample at a coordinate.
    fn taps(self, coordinate: f64, (len, stride): (usize, usize)) -> Taps {
        let len = len as f64;
        let at = match self.aligns_corners {
            true => (coordinate + 1.0) / 2.0 * (len - 1.0),
            false => ((coordinate + 1.0) * len - 1.0) / 2.0,
        };
        let at = if self.sampling == Sampling::Cubic { at } else { self.folded(at, len) };
        let (first, count) = match self.sampling {
            Sampling::Nearest => (at.round_ties_even(), 1),
            Sampling::Linear => (at.floor(), 2),
            Sampling::Cubic => (at.floor() - 1.0, 4),
        };
        let taps = (0..count).map(|tap| first + f64::from(tap)).filter_map(|pixel| {
            let weight = match self.sampling {
                Sampling::Nearest => 1.0,
                Sampling::Linear => 1.0 - (at - pixel).abs(),
                Sampling::Cubic => cubic(at - pixel),
            };
            let pixel = self.folded(pixel, len);
            (0.0..len).contains(&pixel).then(|| (pixel as usize * stride, weight))
        });
        taps.collect()
    }
}

impl Primitive for GridSample {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [image, grid] = exactly(inputs)?;
        ensure!(
            image.is_float() && grid.is_float(),
            Unsupported,
            "it takes floats, not {image} and {grid}"
        );
        Ok(image)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        inputs[0].rank().or(inputs[1].rank())
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (image, grid) = (inputs[0].shape(), inputs[1].shape());
        let rank = image.len();
        let fits =
            rank > 2 && grid.len() == rank && grid[0] == image[0] && grid[rank - 1] == rank - 2;
        ensure!(fits, Invalid, "a grid of shape {grid:?} does not fit an image of shape {image:?}");
        let shape: Shape = image[..2].iter().chain(&grid[1..rank - 1]).copied().collect();
        Layout::with_innermost(&shape, 1).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let ([image, sums, ..], layout) =
            (&mut *host.spare, Layout::with_innermost(inputs[0].shape(), 1)?);
        let image = if inputs[0].layout == layout {
            inputs[0]
        } else {
            host.engine.stage(&inputs[0], layout, image)?
        };
        let sums = room(sums, Type::F64, Layout::dense(&image.shape()[1..2])?)?;
        let sums = &mut cast_slice_mut(sums.bytes)[..image.shape()[1]];
        let sample = match image.element {
            Type::F32 => Self::sample::<f32>,
            Type::F16 => Self::sample::<f16>,
            _ => Self::sample::<f64>,
        };
        sample(*self, [&image, &inputs[1]], output, sums);
        Ok(())
    }
}
