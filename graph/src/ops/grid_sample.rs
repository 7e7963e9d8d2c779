//! Samples images at given points. All arithmetic is in f64, with nothing fused.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::{Host, Outline, Place, Primitive, exactly};
use crate::array::{Layout, Operand, Scalar, Shape, Target};
use crate::error::ensure;
use crate::{Result, Type};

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
        mut output: Target<'_>,
        _: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (image, mut coordinates) = (&inputs[0], inputs[1].scalars());
        let (channels, strides) = (image.shape()[1], image.layout.strides());
        let points = output.layout.count() / channels;
        let per_image = points / image.shape()[0];
        for point in 0..points {
            let mut taps: Taps = smallvec![(point / per_image * strides[0], 1.0)];
            for (axis, coordinate) in
                image.layout.axes().rev().take(image.rank() - 2).zip(&mut coordinates)
            {
                let along = self.taps(coordinate.float(), axis);
                let joined = |&(start, a): &(usize, f64)| {
                    taps.iter().map(move |&(at, b)| (start + at, a * b))
                };
                taps = along.iter().flat_map(joined).collect();
            }
            for channel in 0..channels {
                let terms = taps
                    .iter()
                    .map(|&(at, weight)| weight * image.at(at + channel * strides[1]).float());
                output.set(
                    point * channels + channel,
                    Scalar::Float(terms.fold(0.0, |sum, term| sum + term)),
                );
            }
        }
        Ok(())
    }
}
