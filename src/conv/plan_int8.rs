//! Plans layers whose sums are integers.
//!
//! Depthwise layers have kernels of their own, which are exact while the sums stay within 2^24. All
//! others run on integer GEMM: on bytes where the CPU has a dot product and the weights fit, else
//! on `i16`, which leave room for exact Winograd transforms.

use isolane_kernels::Code;
use isolane_kernels::gemm::{IntegerGemm, Operands};

use super::ending::Ending;
use super::layout::{Form, Layout, Line};
use super::method::Method;
use super::widening::{Packing, Widening};
use super::winograd;
use super::{
    Arithmetic, Conv2d, Conv2dBuilder, Extent, IntegerFilter, IntegerParameters, Parameters, Phase,
};
use crate::backend::integer_kind;
use crate::element::code;
use crate::geometry::{PhaseTaps, Phases, taps};
use crate::memory::{collect, filled, from_fn};
use crate::{
    Algorithm, Backend, ByteElement, Element, IntegerElement, Quantization, Result, Weights,
};

/// f32 holds every integer up to this.
const EXACT_IN_F32: u64 = 1 << 24;

pub(super) fn plan<In: ByteElement, Out: IntegerElement, W: ByteElement>(
    layer: &Conv2dBuilder,
    weights: Weights<'_, W>,
    bias: Option<&[i32]>,
    quantization: &Quantization<'_>,
) -> Result<Conv2d<In, Out>> {
    let filter = IntegerFilter::new::<In, Out>(layer, weights, bias, quantization)?;
    plan_filter(layer, filter, quantization)
}

/// `In` and `Out` are the integer types that `filter` was checked against, here and below.
pub(super) fn plan_filter<In: Element, Out: Element, W: Copy + Into<i32>>(
    layer: &Conv2dBuilder,
    filter: IntegerFilter<'_, W>,
    quantization: &Quantization<'_>,
) -> Result<Conv2d<In, Out>> {
    let backend = Backend::or_selected(layer.backend)?;
    let code = code::<In>(quantization.input_zero_point);
    let (parameters, adds_bias_late, phases) = pack(layer, backend, filter, (quantization, code))?;
    assemble(layer, backend, parameters, adds_bias_late, phases)
}

/// What [`assemble`] takes. Most of planning is here, and is compiled once for all tensor types.
#[inline(never)]
fn pack<W: Copy + Into<i32>>(
    layer: &Conv2dBuilder,
    backend: Backend,
    filter: IntegerFilter<'_, W>,
    (quantization, code): (&Quantization<'_>, Code),
) -> Result<(Parameters, bool, Vec<Phase>)> {
    let in_f32 = sums_in_f32(layer, filter.extent);
    let adds_bias_late = in_f32 && filter.reach_with_bias > EXACT_IN_F32;

    let phases = layer.phases().map(|(phase, taps)| {
        let filter = filter.phase(taps);
        if !in_f32 {
            let method = IntegerMethod::new(&phase, backend, filter.extent, code)?;
            return method.pack((&phase, taps), filter);
        }
        let weight = |tap, group, output| filter.weight(tap, group, 0, output) as i16;
        let bias = |channel| if adds_bias_late { 0.0 } else { filter.bias(channel) as f32 };
        Phase::depthwise((&phase, taps), (backend, Widening::Float(code)), weight, f32::from, bias)
    });
    let parameters = Parameters {
        biases: from_fn("the bias", layer.outputs, |channel| bytemuck::cast(filter.bias(channel)))?,
        integer: Some(IntegerParameters::new(quantization, filter.extent)?),
    };
    Ok((parameters, adds_bias_late, collect("the list of phases", phases)?))
}

/// Whether the layer runs on the depthwise kernels.
pub(super) fn sums_in_f32(layer: &Conv2dBuilder, extent: Extent) -> bool {
    layer.is_depthwise() && extent.reach <= EXACT_IN_F32
}

pub(super) fn assemble<In: Element, Out: Element>(
    layer: &Conv2dBuilder,
    backend: Backend,
    parameters: Parameters,
    adds_bias_late: bool,
    phases: Vec<Phase>,
) -> Result<Conv2d<In, Out>> {
    let quantization = parameters.integer.as_ref().expect("its sums are integers").quantization();
    let bias = |channel| bytemuck::cast(parameters.biases[channel]);
    let arithmetic = Arithmetic {
        padding: In::from_low_bits(quantization.padding().cast_unsigned()),
        pads_with_zero: quantization.padding() == quantization.input_zero_point,
        late_biases: adds_bias_late
            .then(|| from_fn("the bias", layer.outputs, bias))
            .transpose()?,
        ending: Ending::integer::<Out>(&quantization, layer.outputs)?,
        parameters,
    };
    Conv2d::new(layer, backend, arithmetic, phases)
}

/// A method whose driver sees the window that [`Packing`] stages, as a layer of 32-bit words.
pub(super) struct IntegerMethod {
    pub(super) method: Method,
    /// How much less than its value each staged input is. Bytes have no room to take the zero point
    /// off, so the biases make up the difference.
    offset: i32,
}

impl IntegerMethod {
    /// The fastest exact method for one phase.
    pub(super) fn new(
        layer: &Conv2dBuilder,
        backend: Backend,
        extent: Extent,
        code: Code,
    ) -> Result<Self> {
        let tables = backend.kernels();
        let takes = |gemm: &&IntegerGemm| {
            extent.fits_bytes || matches!(gemm.operands, Operands::Pairs | Operands::SplitPairs)
        };
        let direct = tables.int8_gemms.iter().find(takes).expect("the last kernels take all");
        let pairs = tables.int8_gemms.last().expect("it takes pairs");
        // A dot product of bytes gains about as much as Winograd, without the larger weights.
        let wants_winograd =
            direct.operands == pairs.operands || layer.algorithm != Algorithm::Auto;
        let transforms = (layer.algorithms().into_iter().map_while(Algorithm::tile))
            .find(|&side| winograd::weights::is_exact(side, extent.reach, extent.fits_bytes))
            .and_then(|side| Some(&tables.int8_winograd.as_ref()?[side / 4]))
            .filter(|_| wants_winograd);

        let &IntegerGemm { operands, ref gemm, .. } =
            if transforms.is_some() { pairs } else { direct };
        let (bundle, block, zero) = match operands {
            Operands::Pairs => (2, 1, code.zero),
            Operands::SplitPairs => (2, gemm.lanes(), code.zero),
            Operands::UnsignedQuads => (4, 1, 0),
            Operands::SignedQuads => (4, 1, 128),
        };
        let (window, size) = (layer.window, size_of::<u32>() / bundle);
        let (packing, words, form) = if let Some(transforms) = transforms {
            let packing = Packing::of_pairs(code, layer);
            let words = Conv2dBuilder { inputs: packing.layer_of_words(layer).inputs, ..*layer };
            (packing, words, Form::of_tile(transforms.outputs(), size))
        } else {
            let stride = Phases::new(window.kernel[1], window.stride[1], window.dilation[1]).stride;
            let packing = Packing::new(Code { zero, ..code }, bundle, layer, stride);
            let words = packing.layer_of_words(layer);
            let down = words.window.kernel[1] * (words.inputs / words.groups) * bundle;
            // Integer sums may be reordered, so a transposed layer's taps are flipped to walk
            // forwards.
            let (tap_steps, flipped) = ([down, packing.group_channels], layer.transposed);
            (packing, words, Form { tap_steps, flipped, ..Form::of_taps(layer, size) })
        };
        let (input, kernels) = ((words, Widening::Packed(packing)), (gemm, integer_kind(operands)));
        Ok(Self {
            method: Method::new(input, kernels, transforms, Form { bundle, block, ..form })?,
            offset: i32::from(zero) - i32::from(code.zero),
        })
    }

    /// The driver's biases, from a channel's own and the sum of its weights. Only bytes need that.
    pub(super) fn biases<B: Fn(usize) -> i32, S: Fn(usize) -> i32>(
        &self,
        bias: B,
        sum: S,
    ) -> impl Fn(usize) -> f32 + use<B, S> {
        let offset = self.offset;
        move |channel| {
            let correction = if offset == 0 { 0 } else { sum(channel).wrapping_mul(offset) };
            bytemuck::cast(bias(channel).wrapping_add(correction))
        }
    }

    fn pack<W: Copy + Into<i32>>(
        self,
        (layer, taps): (&Conv2dBuilder, [PhaseTaps; 2]),
        filter: IntegerFilter<'_, W>,
    ) -> Result<Phase> {
        let outputs = layer.outputs / layer.groups;
        let mut values = filled("a line of weights", 0, outputs)?;
        let mut sums = filled("the sums of the weights", 0_i32, layer.outputs)?;
        if self.offset != 0 {
            for line in self.method.layout.lines(layer) {
                filter.read(line, 0, &mut values);
                let sums = sums[line.group * outputs..].iter_mut().zip(&values);
                sums.for_each(|(sum, &weight)| *sum = sum.wrapping_add(weight.into()));
            }
        }
        let bias = self.biases(|channel| filter.bias(channel), |channel| sums[channel]);
        self.method.filled(taps, &bias, &mut |layout, packed| {
            if layout.form.tile > 0 {
                return pack_transformed(layer, &filter, layout, packed);
            }
            for line in layout.lines(layer) {
                filter.read(line, 0, &mut values);
                layout.write((layer, line), &values, packed);
            }
            Ok(())
        })
    }
}

fn pack_transformed<W: Copy + Into<i32>>(
    layer: &Conv2dBuilder,
    filter: &IntegerFilter<'_, W>,
    layout: &Layout,
    packed: &mut [u8],
) -> Result<()> {
    let (side, outputs) = (layout.form.tile, layer.outputs / layer.groups);
    let blank = || filled("the transformed weights", 0, outputs.saturating_mul((side + 2).pow(2)));
    let (mut lines, mut spare) = (blank()?, blank()?);
    for first in Layout::kernels(layer) {
        for (tap, target) in taps([3, 3]).zip(lines.chunks_exact_mut(outputs)) {
            filter.read(Line { tap, ..first }, 0, target);
        }
        winograd::weights::of_integers(side, &mut lines, &mut spare);
        for (tap, values) in taps([side + 2; 2]).zip(lines.chunks_exact(outputs)) {
            layout.write((layer, Line { tap, ..first }), values, packed);
        }
    }
    Ok(())
}
