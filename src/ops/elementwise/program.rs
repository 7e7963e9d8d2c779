//! Checks a chain of steps, and finds the type of each value.

use super::{Binary, Step, Value};
use crate::array::encoding::Encoding;
use crate::base::error::{below, nonzero};
use crate::base::limits::Limit;
use crate::ops::call::INPUTS;
use crate::{Array, DataType, Error, Result};

pub(super) const MOST_INPUTS: usize = INPUTS.len();
pub(super) const MOST_STEPS: usize = 32;

/// The inputs, the output's old contents, and the results of the steps.
pub(super) const MOST_VALUES: usize = MOST_INPUTS + 1 + MOST_STEPS;

/// A valid chain. Its values are numbered in the order in which they become known.
pub(crate) struct Program<'a> {
    pub(super) steps: &'a [Step],
    pub(super) inputs: usize,
    types: [DataType; MOST_VALUES],
    /// For each step, whether it is a product that the sum which takes it computes.
    deferred: [bool; MOST_STEPS],
}

impl<'a> Program<'a> {
    pub(crate) fn new(steps: &'a [Step], inputs: &[Array<'_>], output: Encoding) -> Result<Self> {
        nonzero(&[("the number of steps", steps.len())])?;
        Limit(MOST_STEPS).check(("the number of steps", steps.len()))?;
        let mut program = Self {
            steps,
            inputs: inputs.len(),
            types: [output.value_type(); MOST_VALUES],
            deferred: [false; MOST_STEPS],
        };
        for (slot, input) in program.types.iter_mut().zip(inputs) {
            *slot = input.encoding.value_type();
        }
        for (index, &step) in steps.iter().enumerate() {
            step.operands().try_for_each(|operand| match operand {
                Value::Input(input) => below("the index of an input", input, inputs.len()),
                Value::Step(earlier) => below("the index of an earlier step", earlier, index),
                Value::Output => Ok(()),
            })?;
            program.types[program.number(Value::Step(index))] = program.result_of(index)?;
        }
        let result = program.type_of(Value::Step(steps.len() - 1));
        if result != output.value_type() {
            let got = format!("of {output} for a result of {result}");
            return Err(Error::unsupported("the output", got, "of the result's type"));
        }
        Ok(program)
    }

    #[inline]
    pub(super) fn number(&self, value: Value) -> usize {
        match value {
            Value::Input(index) => index,
            Value::Output => self.inputs,
            Value::Step(index) => self.inputs + 1 + index,
        }
    }

    #[inline]
    pub(crate) fn type_of(&self, value: Value) -> DataType {
        self.types[self.number(value)]
    }

    /// The types of all its values, in order.
    pub(super) fn types(&self) -> &[DataType] {
        &self.types[..self.inputs + 1 + self.steps.len()]
    }

    /// Leaves a product of f32 to a sum that is its only use, which saves storing and loading it.
    pub(super) fn defer_products(&mut self) {
        let steps = self.steps;
        for step in steps {
            let Step::Binary(Binary::Add, a, b) = *step else { continue };
            let product = [a, b].into_iter().find_map(|term| {
                let Value::Step(index) = term else { return None };
                let uses = steps.iter().flat_map(|it| it.operands()).filter(|&it| it == term);
                let is_product = matches!(steps[index], Step::Binary(Binary::Multiply, ..));
                (is_product && self.type_of(term) == DataType::F32 && uses.count() == 1)
                    .then_some(index)
            });
            if let Some(index) = product {
                self.deferred[index] = true;
            }
        }
    }

    /// The factors of a value that is left to a sum.
    #[inline]
    pub(super) fn deferred_product(&self, value: Value) -> Option<[Value; 2]> {
        let Value::Step(index) = value else { return None };
        match self.steps[index] {
            Step::Binary(_, a, b) if self.deferred[index] => Some([a, b]),
            _ => None,
        }
    }

    pub(super) fn reads_output(&self) -> bool {
        self.steps.iter().any(|step| step.operands().any(|operand| operand == Value::Output))
    }

    pub(super) fn divides_integers(&self) -> bool {
        self.steps.iter().any(|step| {
            matches!(*step, Step::Binary(binary, a, _) if binary.divides() && !self.type_of(a).is_float())
        })
    }

    fn result_of(&self, index: usize) -> Result<DataType> {
        let step = self.steps[index];
        let refuse = |needed| {
            let types: Vec<_> = step.operands().map(|it| self.type_of(it).to_string()).collect();
            let got = format!("({}) in step {index}", types.join(", "));
            Err(Error::unsupported("the operands' type", got, needed))
        };
        let float_or_integer =
            |a| if self.type_of(a).is_float() { "an integer type" } else { "a float type" };
        match step {
            Step::Cast(data_type, _) => Ok(data_type),
            Step::Unary(unary, a) if self.type_of(a).is_float() || unary.takes_integers() => {
                unary.function().map(|_| self.type_of(a))
            }
            Step::Unary(_, a) => refuse(float_or_integer(a)),
            Step::Binary(_, a, b) | Step::Select(_, a, b) if self.type_of(a) != self.type_of(b) => {
                refuse("the same for both values")
            }
            Step::Binary(binary, a, _) if !binary.takes(self.type_of(a)) => {
                refuse(float_or_integer(a))
            }
            Step::Binary(binary, ..) if binary.compares() => Ok(DataType::U8),
            Step::Select(condition, ..) if self.type_of(condition).is_float() => {
                refuse("an integer type for the condition")
            }
            Step::Binary(_, a, _) | Step::Select(_, a, _) => Ok(self.type_of(a)),
        }
    }
}
