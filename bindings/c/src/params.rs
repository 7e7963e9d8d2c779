//! The description of a layer.

use std::ffi::c_char;

use isolane::untyped::ElementType;
use isolane::{Activation, Algorithm, Conv2d, Conv2dBuilder, PadMode, Padding};

use crate::backend;
use crate::fields::{Choices, flag, growable, unused};
use crate::status::Result;
use crate::tensor::TYPES;

/// Whether the pads follow from the image's size.
pub(crate) const PADDINGS: Choices<bool> =
    Choices(&[("ISOLANE_PADDING_EXPLICIT", 0, false), ("ISOLANE_PADDING_SAME", 1, true)]);

pub(crate) const PAD_MODES: Choices<PadMode> = Choices(&[
    ("ISOLANE_PAD_CONSTANT", 0, PadMode::Constant),
    ("ISOLANE_PAD_EDGE", 1, PadMode::Edge),
    ("ISOLANE_PAD_REFLECT", 2, PadMode::Reflect),
]);

/// The numbers in these are replaced by `activation_args`.
pub(crate) const ACTIVATIONS: Choices<Activation> = Choices(&[
    ("ISOLANE_ACTIVATION_NONE", 0, Activation::None),
    ("ISOLANE_ACTIVATION_RELU", 1, Activation::Relu),
    ("ISOLANE_ACTIVATION_RELU6", 2, Activation::Relu6),
    ("ISOLANE_ACTIVATION_CLAMP", 3, Activation::Clamp(0.0, 0.0)),
    ("ISOLANE_ACTIVATION_LEAKY_RELU", 4, Activation::LeakyRelu(0.0)),
    ("ISOLANE_ACTIVATION_HARD_SWISH", 5, Activation::HardSwish),
    ("ISOLANE_ACTIVATION_SIGMOID", 6, Activation::Sigmoid),
    ("ISOLANE_ACTIVATION_SILU", 7, Activation::Silu),
    ("ISOLANE_ACTIVATION_HARD_SIGMOID", 8, Activation::HardSigmoid(0.0, 0.0)),
    ("ISOLANE_ACTIVATION_TANH", 9, Activation::Tanh),
    ("ISOLANE_ACTIVATION_GELU", 10, Activation::Gelu),
    ("ISOLANE_ACTIVATION_GELU_TANH", 11, Activation::GeluTanh),
]);

pub(crate) const ALGORITHMS: Choices<Algorithm> = Choices(&[
    ("ISOLANE_ALGORITHM_AUTO", 0, Algorithm::Auto),
    ("ISOLANE_ALGORITHM_DIRECT", 1, Algorithm::Direct),
    ("ISOLANE_ALGORITHM_WINOGRAD_2X2", 2, Algorithm::Winograd2x2),
    ("ISOLANE_ALGORITHM_WINOGRAD_4X4", 3, Algorithm::Winograd4x4),
]);

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Params {
    pub(crate) size: usize,
    pub(crate) kernel: [usize; 2],
    pub(crate) input_channels: usize,
    pub(crate) output_channels: usize,
    pub(crate) groups: usize,
    pub(crate) stride: [usize; 2],
    pub(crate) dilation: [usize; 2],
    pub(crate) pads: [isize; 4],
    pub(crate) output_padding: [usize; 2],
    pub(crate) size_hint: [usize; 2],
    pub(crate) backend: *const c_char,
    pub(crate) input_type: i32,
    pub(crate) output_type: i32,
    pub(crate) padding: i32,
    pub(crate) pad_mode: i32,
    pub(crate) pad_value: f32,
    pub(crate) transposed: i32,
    pub(crate) activation: i32,
    pub(crate) activation_args: [f32; 2],
    pub(crate) algorithm: i32,
}
growable!(Params, first ended with algorithm: i32);

impl Params {
    /// Those of the input and of the output.
    pub(crate) fn types(&self) -> Result<[ElementType; 2]> {
        let input = TYPES.get("params.input_type", self.input_type)?;
        Ok([input, TYPES.get("params.output_type", self.output_type)?])
    }

    /// `backend` must be null or a string.
    pub(crate) unsafe fn builder(&self) -> Result<Conv2dBuilder> {
        // SAFETY: the caller promises it.
        let backend = unsafe { backend::by_name(self.backend) }?;
        let mut layer = Conv2d::builder(self.kernel, self.input_channels, self.output_channels)
            .groups(self.groups)
            .stride(self.stride)
            .dilation(self.dilation)
            .padding(padding(self.padding, self.pads)?)
            .pad_mode(PAD_MODES.get("params.pad_mode", self.pad_mode)?)
            .pad_value(self.pad_value)
            .activation(self.activation()?)
            .algorithm(ALGORITHMS.get("params.algorithm", self.algorithm)?)
            .backend(backend);
        if self.size_hint != [0, 0] {
            layer = layer.size_hint(self.size_hint);
        }
        Ok(match self.output_padding()? {
            Some(extra) => layer.transposed(extra),
            None => layer,
        })
    }

    /// That of a transposed layer.
    pub(crate) fn output_padding(&self) -> Result<Option<[usize; 2]>> {
        if flag("params.transposed", self.transposed)? {
            return Ok(Some(self.output_padding));
        }
        unused("params.output_padding", self.output_padding, "unless the layer is transposed")?;
        Ok(None)
    }

    pub(crate) fn activation(&self) -> Result<Activation> {
        activation(
            ["params.activation", "params.activation_args"],
            self.activation,
            self.activation_args,
        )
    }
}

pub(crate) fn padding(code: i32, pads: [isize; 4]) -> Result<Padding> {
    if PADDINGS.get("params.padding", code)? {
        unused("params.pads", pads, "with ISOLANE_PADDING_SAME")?;
        return Ok(Padding::Same);
    }
    Ok(if pads == [0; 4] { Padding::Valid } else { Padding::Explicit(pads) })
}

/// The names are those of the two fields.
pub(crate) fn activation(
    [name, of_args]: [&str; 2],
    code: i32,
    [first, second]: [f32; 2],
) -> Result<Activation> {
    let (activation, spare) = match ACTIVATIONS.get(name, code)? {
        Activation::Clamp(..) => (Activation::Clamp(first, second), [0.0; 2]),
        Activation::HardSigmoid(..) => (Activation::HardSigmoid(first, second), [0.0; 2]),
        Activation::LeakyRelu(_) => (Activation::LeakyRelu(first), [0.0, second]),
        plain => (plain, [first, second]),
    };
    unused(of_args, spare, "where this activation takes none").map(|()| activation)
}
