//! A one-dimensional layer on signals that arrive in chunks.

use std::ffi::c_void;

use isolane::untyped::AnyStream;

use crate::call::{Call, destroy, handle, handle_mut};
use crate::context::{RawContext, with_context};
use crate::conv::Conv;
use crate::status::{Result, Status, enter};

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_stream_create(
    conv: *const Conv,
    batch: usize,
    stream: *mut *mut AnyStream,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let stream = call.out_handle("stream", stream)?;
        stream.give(AnyStream::new(&handle("conv", conv)?.plan, batch)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_stream_destroy(stream: *mut AnyStream) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(stream) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_stream_reset(stream: *mut AnyStream) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|_| unsafe { handle_mut("stream", stream).map(AnyStream::reset) })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_stream_workspace_bytes(
    stream: *const AnyStream,
    threads: usize,
    bytes: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let size = handle("stream", stream)?.workspace_size(threads);
        call.out("bytes", bytes).map(|bytes| bytes.set(size))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_stream_outputs_of_push(
    stream: *const AnyStream,
    samples: usize,
    outputs: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let count = handle("stream", stream)?.outputs_of_push(samples)?;
        call.out("outputs", outputs).map(|outputs| outputs.set(count))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_stream_outputs_of_finish(
    stream: *const AnyStream,
    outputs: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let count = handle("stream", stream)?.outputs_of_finish()?;
        call.out("outputs", outputs).map(|outputs| outputs.set(count))
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_stream_push(
    stream: *mut AnyStream,
    chunk: *const c_void,
    chunk_len: usize,
    output: *mut c_void,
    output_len: usize,
    context: *const RawContext,
    outputs: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let (stream, outputs) = (handle_mut("stream", stream)?, call.out("outputs", outputs)?);
        let chunk_bytes = chunk_len.saturating_mul(stream.types()[0].size());
        let chunk = call.slice("chunk", chunk.cast(), chunk_bytes)?;
        let output = output_of(call, stream, output, output_len)?;
        with_context(call, context, |context| {
            stream.push(chunk, output, context).map(|count| outputs.set(count))
        })
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_stream_finish(
    stream: *mut AnyStream,
    output: *mut c_void,
    output_len: usize,
    context: *const RawContext,
    outputs: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let (stream, outputs) = (handle_mut("stream", stream)?, call.out("outputs", outputs)?);
        let output = output_of(call, stream, output, output_len)?;
        with_context(call, context, |context| {
            stream.finish(output, context).map(|count| outputs.set(count))
        })
    })
}

/// The bytes of `len` elements of the stream's output type.
unsafe fn output_of<'a>(
    call: &mut Call,
    stream: &AnyStream,
    output: *mut c_void,
    len: usize,
) -> Result<&'a mut [u8]> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { call.slice_mut("output", output.cast(), len.saturating_mul(stream.types()[1].size())) }
}
