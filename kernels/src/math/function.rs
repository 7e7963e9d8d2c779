//! Every function of one f32, as a value.

use super::curve::Curve;
use super::{circular, erf, exp, log, tanh};
use crate::simd::floats::{INTEGER_BASE, Vector};
use crate::simd::several::Several;

/// A function that is applied to each element of an array.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "`isolane::Unary` describes each")]
pub enum Function {
    Negate,
    Abs,
    Sign,
    Round,
    Floor,
    Ceil,
    Reciprocal,
    Sqrt,
    Exp,
    Log,
    Tanh,
    Erf,
    Sin,
    Cos,
    Atan,
    /// With the rule for zeros, as in a layer.
    Curve(Curve),
    /// Likewise.
    Clamp([f32; 2]),
}

impl Function {
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn of<V: Vector, const N: usize>(self, x: Several<V, N>) -> Several<V, N> {
        match self {
            Self::Negate => -x,
            Self::Abs => x.magnitude(),
            Self::Sign => x.if_less(0.0, -1.0, x.constant(0.0).if_less(x, 1.0, x)),
            Self::Round => round(x),
            Self::Floor => floor(x),
            Self::Ceil => -floor(-x),
            Self::Reciprocal => x.constant(1.0) / x,
            Self::Sqrt => x.sqrt(),
            Self::Exp => exp::exp(x),
            Self::Log => log::log(x),
            Self::Tanh => tanh::tanh(x),
            Self::Erf => erf::erf(x),
            Self::Sin => circular::sine(x, 0.0).times_sign_of(x),
            Self::Cos => circular::sine(x, 1.0),
            Self::Atan => circular::arc_tangent(x),
            Self::Curve(curve) => curve.of(x) + 0.0,
            Self::Clamp([low, high]) => x.at_least(low).at_most(high) + 0.0,
        }
    }
}

/// To nearest even.
#[cfg_attr(optimized, inline(always))]
fn round<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let a = x.magnitude();
    a.if_less(INTEGER_BASE, a + INTEGER_BASE - INTEGER_BASE, a).times_sign_of(x)
}

#[cfg_attr(optimized, inline(always))]
fn floor<V: Vector, const N: usize>(x: Several<V, N>) -> Several<V, N> {
    let nearest = round(x);
    x.if_less(nearest, nearest - 1.0, nearest)
}
