//! Non-shared weights as a locally connected layer.

use std::ffi::c_char;

use isolane::LocalConv2d;
use isolane::pvp::LocalLayer;

use super::file::{File, reader};
use super::geometry::{RawGeometry, part};
use crate::backend;
use crate::fields::{flag, growable, load};
use crate::params::activation;
use crate::status::{Status, enter};

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct LocalParams {
    pub(crate) size: usize,
    pub(crate) backend: *const c_char,
    pub(crate) bias: *const f32,
    pub(crate) bias_len: usize,
    pub(crate) activation: i32,
    pub(crate) activation_args: [f32; 2],
    pub(crate) with_margin: i32,
}
growable!(LocalParams, first ended with with_margin: i32);

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_read_local(
    file: *const File,
    frame: isize,
    geometry: *const RawGeometry,
    arbor: usize,
    params: *const LocalParams,
    conv: *mut *mut LocalConv2d,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let conv = call.out_handle("conv", conv)?;
        let params =
            if params.is_null() { LocalParams::default() } else { load("params", params)? };
        let names = ["params.activation", "params.activation_args"];
        let mut layer = LocalLayer::new(part(geometry)?)?
            .activation(activation(names, params.activation, params.activation_args)?)
            .backend(backend::by_name(params.backend)?);
        if let Some(bias) = call.optional_slice("params.bias", params.bias, params.bias_len)? {
            layer = layer.bias(bias);
        }
        if flag("params.with_margin", params.with_margin)? {
            layer = layer.with_margin();
        }
        conv.give(reader(file)?.read_local(frame, &layer, arbor)?);
        Ok(())
    })
}
