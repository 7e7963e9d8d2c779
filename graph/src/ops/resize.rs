//! Resizing along any axes.

use std::ops::Range;

use isolane::{Coordinates, Interpolation, Operator};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::engine::room;
use super::views::distinct_axes;
use super::{Host, Place, Primitive, exactly, mirrors, native_float};
use crate::array::{Layout, Operand, Scalar, Shape, Target, length};
use crate::error::ensure;
use crate::{Result, Type, limits};

/// An array between two passes may be so many times as large as the input or the output.
const MOST_SWELLING: usize = 16;

/// The second input lists scales if it holds floats, and else sizes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Resize {
    #[serde(with = "mirrors::Interpolation")]
    pub(crate) interpolation: Interpolation,
    #[serde(with = "mirrors::Coordinates")]
    pub(crate) coordinates: Coordinates,
    /// Those that the list is for, if not all.
    pub(crate) axes: Option<Vec<i64>>,
    pub(crate) aspect: Aspect,
}

/// Whether a list of sizes is met exactly, or by one scale for all its axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Aspect {
    Stretch,
    NotLarger,
    NotSmaller,
}

/// An axis that changes, its new length, and its scale unless that follows from the length.
type Change = (usize, usize, Option<f32>);

impl Resize {
    /// Whether outputs are computed, and not just picked.
    pub(crate) fn blends(&self) -> bool {
        matches!(
            self.interpolation,
            Interpolation::Linear | Interpolation::Cubic(_) | Interpolation::CubicInside(_)
        )
    }

    fn changes(&self, inputs: &[Operand<'_>]) -> Result<SmallVec<[Change; 8]>> {
        let (own, list) = (inputs[0].shape(), &inputs[1]);
        let axes = match &self.axes {
            Some(axes) => distinct_axes(axes, own.len())?,
            None => (0..own.len()).collect(),
        };
        let (got, needed) = (list.layout.count(), axes.len());
        ensure!(got == needed, Invalid, "it has {got} scales or sizes for {needed} axes");
        let ratios =
            axes.iter().zip(list.scalars()).map(|(&axis, size)| size.float() / own[axis] as f64);
        let shared = match self.aspect {
            Aspect::Stretch => None,
            Aspect::NotLarger => ratios.reduce(f64::min),
            Aspect::NotSmaller => ratios.reduce(f64::max),
        };
        let mut changes = SmallVec::<[Change; 8]>::new();
        for (&axis, value) in axes.iter().zip(list.scalars()) {
            let (len, scale) = match (value, shared) {
                // In f32, as ONNX Runtime does: 10 times 0.7 is then 7.
                (Scalar::Float(scale), _) => {
                    ((own[axis] as f32 * scale as f32) as i128, Some(scale))
                }
                (_, Some(scale)) => ((own[axis] as f64 * scale + 0.5) as i128, Some(scale)),
                (Scalar::Integer(len), None) => (len, None),
            };
            let (len, scale) = (length(len)?, scale.map(|scale| scale as f32));
            let is_positive = scale.is_none_or(|scale| scale > 0.0);
            ensure!(is_positive, Invalid, "the scale of axis {axis} must be positive");
            // ONNX aligns the corners of the fractional length, and ONNX Runtime those of the whole one.
            let is_whole =
                |scale: f32| (own[axis] as f32 * scale - len as f32).abs() <= len as f32 * 1e-6;
            ensure!(
                self.coordinates != Coordinates::AlignCorners || scale.is_none_or(is_whole),
                Unsupported,
                "aligning corners is not supported with a scale that gives axis {axis} no whole length"
            );
            if len != own[axis] || scale.is_some_and(|scale| scale != 1.0) {
                changes.push((axis, len, scale));
            }
        }
        changes.sort_unstable_by_key(|&(axis, ..)| axis);
        Ok(changes)
    }

    fn layout(input: &Layout, changes: &[Change]) -> Result<Layout> {
        let mut shape = Shape::from(input.shape());
        changes.iter().for_each(|&(axis, len, _)| shape[axis] = len);
        Layout::following(&shape, [input])
    }

    /// Along one or two axes.
    fn pass(
        &self,
        changes: &[Change],
        input: Operand<'_>,
        output: Target<'_>,
        engine: &mut super::Engine<'_, '_>,
    ) -> Result<()> {
        let (axes, sizes): (Shape, Shape) =
            changes.iter().map(|&(axis, len, _)| (axis, len)).unzip();
        let scales: Option<SmallVec<[f32; 2]>> = changes.iter().map(|&(.., scale)| scale).collect();
        let resize =
            isolane::Resize::new(self.interpolation, &axes, &sizes).coordinates(self.coordinates);
        let resize = scales.as_ref().map_or(resize, |scales| resize.scales(scales));
        engine.apply(Operator::Resize(resize), &[input], output)
    }
}

impl Primitive for Resize {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [element, _] = exactly(inputs)?;
        if self.blends() { native_float(element) } else { Ok(element) }
    }

    fn shape_operands(&self) -> Range<usize> {
        1..2
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        match &*self.changes(inputs)? {
            [] => Ok(Place::View(inputs[0].layout, 0)),
            changes => {
                let (input, output) = (inputs[0].layout, Self::layout(&inputs[0].layout, changes)?);
                // The later axes change first, in memory that no limit counts.
                let most =
                    input.count().max(output.count()).max(1 << 16).saturating_mul(MOST_SWELLING);
                for first in (1..changes.len()).rev().skip(1).step_by(2) {
                    let count = Self::layout(&input, &changes[first..])?.count();
                    limits::check("elements between its passes", count, most)?;
                }
                Ok(Place::New(output))
            }
        }
    }

    /// Two axes at a time, from the last.
    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (changes, mut input) = (self.changes(inputs)?, inputs[0]);
        let mut pairs = changes.rchunks(2);
        let first = pairs.next_back().unwrap_or_default();
        for (pair, spare) in pairs.zip(host.spare.iter_mut()) {
            let mut between = room(spare, input.element, Self::layout(&input.layout, pair)?)?;
            self.pass(pair, input, between.reborrow(), &mut host.engine)?;
            input = between.into_operand();
        }
        self.pass(first, input, output, &mut host.engine)
    }

    fn detail(&self) -> String {
        format!("{:?}", self.interpolation)
    }
}
