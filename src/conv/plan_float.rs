//! Plans layers whose sums are f32.

use super::driver::Driver;
use super::ending::Ending;
use super::gemm::Gemm;
use super::layout::Form;
use super::method::Method;
use super::widening::Widening;
use super::winograd::{self, Winograd};
use super::{Arithmetic, Conv2d, Conv2dBuilder, Filter, Parameters, Phase};
use crate::element::rounded;
use crate::error::{all_finite, has_length};
use crate::memory::{collect, from_fn};
use crate::{Backend, Element, FloatElement, Result, Weights, f16};

impl Conv2dBuilder {
    /// Checks the description, and float parameters against it.
    pub(crate) fn float_filter<'a, W: FloatElement>(
        &self,
        weights: Weights<'a, W>,
        bias: Option<&[f32]>,
    ) -> Result<Filter<'a, W>> {
        let filter = self.filter(weights)?;
        all_finite("weights", weights.values)?;
        has_length("the bias", bias.map_or(self.outputs, <[f32]>::len), self.outputs)?;
        Ok(filter)
    }

    /// The padding value as a tensor of `T` would hold it.
    pub(crate) fn float_padding<T: Element>(&self) -> T {
        rounded(self.pad_value)
    }
}

/// `In` and `Out` are the same float type, here and below.
pub(super) fn plan<In: Element, Out: Element, W: FloatElement>(
    layer: &Conv2dBuilder,
    weights: Weights<'_, W>,
    bias: Option<&[f32]>,
) -> Result<Conv2d<In, Out>> {
    let filter = layer.float_filter(weights, bias)?;
    let layer = &layer.resolved::<W>();
    let backend = Backend::or_selected(layer.backend)?;
    let biases =
        from_fn("the bias", layer.outputs, |channel| bias.map_or(0.0, |bias| bias[channel]))?;
    let phases = pack(layer, (backend, widening::<In>()), filter, &biases)?;
    assemble(layer, backend, biases, phases)
}

/// Most of planning is here, and is compiled once for all tensor types.
#[inline(never)]
fn pack<W: FloatElement>(
    layer: &Conv2dBuilder,
    input: (Backend, Widening),
    filter: Filter<'_, W>,
    biases: &[f32],
) -> Result<Vec<Phase>> {
    let bias = |channel: usize| biases[channel];
    let phases = layer.phases().map(|(phase, taps)| {
        let filter = filter.phase(taps);
        if is_depthwise(layer) {
            let weight = |tap, group, output| filter.weight(tap, group, 0, output);
            return Phase::depthwise((&phase, taps), input, weight, |weight| weight, bias);
        }
        let method = method(&phase, input, size_of::<W>())?;
        let driver = if let Some(transforms) = method.transforms {
            let weights = |group, input, output| {
                let kernel = filter.kernel(group, input, output).map(|row| row.map(W::into));
                bytemuck::cast(winograd::weights::of_floats(transforms.outputs(), kernel))
            };
            Driver::Winograd(Winograd::new(&phase, transforms, method.kernels, weights, bias)?)
        } else {
            let weight = |tap, group, input, output| filter.weight(tap, group, input, output);
            Driver::Gemm(Gemm::new(&phase, method.kernels, weight, bias)?)
        };
        Ok(method.phase(taps, driver))
    });
    collect("the list of phases", phases)
}

/// Whether a layer whose algorithm is resolved runs on the depthwise kernels.
pub(super) fn is_depthwise(layer: &Conv2dBuilder) -> bool {
    layer.is_depthwise() && layer.algorithm.tile().is_none()
}

/// The method of any other layer's phase, for weights of `size` bytes.
pub(super) fn method(
    layer: &Conv2dBuilder,
    (backend, widening): (Backend, Widening),
    size: usize,
) -> Result<Method> {
    let (tables, input) = (backend.kernels(), (*layer, widening));
    match layer.algorithm.tile() {
        Some(side) => {
            let (transforms, form) = (&tables.winograd[side / 4], Form::of_tile(side, 4));
            Method::new(input, (&tables.gemm, "f32"), Some(transforms), form)
        }
        None => {
            let kernels = if size == 2 { (&tables.f16_gemm, "f16") } else { (&tables.gemm, "f32") };
            Method::new(input, kernels, None, Form::of_taps(layer, size))
        }
    }
}

pub(super) fn widening<In>() -> Widening {
    if size_of::<In>() == 2 { Widening::Half } else { Widening::None }
}

pub(super) fn assemble<In: Element, Out: Element>(
    layer: &Conv2dBuilder,
    backend: Backend,
    biases: Vec<f32>,
    phases: Vec<Phase>,
) -> Result<Conv2d<In, Out>> {
    let pads_with_zero = match size_of::<In>() {
        2 => layer.float_padding::<f16>() == f16::ZERO,
        _ => layer.pad_value == 0.0,
    };
    let arithmetic = Arithmetic {
        padding: layer.float_padding(),
        pads_with_zero,
        parameters: Parameters { biases, integer: None },
        late_biases: None,
        ending: Ending::float(layer.activation)?,
    };
    Conv2d::new(layer, backend, arithmetic, phases)
}
