//! Operators that move elements.

use isolane::Binary;

use super::{Call, Expression};
use crate::ops::{
    Combine, Fill, GatherElements, GatherNd, NonZero, Pad, Permute, Scatter, Slice, Squeeze,
    Unsqueeze,
};

/// With the axes before one as its rows, and the others as its columns.
pub(super) fn as_matrix(x: Expression<'_>, axis: i64) -> Expression<'_> {
    x.flatten(0, Some(axis)).flatten(1, None)
}

pub(super) fn transpose(call: &Call) -> Expression<'_> {
    let (x, axes) = (call.input(0), call.integers("perm"));
    let whole = axes.map_or(x, |axes| {
        x.require(x.shape().length(0).equals(axes.len() as i64), "`perm` must name every axis")
    });
    call.apply(Permute(axes.map(<[_]>::to_vec)), &[whole])
}

pub(super) fn squeeze(call: &Call) -> Expression<'_> {
    let axes = call.moved_list("axes", 13, 1).filter(|axes| axes.count() != Some(0));
    call.apply(Squeeze, &[&[call.input(0)], axes.as_slice()].concat())
}

pub(super) fn unsqueeze(call: &Call) -> Expression<'_> {
    call.apply(Unsqueeze, &[call.input(0), list(call, "axes", 13, 1)])
}

fn list<'a>(call: &'a Call, name: &str, opset: i64, index: usize) -> Expression<'a> {
    let list = call.moved_list(name, opset, index);
    call.check(list.is_some(), format_args!("it needs `{name}`"));
    list.unwrap_or_else(|| call.list(&[]))
}

pub(super) fn slice(call: &Call) -> Expression<'_> {
    let (starts, ends) = (list(call, "starts", 10, 1), list(call, "ends", 10, 2));
    let axes =
        call.moved_list("axes", 10, 3).unwrap_or_else(|| starts.flat().length(0).positions());
    let steps = call.optional(4).unwrap_or_else(|| call.index(1).broadcast(starts.shape()));
    call.apply(Slice, &[call.input(0), starts, ends, axes, steps])
}

pub(super) fn split(call: &Call) -> Vec<Expression<'_>> {
    let (x, axis, count) =
        (call.input(0), call.integer("axis").unwrap_or(0), call.wanted.len() as i64);
    let stated = call.integer("num_outputs");
    call.check(
        stated.is_none_or(|stated| stated == count),
        "`num_outputs` must be the number of its outputs",
    );
    let (len, sizes) =
        (x.length(axis), call.moved_list("split", 13, 1).filter(|sizes| sizes.count() != Some(0)));
    let (even, mut bounds) = ((len + (count - 1)) / count.max(1), vec![call.index(0)]);
    for index in 0..count {
        bounds.push(
            bounds[bounds.len() - 1] + sizes.map_or(even, |sizes| sizes.pick(0, index).max(0)),
        );
    }
    let x = match (stated, sizes) {
        (Some(_), None) => x,
        _ => x.require(bounds[bounds.len() - 1].equals(len), "the parts must add up to the axis"),
    };
    bounds.windows(2).map(|bounds| x.part(axis, bounds[0], bounds[1])).collect()
}

pub(super) fn pad(call: &Call) -> Expression<'_> {
    let fills = [
        ("constant", Fill::Constant),
        ("reflect", Fill::Reflect),
        ("edge", Fill::Edge),
        ("wrap", Fill::Wrap),
    ];
    let x = call.input(0);
    let value = match call.opset {
        ..11 => call.number(f64::from(call.float("value", 0.0)), x.element()),
        _ => call
            .optional(2)
            .filter(|value| value.count() != Some(0))
            .unwrap_or(call.number(0, x.element())),
    };
    let inputs = [&[x, value, list(call, "pads", 11, 1)], call.optional(3).as_slice()].concat();
    call.apply(Pad(call.choice("mode", &fills)), &inputs)
}

pub(super) fn tile(call: &Call) -> Expression<'_> {
    let [x, repeats] = call.first();
    let x = x.require(
        repeats.length(0).equals(x.shape().length(0)),
        "there must be a repeat for each axis",
    );
    let added = x.shape() * (repeats.min(1 << 31).max(-1) - 1);
    let amounts = call.joined(&[call.index(0).broadcast(added.shape()), added]);
    call.apply(Pad(Fill::Wrap), &[x, call.number(0, x.element()), amounts])
}

pub(super) fn compress(call: &Call) -> Expression<'_> {
    let indices = call.apply(NonZero, &[call.input(1).flat()]).pick(0, 0);
    match call.integer("axis") {
        Some(axis) => call.input(0).gather(axis, indices),
        None => call.input(0).flat().gather(0, indices),
    }
}

pub(super) fn reverse_sequence(call: &Call) -> Expression<'_> {
    let [x, lengths] = call.first();
    let axes = [call.integer("time_axis").unwrap_or(0), call.integer("batch_axis").unwrap_or(1)];
    call.check(matches!(axes, [0, 1] | [1, 0]), "its two axes must be 0 and 1");
    let (steps, lengths) =
        (x.length(axes[0]).positions().along(axes[0], x), lengths.along(axes[1], x));
    let sources = steps.below(lengths).select(lengths - 1 - steps, steps);
    call.apply(GatherElements(axes[0]), &[x, sources.broadcast(x.shape())])
}

pub(super) fn gather_nd(call: &Call) -> Expression<'_> {
    let shared = call.integer("batch_dims").unwrap_or(0);
    call.check(shared >= 0, "`batch_dims` must not be negative");
    call.apply(GatherNd(shared.clamp(0, u8::MAX.into()) as usize), &call.first::<2>())
}

pub(super) fn scatter(call: &Call, axis: Option<i64>) -> Expression<'_> {
    let reductions = [
        ("none", None),
        ("add", Some(Binary::Add)),
        ("mul", Some(Binary::Multiply)),
        ("max", Some(Binary::Max)),
        ("min", Some(Binary::Min)),
    ];
    call.apply(
        Scatter { axis, combine: call.choice("reduction", &reductions).map(Combine) },
        &call.first::<3>(),
    )
}

/// The side of a block, and whether a channel's position within it changes fastest.
fn blocks(call: &Call) -> (Expression<'_>, bool) {
    (call.index(call.size("blocksize")), call.choice("mode", &[("DCR", false), ("CRD", true)]))
}

// Both work on views whose channels are last, so that their one copy keeps them there.

pub(super) fn depth_to_space(call: &Call) -> Expression<'_> {
    let (x, (side, is_block_inner)) = (call.input(0).permute(&[0, 2, 3, 1]), blocks(call));
    let [batch, height, width, channels] = [0, 1, 2, 3].map(|axis| x.length(axis));
    let depth = channels / (side * side);
    let spread = match is_block_inner {
        true => x.reshape(&[batch, height, width, depth, side, side]).permute(&[0, 1, 4, 2, 5, 3]),
        false => x.reshape(&[batch, height, width, side, side, depth]).permute(&[0, 1, 3, 2, 4, 5]),
    };
    spread.reshape(&[batch, height * side, width * side, depth]).permute(&[0, 3, 1, 2])
}

pub(super) fn space_to_depth(call: &Call) -> Expression<'_> {
    let (x, (side, is_block_inner)) = (call.input(0).permute(&[0, 2, 3, 1]), blocks(call));
    let [batch, height, width, channels] = [0, 1, 2, 3].map(|axis| x.length(axis));
    let cut = x.reshape(&[batch, height / side, side, width / side, side, channels]);
    let gathered =
        cut.permute(if is_block_inner { &[0, 1, 3, 5, 2, 4] } else { &[0, 1, 3, 2, 4, 5] });
    gathered.flatten(3, None).permute(&[0, 3, 1, 2])
}
