//! The contract's arithmetic on one element, for the types that the library's operators lack.
//!
//! A result is exact until it is stored, which wraps an integer and rounds a float.

use isolane::{Activation, Binary, Unary};

use crate::Result;
use crate::array::Scalar::{self, Float, Integer};
use crate::error::{ensure, error};

pub(super) fn unary(unary: Unary, x: Scalar) -> Result<Scalar> {
    Ok(match (unary, x) {
        (Unary::Negate, Integer(x)) => Integer(-x),
        (Unary::Abs, Integer(x)) => Integer(x.abs()),
        (Unary::Sign, Integer(x)) => Integer(x.signum()),
        _ => Float(function(unary, x.float())?),
    })
}

fn function(unary: Unary, x: f64) -> Result<f64> {
    Ok(match unary {
        Unary::Negate => -x,
        Unary::Abs => x.abs(),
        Unary::Sign if x == 0.0 => x,
        Unary::Sign => x.signum(),
        Unary::Round => x.round_ties_even(),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Reciprocal => 1.0 / x,
        Unary::Sqrt => x.sqrt(),
        Unary::Exp => libm::exp(x),
        Unary::Log => libm::log(x),
        Unary::Tanh => libm::tanh(x),
        Unary::Erf => libm::erf(x),
        Unary::Sin => libm::sin(x),
        Unary::Cos => libm::cos(x),
        Unary::Atan => libm::atan(x),
        Unary::Activation(activation) => activate(activation, x)? + 0.0,
        _ => return Err(error!(Unsupported, "{unary:?} does not take f64")),
    })
}

fn activate(activation: Activation, x: f64) -> Result<f64> {
    let clamp = |x: f64, low: f32, high: f32| extreme(extreme(x, low.into(), 1), high.into(), -1);
    let sigmoid = |x: f64| 1.0 / (1.0 + libm::exp(-x));
    Ok(match activation {
        Activation::None => x,
        Activation::Relu => clamp(x, 0.0, f32::INFINITY),
        Activation::Relu6 => clamp(x, 0.0, 6.0),
        Activation::Clamp(low, high) => clamp(x, low, high),
        Activation::LeakyRelu(slope) if x < 0.0 => x * f64::from(slope),
        Activation::LeakyRelu(_) => x,
        Activation::HardSwish => x * clamp(x / 6.0 + 0.5, 0.0, 1.0),
        Activation::HardSigmoid(a, b) => clamp(x * f64::from(a) + f64::from(b), 0.0, 1.0),
        Activation::Sigmoid => sigmoid(x),
        Activation::Silu => x * sigmoid(x),
        Activation::Tanh => libm::tanh(x),
        Activation::Gelu => 0.5 * x * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2),
        Activation::GeluTanh => x * sigmoid(1.595_769_121_605_730_8 * (x + 0.044_715 * x * x * x)),
        _ => return Err(error!(Unsupported, "{activation:?} does not take f64")),
    })
}

/// The higher of the two for a `side` of 1, and the lower for -1. A NaN wins, and -0 is below +0.
fn extreme(a: f64, b: f64, side: i8) -> f64 {
    if a.is_nan() || !b.is_nan() && a.total_cmp(&b) as i8 == side { a } else { b }
}

/// Both operands are integers, or both floats.
pub(super) fn binary(binary: Binary, a: Scalar, b: Scalar) -> Result<Scalar> {
    let truth = match binary {
        Binary::Equal => a == b,
        Binary::NotEqual => a != b,
        Binary::Less => a < b,
        Binary::LessOrEqual => a <= b,
        Binary::Greater => a > b,
        Binary::GreaterOrEqual => a >= b,
        _ => {
            return match (a, b) {
                (Integer(a), Integer(b)) => of_integers(binary, a, b).map(Integer),
                _ => of_floats(binary, a.float(), b.float()).map(Float),
            };
        }
    };
    Ok(Integer(truth.into()))
}

fn of_floats(binary: Binary, a: f64, b: f64) -> Result<f64> {
    Ok(match binary {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Min => extreme(a, b, -1),
        Binary::Max => extreme(a, b, 1),
        Binary::Pow => libm::pow(a, b),
        Binary::PRelu => (if a < 0.0 { a * b } else { a }) + 0.0,
        Binary::Remainder => libm::fmod(a, b),
        _ => return Err(error!(Invalid, "{binary:?} does not take floats")),
    })
}

fn of_integers(binary: Binary, a: i128, b: i128) -> Result<i128> {
    let divides = matches!(binary, Binary::Divide | Binary::Remainder | Binary::Modulo);
    let is_by_zero = divides && b == 0 || binary == Binary::Pow && a == 0 && b < 0;
    ensure!(!is_by_zero, Invalid, "an integer is divided by zero");
    Ok(match binary {
        Binary::Add => a.wrapping_add(b),
        Binary::Subtract => a.wrapping_sub(b),
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide => a / b,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Pow if b < 0 && a.abs() > 1 => 0,
        Binary::Pow => power(a, b.unsigned_abs()),
        Binary::PRelu if a < 0 => a.wrapping_mul(b),
        Binary::PRelu => a,
        Binary::Remainder => a % b,
        Binary::Modulo => (a % b + b) % b,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        _ => return Err(error!(Invalid, "{binary:?} does not take integers")),
    })
}

fn power(base: i128, exponent: u128) -> i128 {
    let bits = (0..u128::BITS - exponent.leading_zeros()).rev();
    bits.fold(1_i128, |power, bit| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}
