//! Plans a layer of `int16_t` with weights of `int8_t`.

use isolane::Activation;
use isolane::untyped::AnyConv2d;
use isolane::untyped::ElementType::{I8, I16};

use crate::conv::Conv;
use crate::fields::load;
use crate::params::Params;
use crate::quantization::RawQuantization;
use crate::status::{Failure, Status, enter};
use crate::tensor::{Parameters, RawWeights, type_name};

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
        let Parameters::Plain(weights) = weights.view(call)? else {
            let needed = "unpacked for an int16 layer";
            return Err(Failure::unsupported("weights.layout", "packed", needed));
        };
        let bias = call.optional_slice("bias", bias, bias_len)?;
        let quantization = load("quantization", quantization)?.view(call, params.activation()?)?;
        let layer = params.builder()?.activation(Activation::None);
        conv.give(AnyConv2d::int16(&layer, weights, bias, &quantization)?.into());
        Ok(())
    })
}
