//! The activations that are more than a clamp. Their operations may never change.

use super::{erf, exp, tanh};
use crate::simd::floats::Vector;
use crate::simd::several::Several;

/// A function that is applied to each finished sum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve {
    /// With this slope below zero.
    LeakyRelu(f32),
    /// `x * clamp(x / 6 + 1 / 2, 0, 1)`.
    HardSwish,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `x / (1 + exp(-x))`.
    Silu,
    /// `clamp(alpha * x + beta, 0, 1)`.
    HardSigmoid(f32, f32),
    /// The hyperbolic tangent.
    Tanh,
    /// `x` times the chance that a normal variable is below it.
    Gelu,
    /// Its approximation by a tanh.
    GeluTanh,
}

impl Curve {
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn apply<V: Vector, const N: usize>(self, values: &mut [V; N]) {
        *values = self.of(Several(*values)).0;
    }

    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn of<V: Vector, const N: usize>(self, x: Several<V, N>) -> Several<V, N> {
        match self {
            Self::LeakyRelu(slope) => x.at_most(0.0).mul_add(slope, x.at_least(0.0)),
            // This is part of some tiles, which spill if LLVM is free to move the multiply-add.
            Self::HardSwish => {
                let gate = x.constant(0.5).add_product(x, 1.0 / 6.0).at_least(0.0).at_most(1.0);
                x.at_least(-3.0) * gate
            }
            Self::HardSigmoid(alpha, beta) => x.mul_add(alpha, beta).at_least(0.0).at_most(1.0),
            Self::Tanh => tanh::tanh(x),
            Self::Gelu => erf::gelu(x, erf::normal_tail(x)),
            Self::GeluTanh => erf::gelu_by_tanh(x),
            Self::Sigmoid | Self::Silu => {
                let x = x.at_least(exp::RANGE[0]);
                (if self == Self::Silu { x } else { x.constant(1.0) })
                    / exp::one_plus_exp_of_minus(x)
            }
        }
    }
}
