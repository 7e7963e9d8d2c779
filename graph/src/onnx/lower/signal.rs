//! The short-time Fourier transform, and its windows.

use std::f64::consts::TAU;

use isolane::Binary;

use super::{Call, Expression};
use crate::Type;
use crate::ops::Concat;

/// A sum of cosines of 0, 1 and 2 turns with these weights.
pub(super) fn window(call: &Call, weights: [f64; 3]) -> Expression<'_> {
    let len = call.input(0).cast(Type::F64).lone();
    let angles = len.positions() * TAU / if call.flag("periodic", true) { len } else { len - 1.0 };
    let sum = angles.cos() * weights[1] + (angles * 2.0).cos() * weights[2] + weights[0];
    sum.cast(call.element("output_datatype").unwrap_or(Type::F32))
}

/// As its frames times a matrix.
pub(super) fn short_time_fourier(call: &Call) -> Expression<'_> {
    let (signal, step, window) =
        (call.input(0), call.input(1).cast(Type::I64).lone(), call.optional(2));
    let signal = if signal.rank() == Some(2) { signal.unsqueeze(&[2]) } else { signal };
    let stated = call.optional(3).map(|len| len.cast(Type::I64).lone());
    let len = window.map(|window| window.length(0)).or(stated).unwrap_or(signal.length(1));
    let starts = ((signal.length(1) - len) / step + 1).positions() * step;
    let frames = signal.gather(1, starts.unsqueeze(&[1]) + len.positions());

    let bins = if call.flag("onesided", true) { len / 2 + 1 } else { len };
    let turns =
        (len.positions().unsqueeze(&[1]) * bins.positions()).combine(Binary::Remainder, len);
    let angles = (turns.cast(Type::F64) * TAU / len.cast(Type::F64)).unsqueeze(&[1, 3]);
    // What should be 0 is made so, or a real bin would get an imaginary part.
    let [cos, sin] = [angles.cos(), angles.sin()].map(|it| it.abs().below(1e-12).select(0, it));
    let [of_real, of_imaginary] =
        [[cos, -sin], [sin, cos]].map(|parts| call.apply(Concat(3), &parts));
    let factors = call.apply(Concat(1), &[of_real, of_imaginary]).part(1, 0, signal.length(2));
    let factors =
        window.map_or(factors, |window| factors * window.cast(Type::F64).along(0, factors));
    let matrix = factors.flatten(2, None).flatten(0, Some(2)).cast(signal.element());
    frames.flatten(2, None).matmul(matrix).reshape(&[
        frames.shape().part(0, 0, 2),
        bins,
        call.index(2),
    ])
}
