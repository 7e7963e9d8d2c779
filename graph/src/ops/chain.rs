//! Elementwise primitives that run as one pass over memory.

use isolane::{Array, Operator, Step};
use smallvec::SmallVec;

use super::elementwise::joint_place;
use super::{Host, Levels, Outline, Place, Primitive};
use crate::array::{Operand, Target};
use crate::{Result, Type};

#[derive(Clone, Debug)]
pub(crate) struct Chain {
    pub(crate) steps: Vec<Step>,
    /// Of each input that is dequantized as it is read.
    pub(crate) inputs: Vec<Option<Levels>>,
    /// Of the result, if it is quantized as it is stored.
    pub(crate) output: Option<Levels>,
    pub(crate) element: Type,
}

impl Chain {
    /// The library's limits.
    pub(crate) const MOST_STEPS: usize = 32;
    pub(crate) const MOST_INPUTS: usize = 16;
}

impl Primitive for Chain {
    fn result_type(&self, _: &[Type]) -> Result<Type> {
        Ok(self.element)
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
        let mut arrays = SmallVec::<[Array<'_>; Self::MOST_INPUTS]>::new();
        for (input, levels) in inputs.iter().zip(&self.inputs) {
            let array = input.array()?;
            arrays.push(levels.map_or(Ok(array), |it| array.quantized(it.scale, it.zero_point))?);
        }
        let output = match self.output {
            Some(levels) => output.array()?.quantized(levels.scale, levels.zero_point)?,
            None => output.array()?,
        };
        let operator =
            if self.steps.is_empty() { Operator::Copy } else { Operator::Chain(&self.steps) };
        Ok(operator.run_on(host.engine.backend, &arrays, output, host.engine.context)?)
    }

    fn detail(&self) -> String {
        let name = |step: &Step| match *step {
            Step::Unary(unary, _) => super::Map(unary).detail(),
            Step::Binary(binary, ..) => format!("{binary:?}"),
            Step::Select(..) => "Select".to_owned(),
            _ => "Cast".to_owned(),
        };
        self.steps.iter().map(name).collect::<Vec<_>>().join(", ")
    }
}
