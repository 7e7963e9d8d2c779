//! Plans layers whose sums are integers.
//!
//! Depthwise layers have kernels of their own, which are exact while the sums stay within 2^24. All
//! others run on integer GEMM: on bytes where the CPU multiplies those faster and the weights fit, else
//! on `i16`, which leave room for exact Winograd transforms.

use bytemuck::{cast, cast_slice};
use isolane_kernels::gemm::{Gemm, IntegerGemm, Operands};
use isolane_kernels::winograd::Winograd as Transforms;
use isolane_kernels::{Code, ElementType, float_env};

use super::method::{Method, Products};
use super::parameters::{IntegerParameters, Parameters};
use super::{AnyConv2d, check_types};
use crate::base::memory::{collect, from_fn};
use crate::ops::conv::layer::{Algorithm, Conv2dBuilder, IntegerSpeed};
use crate::ops::conv::route::{Bundling, Setup, Widening};
use crate::ops::epilogue::Epilogue;
use crate::tensor::geometry::{Decomposition, PhaseTaps};
use crate::weights::{AnyWeights, FilterShape, Form, PackedWeights, Reach, WeightFormat, winograd};
use crate::{Backend, Error, Quantization, Result};

/// f32 holds every integer up to this.
const EXACT_IN_F32: i32 = 1 << 24;

/// A matrix unit's multiplications over those of pairs.
const MATRIX_UNIT_SPEED: u128 = 16;

impl AnyConv2d {
    /// Plans an int8 layer with this input and output.
    pub fn int8(
        layer: &Conv2dBuilder,
        types @ [input, output]: [ElementType; 2],
        weights: AnyWeights<'_>,
        bias: Option<&[i32]>,
        quantization: &Quantization<'_>,
    ) -> Result<Self> {
        check_types([input, weights.element, output])?;
        if !input.is_byte() {
            return Err(Error::unsupported("the input's type", input, "u8 or i8"));
        }
        float_env::with_defaults(|| plan(layer, types, (weights, bias), quantization))
    }
}

/// The weights are of any integer type.
pub(super) fn plan(
    layer: &Conv2dBuilder,
    types: [ElementType; 2],
    (weights, bias): (AnyWeights<'_>, Option<&[i32]>),
    quantization: &Quantization<'_>,
) -> Result<AnyConv2d> {
    let (filter, ranges) = layer.integer_filter(types, (weights, bias), quantization)?;
    let backend = Backend::or_selected(layer.backend)?;
    let code = types[0].code(quantization.input_zero_point);
    let phases = layer.phases().map(|phase| {
        let method = method(phase, backend, ranges.reach, code);
        let weights = PackedWeights::new(method.packing(backend)?, &filter.phase(method.taps))?;
        Ok((method, weights))
    });
    let phases = collect("the list of phases", phases)?;

    // A bias that could take a sum beyond what the kernels hold is added afterwards.
    let bias = |channel: usize| bias.map_or(0, |bias| bias[channel]);
    let [lowest, highest] = match sums_in_f32(layer, ranges.reach) {
        true => [-EXACT_IN_F32, EXACT_IN_F32].map(i64::from),
        false => [i32::MIN, i32::MAX].map(i64::from),
    };
    let late_bias = |channel: usize| {
        let [low, high] = ranges.channels[channel].map(|sum| sum + i64::from(bias(channel)));
        if low < lowest || high > highest { bias(channel) } else { 0 }
    };
    let has_late_biases = (0..layer.outputs).any(|channel| late_bias(channel) != 0);
    let late_biases =
        has_late_biases.then(|| from_fn("the bias", layer.outputs, late_bias)).transpose()?;
    let biases = from_fn("the bias", layer.outputs, |channel| cast(bias(channel)))?;
    let integer = IntegerParameters::new(quantization, ranges.reach)?;
    assemble((layer, backend), types, (biases, late_biases, integer), phases)
}

/// The plan of a valid layer, from all its biases, the part of them that is added late, and the
/// method and the weights of each phase.
pub(super) fn assemble(
    (layer, backend): (&Conv2dBuilder, Backend),
    types: [ElementType; 2],
    (biases, late_biases, integer): (Vec<f32>, Option<Vec<i32>>, IntegerParameters),
    phases: Vec<(Method, PackedWeights)>,
) -> Result<AnyConv2d> {
    let whole: &[i32] = cast_slice(&biases);
    let early =
        |late: &Vec<i32>| from_fn("the bias", late.len(), |each| cast(whole[each] - late[each]));
    let early_biases = late_biases.as_ref().map(early).transpose()?;
    let quantization = integer.quantization();
    let padding = (
        quantization.padding().cast_unsigned(),
        quantization.padding() == quantization.input_zero_point,
    );
    let mut epilogue = Epilogue::integer(&quantization, (types[1], layer.outputs), late_biases)?;
    if backend.tuning().microkernels.rounds_by_addition {
        epilogue.round_by_addition_within(integer.reach.sum, whole);
    }
    let setup = Setup::new((layer, backend), types, padding, epilogue)?;
    AnyConv2d::new(
        (setup, Parameters { biases, integer: Some(integer), codes: None }),
        early_biases.as_deref(),
        phases,
    )
}

/// Whether the layer runs on the depthwise kernels.
pub(super) fn sums_in_f32(layer: &Conv2dBuilder, reach: Reach) -> bool {
    layer.is_depthwise() && reach.sum <= EXACT_IN_F32.unsigned_abs().into()
}

/// The fastest exact method for one phase, whose input has this code.
pub(super) fn method(
    (layer, taps): (Conv2dBuilder, [PhaseTaps; 2]),
    backend: Backend,
    reach: Reach,
    code: Code,
) -> Method {
    let (shape, window) = (layer.filter_shape(), layer.window);
    if sums_in_f32(&layer, reach) {
        let (widening, form) = (Widening::Float(code), Form::of_taps(shape, WeightFormat::I16));
        return Method { layer, taps, widening, products: None, form, passed_over: None };
    }
    let all = backend.kernels().int8_gemms;
    let pairs = &all[all.len() - 1];
    let fastest = fastest(&layer, backend, code);
    let direct = if reach.fits_bytes { fastest } else { pairs };
    let matrix_unit = matrix_unit(&layer, backend, direct);
    let speed = IntegerSpeed {
        times: matrix_unit.map_or(direct.speed as u128, |_| MATRIX_UNIT_SPEED),
        lanes: direct.gemm.lanes().min(backend.core().pipe_lanes) as u128,
    };
    let transforms = transforms(&layer, backend, reach, speed);
    let &IntegerGemm { operands, gemm: ref kernels, .. } =
        if transforms.is_ok() { pairs } else { direct };
    let kernels = (matrix_unit.filter(|_| transforms.is_err()))
        .unwrap_or(kernels.for_columns(shape.outputs, backend.core()));
    let passed_over = match transforms {
        Ok(_) => None,
        Err(_) if layer.is_depthwise() => {
            Some("the sums can pass 2^24, which the depthwise kernels cannot hold")
        }
        Err(_) if operands != fastest.operands => {
            Some("less its zero point, a weight does not fit in a byte")
        }
        Err(reason) => Some(reason),
    };

    let block = if operands == Operands::SplitPairs { kernels.lanes() } else { 1 };
    let (format, bundle) = (WeightFormat::of(operands), operands.per_step());
    let (bundling, form) = if let Ok(transforms) = transforms {
        let (bundling, tile) = (
            Bundling::of_pairs(code, &layer),
            Decomposition::new(transforms.outputs()[0], &window),
        );
        (bundling, Form::of_tile(tile, format))
    } else {
        let bundling = Bundling::new(code, operands, (&layer, backend));
        let tap_steps = bundling.tap_steps(&layer);
        // Integer sums may be reordered, so a transposed layer's taps are flipped to walk forwards.
        (bundling, Form { tap_steps, flipped: layer.transposed, ..Form::of_taps(shape, format) })
    };
    let words = bundling.filter_of_words(&layer);
    let zero = match operands {
        Operands::FlippedQuads => 128,
        _ => operands.byte_offset().unwrap_or(code.zero),
    };
    let input_offset = i32::from(zero) - i32::from(code.zero);
    let products = Some(Products { kernels, transforms: transforms.ok(), words, input_offset });
    let (widening, form) = (Widening::Bundled(bundling), Form { bundle, block, ..form });
    Method { layer, taps, widening, products, form, passed_over }
}

/// The kernels that would be fastest for the direct algorithm, if all weights fitted in `i8`.
fn fastest(layer: &Conv2dBuilder, backend: Backend, code: Code) -> &'static IntegerGemm {
    let all = backend.kernels().int8_gemms;
    let FilterShape { inputs, outputs, .. } = layer.filter_shape();
    let pays_to_flip = inputs.is_multiple_of(size_of::<u32>())
        && outputs.saturating_mul(layer.window.taps()) <= backend.tuning().gemm.flipped_uses;
    let reads_as_it_is = |each: &&IntegerGemm| {
        each.operands.byte_offset() == Some(code.flip)
            && (each.operands != Operands::FlippedQuads || pays_to_flip)
    };
    let (bytes, pairs) = (all.iter().find(reads_as_it_is).unwrap_or(&all[0]), &all[all.len() - 1]);
    let depth = |IntegerGemm { operands, .. }: &IntegerGemm| {
        let words = Bundling::new(code, *operands, (layer, backend)).filter_of_words(layer);
        (words.taps() * words.inputs).saturating_mul(operands.per_word())
    };
    let gains = match bytes.speed {
        // Widening weights on the way costs time, unless each is used once and comes from memory.
        1 => layer.size_hint == Some([1, 1]) && layer.window.taps() == 1,
        // Short lines are mostly padding, and steps of two words leave sums to be put in order.
        speed => {
            let ordering = bytes.operands.per_step() - bytes.operands.per_word();
            depth(bytes).saturating_add(ordering) <= depth(pairs).saturating_mul(speed)
        }
    };
    if gains { bytes } else { pairs }
}

/// The matrix unit's form of some kernels, if there is one and it suits the layer.
fn matrix_unit(
    layer: &Conv2dBuilder,
    backend: Backend,
    kernels: &'static IntegerGemm,
) -> Option<&'static Gemm> {
    let shape @ FilterShape { kernel: [height, width], groups, inputs, outputs } =
        layer.filter_shape();
    let words = inputs.div_ceil(kernels.operands.per_word());
    let lines = if groups == 1 { [height, width * words] } else { [shape.taps(), words] };
    let rows = layer.size_hint.map_or(usize::MAX, |[down, across]| down.saturating_mul(across));
    kernels.gemm.matrix_unit_for([rows, outputs], lines, backend.core())
}

/// The transforms of the fastest exact form of Winograd's algorithm, or why none is used.
fn transforms(
    layer: &Conv2dBuilder,
    backend: Backend,
    reach: Reach,
    speed: IntegerSpeed,
) -> Result<&'static Transforms, &'static str> {
    let algorithms = layer.algorithms(speed);
    let mut sides = algorithms.into_iter().map_while(Algorithm::tile).peekable();
    sides.peek().ok_or(layer.why_direct(true))?;
    let all =
        backend.kernels().int8_winograd.as_ref().ok_or("this back end has no integer Winograd")?;
    let side = sides.find(|&side| winograd::is_exact(side, reach));
    Ok(&all[side.ok_or("the sums are too large for Winograd to be exact")? / 4])
}
