//! Three-dimensional layers: those of two dimensions with a depth, on tensors of slices.

use std::ffi::{c_char, c_void};

use isolane::untyped::{AnyConv3d, AnyWeights, ElementType};
use isolane::{Activation, Depth, Element, Pool3d, Volume, VolumeMut};

use crate::call::{Call, destroy, handle, read};
use crate::context::{RawContext, with_context};
use crate::fields::{growable, load, unused};
use crate::params::{PADDINGS, Params};
use crate::pooling::{self, PoolParams};
use crate::quantization::RawQuantization;
use crate::saved::{check_pair, give_loaded};
use crate::status::{Failure, Result, Status, enter};
use crate::tensor::{
    INPUT, OUTPUT, Operands, Parameters, RawTensor, RawWeights, Shape, TYPES, for_type, pixels,
    pixels_mut,
};
use crate::{int16, plan};

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DepthParams {
    pub(crate) size: usize,
    pub(crate) kernel: usize,
    pub(crate) stride: usize,
    pub(crate) dilation: usize,
    pub(crate) pads: [isize; 2],
    pub(crate) output_padding: usize,
    pub(crate) size_hint: usize,
}
growable!(DepthParams, first ended with size_hint: usize);

/// That of a layer with this kind of `padding`.
unsafe fn depth_of(depth: *const DepthParams, padding: i32) -> Result<Depth> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let DepthParams { kernel, stride, dilation, pads, output_padding, size_hint, .. } =
        unsafe { load("depth", depth) }?;
    let depth = Depth::new(kernel).stride(stride).dilation(dilation).output_padding(output_padding);
    let depth = if size_hint > 0 { depth.size_hint(size_hint) } else { depth };
    if PADDINGS.get("params.padding", padding)? {
        unused("depth.pads", pads, "with ISOLANE_PADDING_SAME")?;
        return Ok(depth.same_padding());
    }
    Ok(depth.padding(pads[0], pads[1]))
}

fn unpacked(weights: Parameters<'_>) -> Result<AnyWeights<'_>> {
    match weights {
        Parameters::Plain(weights) => Ok(weights),
        _ => Err(Failure::unsupported("weights.layout", "packed", "unpacked in a 3-D layer")),
    }
}

/// The body of an entry point that tells an output's shape, for volumes of `depth` slices.
unsafe fn give_shape(
    call: &mut Call,
    (depth, input): (usize, *const Shape),
    (output_depth, output): (*mut usize, *mut Shape),
    output_shape: impl FnOnce([usize; 5]) -> isolane::Result<[usize; 5]>,
) -> Result<()> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let [slices, height, width, channels] = read("input", input)?.nhwc();
        if depth == 0 || !slices.is_multiple_of(depth) {
            let needed = format_args!("a divisor of input.batch, which is {slices}");
            return Err(Failure::argument("input_depth", depth, needed));
        }
        let [batch, depth, height, width, channels] =
            output_shape([slices / depth, depth, height, width, channels])?;
        let places = (call.out("output_depth", output_depth)?, call.out("output", output)?);
        places.0.set(depth);
        places.1.set(Shape::of_nhwc([batch * depth, height, width, channels]));
        Ok(())
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_create(
    params: *const Params,
    depth: *const DepthParams,
    weights: *const RawWeights,
    bias: *const f32,
    bias_len: usize,
    conv: *mut *mut AnyConv3d,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let conv = call.out_handle("conv", conv)?;
        let (params, weights) = (load("params", params)?, load("weights", weights)?);
        let bias = call.optional_slice("bias", bias, bias_len)?;
        let layer = params.builder()?.with_depth(depth_of(depth, params.padding)?);
        let [element, ..] = plan::float_types(params.types()?, &weights)?;
        conv.give(AnyConv3d::float(&layer, element, unpacked(weights.view(call)?)?, bias)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_create_int8(
    params: *const Params,
    depth: *const DepthParams,
    weights: *const RawWeights,
    bias: *const i32,
    bias_len: usize,
    quantization: *const RawQuantization,
    conv: *mut *mut AnyConv3d,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let conv = call.out_handle("conv", conv)?;
        let (params, weights) = (load("params", params)?, load("weights", weights)?);
        let bias = call.optional_slice("bias", bias, bias_len)?;
        let quantization = load("quantization", quantization)?.view(call, params.activation()?)?;
        let layer = params.builder()?.activation(Activation::None);
        let layer = layer.with_depth(depth_of(depth, params.padding)?);
        let [input, _, output] = plan::int8_types(params.types()?, &weights)?;
        let weights = unpacked(weights.view(call)?)?;
        conv.give(AnyConv3d::int8(&layer, [input, output], weights, bias, &quantization)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_create_int16(
    params: *const Params,
    depth: *const DepthParams,
    weights: *const RawWeights,
    bias: *const i64,
    bias_len: usize,
    quantization: *const RawQuantization,
    conv: *mut *mut AnyConv3d,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let conv = call.out_handle("conv", conv)?;
        let (params, weights) = (load("params", params)?, load("weights", weights)?);
        let weights = int16::weights(call, &params, &weights)?;
        let bias = call.optional_slice("bias", bias, bias_len)?;
        let quantization = load("quantization", quantization)?.view(call, params.activation()?)?;
        let layer = params.builder()?.activation(Activation::None);
        let layer = layer.with_depth(depth_of(depth, params.padding)?);
        conv.give(AnyConv3d::int16(&layer, weights, bias, &quantization)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_destroy(conv: *mut AnyConv3d) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(conv) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_output_shape(
    conv: *const AnyConv3d,
    input_depth: usize,
    input: *const Shape,
    output_depth: *mut usize,
    output: *mut Shape,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let plan = handle("conv", conv)?;
        give_shape(call, (input_depth, input), (output_depth, output), |it| plan.output_shape(it))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_workspace_bytes(
    conv: *const AnyConv3d,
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
pub(crate) unsafe extern "C" fn isolane_conv3d_run(
    conv: *const AnyConv3d,
    input_depth: usize,
    input: *const RawTensor,
    residual: *const RawTensor,
    output: *const RawTensor,
    context: *const RawContext,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let plan = handle("conv", conv)?;
        let Operands { input, residual, output } =
            Operands::view(call, [input, residual, output], plan.types())?;
        with_context(call, context, |it| plan.run((input, input_depth), residual, output, it))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_saved_bytes(
    conv: *const AnyConv3d,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let len = handle("conv", conv)?.saved_len();
        call.out("bytes", bytes).map(|bytes| bytes.set(len))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_save(
    conv: *const AnyConv3d,
    data: *mut c_void,
    bytes: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let data = call.slice_mut("data", data.cast(), bytes)?;
        Ok(handle("conv", conv)?.save_into(data)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_conv3d_load(
    data: *const c_void,
    bytes: usize,
    input_type: i32,
    output_type: i32,
    backend: *const c_char,
    repacked: *mut i32,
    conv: *mut *mut AnyConv3d,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        give_loaded(call, (data, bytes), (backend, repacked), ("conv", conv), |data, backend| {
            let types =
                [TYPES.get("input_type", input_type)?, TYPES.get("output_type", output_type)?];
            check_pair(types)?;
            let plan = AnyConv3d::load_on(data, types, backend)?;
            let repacked = plan.was_repacked();
            Ok((plan, repacked))
        })
    })
}

unsafe fn pool_of(params: *const PoolParams, depth: *const DepthParams) -> Result<Pool3d> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        Ok(pooling::layer(params)?.with_depth(depth_of(depth, load("params", params)?.padding)?))
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pool3d_output_shape(
    params: *const PoolParams,
    depth: *const DepthParams,
    input_depth: usize,
    input: *const Shape,
    output_depth: *mut usize,
    output: *mut Shape,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let pool = pool_of(params, depth)?;
        give_shape(call, (input_depth, input), (output_depth, output), |it| pool.output_shape(it))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pool3d_run(
    params: *const PoolParams,
    depth: *const DepthParams,
    input_depth: usize,
    input: *const RawTensor,
    output: *const RawTensor,
    context: *const RawContext,
) -> Status {
    unsafe fn run<T: Element>(
        call: &mut Call,
        (pool, depth): (Pool3d, usize),
        [input, output]: [*const RawTensor; 2],
        context: *const RawContext,
    ) -> Result<()> {
        // SAFETY: the caller keeps the header's rules for pointers.
        unsafe {
            let input = Volume::of_slices(pixels::<T>(call, INPUT, input)?, depth)?;
            let [_, depth, ..] = pool.output_shape(input.shape())?;
            let output = VolumeMut::of_slices(pixels_mut(call, OUTPUT, output)?, depth)
                .map_err(Failure::about("output"))?;
            with_context(call, context, |context| pool.run_into(input, output, context))
        }
    }

    // SAFETY: as above.
    enter(|call| unsafe {
        let (pool, element) =
            (pool_of(params, depth)?, TYPES.get("input.type", load("input", input)?.r#type)?);
        for_type!(element, run(call, (pool, input_depth), [input, output], context))
    })
}
