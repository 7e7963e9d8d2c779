//! Quantizing, and products of integers.

use isolane::{Binary, Reduction};

use super::{Call, Expression, windows};
use crate::ops::{Decode, Dequantize, IntegerConv, IntegerProduct, Quantize, Reduce};
use crate::{Conv, Type};

/// The scale and the zero point of a node, shaped so that they broadcast to its input.
fn levels(call: &Call, integer: Type) -> [Expression<'_>; 2] {
    let (x, axis) = (call.input(0), call.integer("axis").unwrap_or(1));
    let block = call.integer("block_size").unwrap_or(0);
    [call.input(1), call.optional(2).unwrap_or(call.number(0, integer))].map(|it| match block {
        _ if it.count() == Some(1) => it.lone(),
        ..=0 => it.along(axis, x),
        _ => it.gather(axis, x.length(axis).positions() / block),
    })
}

pub(super) fn quantize(call: &Call) -> Expression<'_> {
    // It concerns 8-bit floats alone.
    call.pass_over(&["saturate"]);
    let [scale, zero_point] = levels(call, call.element("output_dtype").unwrap_or(Type::U8));
    let precision = call.element("precision").unwrap_or(scale.element());
    let precision = if precision.is_float() { precision } else { Type::F32 };
    let (x, scale, integer) =
        (call.input(0).cast(precision), scale.cast(precision), zero_point.element());
    if precision == Type::F32 && integer.is_byte() {
        return call.apply(Quantize, &[x, scale, zero_point]);
    }
    // Through an integer, so that a NaN becomes 0.
    ((x / scale).round().cast(Type::I32).cast(Type::F64) + zero_point.cast(Type::F64)).cast(integer)
}

pub(super) fn dequantize<'a>(call: &'a Call) -> Expression<'a> {
    let x = call.input(0);
    let output = |floats: Expression<'a>| {
        floats.cast(call.element("output_dtype").unwrap_or(call.input(1).element()))
    };
    if let Some(len @ 1..) = call
        .integer("block_size")
        .filter(|_| x.element().is_byte() && x.is_constant() && call.input(1).count() != Some(1))
    {
        let blocks = Decode::Blocks {
            axis: call.integer("axis").unwrap_or(1),
            len: len.try_into().unwrap_or(usize::MAX),
        };
        return output(
            call.apply(blocks, &[x, call.input(1).cast(Type::F32), zero_point(call, 2, x)]),
        );
    }
    let [scale, zero_point] = levels(call, x.element());
    let [x, zero_point] = [x, zero_point].map(|it| {
        if matches!(it.element(), Type::U16 | Type::I16) { it.cast(Type::I32) } else { it }
    });
    output(call.apply(Dequantize, &[x, scale.cast(Type::F32), zero_point]))
}

pub(super) fn dynamic(x: Expression<'_>) -> [Expression<'_>; 3] {
    let call = x.call;
    let extreme = |reduction| {
        call.apply(Reduce { reduction, keeps_axes: false, none_is_all: true }, &[x, call.list(&[])])
            .lone()
    };
    let (low, high) = (extreme(Reduction::Min).min(0), extreme(Reduction::Max).max(0));
    let scale = high.equals(low).select(1, (high - low) / 255.0);
    let zero_point = (-low / scale).round().cast(Type::U8);
    [call.apply(Quantize, &[x, scale, zero_point]), scale, zero_point]
}

pub(super) fn zero_point<'a>(call: &'a Call, index: usize, of: Expression<'a>) -> Expression<'a> {
    call.optional(index).unwrap_or(call.number(0, of.element()))
}

pub(super) fn conv_integer(call: &Call) -> Expression<'_> {
    let [x, weights] = call.first();
    let inputs = [
        x,
        weights,
        call.number(0, Type::I32),
        zero_point(call, 2, x),
        zero_point(call, 3, weights),
    ];
    call.apply(IntegerConv(windows::options(call, x, weights)), &inputs)
}

/// The bytes for sums that are scaled by one factor, which is how an int8 layer rounds.
fn requantize<'a>(
    call: &'a Call,
    sums: Expression<'a>,
    [left, right]: [Expression<'a>; 2],
) -> Expression<'a> {
    let [left, right, output] =
        [left, right, call.input(6).lone()].map(|scale| scale.cast(Type::F32));
    let scaled = sums.cast(Type::F32) * (left * right / output);
    call.apply(Quantize, &[scaled, call.number(1, Type::F32), call.input(7).lone()])
}

pub(super) fn linear_conv(call: &Call) -> Expression<'_> {
    let [x, x_scale, x_zero, weights, scales, zeros] = call.first();
    let (conv, bias) =
        (windows::options(call, x, weights), call.optional(8).unwrap_or(call.number(0, Type::I32)));
    let sums = call.apply(IntegerConv(conv), &[x, weights, bias, x_zero, zeros]);
    requantize(call, sums, [x_scale.lone(), scales.along(1, sums)])
}

/// A scale or a zero point of a left matrix, of which each row may have its own.
fn by_row(values: Expression<'_>) -> Expression<'_> {
    match values.rank() {
        _ if values.count() == Some(1) => values.lone(),
        Some(1) => values.unsqueeze(&[1]),
        _ => values,
    }
}

pub(super) fn sums<'a>(
    call: &'a Call,
    operands @ [left, right, left_zero, right_zeros]: [Expression<'a>; 4],
) -> Expression<'a> {
    if left_zero.count() == Some(1) && right_zeros.rank().is_some_and(|rank| rank <= 1) {
        return call.apply(IntegerProduct::default(), &operands);
    }
    let centred = |values: Expression<'a>, zeros: Expression<'a>| {
        values.cast(Type::I32).combine(Binary::Subtract, zeros.cast(Type::I32))
    };
    centred(left, by_row(left_zero)).matmul(centred(right, right_zeros))
}

pub(super) fn matmul_integer(call: &Call) -> Expression<'_> {
    let [left, right] = call.first();
    sums(call, [left, right, zero_point(call, 2, left), zero_point(call, 3, right)])
}

pub(super) fn linear_matmul(call: &Call) -> Expression<'_> {
    let [left, left_scale, left_zero, right, scales, zeros] = call.first();
    let is_layer = [left_zero, right, zeros].iter().all(|it| it.is_constant())
        && (left_zero.count(), right.rank()) == (Some(1), Some(2))
        && right.count() != Some(0)
        && zeros.rank() <= Some(1);
    let sums = match is_layer {
        true => call.apply(
            IntegerConv(Conv::new(0)),
            &[left, right.transposed(), call.number(0, Type::I32), left_zero, zeros],
        ),
        false => sums(call, [left, right, left_zero, zeros]),
    };
    requantize(
        call,
        sums,
        [by_row(left_scale), if scales.count() == Some(1) { scales.lone() } else { scales }],
    )
}
