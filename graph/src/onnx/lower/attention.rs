//! `Attention` and `RotaryEmbedding`. Fast numerics recognise the former as they do any spelling of it.

use isolane::Reduction;

use super::normalize::softmax_of;
use super::{Call, Expression};
use crate::Type;
use crate::ops::{Concat, Fill, Pad};

/// As `[batch, heads, positions, depth]`.
fn with_heads<'a>(x: Expression<'a>, attribute: &str) -> Expression<'a> {
    if x.known_rank() == 3 {
        return x.reshape_to(&[0, 0, x.call.size(attribute), -1]).permute(&[0, 2, 1, 3]);
    }
    x.call.pass_over(&[attribute]);
    x
}

/// The other way, if the first input had no axis for heads.
fn as_first_input(x: Expression<'_>) -> Expression<'_> {
    if x.call.input(0).rank() == Some(3) { x.permute(&[0, 2, 1, 3]).flatten(2, None) } else { x }
}

/// All that is added to the scores: the mask, and minus infinity for keys that are not to be seen.
fn bias<'a>(call: &'a Call, [queries, keys]: [Expression<'a>; 2]) -> Option<Expression<'a>> {
    let (count, hidden) = (keys.length(2), call.number(f64::NEG_INFINITY, queries.element()));
    let mask = call.optional(3).map(|mask| {
        let mask = if mask.element() == Type::Bool {
            mask.select(0, hidden)
        } else {
            mask.cast(queries.element())
        };
        let missing = mask.length(-1).equals(1).select(0, count - mask.length(-1));
        call.apply(
            Pad(Fill::Constant),
            &[mask, hidden, call.joined(&[call.index(0), missing]), call.list(&[-1])],
        )
    });
    let causal = call.flag("is_causal", false).then(|| {
        let past = call.optional(4).map_or(call.index(0), |past| past.length(2));
        count
            .positions()
            .at_most(queries.length(2).positions().unsqueeze(&[1]) + past)
            .select(0, hidden)
    });
    let unpadded = call
        .optional(6)
        .map(|lengths| count.positions().below(lengths.unsqueeze(&[1, 2, 3])).select(0, hidden));
    call.supports(causal.is_none() || unpadded.is_none(), "`is_causal` with `nonpad_kv_seqlen`");
    [mask, causal, unpadded].into_iter().flatten().reduce(|sum, next| sum + next)
}

/// Releases of ONNX disagree on whether the cap comes before the mask, so what depends on that is refused.
pub(super) fn attention(call: &Call) -> Vec<Expression<'_>> {
    let queries = with_heads(call.input(0), "q_num_heads");
    let [keys, values] = [1, 2].map(|index| {
        let new = with_heads(call.input(index), "kv_num_heads");
        call.optional(index + 3).map_or(new, |past| call.apply(Concat(2), &[past, new]))
    });
    let windows =
        ["left_window_size", "right_window_size"].map(|name| call.integer(name).unwrap_or(-1));
    call.supports(windows == [-1; 2], "a window");
    let (cap, mode, bias) = (
        f64::from(call.float("softcap", 0.0)),
        call.integer("qk_matmul_output_mode").unwrap_or(0),
        bias(call, [queries, keys]),
    );
    call.supports(cap == 0.0 || bias.is_none(), "`softcap` with a mask");
    let is_disputed = call.wants(3) && mode == 1 && (bias.is_some() || cap != 0.0);
    call.supports(!is_disputed, "`qk_matmul_output_mode` 1 with a mask or a cap");

    let [shared_keys, shared_values] = [keys, values].map(|x| {
        let repeats = call.joined(&[queries.length(1) / x.length(1), call.list(&[1, 1])]);
        x.unsqueeze(&[2]).broadcast(repeats).flatten(1, Some(3))
    });
    let usual = queries.length(3).cast(Type::F32).sqrt().reciprocal();
    let scale = Some(call.float("scale", f32::NAN)).filter(|scale| !scale.is_nan());
    let scale = scale
        .map_or(usual, |scale| call.number(f64::from(scale), Type::F32))
        .cast(queries.element());
    let scores = queries.matmul(shared_keys.transposed()) * scale;
    let capped = if cap == 0.0 { scores } else { (scores / cap).tanh() * cap };
    let masked = bias.map_or(capped, |bias| capped + bias);
    let precision = call.element("softmax_precision").filter(|&precision| precision == Type::F64);
    let weights = softmax_of(masked.cast(precision.unwrap_or(masked.element())), -1, false)
        .cast(masked.element());

    // A query that may see no key gives zeros.
    let can_be_blind = call.optional(3).is_some() || call.optional(6).is_some();
    let is_blind = bias
        .filter(|_| can_be_blind)
        .map(|bias| bias.reduce(Reduction::Max, call.list(&[-1])).equals(f64::NEG_INFINITY));
    let [output, weights] = [weights.matmul(shared_values), weights]
        .map(|x| is_blind.map_or(x, |is_blind| is_blind.select(0, x)));
    let shown = usize::try_from(mode)
        .ok()
        .and_then(|mode| [scores, masked, masked, weights].get(mode).copied());
    call.check(shown.is_some(), "`qk_matmul_output_mode` must be from 0 to 3");
    vec![as_first_input(output), keys, values, shown.unwrap_or(scores)]
}

pub(super) fn rotary_embedding(call: &Call) -> Expression<'_> {
    let x = with_heads(call.input(0), "num_heads");
    let len = call
        .integer("rotary_embedding_dim")
        .filter(|&len| len != 0)
        .map_or(x.length(3), |len| call.index(len));
    let half = len / 2;
    let [cos, sin] = [1, 2].map(|index| {
        let cache = call
            .optional(3)
            .map_or(call.input(index), |positions| call.input(index).gather(0, positions));
        cache.part(-1, 0, half).unsqueeze(&[1])
    });
    let (outer, two) = (x.shape().part(0, 0, 3), call.index(2));
    let (axis, pairs) = if call.flag("interleaved", false) {
        (4, [outer, half, two])
    } else {
        (3, [outer, two, half])
    };
    let [a, b] = [0, 1].map(|index| x.part(3, 0, len).reshape(&pairs).pick(axis, index));
    let turned = [cos * a - sin * b, sin * a + cos * b].map(|part| part.unsqueeze(&[axis]));
    as_first_input(call.apply(
        Concat(3),
        &[call.apply(Concat(axis), &turned).flatten(3, None), x.part(3, len, i64::MAX)],
    ))
}
