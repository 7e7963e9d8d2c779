//! The activations that are more than a clamp. Their operations may never change.

use crate::vector::Vector;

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
}

/// The constants of `1 + exp(-x)`, which the reference shares.
pub mod exp {
    /// Below the first the result is infinite, and above the second it is 1.
    pub const RANGE: [f32; 2] = [-89.0, 20.0];

    /// Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
    pub const ROUNDER: f32 = 12_582_912.0 + 127.0;

    /// ln 2 in two parts.
    pub const LN_2: [f32; 2] = [core::f32::consts::LN_2, -1.904_654_2e-9];

    /// The polynomial nearest to `exp(-r)` for `|r| <= ln 2 / 2`, from the highest power down.
    pub const POLYNOMIAL: [f32; 6] =
        [-0.008_290_229, 0.041_898_392, -0.166_676_4, 0.499_991_45, -0.999_999_7, 1.0];
}

/// Replaces each of some vectors. Steps are written across them all, so that their latencies overlap.
macro_rules! each {
    ($values:ident[$i:ident] = $value:expr) => {
        for $i in 0..$values.len() {
            $values[$i] = $value;
        }
    };
}

impl Curve {
    #[inline(always)]
    pub(crate) fn apply<V: Vector, const N: usize>(self, x: &mut [V; N]) {
        let any = x[0];
        let (zero, one) = (any.constant(0.0), any.constant(1.0));
        match self {
            Self::LeakyRelu(slope) => {
                each!(x[i] = x[i].at_least(zero).add_multiple(x[i].at_most(zero), slope));
            }
            Self::HardSwish => {
                let mut gate = *x;
                each!(gate[i] = any.constant(0.5).add_multiple(x[i], 1.0 / 6.0));
                each!(gate[i] = gate[i].at_least(zero).at_most(one));
                each!(x[i] = x[i].at_least(any.constant(-3.0)).mul(gate[i]));
            }
            Self::Sigmoid | Self::Silu => {
                each!(x[i] = x[i].at_least(any.constant(exp::RANGE[0])));
                let divisor = one_plus_exp_of_minus(*x);
                each!(x[i] = if self == Self::Silu { x[i] } else { one }.div(divisor[i]));
            }
        }
    }
}

/// `1 + 2^n * exp(-r)`, where `r = x + n ln 2`.
#[inline(always)]
fn one_plus_exp_of_minus<V: Vector, const N: usize>(mut r: [V; N]) -> [V; N] {
    let (any, mut n, mut power) = (r[0], r, r);
    each!(r[i] = r[i].at_most(any.constant(exp::RANGE[1])));
    each!(n[i] = any.constant(exp::ROUNDER).add_multiple(r[i], -core::f32::consts::LOG2_E));
    each!(power[i] = n[i].low_bits_as_exponent());
    each!(n[i] = n[i].sub(any.constant(exp::ROUNDER)));
    each!(r[i] = r[i].add_multiple(n[i], exp::LN_2[0]).add_multiple(n[i], exp::LN_2[1]));
    let mut sum = [any.constant(exp::POLYNOMIAL[0]); N];
    for term in 1..exp::POLYNOMIAL.len() {
        each!(sum[i] = any.constant(exp::POLYNOMIAL[term]).add_product(sum[i], r[i]));
    }
    each!(sum[i] = any.constant(1.0).add_product(sum[i], power[i]));
    sum
}
