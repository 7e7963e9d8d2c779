//! Primitives on each element. Their operands broadcast.

use isolane::{Binary, Operator, Step, Unary, Value};
use serde::{Deserialize, Serialize};

use super::engine::FEW_ELEMENTS;
use super::{Host, Op, Outline, Place, Primitive, exactly, mirrors, same, scalar};
use crate::array::{Layout, Operand, Scalar, Target, joint_shape};
use crate::error::ensure;
use crate::{Result, Type};

/// A function of one value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Map(#[serde(with = "mirrors::Unary")] pub(crate) Unary);

/// An operation on two values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Combine(#[serde(with = "mirrors::Binary")] pub(crate) Binary);

/// The second input where the first is true, and else the third.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Select;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Cast(pub(crate) Type);

impl Op {
    /// It as the library's step on operands of these types, if there is one.
    pub(crate) fn as_step(&self, types: &[Type], operands: &[Value]) -> Option<Step> {
        let step = match (self, operands) {
            (Self::Map(Map(unary)), &[a]) => Step::Unary(*unary, a),
            (Self::Combine(combine), &[a, b]) if combine.is_native(types[0]) => {
                Step::Binary(combine.0, a, b)
            }
            (Self::Select(_), &[condition, a, b]) => Step::Select(condition, a, b),
            (Self::Cast(cast), &[a]) if cast.is_native() => Step::Cast(cast.0.carrier(), a),
            _ => return None,
        };
        types.iter().all(|element| element.is_native()).then_some(step)
    }
}

pub(super) fn joint_place(inputs: &[Operand<'_>]) -> Result<Place> {
    let shape = joint_shape(inputs.iter().map(Operand::shape))?;
    Layout::following(&shape, inputs.iter().map(|input| &input.layout)).map(Place::New)
}

/// Whether the library's operators serve better than a plain loop. On integers both are exact.
fn suits_library(inputs: &[Operand<'_>], output: &Target<'_>) -> bool {
    let mut types = inputs.iter().map(|input| input.element).chain([output.element]);
    types.clone().all(Type::is_native)
        && (output.layout.count() > FEW_ELEMENTS || types.any(Type::is_float))
}

fn for_each<const N: usize>(
    inputs: &[Operand<'_>],
    output: Target<'_>,
    compute: impl Fn([Scalar; N]) -> Result<Scalar>,
) -> Result<()> {
    let mut layouts = [Layout::default(); N];
    for (layout, input) in layouts.iter_mut().zip(inputs) {
        *layout = input.layout.broadcast(output.shape())?;
    }
    let mut offsets = layouts.map(|layout| layout.offsets());
    let mut next = |index: usize| inputs[index].at(offsets[index].next().unwrap_or(0));
    output.fill(std::iter::repeat_with(|| compute(std::array::from_fn(&mut next))))
}

impl Primitive for Map {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [element] = exactly(inputs)?;
        let takes_integers = matches!(self.0, Unary::Negate | Unary::Abs | Unary::Sign);
        let is_taken = element.is_float() || element.is_integer() && takes_integers;
        ensure!(is_taken, Invalid, "{:?} does not take {element}", self.0);
        Ok(element)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        joint_place(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        match suits_library(inputs, &output) {
            true => host.engine.apply(Operator::Unary(self.0), inputs, output),
            false => for_each(inputs, output, |[x]| scalar::unary(self.0, x)),
        }
    }

    fn detail(&self) -> String {
        match self.0 {
            Unary::Activation(activation) => format!("{activation:?}"),
            unary => format!("{unary:?}"),
        }
    }
}

impl Combine {
    fn is_native(self, operands: Type) -> bool {
        match self.0 {
            Binary::Remainder => !operands.is_float(),
            Binary::Pow | Binary::PRelu => operands.is_float(),
            _ => true,
        }
    }
}

impl Primitive for Combine {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        use Binary::*;
        let element = same(&exactly::<2>(inputs)?)?;
        let is_taken = match self.0 {
            Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => {
                return Ok(Type::Bool);
            }
            Min | Max => true,
            And | Or | Xor => !element.is_float(),
            Modulo => element.is_integer(),
            _ => element != Type::Bool,
        };
        ensure!(is_taken, Invalid, "{:?} does not take {element}", self.0);
        Ok(element)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        Outline::joint_rank(inputs)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        joint_place(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        match self.is_native(inputs[0].element) && suits_library(inputs, &output) {
            true => host.engine.apply(Operator::Binary(self.0), inputs, output),
            false => for_each(inputs, output, |[a, b]| scalar::binary(self.0, a, b)),
        }
    }

    fn detail(&self) -> String {
        format!("{:?}", self.0)
    }
}

impl Primitive for Select {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [condition, a, b] = exactly(inputs)?;
        ensure!(condition == Type::Bool, Invalid, "the condition must be bool, not {condition}");
        same(&[a, b])
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        Outline::joint_rank(inputs)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        joint_place(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        match suits_library(inputs, &output) {
            true => host.engine.apply(Operator::Select, inputs, output),
            false => for_each(inputs, output, |[is, a, b]| Ok(if is.is_true() { a } else { b })),
        }
    }
}

impl Cast {
    fn is_native(self) -> bool {
        self.0.is_native() && self.0 != Type::Bool
    }
}

impl Primitive for Cast {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        exactly::<1>(inputs).map(|_| self.0)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        joint_place(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        match self.is_native() && suits_library(inputs, &output) {
            true => host.engine.apply(Operator::Copy, inputs, output),
            false => for_each(inputs, output, |[x]| Ok(x)),
        }
    }

    fn detail(&self) -> String {
        self.0.to_string()
    }
}
