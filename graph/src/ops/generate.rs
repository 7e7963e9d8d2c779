//! Primitives that make their elements from shapes and positions.

use std::ops::Range as Positions;

use serde::{Deserialize, Serialize};

use super::{Host, Outline, Place, Primitive, are_integers, exactly, same};
use crate::array::{Layout, Operand, Scalar, Shape, Target, length};
use crate::error::ensure;
use crate::{Result, Type};

/// The lengths of its input's axes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ShapeOf;

/// `start + i * step` short of a limit. The inputs are the start, the limit and the step.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Range;

/// Values of f32 in `[0, 1)`, of the shape that the first input lists. Each depends on the run's seed, on
/// the other inputs, which are integers, and on its own index. `docs/contract.md` has the sequence.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Uniform;

/// A row for each axis of its input, and in each column the position of an element that is not 0.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct NonZero;

impl Primitive for ShapeOf {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        exactly::<1>(inputs).map(|_| Type::I64)
    }

    fn rank(&self, _: &[&Outline]) -> Option<usize> {
        Some(1)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        Layout::dense(&[inputs[0].rank()]).map(Place::New)
    }

    fn run(&self, inputs: &[Operand<'_>], output: Target<'_>, _: &mut Host<'_, '_>) -> Result<()> {
        output.fill(inputs[0].shape().iter().map(|&len| Ok(Scalar::Integer(len as i128))))
    }
}

impl Primitive for Range {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        same(&exactly::<3>(inputs)?)
    }

    fn rank(&self, _: &[&Outline]) -> Option<usize> {
        Some(1)
    }

    fn shape_operands(&self) -> Positions<usize> {
        0..3
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let (start, limit, step) = (inputs[0].scalar()?, inputs[1].scalar()?, inputs[2].scalar()?);
        ensure!(step.is_true(), Invalid, "the step must not be 0");
        let count = match (start, limit, step) {
            (Scalar::Integer(start), Scalar::Integer(limit), Scalar::Integer(step)) => {
                (limit - start + step - step.signum()) / step
            }
            _ => ((limit.float() - start.float()) / step.float()).ceil() as i128,
        };
        Layout::dense(&[length(count.max(0))?]).map(Place::New)
    }

    fn run(&self, inputs: &[Operand<'_>], output: Target<'_>, _: &mut Host<'_, '_>) -> Result<()> {
        let (start, step) = (inputs[0].at(0), inputs[2].at(0));
        output.fill((0..).map(|index: u64| {
            Ok(match (start, step) {
                (Scalar::Integer(start), Scalar::Integer(step)) => {
                    Scalar::Integer(start + i128::from(index) * step)
                }
                _ => Scalar::Float(start.float() + index as f64 * step.float()),
            })
        }))
    }
}

/// Draw `index` of SplitMix64 from this seed.
pub(crate) fn draw(seed: u64, index: u64) -> u64 {
    let bits = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

impl Primitive for Uniform {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        ensure!(!inputs.is_empty(), Invalid, "it needs a shape");
        are_integers(inputs).map(|()| Type::F32)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        inputs[0].count()
    }

    fn shape_operands(&self) -> Positions<usize> {
        0..1
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let shape = inputs[0].integers()?.into_iter().map(length).collect::<Result<Shape>>()?;
        Layout::dense(&shape).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let mut seed = host.seed;
        for key in &inputs[1..] {
            seed = draw(seed, key.scalar()?.integer().cast_unsigned());
        }
        let values: &mut [f32] = bytemuck::cast_slice_mut(output.bytes);
        for (value, index) in values[..output.layout.count()].iter_mut().zip(0..) {
            *value = (draw(seed, index) >> 40) as f32 / (1 << 24) as f32;
        }
        Ok(())
    }
}

impl Primitive for NonZero {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        exactly::<1>(inputs).map(|_| Type::I64)
    }

    fn rank(&self, _: &[&Outline]) -> Option<usize> {
        Some(2)
    }

    fn shape_operands(&self) -> Positions<usize> {
        0..1
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        let count = inputs[0].scalars().filter(|value| value.is_true()).count();
        Layout::with_innermost(&[inputs[0].rank().max(1), count], 0).map(Place::New)
    }

    fn run(&self, inputs: &[Operand<'_>], output: Target<'_>, _: &mut Host<'_, '_>) -> Result<()> {
        let positions: &mut [i64] = bytemuck::cast_slice_mut(output.bytes);
        let found = inputs[0].scalars().enumerate().filter(|(_, value)| value.is_true());
        for ((mut index, _), column) in
            found.zip(positions.chunks_exact_mut(output.layout.shape()[0]))
        {
            column[0] = 0;
            for (position, &len) in column.iter_mut().zip(inputs[0].shape()).rev() {
                (*position, index) = ((index % len) as i64, index / len);
            }
        }
        Ok(())
    }
}
