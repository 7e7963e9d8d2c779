//! Plans float layers whose weights stay compressed.

use std::sync::Arc;

use isolane_kernels::{Code, ElementType, float_env};

use super::method::{Method, Products};
use super::parameters::Parameters;
use super::{AnyConv2d, check_types, float};
use crate::base::error::has_length;
use crate::base::memory::{collect, from_fn};
use crate::gemm::Gemm;
use crate::ops::conv::layer::Conv2dBuilder;
use crate::ops::conv::route::{Depthwise, Direct, Driver, Phase, Planar, Route};
use crate::weights::{Filter, HeldWeights, PackedCodes, PackedWeights, PhaseCodes, WeightFormat};
use crate::{Backend, CompressedWeights, Error, Result, Weights};

impl AnyConv2d {
    /// Plans a float layer whose input and output are of `element`.
    pub fn compressed(
        layer: &Conv2dBuilder,
        element: ElementType,
        weights: CompressedWeights<'_>,
        bias: Option<&[f32]>,
    ) -> Result<Self> {
        check_types([element; 3])?;
        if !element.is_float() {
            return Err(Error::unsupported(
                "the input's type",
                element,
                "f32 or f16 with compressed weights",
            ));
        }
        float_env::with_defaults(|| {
            layer.validate()?;
            let layer = &layer.for_compressed_weights()?;
            has_length("the bias", bias.map_or(layer.outputs, <[f32]>::len), layer.outputs)?;
            let codes = weights.pack((layer.filter_shape(), layer.transposed))?;
            let biases =
                from_fn("the bias", layer.outputs, |each| bias.map_or(0.0, |bias| bias[each]))?;
            let backend = Backend::or_selected(layer.backend)?;
            Self::of_codes((layer, backend), element, biases, codes)
        })
    }

    /// For a valid layer whose algorithm is `Direct`, and finite weights.
    pub(crate) fn of_codes(
        (layer, backend): (&Conv2dBuilder, Backend),
        element: ElementType,
        biases: Vec<f32>,
        codes: PackedCodes,
    ) -> Result<Self> {
        let codes = Arc::new(codes);
        if Planar::suits(layer, backend) {
            // Its tiles broadcast each weight from memory, and it has few.
            let decoded = codes.decoded()?;
            let filter = Filter::new(Weights::hwio(&decoded).into(), codes.shape, false);
            let mut plan = float::plan(
                (layer, backend),
                (element, WeightFormat::F32),
                biases,
                &mut |_, taps, packing| PackedWeights::new(packing, &filter.phase(taps)),
            )?;
            plan.parameters.codes = Some(codes);
            return Ok(plan);
        }
        let phases = layer.phases().map(|phase| {
            let Method { layer, taps, widening, products, .. } =
                float::method((phase, false), backend, element, WeightFormat::F32);
            let tables = backend.kernels();
            let decoder =
                tables.decoder_for(products.as_ref().map_or(&tables.gemm, |it| it.kernels));
            let weights = HeldWeights::Compressed(PhaseCodes { all: codes.clone(), taps, decoder });
            let driver = match products {
                Some(Products { kernels, words, .. }) => Driver::Gemm(Gemm::new(
                    (backend, kernels),
                    (words, !layer.transposed),
                    weights,
                    &biases,
                )?),
                None => Driver::Depthwise(Depthwise::new(
                    (&layer, backend),
                    Code::default(),
                    weights,
                    &biases,
                )?),
            };
            Ok(Phase { taps, driver, widening })
        });
        let setup = float::setup((layer, backend), element)?;
        let route =
            Route::Direct(Direct::new(&setup, collect("the list of phases", phases)?, &biases)?);
        let passed_over = Some("Winograd's weights could not stay compressed")
            .filter(|_| layer.window.taps() > 1);
        let parameters = Parameters { biases, integer: None, codes: Some(codes) };
        Ok(Self { setup, route: route.into(), passed_over, parameters, repacked: false })
    }
}
