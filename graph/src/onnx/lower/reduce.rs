//! Operators that reduce or rank.

use isolane::Reduction;

use super::{Call, Expression};
use crate::Type;
use crate::ops::{CumulativeSum, GatherElements, GatherNd, NonZero, Reduce, Suppress, TopIndices};

/// The node's axes, which are an input from this opset on.
fn reduced<'a>(
    call: &'a Call,
    opset: i64,
    (reduction, keeps_axes): (Reduction, bool),
    x: Expression<'a>,
) -> Expression<'a> {
    let axes = call.moved_list("axes", opset, 1).unwrap_or_else(|| call.list(&[]));
    call.apply(
        Reduce { reduction, keeps_axes, none_is_all: !call.flag("noop_with_empty_axes", false) },
        &[x, axes],
    )
}

pub(super) fn plain(call: &Call, reduction: Reduction) -> Expression<'_> {
    reduced(call, 18, (reduction, call.flag("keepdims", true)), call.input(0))
}

pub(super) fn plain_sum(call: &Call) -> Expression<'_> {
    reduced(call, 13, (Reduction::Sum, call.flag("keepdims", true)), call.input(0))
}

pub(super) fn sum<'a>(call: &'a Call, terms: Expression<'a>) -> Expression<'a> {
    reduced(call, 18, (Reduction::Sum, call.flag("keepdims", true)), terms)
}

pub(super) fn log_sum_exp(call: &Call) -> Expression<'_> {
    call.input(0).widened(|x| {
        let peak = reduced(call, 18, (Reduction::Max, true), x);
        let peak = peak.abs().below(f64::INFINITY).select(peak, 0);
        sum(call, (x - peak).exp()).log() + sum(call, peak)
    })
}

/// The primitives rank -0 below +0, while for ONNX they tie.
pub(super) fn for_ranking(x: Expression<'_>) -> Expression<'_> {
    if x.element().is_float() { x + 0.0 } else { x }
}

pub(super) fn position(call: &Call, reduction: Reduction) -> Expression<'_> {
    let (x, axis) = (for_ranking(call.input(0)), call.integer("axis").unwrap_or(0));
    let reduce = Reduce { reduction, keeps_axes: call.flag("keepdims", true), none_is_all: false };
    match call.flag("select_last_index", false) {
        true => x.length(axis) - 1 - call.apply(reduce, &[x.reversed(axis), call.list(&[axis])]),
        false => call.apply(reduce, &[x, call.list(&[axis])]),
    }
}

pub(super) fn cumulative_sum(call: &Call) -> Expression<'_> {
    let sum = CumulativeSum {
        exclusive: call.flag("exclusive", false),
        reverse: call.flag("reverse", false),
    };
    call.apply(sum, &call.first::<2>())
}

pub(super) fn top(call: &Call) -> Vec<Expression<'_>> {
    // Without it any order will do.
    call.pass_over(&["sorted"]);
    let (x, axis) = (call.input(0), call.integer("axis").unwrap_or(-1));
    let count = if call.opset < 10 {
        call.index(call.needs("k", call.integer("k")))
    } else {
        call.input(1)
    };
    let indices = call
        .apply(TopIndices { axis, largest: call.flag("largest", true) }, &[for_ranking(x), count]);
    vec![call.apply(GatherElements(axis), &[x, indices]), indices]
}

pub(super) fn suppress(call: &Call) -> Expression<'_> {
    let defaults =
        [call.index(0), call.number(0, Type::F32), call.number(f64::NEG_INFINITY, Type::F32)];
    let [most, overlap, score] =
        [0, 1, 2].map(|index| call.optional(2 + index).unwrap_or(defaults[index]));
    let suppress = Suppress { is_centred: call.flag("center_point_box", false) };
    let boxes = call.apply(suppress, &[call.input(0), call.input(1), most, overlap, score]);
    let places = call.apply(NonZero, &[boxes.above(-1)]).transposed();
    let kept = call.apply(GatherNd(0), &[boxes, places]).unsqueeze(&[1]);
    call.apply(crate::ops::Concat(1), &[places.part(1, 0, 2), kept])
}
