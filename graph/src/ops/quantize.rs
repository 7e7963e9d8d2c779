//! Between floats and the integers that stand for them. The inputs are the array, the scale and the
//! zero point, and the last two broadcast to the first.

use isolane::{Binary, DataType, Operator, Step, Unary, Value};
use serde::{Deserialize, Serialize};

use super::{Host, Place, Primitive, exactly};
use crate::array::{Layout, Operand, Target};
use crate::error::ensure;
use crate::{Result, Type};

/// `round_half_even(x / scale) + zero point`, saturated to the zero point's type, which is a byte.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Quantize;

/// `f32(x - zero point) * scale`, for bytes or `i32`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Dequantize;

/// What the bytes of a whole array stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Levels {
    pub(crate) scale: f32,
    pub(crate) zero_point: i32,
}

impl Levels {
    /// Those of a scale and a zero point that are one value each, if the library takes them.
    pub(crate) fn of(scale: &Operand<'_>, zero_point: &Operand<'_>) -> Option<Self> {
        let is_byte = zero_point.element.is_byte();
        let (scale, zero_point) =
            (scale.scalar().ok()?.float(), zero_point.scalar().ok()?.integer());
        let levels = Self { scale: scale as f32, zero_point: zero_point as i32 };
        (is_byte && levels.scale.is_normal() && levels.scale > 0.0).then_some(levels)
    }
}

fn place_like_first(inputs: &[Operand<'_>]) -> Result<Place> {
    inputs.iter().try_for_each(|input| input.broadcast(inputs[0].shape()).map(drop))?;
    Layout::following(inputs[0].shape(), [&inputs[0].layout]).map(Place::New)
}

const X: Value = Value::Input(0);
const SCALE: Value = Value::Input(1);
const ZERO_POINT: Value = Value::Input(2);

impl Primitive for Quantize {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [x, scale, zero_point] = exactly(inputs)?;
        let is_taken = [x, scale] == [Type::F32; 2] && zero_point.is_byte();
        ensure!(is_taken, Unsupported, "it turns f32 into bytes, not {x} into {zero_point}");
        Ok(zero_point)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        place_like_first(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let Some(Levels { scale, zero_point }) = Levels::of(&inputs[1], &inputs[2]) else {
            let steps = [
                Step::Binary(Binary::Divide, X, SCALE),
                Step::Unary(Unary::Round, Value::Step(0)),
                // Through an integer, so that a NaN becomes 0.
                Step::Cast(DataType::I32, Value::Step(1)),
                Step::Cast(DataType::F32, Value::Step(2)),
                Step::Cast(DataType::F32, ZERO_POINT),
                Step::Binary(Binary::Add, Value::Step(3), Value::Step(4)),
                Step::Cast(output.element.carrier(), Value::Step(5)),
            ];
            return host.engine.apply(Operator::Chain(&steps), inputs, output);
        };
        let (input, output) = (inputs[0].array()?, output.array()?.quantized(scale, zero_point)?);
        Ok(Operator::Copy.run_on(host.engine.backend, &[input], output, host.engine.context)?)
    }
}

impl Primitive for Dequantize {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        let [x, scale, zero_point] = exactly(inputs)?;
        ensure!(x == zero_point, Invalid, "the zero point must be {x}, not {zero_point}");
        let is_taken = (x.is_byte() || x == Type::I32) && scale == Type::F32;
        ensure!(is_taken, Unsupported, "it turns bytes or i32 into f32, not {x} into {scale}");
        Ok(Type::F32)
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        place_like_first(inputs)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let Some(Levels { scale, zero_point }) = Levels::of(&inputs[1], &inputs[2]) else {
            let steps = [
                Step::Cast(DataType::I32, X),
                Step::Cast(DataType::I32, ZERO_POINT),
                Step::Binary(Binary::Subtract, Value::Step(0), Value::Step(1)),
                Step::Cast(DataType::F32, Value::Step(2)),
                Step::Binary(Binary::Multiply, Value::Step(3), SCALE),
            ];
            return host.engine.apply(Operator::Chain(&steps), inputs, output);
        };
        let (input, output) = (inputs[0].array()?.quantized(scale, zero_point)?, output.array()?);
        Ok(Operator::Copy.run_on(host.engine.backend, &[input], output, host.engine.context)?)
    }
}
