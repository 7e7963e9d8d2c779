//! Softmax and norms.

use isolane::{Norm, Operator};
use serde::{Deserialize, Serialize};

use super::{Host, Outline, Place, Primitive, exactly, mirrors, native_float};
use crate::array::{Layout, Operand, Target, axis_index, joint_shape};
use crate::error::ensure;
use crate::{Result, Type};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Softmax {
    pub(crate) axis: i64,
    pub(crate) is_log: bool,
}

/// The inputs are the array, perhaps the scale, and then perhaps the bias.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Normalize {
    #[serde(with = "mirrors::Norm")]
    pub(crate) norm: Norm,
    /// Whether the norm's axis counts from the end, where the last is 1.
    pub(crate) from_end: bool,
    pub(crate) epsilon: f32,
}

impl Primitive for Softmax {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        native_float(exactly::<1>(inputs)?[0])
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        axis_index(self.axis, inputs[0].rank())?;
        Layout::following(inputs[0].shape(), [&inputs[0].layout]).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let axis = axis_index(self.axis, inputs[0].rank())?;
        let operator =
            if self.is_log { Operator::LogSoftmax(axis) } else { Operator::Softmax(axis) };
        host.engine.apply(operator, inputs, output)
    }
}

impl Normalize {
    /// A layer norm or an RMS norm, from an axis on that may be negative.
    pub(crate) fn from_axis(norm: fn(usize) -> Norm, axis: i64, epsilon: f32) -> Self {
        let norm = norm(axis.unsigned_abs().try_into().unwrap_or(usize::MAX));
        Self { norm, from_end: axis < 0, epsilon }
    }

    fn norm_for(self, rank: usize) -> Result<Norm> {
        let index = |axis: usize| axis_index(-i64::try_from(axis).unwrap_or(i64::MAX), rank);
        match self.norm {
            Norm::Layer(axis) if self.from_end => index(axis).map(Norm::Layer),
            Norm::Rms(axis) if self.from_end => index(axis).map(Norm::Rms),
            norm => Ok(norm),
        }
    }
}

impl Primitive for Normalize {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        ensure!((1..=3).contains(&inputs.len()), Invalid, "it takes 1 to 3 inputs");
        inputs.iter().try_for_each(|&element| native_float(element).map(drop))?;
        Ok(inputs[0])
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        if self.from_end { Outline::joint_rank(inputs) } else { inputs[0].rank() }
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        self.norm_for(inputs[0].rank())?;
        // Repeating the array changes no mean, so a scale or a bias may be larger than it.
        let shape = joint_shape(
            inputs[..if self.from_end { inputs.len() } else { 1 }].iter().map(Operand::shape),
        )?;
        Layout::following(&shape, [&inputs[0].layout]).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let operator = Operator::Normalize(self.norm_for(output.layout.rank())?, self.epsilon);
        let all = [
            inputs[0].broadcast(output.shape())?,
            inputs[1 % inputs.len()],
            inputs[2 % inputs.len()],
        ];
        host.engine.apply(operator, &all[..inputs.len()], output)
    }

    fn detail(&self) -> String {
        format!("{:?}", self.norm)
    }
}
