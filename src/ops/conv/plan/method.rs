//! How a phase is computed. That is settled before any weight is packed, so that a saved plan can
//! see whether its own packing would do.

use bytemuck::cast;
use isolane_kernels::Code;
use isolane_kernels::gemm::Gemm as Kernels;
use isolane_kernels::winograd::Winograd as Transforms;

use crate::base::memory::{collect, from_fn, reserved};
use crate::gemm::Gemm;
use crate::ops::conv::layer::Conv2dBuilder;
use crate::ops::conv::route::{
    Depthwise, Direct, Driver, Int16Depthwise, Phase, Planar, Route, Setup, Widening, Winograd,
};
use crate::tensor::geometry::PhaseTaps;
use crate::weights::{FilterShape, Form, HeldWeights, PackedWeights, Packing};
use crate::{Backend, Result};

pub(super) struct Method {
    /// The phase as an ordinary layer.
    pub(super) layer: Conv2dBuilder,
    pub(super) taps: [PhaseTaps; 2],
    pub(super) widening: Widening,
    /// `None` for the depthwise and the planar kernels.
    pub(super) products: Option<Products>,
    pub(super) form: Form,
    /// Why there is no method with fewer multiplications or faster ones.
    pub(super) passed_over: Option<&'static str>,
}

/// Matrix products, with or without Winograd's transforms around them.
pub(super) struct Products {
    pub(super) kernels: &'static Kernels,
    pub(super) transforms: Option<&'static Transforms>,
    /// The filter that the kernels see, whose inputs are 32-bit words.
    pub(super) words: FilterShape,
    /// How much less than its value each staged integer is. Bytes have no room to take the zero
    /// point off, so the biases make up the difference.
    pub(super) input_offset: i32,
}

impl Method {
    /// How its kernels want the weights.
    pub(super) fn packing(&self, backend: Backend) -> Result<Packing> {
        let weights = (self.layer.filter_shape(), self.form);
        match self.products {
            None => Ok(Packing::plain(weights.0, self.form.format)),
            Some(Products { kernels, transforms: None, words, .. }) => {
                Gemm::packing(kernels, weights, words)
            }
            Some(Products { kernels, words, .. }) => {
                Winograd::packing((backend, kernels), weights, words)
            }
        }
    }

    /// The bias as its kernels start a channel's sum with it. Integers are the bits of i32.
    fn first_sum(&self, weights: &PackedWeights, bias: f32, channel: usize) -> f32 {
        match self.products {
            _ if self.form.format.is_float() => bias,
            None => cast::<f32, i32>(bias) as f32,
            Some(Products { input_offset: 0, .. }) => bias,
            Some(Products { input_offset, .. }) => {
                cast(weights.sums[channel].wrapping_mul(input_offset).wrapping_add(cast(bias)))
            }
        }
    }
}

/// The route that has these phases. It takes the biases that start the sums, and the layer's own.
pub(super) fn route(
    setup: &Setup,
    methods: Vec<(Method, PackedWeights)>,
    [early, whole]: [&[f32]; 2],
) -> Result<Route> {
    let is_int16 = matches!(methods[0].0.widening, Widening::Int16);
    if methods[0].0.products.is_none() && !is_int16 && Planar::suits(&setup.layer, setup.backend) {
        let (method, weights) = &methods[0];
        let biases =
            from_fn("the bias", early.len(), |each| method.first_sum(weights, early[each], each))?;
        let widening = method.widening;
        let phases = methods.into_iter().map(|(method, weights)| Ok((method.taps, weights)));
        let phases = collect("the list of phases", phases)?;
        return Planar::new(setup, widening, phases, &biases).map(Route::Planar);
    }
    let mut phases = reserved("the list of phases", methods.len())?;
    for (method, weights) in methods {
        let biases =
            from_fn("the bias", early.len(), |each| method.first_sum(&weights, early[each], each))?;
        let Method { layer, taps, widening, .. } = method;
        let driver = match method.products {
            None if is_int16 => {
                Driver::Int16Depthwise(Int16Depthwise { backend: setup.backend, weights })
            }
            None => {
                let code =
                    if let Widening::Float(code) = widening { code } else { Code::default() };
                let weights = HeldWeights::Packed(weights);
                Driver::Depthwise(Depthwise::new((&layer, setup.backend), code, weights, &biases)?)
            }
            Some(Products { kernels, transforms: None, words, .. }) => {
                // A patch has no dilation, and the taps of integers are never walked backwards.
                let are_neighbours = !method.form.format.is_float() || !layer.transposed;
                Driver::Gemm(Gemm::new(
                    (setup.backend, kernels),
                    (words, are_neighbours),
                    HeldWeights::Packed(weights),
                    &biases,
                )?)
            }
            // Such a layer has no other phase.
            Some(Products { kernels, transforms: Some(transforms), words, .. }) => {
                let (kernels, input) = ((kernels, transforms), (words, taps, widening));
                return Winograd::new(setup, kernels, input, weights, &biases).map(Route::Winograd);
            }
        };
        phases.push(Phase { taps, driver, widening });
    }
    Direct::new(setup, phases, whole).map(Route::Direct)
}
