//! The library's enums, restated so that they can be saved. Their names are part of the saved format.

use serde::{Deserialize, Serialize};

macro_rules! mirrors {
    ($($name:ident = $remote:literal { $($variants:tt)+ })+) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(remote = $remote)]
        #[non_exhaustive]
        pub(super) enum $name { $($variants)+ }
    )+};
}

mirrors! {
    Activation = "isolane::Activation" {
        None, Relu, Relu6, Clamp(f32, f32), LeakyRelu(f32), HardSwish, Sigmoid, Silu,
        HardSigmoid(f32, f32), Tanh, Gelu, GeluTanh,
    }
    Algorithm = "isolane::Algorithm" { Auto, Direct, Winograd2x2, Winograd4x4 }
    Binary = "isolane::Binary" {
        Add, Subtract, Multiply, Divide, Min, Max, Pow, PRelu, Remainder, Modulo, And, Or, Xor,
        Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual,
    }
    Coordinates = "isolane::Coordinates" {
        HalfPixel, HalfPixelSymmetric, PytorchHalfPixel, AlignCorners, Asymmetric,
    }
    Interpolation = "isolane::Interpolation" {
        NearestTiesDown, NearestTiesUp, Floor, Ceil, Linear, Cubic(f32), CubicInside(f32),
    }
    Norm = "isolane::Norm" { Layer(usize), Rms(usize), Instance, Group(usize) }
    PadMode = "isolane::PadMode" { Constant, Edge, Reflect }
    Reduction = "isolane::Reduction" { Sum, Mean, Product, Min, Max, ArgMin, ArgMax }
    Unary = "isolane::Unary" {
        Negate, Abs, Sign, Round, Floor, Ceil, Reciprocal, Sqrt, Exp, Log, Tanh, Erf, Sin, Cos, Atan,
        Activation(#[serde(with = "Activation")] isolane::Activation),
    }
}
