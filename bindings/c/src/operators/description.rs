//! The description of an operator.
//!
//! Each operation takes the fields that it uses out of a copy. Whatever is left does not apply.

use std::ffi::c_char;
use std::mem::take;

use isolane::{
    Activation, DataType, Interpolation, MatMul, Norm, Operator, PackedMatrix, Resize, Step, Unary,
    Value,
};

use super::array::{DATA_TYPES, MOST_AXES, first};
use super::operations::{COORDINATES, OPERATIONS, OUTPUT_OPERAND, Operation, STEP_OPERAND};
use crate::call::{Call, handle};
use crate::fields::{growable, unused};
use crate::params::activation;
use crate::status::{Failure, Result};

const MOST_STEPS: usize = 32;

const WHY: &str = "for this operation";

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawStep {
    pub(crate) operation: i32,
    pub(crate) operands: [u32; 3],
    pub(crate) r#type: i32,
    pub(crate) activation: i32,
    pub(crate) activation_args: [f32; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawOperator {
    pub(crate) size: usize,
    pub(crate) backend: *const c_char,
    pub(crate) steps: *const RawStep,
    pub(crate) step_count: usize,
    pub(crate) axis: usize,
    pub(crate) axes: [usize; MOST_AXES],
    pub(crate) axis_count: usize,
    pub(crate) sizes: [usize; 2],
    pub(crate) groups: usize,
    pub(crate) block_size: usize,
    pub(crate) weights: *const PackedMatrix,
    pub(crate) bias: *const f32,
    pub(crate) column_scales: *const f32,
    pub(crate) column_zero_points: *const i32,
    pub(crate) columns: usize,
    pub(crate) operation: i32,
    pub(crate) activation: i32,
    pub(crate) activation_args: [f32; 2],
    pub(crate) epsilon: f32,
    pub(crate) scale: f32,
    pub(crate) scales: [f32; 2],
    pub(crate) cubic_coefficient: f32,
    pub(crate) coordinates: i32,
}
growable!(RawOperator, first ended with coordinates: i32);

/// Checks that each of some fields is 0.
macro_rules! all_unused {
    ($rest:ident: $($field:ident)+ $(; pointers: $($pointer:ident)+)?) => {
        $(unused(stringify!($field), $rest.$field, WHY)?;)+
        $($(unused(stringify!($pointer), $rest.$pointer.addr(), WHY)?;)+)?
    };
}

pub(crate) fn take_activation(code: &mut i32, args: &mut [f32; 2]) -> Result<Activation> {
    activation(["activation", "activation_args"], take(code), take(args))
}

impl RawStep {
    fn step(mut self) -> Result<Step> {
        let mut operand = |index: usize| match take(&mut self.operands[index]) {
            OUTPUT_OPERAND => Value::Output,
            step @ STEP_OPERAND.. => Value::Step((step - STEP_OPERAND) as usize),
            input => Value::Input(input as usize),
        };
        let step = match OPERATIONS.get("operation", self.operation)? {
            Operation::Unary(Unary::Activation(_)) => {
                let activation = take_activation(&mut self.activation, &mut self.activation_args)?;
                Step::Unary(Unary::Activation(activation), operand(0))
            }
            Operation::Unary(unary) => Step::Unary(unary, operand(0)),
            Operation::Binary(binary) => Step::Binary(binary, operand(0), operand(1)),
            Operation::Select => Step::Select(operand(0), operand(1), operand(2)),
            Operation::Cast => {
                Step::Cast(DATA_TYPES.get("type", take(&mut self.r#type))?, operand(0))
            }
            _ => {
                return Err(Failure::argument(
                    "operation",
                    self.operation,
                    "one that a step can have",
                ));
            }
        };
        unused("type", self.r#type, WHY)?;
        all_unused!(self: operands activation activation_args);
        Ok(step)
    }
}

impl RawOperator {
    /// Calls `work` with the operator that it describes.
    pub(super) unsafe fn with<R>(
        &self,
        call: &mut Call,
        work: impl FnOnce(Operator<'_>) -> isolane::Result<R>,
    ) -> Result<R> {
        let mut steps = [Step::Cast(DataType::F32, Value::Output); MOST_STEPS];
        // SAFETY: the caller keeps the header's rules for pointers.
        let operator =
            unsafe { self.operator(call, &mut steps) }.map_err(Failure::about("the operator"))?;
        Ok(work(operator)?)
    }

    unsafe fn operator<'a>(
        &'a self,
        call: &mut Call,
        steps: &'a mut [Step],
    ) -> Result<Operator<'a>> {
        let mut rest = *self;
        let operator = match OPERATIONS.get("operation", self.operation)? {
            Operation::Copy => Operator::Copy,
            // SAFETY: the caller keeps the header's rules for pointers.
            Operation::Chain => Operator::Chain(unsafe { rest.take_steps(call, steps) }?),
            Operation::Select => Operator::Select,
            Operation::Cast => {
                return Err(Failure::argument(
                    "operation",
                    "ISOLANE_OP_CAST",
                    "ISOLANE_OP_COPY outside a chain",
                ));
            }
            Operation::Unary(Unary::Activation(_)) => Operator::Unary(Unary::Activation(
                take_activation(&mut rest.activation, &mut rest.activation_args)?,
            )),
            Operation::Unary(unary) => Operator::Unary(unary),
            Operation::Binary(binary) => Operator::Binary(binary),
            Operation::Reduce(reduction) => Operator::Reduce(reduction, self.take_axes(&mut rest)?),
            Operation::Softmax => Operator::Softmax(take(&mut rest.axis)),
            Operation::LogSoftmax => Operator::LogSoftmax(take(&mut rest.axis)),
            Operation::Normalize(norm) => {
                Operator::Normalize(rest.take_norm(norm), take(&mut rest.epsilon))
            }
            // SAFETY: as above.
            Operation::MatMul => unsafe { rest.take_product(call) }?,
            Operation::Attention => Operator::Attention(take(&mut rest.scale)),
            Operation::Resize(interpolation) => {
                Operator::Resize(self.take_resize(&mut rest, interpolation)?)
            }
            Operation::Gather => Operator::Gather(take(&mut rest.axis)),
            Operation::DepthToSpace(order) => {
                Operator::DepthToSpace(take(&mut rest.block_size), order)
            }
        };
        rest.check_all_taken().map(|()| operator)
    }

    pub(crate) fn check_all_taken(&self) -> Result<()> {
        all_unused!(self: step_count axis axes axis_count sizes groups block_size columns activation
            activation_args epsilon scale scales cubic_coefficient coordinates;
            pointers: steps weights bias column_scales column_zero_points);
        Ok(())
    }

    unsafe fn take_steps<'a>(
        &mut self,
        call: &mut Call,
        steps: &'a mut [Step],
    ) -> Result<&'a [Step]> {
        let (count, needed) = (take(&mut self.step_count), format_args!("at most {MOST_STEPS}"));
        let steps =
            steps.get_mut(..count).ok_or_else(|| Failure::argument("step_count", count, needed))?;
        // SAFETY: the caller keeps the header's rules for pointers.
        let raw = unsafe { call.slice("steps", take(&mut self.steps), count) }?;
        for (index, (step, raw)) in steps.iter_mut().zip(raw).enumerate() {
            *step = raw
                .step()
                .map_err(|failure| Failure::about(&format!("steps[{index}]"))(failure))?;
        }
        Ok(steps)
    }

    pub(crate) fn take_axes(&self, rest: &mut Self) -> Result<&[usize]> {
        rest.axes = Default::default();
        first(("axis_count", take(&mut rest.axis_count)), ("axes", &self.axes))
    }

    pub(crate) fn take_norm(&mut self, norm: Norm) -> Norm {
        match norm {
            Norm::Layer(_) => Norm::Layer(take(&mut self.axis)),
            Norm::Rms(_) => Norm::Rms(take(&mut self.axis)),
            Norm::Group(_) => Norm::Group(take(&mut self.groups)),
            plain => plain,
        }
    }

    unsafe fn take_product<'a>(&mut self, call: &mut Call) -> Result<Operator<'a>> {
        let mut options = MatMul::new()
            .activation(take_activation(&mut self.activation, &mut self.activation_args)?);
        let columns = self.columns;
        // SAFETY: the caller keeps the header's rules for pointers.
        unsafe {
            macro_rules! per_column {
                ($($field:ident)+) => {$(
                    if !self.$field.is_null() {
                        let values = take(&mut self.$field);
                        (options, self.columns) = (options.$field(call.slice(stringify!($field), values, columns)?), 0);
                    }
                )+};
            }
            per_column!(bias column_scales column_zero_points);
            Ok(match take(&mut self.weights) {
                weights if weights.is_null() => Operator::MatMul(options),
                weights => Operator::PackedMatMul(options, handle("weights", weights)?),
            })
        }
    }

    pub(crate) fn take_interpolation(&mut self, interpolation: Interpolation) -> Interpolation {
        match interpolation {
            Interpolation::Cubic(_) => Interpolation::Cubic(take(&mut self.cubic_coefficient)),
            Interpolation::CubicInside(_) => {
                Interpolation::CubicInside(take(&mut self.cubic_coefficient))
            }
            plain => plain,
        }
    }

    fn take_resize(&self, rest: &mut Self, interpolation: Interpolation) -> Result<Resize<'_>> {
        let interpolation = rest.take_interpolation(interpolation);
        let axes = self.take_axes(rest)?;
        let sizes = first(("axis_count", axes.len()), ("sizes", &self.sizes))?;
        let resize = Resize::new(interpolation, axes, sizes)
            .coordinates(COORDINATES.get("coordinates", take(&mut rest.coordinates))?);
        rest.sizes = [0; 2];
        rest.scales[..axes.len()].fill(0.0);
        Ok(if self.scales == [0.0; 2] { resize } else { resize.scales(&self.scales[..axes.len()]) })
    }
}
