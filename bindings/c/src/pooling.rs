//! Pooling layers.

use std::ffi::c_char;

use isolane::untyped::ElementType;
use isolane::{Element, Pool2d, Window};

use crate::backend;
use crate::call::{Call, read};
use crate::context::{RawContext, with_context};
use crate::fields::{Choices, flag, growable, load, unused};
use crate::params::padding;
use crate::status::{Result, Status, enter};
use crate::tensor::{INPUT, OUTPUT, RawTensor, Shape, TYPES, for_type, pixels, pixels_mut};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pooling {
    Max,
    Average,
    AverageWithPadding,
    GlobalAverage,
}

pub(crate) const POOLINGS: Choices<Pooling> = Choices(&[
    ("ISOLANE_POOLING_MAX", 0, Pooling::Max),
    ("ISOLANE_POOLING_AVERAGE", 1, Pooling::Average),
    ("ISOLANE_POOLING_AVERAGE_WITH_PADDING", 2, Pooling::AverageWithPadding),
    ("ISOLANE_POOLING_GLOBAL_AVERAGE", 3, Pooling::GlobalAverage),
]);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct PoolParams {
    pub(crate) size: usize,
    pub(crate) kernel: [usize; 2],
    pub(crate) stride: [usize; 2],
    pub(crate) dilation: [usize; 2],
    pub(crate) pads: [isize; 4],
    pub(crate) backend: *const c_char,
    pub(crate) pooling: i32,
    pub(crate) padding: i32,
    pub(crate) ceil_mode: i32,
    pub(crate) zero_point: i32,
    pub(crate) tflite_rounding: i32,
    pub(crate) reserved: i32,
}
growable!(PoolParams, first ended with reserved: i32);

impl PoolParams {
    /// Its kind, after a check that no field is set which that kind lacks.
    pub(crate) fn pooling(&self) -> Result<Pooling> {
        unused("params.reserved", self.reserved, "in this release")?;
        let pooling = POOLINGS.get("params.pooling", self.pooling)?;
        if pooling == Pooling::GlobalAverage {
            let window = (self.kernel, self.stride, self.dilation, self.pads, self.padding);
            unused("the window", window, "for a global average")?;
        }
        Ok(pooling)
    }
}

pub(crate) unsafe fn layer(params: *const PoolParams) -> Result<Pool2d> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let params @ PoolParams { kernel, stride, dilation, pads, .. } =
        unsafe { load("params", params) }?;
    let window = || {
        let window = Window::new(kernel).stride(stride).dilation(dilation);
        padding(params.padding, pads).map(|padding| window.padding(padding))
    };
    let layer = match params.pooling()? {
        Pooling::Max => Pool2d::max(window()?),
        Pooling::Average => Pool2d::average(window()?),
        Pooling::AverageWithPadding => Pool2d::average_with_padding(window()?),
        Pooling::GlobalAverage => Pool2d::global_average(),
    };
    // SAFETY: as above.
    let layer = layer.backend(unsafe { backend::by_name(params.backend) }?);
    let layer =
        layer.ceil_mode(flag("params.ceil_mode", params.ceil_mode)?).zero_point(params.zero_point);
    Ok(if flag("params.tflite_rounding", params.tflite_rounding)? {
        layer.tensorflow_lite_rounding()
    } else {
        layer
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pool2d_output_shape(
    params: *const PoolParams,
    input: *const Shape,
    output: *mut Shape,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let shape = layer(params)?.output_shape(read("input", input)?.nhwc())?;
        call.out("output", output).map(|output| output.set(Shape::of_nhwc(shape)))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pool2d_run(
    params: *const PoolParams,
    input: *const RawTensor,
    output: *const RawTensor,
    context: *const RawContext,
) -> Status {
    unsafe fn run<T: Element>(
        call: &mut Call,
        layer: Pool2d,
        [input, output]: [*const RawTensor; 2],
        context: *const RawContext,
    ) -> Result<()> {
        // SAFETY: the caller keeps the header's rules for pointers.
        unsafe {
            let (input, output) =
                (pixels::<T>(call, INPUT, input)?, pixels_mut(call, OUTPUT, output)?);
            with_context(call, context, |context| layer.run_into(input, output, context))
        }
    }

    // SAFETY: as above.
    enter(|call| unsafe {
        let (layer, element) =
            (layer(params)?, TYPES.get("input.type", load("input", input)?.r#type)?);
        for_type!(element, run(call, layer, [input, output], context))
    })
}
