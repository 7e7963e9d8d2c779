//! Plans a layer, and refuses its types in the header's terms.

use isolane::untyped::ElementType::{F16, F32, I8, I32, U8};
use isolane::untyped::{AnyConv2d, ElementType};
use isolane::{Conv2dBuilder, Quantization};

use crate::call::Call;
use crate::status::{Failure, Result};
use crate::tensor::{Parameters, RawWeights, type_name};

/// The input, weight and output types, if a float layer can have them.
pub(crate) fn float_types(
    [input, output]: [ElementType; 2],
    weights: &RawWeights,
) -> Result<[ElementType; 3]> {
    let types = [input, weights.element_type()?, output];
    if !matches!(types, [F32, F32 | F16, F32] | [F16, F16, F16]) {
        let [input, weights, output] = types.map(type_name);
        return Err(Failure::unsupported(
            "(weights.type, params.input_type, params.output_type)",
            format_args!("({weights}, {input}, {output})"),
            "all ISOLANE_TYPE_F32, or ISOLANE_TYPE_F16 with an input and output of one float \
             type, for a float layer",
        ));
    }
    Ok(types)
}

pub(crate) unsafe fn float(
    call: &mut Call,
    layer: &Conv2dBuilder,
    [input, output]: [ElementType; 2],
    weights: &RawWeights,
    bias: Option<&[f32]>,
) -> Result<AnyConv2d> {
    let types = float_types([input, output], weights)?;
    // SAFETY: the caller keeps the header's rules for pointers.
    Ok(match unsafe { weights.view(call) }? {
        Parameters::Plain(weights) => AnyConv2d::float(layer, input, weights, bias)?,
        Parameters::Packed(bytes) => AnyConv2d::packed(layer, types, only(bytes, bias)?, None)?,
    })
}

/// The same for an int8 layer.
pub(crate) fn int8_types(
    [input, output]: [ElementType; 2],
    weights: &RawWeights,
) -> Result<[ElementType; 3]> {
    let types = [input, weights.element_type()?, output];
    for (name, element) in [("weights.type", types[1]), ("params.input_type", input)] {
        if !element.is_byte() {
            return Err(Failure::unsupported(
                name,
                type_name(element),
                "ISOLANE_TYPE_U8 or ISOLANE_TYPE_I8 for an int8 layer",
            ));
        }
    }
    if !matches!(output, U8 | I8 | I32) {
        let needed = "ISOLANE_TYPE_U8, ISOLANE_TYPE_I8 or ISOLANE_TYPE_I32 for an int8 layer";
        return Err(Failure::unsupported("params.output_type", type_name(output), needed));
    }
    Ok(types)
}

pub(crate) unsafe fn int8(
    call: &mut Call,
    layer: &Conv2dBuilder,
    [input, output]: [ElementType; 2],
    weights: &RawWeights,
    bias: Option<&[i32]>,
    quantization: &Quantization<'_>,
) -> Result<AnyConv2d> {
    let types = int8_types([input, output], weights)?;
    // SAFETY: the caller keeps the header's rules for pointers.
    Ok(match unsafe { weights.view(call) }? {
        Parameters::Plain(weights) => {
            AnyConv2d::int8(layer, [input, output], weights, bias, quantization)?
        }
        Parameters::Packed(bytes) => {
            AnyConv2d::packed(layer, types, only(bytes, bias)?, Some(quantization))?
        }
    })
}

/// Packed parameters hold their own bias.
fn only<'a, B>(packed: &'a [u8], bias: Option<&[B]>) -> Result<&'a [u8]> {
    match bias {
        None => Ok(packed),
        Some(_) => Err(Failure::argument("bias", "given", "NULL with ISOLANE_WEIGHTS_PACKED")),
    }
}
