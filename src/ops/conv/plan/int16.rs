//! Plans layers of `i16` with weights of `i8`.
//!
//! Their products are summed in `i32`, by the GEMM on pairs or by a depthwise kernel of their own.
//! The 64-bit biases are added by the epilogue.

use isolane_kernels::gemm::{IntegerGemm, Operands};
use isolane_kernels::{Code, ElementType, float_env};

use super::AnyConv2d;
use super::method::{self, Method, Products};
use super::parameters::{IntegerParameters, Parameters};
use crate::base::memory::{collect, filled, from_fn};
use crate::ops::conv::layer::Conv2dBuilder;
use crate::ops::conv::route::{Bundling, Setup, Widening};
use crate::ops::epilogue::{Epilogue, Int16Scaling};
use crate::tensor::geometry::PhaseTaps;
use crate::weights::{AnyWeights, Form, PackedWeights, WeightFormat};
use crate::{Backend, Error, Quantization, Result};

impl AnyConv2d {
    /// Plans an int16 layer.
    pub fn int16(
        layer: &Conv2dBuilder,
        weights: AnyWeights<'_>,
        bias: Option<&[i64]>,
        quantization: &Quantization<'_>,
    ) -> Result<Self> {
        check_type(weights)?;
        float_env::with_defaults(|| plan(layer, (weights, bias), quantization))
    }
}

pub(super) fn check_type(weights: AnyWeights<'_>) -> Result<()> {
    if weights.element != ElementType::I8 {
        return Err(Error::unsupported("the weights' type", weights.element, "i8 for int16"));
    }
    Ok(())
}

/// The weights are of any integer type.
pub(super) fn plan(
    layer: &Conv2dBuilder,
    (weights, bias): (AnyWeights<'_>, Option<&[i64]>),
    quantization: &Quantization<'_>,
) -> Result<AnyConv2d> {
    let (filter, reach) = layer.int16_filter(weights, bias)?;
    let factors = quantization.int16_factors(layer.outputs)?;
    let backend = Backend::or_selected(layer.backend)?;
    let phases = layer.phases().map(|phase| {
        let method = method(phase, backend);
        let weights = PackedWeights::new(method.packing(backend)?, &filter.phase(method.taps))?;
        Ok((method, weights))
    });
    let phases = collect("the list of phases", phases)?;

    let scaling =
        Int16Scaling::new((quantization, &factors), bias, i32::try_from(reach.sum).is_err())?;
    let setup =
        Setup::new((layer, backend), [ElementType::I16; 2], (0, true), Epilogue::int16(scaling))?;
    let zeros = filled("the bias", 0.0, layer.outputs)?;
    let route = method::route(&setup, phases, [&zeros; 2])?.into();
    let half = |index: usize| bias.map_or(0, |bias| (bias[index / 2] >> (index % 2 * 32)) as u32);
    let parameters = Parameters {
        biases: from_fn("the bias", 2 * layer.outputs, |index| f32::from_bits(half(index)))?,
        integer: Some(IntegerParameters::new(quantization, reach)?),
        codes: None,
    };
    Ok(AnyConv2d { setup, route, passed_over: None, parameters, repacked: false })
}

/// The biases whose halves [`Parameters`] has.
pub(super) fn biases_of(halves: &[f32]) -> Result<Vec<i64>> {
    let half = |index: usize| i64::from(halves[index].to_bits());
    from_fn("the bias", halves.len() / 2, |each| half(2 * each) | half(2 * each + 1) << 32)
}

fn method((layer, taps): (Conv2dBuilder, [PhaseTaps; 2]), backend: Backend) -> Method {
    let shape = layer.filter_shape();
    let form = Form::of_taps(shape, WeightFormat::I16);
    if layer.is_depthwise() && shape.outputs == 1 {
        let widening = Widening::Int16;
        return Method { layer, taps, widening, products: None, form, passed_over: None };
    }
    let all = backend.kernels().int8_gemms;
    let &IntegerGemm { operands, ref gemm, .. } = &all[all.len() - 1];
    let kernels = gemm.for_columns(shape.outputs, backend.core());
    let bundling = Bundling::new(Code::default(), operands, (&layer, backend));
    let form = Form {
        tap_steps: bundling.tap_steps(&layer),
        flipped: layer.transposed,
        bundle: operands.per_step(),
        block: if operands == Operands::SplitPairs { kernels.lanes() } else { 1 },
        ..form
    };
    let words = bundling.filter_of_words(&layer);
    let products = Some(Products { kernels, transforms: None, words, input_offset: 0 });
    Method { layer, taps, widening: Widening::Bundled(bundling), products, form, passed_over: None }
}
