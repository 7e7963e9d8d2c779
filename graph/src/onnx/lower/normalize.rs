//! Softmax and norms. The primitives take f32 and f16, so f64 is spelled out.

use isolane::{Binary, Norm, Reduction};

use super::{Call, Expression, reduce};
use crate::Type;
use crate::ops::{Fill, Normalize, Pad, Softmax};

/// Before opset 13, all axes from the named one on count as one.
fn along_axis<'a>(
    call: &'a Call,
    of_lines: impl FnOnce(Expression<'a>, i64) -> Expression<'a>,
) -> Expression<'a> {
    let (x, is_old) = (call.input(0), call.opset < 13);
    let axis = call.integer("axis").unwrap_or(if is_old { 1 } else { -1 });
    let is_last = axis == -1 || x.rank().is_some_and(|rank| axis == rank as i64 - 1);
    if is_old && !is_last {
        of_lines(x.flatten(axis, None), -1).reshape(&[x.shape()])
    } else {
        of_lines(x, axis)
    }
}

pub(super) fn softmax(call: &Call, is_log: bool) -> Expression<'_> {
    along_axis(call, |x, axis| softmax_of(x, axis, is_log))
}

pub(super) fn softmax_of(x: Expression<'_>, axis: i64, is_log: bool) -> Expression<'_> {
    if x.element() != Type::F64 {
        return x.call.apply(Softmax { axis, is_log }, &[x]);
    }
    let axes = x.call.list(&[axis]);
    let lowered = x - x.reduce(Reduction::Max, axes);
    let sum = lowered.exp().reduce(Reduction::Sum, axes);
    if is_log { lowered - sum.log() } else { lowered.exp() / sum }
}

pub(super) fn hardmax(call: &Call) -> Expression<'_> {
    along_axis(call, |x, axis| {
        let first = reduce::for_ranking(x).reduce(Reduction::ArgMax, call.list(&[axis]));
        first.equals(x.length(axis).positions().along(axis, x)).cast(x.element())
    })
}

fn epsilon(call: &Call) -> f32 {
    // Sums are in f32 or wider whatever this says.
    call.supports(
        matches!(call.element("stash_type"), None | Some(Type::F32)),
        "a `stash_type` other than float",
    );
    call.float("epsilon", 1e-5)
}

pub(super) fn batch(call: &Call) -> Expression<'_> {
    call.pass_over(&["momentum"]);
    call.supports(!call.flag("training_mode", false), "training");
    let is_spatial = call.flag("spatial", true);
    call.input(0).widened(|x| {
        let [scale, offset, mean, variance] =
            [1, 2, 3, 4].map(|index| call.input(index).cast(x.element()));
        let factor = scale / (variance + f64::from(epsilon(call))).sqrt();
        let [mean, factor, offset] =
            [mean, factor, offset].map(|it| if is_spatial { it.along(1, x) } else { it });
        (x - mean) * factor + offset
    })
}

/// The mean over the axes from one on, and one over the deviation from it.
fn moments(x: Expression<'_>, axis: i64, is_centred: bool) -> [Expression<'_>; 2] {
    let axes = x.axes_from(axis);
    let mean =
        if is_centred { x.reduce(Reduction::Mean, axes) } else { x.call.number(0, x.element()) };
    let centred = x - mean;
    [
        mean,
        ((centred * centred).reduce(Reduction::Mean, axes) + f64::from(epsilon(x.call)))
            .sqrt()
            .reciprocal(),
    ]
}

fn from_axis<'a>(call: &'a Call, is_centred: bool, affine: &[Expression<'a>]) -> Expression<'a> {
    let (x, axis) = (call.input(0), call.integer("axis").unwrap_or(-1));
    if x.element() == Type::F64 {
        let [mean, factor] = moments(x, axis, is_centred);
        let steps = [Binary::Multiply, Binary::Add].into_iter().zip(affine);
        return steps.fold((x - mean) * factor, |result, (binary, &operand)| {
            result.combine(binary, operand)
        });
    }
    let axis = x
        .rank()
        .filter(|&rank| (0..rank as i64).contains(&axis))
        .map_or(axis, |rank| axis - rank as i64);
    let norm =
        Normalize::from_axis(if is_centred { Norm::Layer } else { Norm::Rms }, axis, epsilon(call));
    call.apply(norm, &[&[x], affine].concat())
}

pub(super) fn layer(call: &Call) -> Vec<Expression<'_>> {
    let mut outputs =
        vec![from_axis(call, true, &[&[call.input(1)], call.optional(2).as_slice()].concat())];
    if call.wants(1) || call.wants(2) {
        outputs.extend(moments(
            call.input(0).cast(Type::F32),
            call.integer("axis").unwrap_or(-1),
            true,
        ));
    }
    outputs
}

pub(super) fn root_mean_square(call: &Call) -> Expression<'_> {
    from_axis(call, false, &[call.input(1)]).cast(call.input(1).element())
}

fn by_channel<'a>(
    call: &'a Call,
    (norm, groups): (Norm, Expression<'a>),
    [scale, bias]: [Expression<'a>; 2],
) -> Expression<'a> {
    let x = call.input(0);
    if x.element() != Type::F64 {
        return call
            .apply(Normalize { norm, from_end: false, epsilon: epsilon(call) }, &[x, scale, bias]);
    }
    let lines = x.reshape(&[x.length(0), groups, call.index(-1)]);
    let [mean, factor] = moments(lines, 2, true);
    ((lines - mean) * factor).reshape(&[x.shape()]) * scale.along(1, x) + bias.along(1, x)
}

pub(super) fn instance(call: &Call) -> Expression<'_> {
    by_channel(call, (Norm::Instance, call.input(0).length(1)), [call.input(1), call.input(2)])
}

/// Before opset 21, each group has one scale and one bias.
pub(super) fn group(call: &Call) -> Expression<'_> {
    let (groups, channels) = (call.size("num_groups"), call.input(0).length(1));
    let affine = [1, 2].map(|index| match call.input(index) {
        list if call.opset < 21 => list.gather(0, channels.positions() * list.length(0) / channels),
        list => list,
    });
    by_channel(call, (Norm::Group(groups as usize), call.index(groups)), affine)
}

pub(super) fn mean_variance(call: &Call) -> Expression<'_> {
    let axes = call.list(call.integers("axes").unwrap_or(&[0, 2, 3]));
    call.input(0).widened(|x| {
        let centred = x - x.reduce(Reduction::Mean, axes);
        centred
            / ((centred * centred).reduce(Reduction::Mean, axes).sqrt()
                + f64::from(call.float("epsilon", 1e-9)))
    })
}

pub(super) fn local_response(call: &Call) -> Expression<'_> {
    const MOST_CHANNELS: i64 = 64;
    let size = call.size("size");
    call.supports(size <= MOST_CHANNELS, format_args!("a `size` above {MOST_CHANNELS}"));
    let [alpha, beta, bias] =
        [call.float("alpha", 1e-4), call.float("beta", 0.75), call.float("bias", 1.0)]
            .map(f64::from);
    call.input(0).widened(|x| {
        let (amounts, channels) = (call.list(&[(size - 1) / 2, size / 2]), x.length(1));
        let squares = call.apply(
            Pad(Fill::Constant),
            &[x * x, call.number(0, x.element()), amounts, call.list(&[1])],
        );
        let from = |first: i64| squares.part(1, first, channels + first);
        let sum = (1..size.min(MOST_CHANNELS)).fold(from(0), |sum, first| sum + from(first));
        x / (sum * (alpha / size as f64) + bias).combine(Binary::Pow, beta)
    })
}
