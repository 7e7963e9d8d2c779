//! The caller's tensors and weights, whose element types are known only at run time.

use std::ffi::c_void;

use isolane::untyped::{AnyInput, AnyOutput, AnyWeights, ElementType, element_type};
use isolane::{Element, Nchw, NchwMut, Output, Tensor, TensorMut, WeightLayout, Weights};

use crate::call::Call;
use crate::fields::{Choices, growable, load, unused};
use crate::status::{Failure, Result};

pub(crate) const TYPES: Choices<ElementType> = Choices(&[
    ("ISOLANE_TYPE_F32", 0, ElementType::F32),
    ("ISOLANE_TYPE_F16", 1, ElementType::F16),
    ("ISOLANE_TYPE_U8", 2, ElementType::U8),
    ("ISOLANE_TYPE_I8", 3, ElementType::I8),
    ("ISOLANE_TYPE_I32", 4, ElementType::I32),
    ("ISOLANE_TYPE_I16", 8, ElementType::I16),
]);

/// The constant that stands for a type.
pub(crate) fn type_name(element: ElementType) -> &'static str {
    TYPES.of(element).0
}

/// Calls a function that is generic over the Rust type of an element.
macro_rules! for_type {
    ($element:expr, $function:ident($($argument:expr),*)) => {
        match $element {
            ElementType::F32 => $function::<f32>($($argument),*),
            ElementType::F16 => $function::<isolane::f16>($($argument),*),
            ElementType::U8 => $function::<u8>($($argument),*),
            ElementType::I8 => $function::<i8>($($argument),*),
            ElementType::I16 => $function::<i16>($($argument),*),
            ElementType::I32 => $function::<i32>($($argument),*),
        }
    };
}
pub(crate) use for_type;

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
    ("ISOLANE_WEIGHTS_HWOI", 5, Some(WeightLayout::Hwoi)),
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
    unsafe fn load(name: &str, tensor: *const Self, needed: ElementType) -> Result<(Self, Layout)> {
        // SAFETY: the caller keeps the header's rules for pointers.
        let tensor = unsafe { load(name, tensor) }?;
        let got = TYPES.get(format_args!("{name}.type"), tensor.r#type)?;
        if got != needed {
            let needed = format_args!("{}, as planned", type_name(needed));
            return Err(Failure::argument(format_args!("{name}.type"), type_name(got), needed));
        }
        let layout = LAYOUTS.get(format_args!("{name}.layout"), tensor.layout)?;
        if let Layout::Nchw = layout {
            unused("pixel_stride", tensor.pixel_stride, "in NCHW").map_err(Failure::about(name))?;
        }
        Ok((tensor, layout))
    }

    unsafe fn load_nhwc(name: &str, tensor: *const Self, needed: ElementType) -> Result<Self> {
        // SAFETY: passed on to the caller.
        match unsafe { Self::load(name, tensor, needed) }? {
            (tensor, Layout::Nhwc) => Ok(tensor),
            _ => Err(Failure::unsupported(
                format_args!("{name}.layout"),
                "ISOLANE_LAYOUT_NCHW",
                "ISOLANE_LAYOUT_NHWC here",
            )),
        }
    }
}

/// How errors name the two usual tensors, and their data.
pub(crate) const INPUT: [&str; 2] = ["input", "input.data"];
pub(crate) const OUTPUT: [&str; 2] = ["output", "output.data"];

/// What a run reads and writes.
pub(crate) struct Operands<'a> {
    pub(crate) input: AnyInput<'a>,
    pub(crate) residual: Option<AnyInput<'a>>,
    pub(crate) output: AnyOutput<'a>,
}

impl Operands<'_> {
    /// For a plan with these input and output types.
    pub(crate) unsafe fn view(
        call: &mut Call,
        [input, residual, output]: [*const RawTensor; 3],
        [from, to]: [ElementType; 2],
    ) -> Result<Self> {
        // SAFETY: the caller keeps the header's rules for pointers.
        unsafe {
            Ok(Self {
                input: for_type!(from, readable(call, INPUT, input))?,
                residual: residual_of(call, residual, to)?,
                output: for_type!(to, writable(call, output))?,
            })
        }
    }
}

pub(crate) unsafe fn residual_of<'a>(
    call: &mut Call,
    residual: *const RawTensor,
    element: ElementType,
) -> Result<Option<AnyInput<'a>>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let view =
        || unsafe { for_type!(element, readable(call, ["residual", "residual.data"], residual)) };
    (!residual.is_null()).then(view).transpose()
}

pub(crate) unsafe fn readable<'a, T: Element>(
    call: &mut Call,
    names @ [name, data_name]: [&'static str; 2],
    tensor: *const RawTensor,
) -> Result<AnyInput<'a>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let (RawTensor { data, len, shape, .. }, Layout::Nchw) =
            RawTensor::load(name, tensor, element_type::<T>())?
        else {
            return pixels::<T>(call, names, tensor).map(AnyInput::from);
        };
        let planes = Nchw::new(call.slice(data_name, data.cast::<T>(), len)?, shape.nchw());
        planes.map(AnyInput::from).map_err(Failure::about(name))
    }
}

pub(crate) unsafe fn writable<'a, T: Element>(
    call: &mut Call,
    tensor: *const RawTensor,
) -> Result<AnyOutput<'a>> {
    let names @ [name, data_name] = OUTPUT;
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        let (RawTensor { data, len, shape, .. }, Layout::Nchw) =
            RawTensor::load(name, tensor, element_type::<T>())?
        else {
            return pixels_mut::<T>(call, names, tensor).map(|pixels| Output::from(pixels).into());
        };
        let planes = NchwMut::new(call.slice_mut(data_name, data.cast::<T>(), len)?, shape.nchw());
        planes.map(|planes| Output::from(planes).into()).map_err(Failure::about(name))
    }
}

/// A tensor that must be NHWC.
pub(crate) unsafe fn pixels<'a, T: Element>(
    call: &mut Call,
    [name, data_name]: [&'static str; 2],
    tensor: *const RawTensor,
) -> Result<Tensor<'a, T>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let RawTensor { data, len, shape, pixel_stride, .. } =
        unsafe { RawTensor::load_nhwc(name, tensor, element_type::<T>()) }?;
    // SAFETY: as above.
    let data = unsafe { call.slice(data_name, data.cast::<T>(), len) }?;
    match pixel_stride {
        0 => Tensor::nhwc(data, shape.nhwc()),
        _ => Tensor::nhwc_strided(data, shape.nhwc(), pixel_stride),
    }
    .map_err(Failure::about(name))
}

pub(crate) unsafe fn pixels_mut<'a, T: Element>(
    call: &mut Call,
    [name, data_name]: [&'static str; 2],
    tensor: *const RawTensor,
) -> Result<TensorMut<'a, T>> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let RawTensor { data, len, shape, pixel_stride, .. } =
        unsafe { RawTensor::load_nhwc(name, tensor, element_type::<T>()) }?;
    // SAFETY: as above.
    let data = unsafe { call.slice_mut(data_name, data.cast::<T>(), len) }?;
    match pixel_stride {
        0 => TensorMut::nhwc(data, shape.nhwc()),
        _ => TensorMut::nhwc_strided(data, shape.nhwc(), pixel_stride),
    }
    .map_err(Failure::about(name))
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

pub(crate) enum Parameters<'a> {
    Plain(AnyWeights<'a>),
    /// Weights and biases together.
    Packed(&'a [u8]),
}

impl RawWeights {
    pub(crate) fn element_type(&self) -> Result<ElementType> {
        TYPES.get("weights.type", self.r#type)
    }

    pub(crate) unsafe fn view<'a>(&self, call: &mut Call) -> Result<Parameters<'a>> {
        unsafe fn of<'a, W: Element>(raw: &RawWeights, call: &mut Call) -> Result<Parameters<'a>> {
            // SAFETY: the caller keeps the header's rules for pointers.
            unsafe {
                match raw.plain::<W>(call)? {
                    Some(weights) => Ok(Parameters::Plain(weights.into())),
                    None => {
                        call.slice("weights.data", raw.data.cast(), raw.len).map(Parameters::Packed)
                    }
                }
            }
        }

        // SAFETY: passed on to the caller.
        unsafe { for_type!(self.element_type()?, of(self, call)) }
    }

    /// The weights, unless they are packed. `W` must be [`Self::element_type`].
    pub(crate) unsafe fn plain<'a, W>(&self, call: &mut Call) -> Result<Option<Weights<'a, W>>> {
        let Some(layout) = WEIGHT_LAYOUTS.get("weights.layout", self.layout)? else {
            return Ok(None);
        };
        // SAFETY: the caller keeps the header's rules for pointers.
        let values = unsafe { call.slice("weights.data", self.data.cast(), self.len) }?;
        Ok(Some(Weights::new(values, layout)))
    }
}
