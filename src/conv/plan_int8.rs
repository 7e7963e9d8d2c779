//! Plans layers whose sums are integers.
//!
//! Depthwise layers run on the f32 tiles, which are exact while the sums stay within 2^24. All others
//! run on integer GEMM: on bytes where the CPU has a dot product and the weights fit, else on `i16`.

use isolane_kernels::Code;
use isolane_kernels::gemm::{IntegerGemm, Operands};

use super::depthwise::Depthwise;
use super::driver::Driver;
use super::ending::Ending;
use super::gemm::Gemm;
use super::widening::{Packing, Widening};
use super::{Conv2d, Conv2dBuilder, Filter};
use crate::backend::integer_kind;
use crate::element::code;
use crate::error::has_length;
use crate::geometry::{Phases, taps};
use crate::memory::filled;
use crate::quantization::of_channel;
use crate::{
    Activation, Backend, ByteElement, Error, IntegerElement, Quantization, Result, Weights,
};

/// f32 holds every integer up to this.
const EXACT_IN_F32: u64 = 1 << 24;

/// Validated int8 parameters.
#[derive(Clone, Copy)]
pub(crate) struct IntegerFilter<'a, W> {
    filter: Filter<'a, W>,
    zero_points: &'a [i32],
    bias: Option<&'a [i32]>,
    group_outputs: usize,
    /// The largest that any channel's products can add up to, without and with its bias.
    reach: [u64; 2],
    /// Whether every weight, less its zero point, fits in `i8`.
    fits_bytes: bool,
}

impl<W: ByteElement> IntegerFilter<'_, W> {
    /// A weight less its zero point.
    #[inline]
    pub(crate) fn weight(&self, tap: [usize; 2], group: usize, input: usize, output: usize) -> i32 {
        self.filter.weight(tap, group, input, output).into()
            - of_channel(self.zero_points, group * self.group_outputs + output)
    }

    pub(crate) fn bias(&self, channel: usize) -> i32 {
        self.bias.map_or(0, |bias| bias[channel])
    }

    /// All the weights of an output channel.
    fn of_output(&self, layer: &Conv2dBuilder, channel: usize) -> impl Iterator<Item = i32> {
        let (group, output, inputs) = (
            channel / self.group_outputs,
            channel % self.group_outputs,
            layer.inputs / layer.groups,
        );
        taps(layer.window.kernel).flat_map(move |tap| {
            (0..inputs).map(move |input| self.weight(tap, group, input, output))
        })
    }
}

impl Conv2dBuilder {
    /// Checks the description, and int8 parameters against it.
    pub(crate) fn integer_filter<'a, In: ByteElement, Out: IntegerElement, W: ByteElement>(
        &self,
        weights: Weights<'a, W>,
        bias: Option<&'a [i32]>,
        quantization: &Quantization<'a>,
    ) -> Result<IntegerFilter<'a, W>> {
        let filter = self.filter(weights)?;
        has_length("the bias", bias.map_or(self.outputs, <[i32]>::len), self.outputs)?;
        quantization.validate::<In, W, Out>(self.outputs)?;
        let zero = quantization.input_zero_point;
        if self.activation != Activation::None {
            let (got, needed) = (
                format!("{:?}", self.activation),
                "None for int8, which has `Quantization::clamp`",
            );
            return Err(Error::Unsupported { name: "the activation", got, needed });
        }
        if self.pad_value != 0.0 {
            let (got, needed) =
                (self.pad_value.to_string(), "0 for int8, which has `Quantization::pad_value`");
            return Err(Error::Unsupported { name: "the float padding value", got, needed });
        }
        if let Some(value) =
            quantization.pad_value.filter(|&value| self.transposed && value != zero)
        {
            let (got, needed) = (value.to_string(), "the input's zero point in a transposed layer");
            return Err(Error::Unsupported { name: "the padding value", got, needed });
        }

        let (zero_points, group_outputs) =
            (quantization.weight_zero_points, self.outputs / self.groups);
        let mut checked = IntegerFilter {
            filter,
            zero_points,
            bias,
            group_outputs,
            reach: [0; 2],
            fits_bytes: true,
        };
        let [lowest, highest] = In::RANGE.map(|input| i64::from(input - zero));
        for channel in 0..self.outputs {
            let (mut up, mut down, mut fits) = (0, 0, true);
            checked.of_output(self, channel).for_each(|weight| {
                fits &= i8::try_from(weight).is_ok();
                *(if weight > 0 { &mut up } else { &mut down }) += i64::from(weight);
            });
            let (sums, bias) = (
                [lowest * up + highest * down, highest * up + lowest * down],
                i64::from(checked.bias(channel)),
            );
            if let Some(&sum) = sums.iter().find(|&&sum| i32::try_from(bias + sum).is_err()) {
                return Err(Error::SumOverflow { channel, got: bias + sum });
            }
            let reach = sums[0].unsigned_abs().max(sums[1].unsigned_abs());
            checked.reach =
                [checked.reach[0].max(reach), checked.reach[1].max(reach + bias.unsigned_abs())];
            checked.fits_bytes &= fits;
        }
        Ok(checked)
    }
}

pub(super) fn plan<In: ByteElement, Out: IntegerElement, W: ByteElement>(
    layer: &Conv2dBuilder,
    weights: Weights<'_, W>,
    bias: Option<&[i32]>,
    quantization: &Quantization<'_>,
) -> Result<Conv2d<In, Out>> {
    let filter = layer.integer_filter::<In, Out, W>(weights, bias, quantization)?;
    let backend = Backend::or_selected(layer.backend)?;
    let code = code::<In>(quantization.input_zero_point);
    let padding = In::from_low_bits(
        quantization.pad_value.unwrap_or(quantization.input_zero_point).cast_unsigned(),
    );
    let ending = Ending::integer::<Out>(quantization, layer.outputs)?;
    let in_f32 = layer.is_depthwise() && filter.reach[0] <= EXACT_IN_F32;
    let sums_hold_bias = filter.reach[1] <= EXACT_IN_F32;

    let bias_bits = |channel| f32::from_bits(filter.bias(channel).cast_unsigned());
    let mut conv = Conv2d::new(
        layer,
        backend,
        (padding, padding.into() == quantization.input_zero_point),
        ending,
        bias_bits,
        |phase, taps| {
            let filter = IntegerFilter { filter: filter.filter.phase(taps), ..filter };
            if !in_f32 {
                return gemm(phase, backend, filter, code);
            }
            let weight =
                |tap, group, input, output| filter.weight(tap, group, input, output) as f32;
            let bias = |channel| if sums_hold_bias { filter.bias(channel) as f32 } else { 0.0 };
            Ok((
                Driver::Depthwise(Depthwise::new(phase, backend, weight, bias)?),
                Widening::Float(code),
            ))
        },
    )?;
    if in_f32 && !sums_hold_bias {
        let mut biases = filled("the bias", 0, layer.outputs)?;
        biases.iter_mut().enumerate().for_each(|(channel, bias)| *bias = filter.bias(channel));
        conv.late_biases = Some(biases);
    }
    Ok(conv)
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
    let IntegerGemm { operands, gemm: kernels, .. } =
        backend.kernels().int8_gemms.iter().find(takes).expect("the last kernels take all");
    // Bytes have no room to take the zero point off, so the biases make up the difference.
    let (per_word, zero) = match operands {
        Operands::Pairs | Operands::SplitPairs => (2, code.zero),
        Operands::UnsignedQuads => (4, 0),
        Operands::SignedQuads => (4, 128),
    };
    let (window, inputs) = (layer.window, layer.inputs / layer.groups);
    let stride = Phases::new(window.kernel[1], window.stride[1], window.dilation[1]).stride;
    let packing = Packing::new(Code { zero, ..code }, per_word, layer, stride);

    let word = |[ky, kx]: [usize; 2], group, word: usize, output| {
        (0..per_word).rev().fold(0, |bits: u32, part| {
            let element = word * per_word + part;
            let (kx, input) =
                (kx + element / packing.group_channels, element % packing.group_channels);
            // Integer sums may be reordered, so a transposed layer's taps are flipped to walk forwards.
            let tap =
                |axis: usize, k| if layer.transposed { window.kernel[axis] - 1 - k } else { k };
            let is_real = kx < window.kernel[1] && input < inputs;
            let weight = if is_real {
                filter.weight([tap(0, ky), tap(1, kx)], group, input, output)
            } else {
                0
            };
            // The first channel goes to the lowest address.
            let width = 32 / per_word as u32;
            bits << width | weight.cast_unsigned() & ((1 << width) - 1)
        })
    };
    let word =
        |tap, group, index, output| in_memory_order(word(tap, group, index, output), per_word);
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
    if *operands == Operands::SplitPairs {
        driver.split_pairs();
    }
    Ok((Driver::Gemm(driver), Widening::Packed(packing)))
}

/// Moves the part in a word's lowest bits to its lowest address.
fn in_memory_order(word: u32, parts: usize) -> u32 {
    match parts {
        _ if cfg!(target_endian = "little") => word,
        2 => word.rotate_left(16),
        _ => word.swap_bytes(),
    }
}
