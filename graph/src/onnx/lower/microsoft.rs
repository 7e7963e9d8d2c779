//! Operators that ONNX Runtime's quantizer and optimizer write, in the domain `com.microsoft`.

use isolane::{Activation, Binary, Norm, Reduction};

use super::{Call, Expression, einsum, normalize, quantize, windows};
use crate::ops::{Concat, Decode, Dequantize, IntegerConv, Normalize, Pooling, Quantize};
use crate::{Conv, Type};

/// The floats of an input that is followed by its scale and its zero point.
fn floats(call: &Call, index: usize) -> Expression<'_> {
    let (x, scale) = (call.input(index), call.input(index + 1));
    call.apply(Dequantize, &[x, scale.lone(), quantize::zero_point(call, index + 2, x).lone()])
}

/// By the scale at this index and the zero point after it.
fn bytes<'a>(call: &'a Call, floats: Expression<'a>, index: usize) -> Expression<'a> {
    let zero_point = quantize::zero_point(call, index + 1, call.input(0));
    call.apply(Quantize, &[floats, call.input(index).lone(), zero_point.lone()])
}

pub(super) fn binary(call: &Call, binary: Binary) -> Expression<'_> {
    bytes(call, floats(call, 0).combine(binary, floats(call, 3)), 6)
}

pub(super) fn activation(call: &Call, activation: Activation) -> Expression<'_> {
    bytes(call, floats(call, 0).activate(activation), 3)
}

pub(super) fn concat(call: &Call) -> Expression<'_> {
    let starts = (2..call.inputs.len().max(3)).step_by(3);
    let parts: Vec<_> = starts.map(|index| floats(call, index)).collect();
    let whole = call.apply(Concat(call.needs("axis", call.integer("axis"))), &parts);
    call.apply(Quantize, &[whole, call.input(0).lone(), call.input(1).lone()])
}

fn channels_first(call: &Call) -> Expression<'_> {
    call.supports(!call.flag("channels_last", false), "`channels_last`");
    floats(call, 0)
}

pub(super) fn pool(call: &Call) -> Expression<'_> {
    bytes(call, windows::pool(channels_first(call), Pooling::Average), 3)
}

pub(super) fn global_pool(call: &Call) -> Expression<'_> {
    bytes(call, windows::global_pool(channels_first(call), Reduction::Mean), 3)
}

pub(super) fn softmax(call: &Call) -> Expression<'_> {
    let (x, axis) = (floats(call, 0), call.integer("axis").unwrap_or(-1));
    let shares = match call.needs("opset", call.integer("opset")) {
        ..13 => normalize::softmax_of(x.flatten(axis, None), -1, false).reshape(&[x.shape()]),
        _ => normalize::softmax_of(x, axis, false),
    };
    bytes(call, shares, 3)
}

pub(super) fn gemm(call: &Call) -> Expression<'_> {
    let [x, x_scale, x_zero, weights, scales, zeros] = call.first();
    let x = if call.flag("transA", false) { x.transposed() } else { x };
    let weights = if call.flag("transB", false) { weights } else { weights.transposed() };
    let product = |bias| call.apply(IntegerConv(Conv::new(0)), &[x, weights, bias, x_zero, zeros]);
    let sums = match (call.optional(6), call.number(0, Type::I32)) {
        (Some(bias), zero) if bias.rank() != Some(1) => product(zero) + bias,
        (bias, zero) => product(bias.unwrap_or(zero)),
    };
    let factors = x_scale.lone() * f64::from(call.float("alpha", 1.0)) * scales;
    match call.optional(7) {
        Some(scale) => {
            let scaled = sums.cast(Type::F32) * (factors / scale.lone());
            call.apply(Quantize, &[scaled, call.number(1, Type::F32), call.input(8).lone()])
        }
        None => sums.cast(Type::F32) * factors,
    }
}

fn biased<'a>(x: Expression<'a>, index: usize) -> Expression<'a> {
    x.call.optional(index).map_or(x, |bias| x + bias)
}

/// Floats, quantized by their own range, times bytes with their scales and zero points.
pub(super) fn dynamic_product<'a>(
    x: Expression<'a>,
    [right, scales, zeros]: [Expression<'a>; 3],
) -> Expression<'a> {
    let [left, scale, zero] = quantize::dynamic(x);
    quantize::sums(x.call, [left, right, zero, zeros]).cast(Type::F32) * (scale * scales)
}

pub(super) fn dynamic_matmul(call: &Call) -> Expression<'_> {
    let [x, right, scales] = call.first();
    biased(dynamic_product(x, [right, scales, quantize::zero_point(call, 3, right)]), 4)
}

pub(super) fn fused_matmul(call: &Call) -> Expression<'_> {
    call.supports(
        !call.flag("transBatchA", false) && !call.flag("transBatchB", false),
        "transposing the batch",
    );
    let ([left, right], alpha) = (einsum::factors(call), call.float("alpha", 1.0));
    if alpha == 1.0 { left.matmul(right) } else { left.matmul(right) * f64::from(alpha) }
}

/// In f32, whatever the input's type. The level of accuracy is only the least that a model asks for.
pub(super) fn matmul_by_blocks(call: &Call) -> Expression<'_> {
    call.pass_over(&["accuracy_level"]);
    let ([x, codes, scales], bits) = (call.first(), call.integer("bits").unwrap_or(4));
    call.supports(matches!(bits, 4 | 8), format_args!("a code of {bits} bits"));
    let [columns, depth, block] = ["N", "K", "block_size"].map(|name| call.size(name) as usize);
    let rows = Decode::Rows { bits: bits as usize, shape: [columns, depth], block };
    let arrays = [codes.reshape_to(&[columns as i64, -1]), scales.cast(Type::F32)];
    let weights = call.apply(rows, &[&arrays, call.optional(3).as_slice()].concat());
    x.widened(|x| {
        let sums = x.matmul(weights.transposed());
        call.optional(5).map_or(sums, |bias| sums + bias.cast(Type::F32))
    })
}

pub(super) fn matmul_to_float(call: &Call) -> Expression<'_> {
    let [left, right, left_scale, scales] = call.first();
    let zeros = [quantize::zero_point(call, 4, left), quantize::zero_point(call, 5, right)];
    let sums = quantize::sums(call, [left, right, zeros[0], zeros[1]]);
    biased(sums.cast(left_scale.element()) * (left_scale * scales), 6)
}

pub(super) fn biased_activation(call: &Call, activation: Activation) -> Expression<'_> {
    biased(call.input(0), 1).activate(activation)
}

/// The two outputs in the middle are for training. ONNX Runtime leaves them undefined.
pub(super) fn skip_norm(call: &Call) -> Vec<Expression<'_>> {
    call.supports(!call.wants(1) && !call.wants(2), "an output of statistics");
    let sum = biased(call.input(0) + call.input(1), 4);
    let norm = Normalize::from_axis(Norm::Layer, -1, call.float("epsilon", 1e-12));
    let inputs = [&[sum, call.input(2)], call.optional(3).as_slice()].concat();
    vec![call.apply(norm, &inputs), sum, sum, sum]
}
