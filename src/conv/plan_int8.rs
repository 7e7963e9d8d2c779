//! Plans layers whose sums are integers.
//!
//! Depthwise layers run on the f32 tiles, which are exact while the sums stay within 2^24. All
//! others run on integer GEMM: on bytes where the CPU has a dot product and the weights fit, else
//! on `i16`, which leave room for exact Winograd transforms.

use std::array;

use isolane_kernels::Code;
use isolane_kernels::gemm::{IntegerGemm, Operands};

use super::depthwise::Depthwise;
use super::driver::Driver;
use super::ending::Ending;
use super::gemm::Gemm;
use super::widening::{Packing, Widening};
use super::winograd::{self, Winograd};
use super::{Arithmetic, Conv2d, Conv2dBuilder, IntegerFilter};
use crate::backend::integer_kind;
use crate::element::code;
use crate::geometry::Phases;
use crate::memory::from_fn;
use crate::{Algorithm, Backend, ByteElement, IntegerElement, Quantization, Result, Weights};

/// f32 holds every integer up to this.
const EXACT_IN_F32: u64 = 1 << 24;

pub(super) fn plan<In: ByteElement, Out: IntegerElement, W: ByteElement>(
    layer: &Conv2dBuilder,
    weights: Weights<'_, W>,
    bias: Option<&[i32]>,
    quantization: &Quantization<'_>,
) -> Result<Conv2d<In, Out>> {
    let filter = IntegerFilter::new::<In, Out>(layer, weights, bias, quantization)?;
    let backend = Backend::or_selected(layer.backend)?;
    let code = code::<In>(quantization.input_zero_point);
    let in_f32 = layer.is_depthwise() && filter.reach <= EXACT_IN_F32;
    let adds_bias_late = in_f32 && filter.reach_with_bias > EXACT_IN_F32;

    let biases = from_fn("the bias", layer.outputs, |channel| filter.bias(channel))?;
    let arithmetic = Arithmetic {
        padding: In::from_low_bits(quantization.padding().cast_unsigned()),
        pads_with_zero: quantization.padding() == quantization.input_zero_point,
        biases: from_fn("the bias", layer.outputs, |channel| bytemuck::cast(biases[channel]))?,
        late_biases: adds_bias_late.then_some(biases),
        ending: Ending::integer::<Out>(quantization, layer.outputs)?,
    };
    Conv2d::new(layer, backend, arithmetic, |phase, taps| {
        let filter = filter.phase(taps);
        if !in_f32 {
            return gemm(phase, backend, filter, code);
        }
        let weight = |tap, group, input, output| filter.weight(tap, group, input, output) as f32;
        let bias = |channel| if adds_bias_late { 0.0 } else { filter.bias(channel) as f32 };
        let driver = Depthwise::new(phase, backend, weight, bias)?;
        Ok((Driver::Depthwise(driver), Widening::Float(code)))
    })
}

/// The driver of one phase. It sees the window that [`Packing`] stages, as a layer of 32-bit words.
fn gemm<W: ByteElement>(
    layer: &Conv2dBuilder,
    backend: Backend,
    filter: IntegerFilter<'_, W>,
    code: Code,
) -> Result<(Driver, Widening)> {
    let takes = |gemm: &&IntegerGemm| {
        filter.fits_bytes || matches!(gemm.operands, Operands::Pairs | Operands::SplitPairs)
    };
    let gemm @ IntegerGemm { operands, gemm: kernels, .. } =
        backend.kernels().int8_gemms.iter().find(takes).expect("the last kernels take all");
    // Bytes have no room to take the zero point off, so the biases make up the difference.
    let (per_word, zero) = match operands {
        Operands::Pairs | Operands::SplitPairs => (2, code.zero),
        Operands::UnsignedQuads => (4, 0),
        Operands::SignedQuads => (4, 128),
    };
    if let Some(planned) = winograd(layer, backend, gemm, filter, code)? {
        return Ok(planned);
    }
    let (window, inputs) = (layer.window, layer.inputs / layer.groups);
    let stride = Phases::new(window.kernel[1], window.stride[1], window.dilation[1]).stride;
    let packing = Packing::new(Code { zero, ..code }, per_word, layer, stride);

    // Integer sums may be reordered, so a transposed layer's taps are flipped to walk forwards.
    let oriented = |axis: usize, k| if layer.transposed { window.kernel[axis] - 1 - k } else { k };
    let word = |[ky, kx]: [usize; 2], group, index: usize, output| -> u32 {
        let weight = |part: usize| {
            let element = index * per_word + part;
            let (kx, input) =
                (kx + element / packing.group_channels, element % packing.group_channels);
            let is_real = kx < window.kernel[1] && input < inputs;
            if is_real {
                filter.weight([oriented(0, ky), oriented(1, kx)], group, input, output)
            } else {
                0
            }
        };
        match per_word {
            2 => bytemuck::cast([0, 1].map(|part| weight(part) as i16)),
            _ => bytemuck::cast([0, 1, 2, 3].map(|part| weight(part) as i8)),
        }
    };
    let bias = |channel| {
        let offset = i32::from(zero) - i32::from(code.zero);
        let correction = if offset == 0 {
            0
        } else {
            filter.of_output(layer, channel).fold(0, i32::wrapping_add).wrapping_mul(offset)
        };
        f32::from_bits(filter.bias(channel).wrapping_add(correction).cast_unsigned())
    };
    let mut driver =
        Gemm::new(&packing.layer_of_words(layer), (kernels, integer_kind(*operands)), word, bias)?;
    operands.arrange(kernels.lanes(), &mut driver.weights);
    Ok((Driver::Gemm(driver), Widening::Packed(packing)))
}

/// The Winograd driver, if it is exact, and faster than `direct` or asked for.
fn winograd<W: ByteElement>(
    layer: &Conv2dBuilder,
    backend: Backend,
    direct: &IntegerGemm,
    filter: IntegerFilter<'_, W>,
    code: Code,
) -> Result<Option<(Driver, Widening)>> {
    let tables = backend.kernels();
    let IntegerGemm { operands, gemm, .. } = tables.int8_gemms.last().expect("it takes pairs");
    // A dot product of bytes gains about as much, without the larger weights.
    let is_wanted = direct.operands == *operands || layer.algorithm != Algorithm::Auto;
    let mut sides = layer.algorithms().into_iter().map_while(Algorithm::tile);
    let side =
        sides.find(|&side| winograd::weights::is_exact(side, filter.reach, filter.fits_bytes));
    let (true, Some(side), Some(transforms)) = (is_wanted, side, &tables.int8_winograd) else {
        return Ok(None);
    };

    let (packing, inputs) = (Packing::of_pairs(code, layer), layer.inputs / layer.groups);
    let weights = |group, word: usize, output| {
        let [low, high] = [2 * word, 2 * word + 1].map(|input| {
            let weight =
                |tap| if input < inputs { filter.weight(tap, group, input, output) } else { 0 };
            winograd::weights::of_integers(
                side,
                [0, 1, 2].map(|ky| [0, 1, 2].map(|kx| weight([ky, kx]))),
            )
        });
        array::from_fn(|y| array::from_fn(|x| bytemuck::cast([low[y][x], high[y][x]])))
    };
    let bias = |channel| bytemuck::cast(filter.bias(channel));
    let words = Conv2dBuilder { inputs: packing.layer_of_words(layer).inputs, ..*layer };
    let kernels = (gemm, integer_kind(*operands));
    let mut driver = Winograd::new(&words, &transforms[side / 4], kernels, weights, bias)?;
    operands.arrange(gemm.lanes(), &mut driver.weights);
    Ok(Some((Driver::Winograd(driver), Widening::Packed(packing))))
}
