//! Plans layers whose sums are f32.

use isolane_kernels::gemm::Gemm;
use isolane_kernels::{ElementType, float_env};

use super::method::{Method, Products};
use super::parameters::Parameters;
use super::{AnyConv2d, check_types};
use crate::base::element::float_bits;
use crate::base::memory::{collect, from_fn};
use crate::ops::conv::layer::Conv2dBuilder;
use crate::ops::conv::route::{Planar, Setup, Widening};
use crate::ops::epilogue::Epilogue;
use crate::tensor::geometry::PhaseTaps;
use crate::weights::{AnyWeights, Form, PackedWeights, Packing, WeightFormat};
use crate::{Backend, Error, Result};

/// Gives the weights of a phase, by its number and taps, in a packing.
pub(super) type Pack<'a> =
    &'a mut dyn FnMut(usize, [PhaseTaps; 2], Packing) -> Result<PackedWeights>;

impl AnyConv2d {
    /// Plans a float layer whose input and output are of `element`.
    pub fn float(
        layer: &Conv2dBuilder,
        element: ElementType,
        weights: AnyWeights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<Self> {
        check_types([element, weights.element, element])?;
        let format = match weights.element {
            ElementType::F32 => WeightFormat::F32,
            ElementType::F16 => WeightFormat::F16,
            other => return Err(Error::unsupported("the weights' type", other, "f32 or f16")),
        };
        float_env::with_defaults(|| {
            let filter = layer.float_filter(weights, bias)?;
            let (layer, backend) =
                (layer.resolved([element, weights.element]), Backend::or_selected(layer.backend)?);
            let biases =
                from_fn("the bias", layer.outputs, |each| bias.map_or(0.0, |bias| bias[each]))?;
            plan((&layer, backend), (element, format), biases, &mut |_, taps, packing| {
                PackedWeights::new(packing, &filter.phase(taps))
            })
        })
    }
}

/// Plans a valid layer that has a named algorithm, for such tensors and weights.
pub(super) fn plan(
    (layer, backend): (&Conv2dBuilder, Backend),
    (element, format): (ElementType, WeightFormat),
    biases: Vec<f32>,
    pack: Pack<'_>,
) -> Result<AnyConv2d> {
    let is_planar = Planar::suits(layer, backend);
    let phases = layer.phases().enumerate().map(|(number, phase)| {
        let method = method((phase, is_planar), backend, element, format);
        let weights = pack(number, method.taps, method.packing(backend)?)?;
        Ok((method, weights))
    });
    let phases = collect("the list of phases", phases)?;
    let parameters = Parameters { biases, integer: None, codes: None };
    AnyConv2d::new((setup((layer, backend), element)?, parameters), None, phases)
}

pub(super) fn setup(
    (layer, backend): (&Conv2dBuilder, Backend),
    element: ElementType,
) -> Result<Setup> {
    let padding = float_bits(element, layer.pad_value);
    let pads_with_zero = [0.0, -0.0].map(|zero| float_bits(element, zero)).contains(&padding);
    let epilogue = Epilogue::float(layer.activation)?;
    Setup::new((layer, backend), [element; 2], (padding, pads_with_zero), epilogue)
}

pub(super) fn method(
    ((layer, taps), is_planar): ((Conv2dBuilder, [PhaseTaps; 2]), bool),
    backend: Backend,
    element: ElementType,
    format: WeightFormat,
) -> Method {
    let (tables, words) = (backend.kernels(), layer.filter_shape());
    let products = |kernels: &'static Gemm, transforms| {
        let kernels = kernels.for_columns(words.outputs, backend.core());
        Some(Products { kernels, transforms, words, input_offset: 0 })
    };
    let (products, form, passed_over) = match layer.tile() {
        Some(tile) => {
            let form = Form::of_tile(tile, WeightFormat::F32);
            (products(&tables.gemm, Some(tables.winograd_for(tile.outputs()))), form, None)
        }
        None if is_planar || layer.is_depthwise() => (None, Form::of_taps(words, format), None),
        None => {
            let kernels = if format == WeightFormat::F16 { &tables.f16_gemm } else { &tables.gemm };
            (products(kernels, None), Form::of_taps(words, format), Some(layer.why_direct(false)))
        }
    };
    let widening = if element == ElementType::F16 { Widening::Half } else { Widening::None };
    Method { layer, taps, widening, products, form, passed_over }
}
