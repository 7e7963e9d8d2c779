//! Plans layers whose sums are f32.

use bytemuck::Pod;
use isolane_kernels::gemm::Gemm as Kernels;

use super::depthwise::Depthwise;
use super::driver::Driver;
use super::ending::Ending;
use super::gemm::Gemm;
use super::widening::Widening;
use super::winograd::{self, Winograd};
use super::{Arithmetic, Conv2d, Conv2dBuilder, Filter};
use crate::error::{all_finite, has_length};
use crate::memory::from_fn;
use crate::{Backend, FloatElement, Result, Weights, f16};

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
    pub(crate) fn float_padding<T: FloatElement>(&self) -> T {
        T::from_low_bits(if size_of::<T>() == 2 {
            f16::from_f32(self.pad_value).to_bits().into()
        } else {
            self.pad_value.to_bits()
        })
    }
}

pub(super) fn plan<T: FloatElement, W: FloatElement>(
    layer: &Conv2dBuilder,
    weights: Weights<'_, W>,
    bias: Option<&[f32]>,
) -> Result<Conv2d<T>> {
    let filter = layer.float_filter(weights, bias)?;
    let layer = &layer.resolved::<W>();
    let backend = Backend::or_selected(layer.backend)?;
    let (tables, bias) =
        (backend.kernels(), |channel: usize| bias.map_or(0.0, |bias| bias[channel]));
    let (kernels, kind) =
        if size_of::<W>() == 2 { (&tables.f16_gemm, "f16") } else { (&tables.gemm, "f32") };
    let widening = if size_of::<T>() == 2 { Widening::Half } else { Widening::None };
    let padding: T = layer.float_padding();
    let arithmetic = Arithmetic {
        padding,
        pads_with_zero: padding.into() == 0.0,
        biases: from_fn("the bias", layer.outputs, bias)?,
        late_biases: None,
        ending: Ending::float(layer.activation)?,
    };
    Conv2d::new(layer, backend, arithmetic, |phase, taps| {
        let driver = match layer.algorithm.tile() {
            None => direct(phase, backend, (kernels, kind), filter.phase(taps), bias)?,
            Some(side) => {
                let weights = |group, input, output| {
                    let kernel = filter.kernel(group, input, output).map(|row| row.map(W::into));
                    bytemuck::cast(winograd::weights::of_floats(side, kernel))
                };
                let (transforms, gemm) = (&tables.winograd[side / 4], (&tables.gemm, "f32"));
                Driver::Winograd(Winograd::new(layer, transforms, gemm, weights, bias)?)
            }
        };
        Ok((driver, widening))
    })
}

fn direct<W: Pod>(
    layer: &Conv2dBuilder,
    backend: Backend,
    kernels: (&'static Kernels, &'static str),
    filter: Filter<'_, W>,
    bias: impl Fn(usize) -> f32,
) -> Result<Driver> {
    let weight = |tap, group, input, output| filter.weight(tap, group, input, output);
    Ok(match layer.is_depthwise() {
        true => Driver::Depthwise(Depthwise::new(layer, backend, weight, bias)?),
        false => Driver::Gemm(Gemm::new(layer, kernels, weight, bias)?),
    })
}
