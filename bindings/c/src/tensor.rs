//! The caller's tensors and weights, whose element types are known only at run time.

use std::ffi::c_void;
use std::fmt;

use isolane::{
    Element, Input, Nchw, NchwMut, Output, Tensor, TensorMut, WeightLayout, Weights, f16,
};

use crate::call::Call;
use crate::fields::{Choices, growable, load, unused};
use crate::status::{Failure, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    F32,
    F16,
    U8,
    I8,
    I32,
}

pub(crate) const TYPES: Choices<Type> = Choices(&[
    ("ISOLANE_TYPE_F32", 0, Type::F32),
    ("ISOLANE_TYPE_F16", 1, Type::F16),
    ("ISOLANE_TYPE_U8", 2, Type::U8),
    ("ISOLANE_TYPE_I8", 3, Type::I8),
    ("ISOLANE_TYPE_I32", 4, Type::I32),
]);

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(TYPES.of(*self).0)
    }
}

pub(crate) trait Typed: Element {
    const TYPE: Type;
}

macro_rules! typed {
    ($($element:ty: $type:ident),+) => {$(
        impl Typed for $element {
            const TYPE: Type = Type::$type;
        }
    )+};
}
typed!(f32: F32, f16: F16, u8: U8, i8: I8, i32: I32);

#[derive(Clone, Copy)]
pub(crate) enum Layout {
    Nhwc,
    Nchw,
}

pub(crate) const LAYOUTS: Choices<Layout> =
    Choices(&[("ISOLANE_LAYOUT_NHWC", 0, Layout::Nhwc), ("ISOLANE_LAYOUT_NCHW", 1, Layout::Nchw)]);

/// `None` is the packed depthwise format.
pub(crate) const WEIGHT_LAYOUTS: Choices<Option<WeightLayout>> = Choices(&[
    ("ISOLANE_WEIGHTS_HWIO", 0, Some(WeightLayout::Hwio)),
    ("ISOLANE_WEIGHTS_OIHW", 1, Some(WeightLayout::Oihw)),
    ("ISOLANE_WEIGHTS_OHWI", 2, Some(WeightLayout::Ohwi)),
    ("ISOLANE_WEIGHTS_IOHW", 3, Some(WeightLayout::Iohw)),
    ("ISOLANE_WEIGHTS_PACKED", 4, None),
]);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Shape {
    pub(crate) batch: usize,
    pub(crate) height: usize,
    pub(crate) width: usize,
    pub(crate) channels: usize,
}

impl Shape {
    pub(crate) fn of_nhwc([batch, height, width, channels]: [usize; 4]) -> Self {
        Self { batch, height, width, channels }
    }

    pub(crate) fn nhwc(self) -> [usize; 4] {
        [self.batch, self.height, self.width, self.channels]
    }

    fn nchw(self) -> [usize; 4] {
        [self.batch, self.channels, self.height, self.width]
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawTensor {
    pub(crate) size: usize,
    pub(crate) data: *mut c_void,
    pub(crate) len: usize,
    pub(crate) shape: Shape,
    pub(crate) pixel_stride: usize,
    pub(crate) r#type: i32,
    pub(crate) layout: i32,
}
growable!(RawTensor, first ended with layout: i32);

impl RawTensor {
    /// The description and the layout of a tensor that must have `needed` elements.
    #[inline(never)]
    unsafe fn load(name: &str, tensor: *const Self, needed: Type) -> Result<(Self, Layout)> {
        // SAFETY: the caller keeps the header's rules for pointers.
        let tensor = unsafe { load(name, tensor) }?;
        let got = TYPES.get(format_args!("{name}.type"), tensor.r#type)?;
        if got != needed {
            let needed = format_args!("{needed}, as planned");
            return Err(Failure::argument(format_args!("{name}.type"), got, needed));
        }
        let layout = LAYOUTS.get(format_args!("{name}.layout"), tensor.layout)?;
        if let Layout::Nchw = layout {
            unused("pixel_stride", tensor.pixel_stride, "in NCHW").map_err(Failure::about(name))?;
        }
        Ok((tensor, layout))
    }
}

/// What a run reads and writes.
pub(crate) struct Operands<'a, In, Out> {
    pub(crate) input: Input<'a, In>,
    pub(crate) residual: Option<Input<'a, Out>>,
    pub(crate) output: Output<'a, Out>,
}

impl<In: Typed, Out: Typed> Operands<'_, In, Out> {
    pub(crate) unsafe fn view(
        call: &mut Call,
        [input, residual, output]: [*const RawTensor; 3],
    ) -> Result<Self> {
        // SAFETY: the caller keeps the header's rules for pointers.
        unsafe {
            Ok(Self {
                input: readable(call, ["input", "input.data"], input)?,
                residual: (!residual.is_null())
                    .then(|| readable(call, ["residual", "residual.data"], residual))
                    .transpose()?,
                output: writable(call, output)?,
            })
        }
    }
}

#[inline(never)]
unsafe fn readable<'a, T: Typed>(
    call: &mut Call,
    [name, data_name]: [&'static str; 2],
    tensor: *const RawTensor,
) -> Result<Input<'a, T>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let (RawTensor { data, len, shape, pixel_stride, .. }, layout) =
        unsafe { RawTensor::load(name, tensor, T::TYPE) }?;
    // SAFETY: as above.
    let data = unsafe { call.slice(data_name, data.cast::<T>(), len) }?;
    let view = match (layout, pixel_stride) {
        (Layout::Nchw, _) => Nchw::new(data, shape.nchw()).map(Input::from),
        (Layout::Nhwc, 0) => Tensor::nhwc(data, shape.nhwc()).map(Input::from),
        (Layout::Nhwc, _) => {
            Tensor::nhwc_strided(data, shape.nhwc(), pixel_stride).map(Input::from)
        }
    };
    view.map_err(Failure::about(name))
}

#[inline(never)]
unsafe fn writable<'a, T: Typed>(
    call: &mut Call,
    tensor: *const RawTensor,
) -> Result<Output<'a, T>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let (RawTensor { data, len, shape, pixel_stride, .. }, layout) =
        unsafe { RawTensor::load("output", tensor, T::TYPE) }?;
    // SAFETY: as above.
    let data = unsafe { call.slice_mut("output.data", data.cast::<T>(), len) }?;
    let view = match (layout, pixel_stride) {
        (Layout::Nchw, _) => NchwMut::new(data, shape.nchw()).map(Output::from),
        (Layout::Nhwc, 0) => TensorMut::nhwc(data, shape.nhwc()).map(Output::from),
        (Layout::Nhwc, _) => {
            TensorMut::nhwc_strided(data, shape.nhwc(), pixel_stride).map(Output::from)
        }
    };
    view.map_err(Failure::about("output"))
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawWeights {
    pub(crate) size: usize,
    pub(crate) data: *const c_void,
    pub(crate) len: usize,
    pub(crate) r#type: i32,
    pub(crate) layout: i32,
}
growable!(RawWeights, first ended with layout: i32);

pub(crate) enum Parameters<'a, W> {
    Plain(Weights<'a, W>),
    /// Weights and biases together.
    Packed(&'a [u8]),
}

impl RawWeights {
    pub(crate) fn element_type(&self) -> Result<Type> {
        TYPES.get("weights.type", self.r#type)
    }

    /// `W` must be [`Self::element_type`].
    pub(crate) unsafe fn view<'a, W>(&self, call: &mut Call) -> Result<Parameters<'a, W>> {
        let (name, Self { data, len, .. }) = ("weights.data", *self);
        // SAFETY: the caller keeps the header's rules for pointers.
        Ok(unsafe {
            match WEIGHT_LAYOUTS.get("weights.layout", self.layout)? {
                Some(layout) => {
                    Parameters::Plain(Weights::new(call.slice(name, data.cast(), len)?, layout))
                }
                None => Parameters::Packed(call.slice(name, data.cast(), len)?),
            }
        })
    }
}
