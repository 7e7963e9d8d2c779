//! Depthwise and pointwise layers that run as one.

use isolane::{Block, Conv2d, f16};

use crate::call::{Call, destroy, handle, read};
use crate::context::{RawContext, with_context};
use crate::conv::Conv;
use crate::plan::Plan;
use crate::status::{Failure, Result, Status, enter};
use crate::tensor::{Operands, RawTensor, Shape, Typed};

pub(crate) enum Fused {
    F32(Block<f32>),
    F16(Block<f16>),
    U8(Block<u8>),
    I8(Block<i8>),
}

/// Evaluates `$body` with the typed block inside a [`Fused`].
macro_rules! with_block {
    ($fused:expr, |$block:ident| $body:expr) => {
        match $fused {
            Fused::F32($block) => $body,
            Fused::F16($block) => $body,
            Fused::U8($block) => $body,
            Fused::I8($block) => $body,
        }
    };
}
pub(crate) use with_block;

/// The layers are copied, so that an engine can still run them apart if they are refused.
fn fuse(expand: Option<&Plan>, depthwise: &Plan, project: &Plan) -> Result<Fused> {
    macro_rules! of_type {
        ($type:ident) => {{
            let copy = |name: &str, plan: &Plan| match plan {
                Plan::$type(conv) => Ok(Conv2d::clone(conv)),
                _ => Err(Failure::unsupported(
                    name,
                    plan,
                    format_args!("{depthwise}, as depthwise is"),
                )),
            };
            let (middle, last) = (copy("depthwise", depthwise)?, copy("project", project)?);
            Ok(Fused::$type(match expand {
                Some(expand) => Block::inverted(copy("expand", expand)?, middle, last)?,
                None => Block::separable(middle, last)?,
            }))
        }};
    }
    match depthwise {
        Plan::F32(_) => of_type!(F32),
        Plan::F16(_) => of_type!(F16),
        Plan::U8(_) => of_type!(U8),
        Plan::I8(_) => of_type!(I8),
        _ => Err(Failure::unsupported("depthwise", depthwise, "of one type in a block")),
    }
}

unsafe fn run<T: Typed>(
    call: &mut Call,
    block: &Block<T>,
    tensors: [*const RawTensor; 3],
    context: *const RawContext,
) -> Result<()> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let Operands { input, residual, output } = Operands::<T, T>::view(call, tensors)?;
        with_context(call, context, |context| match residual {
            Some(residual) => block.run_with_residual(input, residual, output, context),
            None => block.run_into(input, output, context),
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_create(
    expand: *const Conv,
    depthwise: *const Conv,
    project: *const Conv,
    block: *mut *mut Fused,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let block = call.out_handle("block", block)?;
        let plan = |name, conv: *const Conv| handle(name, conv).map(|conv| &conv.plan);
        let expand = (!expand.is_null()).then(|| plan("expand", expand)).transpose()?;
        block.give(fuse(expand, plan("depthwise", depthwise)?, plan("project", project)?)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_destroy(block: *mut Fused) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(block) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_output_shape(
    block: *const Fused,
    input: *const Shape,
    output: *mut Shape,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let input = read("input", input)?.nhwc();
        let shape = with_block!(handle("block", block)?, |block| block.output_shape(input))?;
        call.out("output", output).map(|output| output.set(Shape::of_nhwc(shape)))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_workspace_bytes(
    block: *const Fused,
    threads: usize,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let size = with_block!(handle("block", block)?, |block| block.workspace_size(threads));
        call.out("bytes", bytes).map(|bytes| bytes.set(size))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_block_run(
    block: *const Fused,
    input: *const RawTensor,
    residual: *const RawTensor,
    output: *const RawTensor,
    context: *const RawContext,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let tensors = [input, residual, output];
        with_block!(handle("block", block)?, |block| run(call, block, tensors, context))
    })
}
