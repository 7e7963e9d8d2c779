//! Plans a layer whose element types are known only at run time.

use std::fmt;

use isolane::{
    ByteElement, Conv2d, Conv2dBuilder, FloatElement, IntegerElement, Quantization, f16, pack,
};

use crate::call::Call;
use crate::status::{Failure, Result};
use crate::tensor::{Parameters, RawWeights, Type, Typed};

pub(crate) enum Plan {
    F32(Conv2d<f32>),
    F16(Conv2d<f16>),
    U8(Conv2d<u8>),
    I8(Conv2d<i8>),
    U8ToI8(Conv2d<u8, i8>),
    I8ToU8(Conv2d<i8, u8>),
    U8ToI32(Conv2d<u8, i32>),
    I8ToI32(Conv2d<i8, i32>),
}

/// Evaluates `$body` with the typed layer inside a [`Plan`].
macro_rules! with_conv {
    ($plan:expr, |$conv:ident| $body:expr) => {
        match $plan {
            Plan::F32($conv) => $body,
            Plan::F16($conv) => $body,
            Plan::U8($conv) => $body,
            Plan::I8($conv) => $body,
            Plan::U8ToI8($conv) => $body,
            Plan::I8ToU8($conv) => $body,
            Plan::U8ToI32($conv) => $body,
            Plan::I8ToI32($conv) => $body,
        }
    };
}
pub(crate) use with_conv;

impl Plan {
    /// Those of the input and of the output.
    pub(crate) fn types(&self) -> [Type; 2] {
        fn of<In: Typed, Out: Typed>(_: &Conv2d<In, Out>) -> [Type; 2] {
            [In::TYPE, Out::TYPE]
        }
        with_conv!(self, |conv| of(conv))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [input, output] = self.types();
        write!(f, "a layer from {input} to {output}")
    }
}

pub(crate) unsafe fn float(
    call: &mut Call,
    layer: &Conv2dBuilder,
    types @ [input, output]: [Type; 2],
    weights: &RawWeights,
    bias: Option<&[f32]>,
) -> Result<Plan> {
    // SAFETY: the caller keeps the header's rules for pointers, and each view has the stated type.
    unsafe {
        match (weights.element_type()?, types) {
            (Type::F32, [Type::F32, Type::F32]) => Ok(Plan::F32(match weights.view(call)? {
                Parameters::Plain(weights) => layer.plan(weights, bias)?,
                Parameters::Packed(bytes) => layer.plan_packed(only(bytes, bias)?)?,
            })),
            (Type::F16, [Type::F32, Type::F32]) => {
                half(layer, weights.view(call)?, bias).map(Plan::F32)
            }
            (Type::F16, [Type::F16, Type::F16]) => {
                half(layer, weights.view(call)?, bias).map(Plan::F16)
            }
            (weights, _) => Err(Failure::unsupported(
                "(weights.type, params.input_type, params.output_type)",
                format_args!("({weights}, {input}, {output})"),
                "(F32, F32, F32), (F16, F32, F32) or (F16, F16, F16) for a float layer",
            )),
        }
    }
}

fn half<T: FloatElement>(
    layer: &Conv2dBuilder,
    parameters: Parameters<'_, f16>,
    bias: Option<&[f32]>,
) -> Result<Conv2d<T>> {
    Ok(match parameters {
        Parameters::Plain(weights) => layer.plan_f16(weights, bias)?,
        Parameters::Packed(bytes) => layer.plan_packed_f16(only(bytes, bias)?)?,
    })
}

pub(crate) unsafe fn int8(
    call: &mut Call,
    layer: &Conv2dBuilder,
    types: [Type; 2],
    weights: &RawWeights,
    bias: Option<&[i32]>,
    quantization: &Quantization<'_>,
) -> Result<Plan> {
    // SAFETY: the caller keeps the header's rules for pointers, and each view has the stated type.
    unsafe {
        match weights.element_type()? {
            Type::U8 => Int8::<u8> { layer, parameters: weights.view(call)?, bias, quantization }
                .plan(types),
            Type::I8 => Int8::<i8> { layer, parameters: weights.view(call)?, bias, quantization }
                .plan(types),
            other => Err(Failure::unsupported("weights.type", other, "U8 or I8 for an int8 layer")),
        }
    }
}

struct Int8<'a, W> {
    layer: &'a Conv2dBuilder,
    parameters: Parameters<'a, W>,
    bias: Option<&'a [i32]>,
    quantization: &'a Quantization<'a>,
}

impl<W: ByteElement + pack::Element<Bias = i32>> Int8<'_, W> {
    fn plan(self, types: [Type; 2]) -> Result<Plan> {
        match types {
            [Type::U8, Type::U8] => self.typed().map(Plan::U8),
            [Type::I8, Type::I8] => self.typed().map(Plan::I8),
            [Type::U8, Type::I8] => self.typed().map(Plan::U8ToI8),
            [Type::I8, Type::U8] => self.typed().map(Plan::I8ToU8),
            [Type::U8, Type::I32] => self.typed().map(Plan::U8ToI32),
            [Type::I8, Type::I32] => self.typed().map(Plan::I8ToI32),
            [Type::U8 | Type::I8, output] => {
                let needed = "U8, I8 or I32 for an int8 layer";
                Err(Failure::unsupported("params.output_type", output, needed))
            }
            [input, _] => {
                Err(Failure::unsupported("params.input_type", input, "U8 or I8 for an int8 layer"))
            }
        }
    }

    fn typed<In: ByteElement, Out: IntegerElement>(self) -> Result<Conv2d<In, Out>> {
        let Self { layer, parameters, bias, quantization } = self;
        Ok(match parameters {
            Parameters::Plain(weights) => layer.plan_int8(weights, bias, quantization)?,
            Parameters::Packed(bytes) => {
                layer.plan_packed_int8::<In, Out, W>(only(bytes, bias)?, quantization)?
            }
        })
    }
}

/// Packed parameters hold their own bias.
fn only<'a, B>(packed: &'a [u8], bias: Option<&[B]>) -> Result<&'a [u8]> {
    match bias {
        None => Ok(packed),
        Some(_) => Err(Failure::argument("bias", "given", "NULL with ISOLANE_WEIGHTS_PACKED")),
    }
}
