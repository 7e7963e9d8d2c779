//! Functions and arithmetic on slices of f32, and of bytes that stand for them.

use core::mem::MaybeUninit;

pub use crate::math::function::Function;
use crate::math::pow::pow;
use crate::math::{curve::Curve, erf};
use crate::simd::floats::{Lanes, MOST_LANES, Vector};
use crate::simd::quantized::PACKED;
pub use crate::simd::quantized::ScaledCode;
use crate::simd::several::{Coefficients, Formula, Several, Spare, prefetch};
use crate::view::{Matrix, MatrixMut};

/// An operation on two f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`isolane::Binary` describes each")]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    PRelu,
    Pow,
}

/// What is done to bytes between dequantizing and quantizing them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ByteStep {
    /// It takes the first operand.
    Curve(Curve),
    /// Any but [`Arithmetic::Pow`].
    Arithmetic(Arithmetic),
}

type OnBytes = unsafe fn(ByteStep, [ScaledCode; 3], [&[u8]; 2], &mut [u8]);
type Combine = unsafe fn(Arithmetic, [Matrix<'_, f32>; 2], MatrixMut<'_, f32>);

/// The elementwise kernels of one back end.
#[derive(Debug)]
pub struct Elementwise {
    pub(crate) apply: unsafe fn(Function, &[f32], &mut [f32]),
    pub(crate) combine: Combine,
    pub(crate) on_bytes: OnBytes,
}

impl Elementwise {
    /// Writes the image of each input under `function`.
    #[inline]
    pub fn apply(&self, function: Function, input: &[f32], output: &mut [f32]) {
        assert!(input.len() == output.len());
        // SAFETY: owning `self` proves the CPU's features, and the lengths fit.
        unsafe { (self.apply)(function, input, output) }
    }

    /// Writes the result for each pair of operands. Each has a column for every result, or only one.
    #[inline]
    pub fn combine(
        &self,
        arithmetic: Arithmetic,
        operands: [Matrix<'_, f32>; 2],
        output: MatrixMut<'_, f32>,
    ) {
        for each in operands {
            assert!(
                each.rows() == output.rows() && [1, output.columns()].contains(&each.columns())
            );
        }
        // SAFETY: owning `self` proves the CPU's features, and the sizes fit.
        unsafe { (self.combine)(arithmetic, operands, output) }
    }

    /// Dequantizes the operands, takes a step and quantizes its results. The last code is the output's.
    /// A NaN gives any byte.
    #[inline]
    pub fn on_bytes(
        &self,
        step: ByteStep,
        codes: [ScaledCode; 3],
        operands: [&[u8]; 2],
        output: &mut [u8],
    ) {
        assert!(operands.map(<[u8]>::len) == [output.len(); 2]);
        // SAFETY: owning `self` proves the CPU's features, and the lengths fit.
        unsafe { (self.on_bytes)(step, codes, operands, output) }
    }
}

/// Gives each of these cases a loop of its own, in which `$choice` is a constant.
macro_rules! specialized {
    ($choice:ident => $body:expr, $($case:expr),+) => {
        match $choice {
            $(_ if const { !V::STAYS_SMALL } && $choice == $case => {
                let $choice = $case;
                $body
            })+
            _ => $body,
        }
    };
}

struct Image(Function, *const f32);

impl<V: Vector> Formula<V> for Image {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        self.0.of(unsafe { Several::load(self.1.add(index), lanes) })
    }
}

/// GELU in two passes. In one, the chain of operations is too long for a core to overlap, and takes
/// 1.6 times as long on Zen 3.
struct GeluPass<const IS_SECOND: bool> {
    source: *const f32,
    /// Where the first pass leaves its results for the second.
    between: [*mut f32; 2],
}

impl<V: Vector, const IS_SECOND: bool> Formula<V> for GeluPass<IS_SECOND> {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        unsafe {
            let [magnitudes, tails] = [self.between[0].add(index), self.between[1].add(index)];
            let x = Several::<V, N>::load(self.source.add(index), lanes);
            if IS_SECOND {
                prefetch::<V, N>(self.source.add(index), GELU_CHUNK * size_of::<f32>());
                return erf::gelu(
                    x,
                    [Several::load(magnitudes, lanes), Several::load(tails, lanes)],
                ) + 0.0;
            }
            let [Several(a), log_tail] = erf::normal_tail(x);
            for i in 0..N {
                lanes.store(a[i], magnitudes.add(i * V::LANES));
            }
            log_tail
        }
    }
}

/// The values that go through both passes while they are in L1.
const GELU_CHUNK: usize = 256;

#[repr(align(64))]
struct Between(
    #[expect(dead_code, reason = "it is reached through pointers")] [f32; 2 * GELU_CHUNK],
);

/// # Safety
/// The CPU must have `V`'s features, and the slices one length.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn apply<V: Vector>(function: Function, input: &[f32], output: &mut [f32]) {
    // SAFETY: passed on to the caller.
    unsafe {
        if const { !V::STAYS_SMALL } && function == Function::Curve(Curve::Gelu) {
            let mut between = MaybeUninit::<Between>::uninit();
            let first = between.as_mut_ptr().cast::<f32>();
            let between = [first, first.add(GELU_CHUNK)];
            for (input, output) in input.chunks(GELU_CHUNK).zip(output.chunks_mut(GELU_CHUNK)) {
                let (source, len) = (input.as_ptr(), input.len());
                Formula::<V>::write(&mut GeluPass::<false> { source, between }, between[1], len);
                Formula::<V>::write(
                    &mut GeluPass::<true> { source, between },
                    output.as_mut_ptr(),
                    len,
                );
            }
            return;
        }
        let (source, target, len) = (input.as_ptr(), output.as_mut_ptr(), output.len());
        specialized!(function => Formula::<V>::write(&mut Image(function, source), target, len),
            Function::Tanh, Function::Curve(Curve::GeluTanh));
    }
}

struct Combination(Arithmetic, [Coefficients; 2]);

impl<V: Vector> Formula<V> for Combination {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        let (a, b) =
            unsafe { (self.1[0].at::<V, N>(index, lanes), self.1[1].at::<V, N>(index, lanes)) };
        self.0.of(a, b)
    }
}

impl Arithmetic {
    #[cfg_attr(optimized, inline(always))]
    fn of<V: Vector, const N: usize>(self, a: Several<V, N>, b: Several<V, N>) -> Several<V, N> {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Min => a.least(b),
            Self::Max => a.greatest(b),
            Self::PRelu => a.if_less(0.0, a * b, a) + 0.0,
            Self::Pow => unreachable!("powers are scalar code"),
        }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and the sizes be as [`Elementwise::combine`] checks.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn combine<V: Vector>(
    arithmetic: Arithmetic,
    [a, b]: [Matrix<'_, f32>; 2],
    mut output: MatrixMut<'_, f32>,
) {
    let [mut spare_a, mut spare_b] = [Spare::uninit(); 2];
    for row in 0..output.rows() {
        let (a, b, results) = (a.row(row), b.row(row), output.row(row));
        if arithmetic == Arithmetic::Pow {
            powers(a, b, results);
            continue;
        }
        let (target, len) = (results.as_mut_ptr(), results.len());
        // SAFETY: passed on to the caller.
        unsafe {
            let operands =
                [Coefficients::new::<V>(a, &mut spare_a), Coefficients::new::<V>(b, &mut spare_b)];
            specialized!(arithmetic => Formula::<V>::write(&mut Combination(arithmetic, operands), target, len),
                Arithmetic::Add, Arithmetic::Subtract, Arithmetic::Multiply);
        }
    }
}

/// In chunks, so that one loop compiles to vectors whichever operand is a lone value.
#[cfg_attr(optimized, inline(always))]
fn powers(bases: &[f32], exponents: &[f32], results: &mut [f32]) {
    const CHUNK: usize = 64;
    let lone = [[bases[0]; CHUNK], [exponents[0]; CHUNK]];
    for (chunk, results) in results.chunks_mut(CHUNK).enumerate() {
        let bases = if bases.len() == 1 { &lone[0] } else { &bases[chunk * CHUNK..] };
        let exponents = if exponents.len() == 1 { &lone[1] } else { &exponents[chunk * CHUNK..] };
        for ((power, &base), &exponent) in results.iter_mut().zip(bases).zip(exponents) {
            *power = pow(base, exponent);
        }
    }
}

/// # Safety
/// The CPU must have `V`'s features, and the slices one length.
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn on_bytes<V: Vector>(
    step: ByteStep,
    codes: [ScaledCode; 3],
    operands: [&[u8]; 2],
    output: &mut [u8],
) {
    let whole = output.len() - output.len() % (PACKED * V::LANES);
    let ((body, tail), mut spare) = (output.split_at_mut(whole), [[0; PACKED * MOST_LANES]; 3]);
    let [a, b, results] = &mut spare;
    if !tail.is_empty() {
        a[..tail.len()].copy_from_slice(&operands[0][whole..]);
        b[..tail.len()].copy_from_slice(&operands[1][whole..]);
    }
    let parts = [
        (operands.map(<[u8]>::as_ptr), body.as_mut_ptr(), whole),
        ([a.as_ptr(), b.as_ptr()], results.as_mut_ptr(), tail.len()),
    ];
    for ([a, b], target, len) in parts {
        let operands = [(codes[0], a), (codes[1], b)];
        // SAFETY: the caller vouches for the CPU. The body and the spare bytes are whole vectors.
        unsafe {
            specialized!(step => codes[2].write::<V>(&mut OfBytes(step, operands), target, len),
                ByteStep::Arithmetic(Arithmetic::Add), ByteStep::Arithmetic(Arithmetic::Multiply),
                ByteStep::Curve(Curve::HardSwish));
        }
    }
    tail.copy_from_slice(&results[..tail.len()]);
}

struct OfBytes(ByteStep, [(ScaledCode, *const u8); 2]);

impl<V: Vector> Formula<V> for OfBytes {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N> {
        let [(first, a), (second, b)] = self.1;
        // SAFETY: passed on to the caller.
        unsafe {
            let a = first.load::<V, N>(a.add(index), lanes);
            match self.0 {
                ByteStep::Curve(curve) => curve.of(a),
                ByteStep::Arithmetic(it) => it.of(a, second.load(b.add(index), lanes)),
            }
        }
    }
}
