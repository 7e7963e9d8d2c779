//! Plans a layer of `int16_t` with weights of `int8_t`.

use isolane::Activation;
use isolane::untyped::ElementType::{I8, I16};
use isolane::untyped::{AnyConv2d, AnyWeights};

use crate::call::Call;
use crate::conv::Conv;
use crate::fields::load;
use crate::params::Params;
use crate::quantization::RawQuantization;
use crate::status::{Failure, Result, Status, enter};
use crate::tensor::{Parameters, RawWeights, type_name};

/// The weights of an int16 layer, if they and `params` have its types.
pub(crate) unsafe fn weights<'a>(
    call: &mut Call,
    params: &Params,
    weights: &RawWeights,
) -> Result<AnyWeights<'a>> {
    let [input, output] = params.types()?;
    for (name, got, needed) in [
        ("params.input_type", input, I16),
        ("params.output_type", output, I16),
        ("weights.type", weights.element_type()?, I8),
    ] {
        if got != needed {
            let needed = format_args!("{} for an int16 layer", type_name(needed));
            return Err(Failure::unsupported(name, type_name(got), needed));
        }
    }
    // SAFETY: the caller keeps the header's rules for pointers.
    let Parameters::Plain(weights) = (unsafe { weights.view(call) })? else {
        let needed = "unpacked for an int16 layer";
        return Err(Failure::unsupported("weights.layout", "packed", needed));
    };
    Ok(weights)
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv2d_create_int16(
    params: *const Params,
    weights: *const RawWeights,
    bias: *const i64,
    bias_len: usize,
    quantization: *const RawQuantization,
    conv: *mut *mut Conv,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let conv = call.out_handle("conv", conv)?;
        let (params, weights) = (load("params", params)?, load("weights", weights)?);
        let weights = self::weights(call, &params, &weights)?;
        let bias = call.optional_slice("bias", bias, bias_len)?;
        let quantization = load("quantization", quantization)?.view(call, params.activation()?)?;
        let layer = params.builder()?.activation(Activation::None);
        conv.give(AnyConv2d::int16(&layer, weights, bias, &quantization)?.into());
        Ok(())
    })
}
