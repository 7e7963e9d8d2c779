//! A planned locally connected layer.

use isolane::LocalConv2d;
use isolane::untyped::ElementType::F32;

use crate::call::{destroy, handle, read};
use crate::context::{RawContext, with_context};
use crate::fields::load;
use crate::params::Params;
use crate::status::{Failure, Status, enter};
use crate::tensor::{Operands, RawTensor, RawWeights, Shape, type_name};

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_local_conv2d_create(
    params: *const Params,
    height: usize,
    width: usize,
    weights: *const RawWeights,
    bias: *const f32,
    bias_len: usize,
    conv: *mut *mut LocalConv2d,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let conv = call.out_handle("conv", conv)?;
        let (params, weights) = (load("params", params)?, load("weights", weights)?);
        let [input, output] = params.types()?;
        for (name, element) in [
            ("params.input_type", input),
            ("params.output_type", output),
            ("weights.type", weights.element_type()?),
        ] {
            if element != F32 {
                let needed = "ISOLANE_TYPE_F32 in a locally connected layer";
                return Err(Failure::unsupported(name, type_name(element), needed));
            }
        }
        let Some(weights) = weights.plain(call)? else {
            return Err(Failure::unsupported(
                "weights.layout",
                "ISOLANE_WEIGHTS_PACKED",
                "unpacked",
            ));
        };
        let bias = call.optional_slice("bias", bias, bias_len)?;
        conv.give(params.builder()?.plan_local([height, width], weights, bias)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_local_conv2d_destroy(conv: *mut LocalConv2d) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(conv) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_local_conv2d_output_shape(
    conv: *const LocalConv2d,
    input: *const Shape,
    output: *mut Shape,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let shape = handle("conv", conv)?.output_shape(read("input", input)?.nhwc())?;
        call.out("output", output).map(|output| output.set(Shape::of_nhwc(shape)))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_local_conv2d_workspace_bytes(
    conv: *const LocalConv2d,
    threads: usize,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let size = handle("conv", conv)?.workspace_size(threads);
        call.out("bytes", bytes).map(|bytes| bytes.set(size))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_local_conv2d_run(
    conv: *const LocalConv2d,
    input: *const RawTensor,
    residual: *const RawTensor,
    output: *const RawTensor,
    context: *const RawContext,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let plan = handle("conv", conv)?;
        let Operands { input, residual, output } =
            Operands::view(call, [input, residual, output], [F32; 2])?;
        with_context(call, context, |context| plan.run_untyped(input, residual, output, context))
    })
}
