//! One step of a sum, in each kind of arithmetic.

use crate::simd::floats::Vector;
use crate::simd::format::{F32, Format, Int8};
use crate::simd::integers::Integers32;

/// What a tile's sums are, and what the epilogue makes of them.
pub(crate) trait Sums<V: Vector> {
    /// Whether the epilogue can also make f16 of them.
    const STORES_HALVES: bool = false;

    type Result: Format;

    const ARE_INTEGERS: bool = Self::Result::SCALED;

    /// A finished sum as f32.
    #[cfg_attr(optimized, inline(always))]
    fn to_float(sum: V) -> V {
        sum
    }
}

/// Sums in f32, which `HALVES` lets become f16.
pub(crate) struct FloatSums<const HALVES: bool>;

impl<V: Vector, const HALVES: bool> Sums<V> for FloatSums<HALVES> {
    type Result = F32;

    const STORES_HALVES: bool = HALVES && !V::STAYS_SMALL;
}

/// Sums in i32, which become bytes.
pub(crate) struct IntegerSums;

impl<V: Integers32> Sums<V> for IntegerSums {
    type Result = Int8;

    #[cfg_attr(optimized, inline(always))]
    fn to_float(sum: V) -> V {
        sum.integers_to_floats()
    }
}

/// What a tile does with a 32-bit word of input and a vector of weights.
///
/// For integers a word holds several channels, and the vector type only carries the bits. Methods
/// have the contracts of [`Vector`]'s. Integer steps are written in assembly, because LLVM would
/// regroup their additions, and spill.
pub(crate) trait Step<V: Vector> {
    /// One lane's weights.
    type Weight;

    type Sums: Sums<V>;

    /// Whether [`Self::add`] is the vector's own multiply-add.
    const IS_FLOAT: bool = false;

    /// Whether it changes the inputs in [`Self::prepare`], so that even zeros count.
    const FLIPS: bool = false;

    /// The inputs as it multiplies them.
    #[cfg_attr(optimized, inline(always))]
    fn prepare(quad: V::Quad) -> V::Quad {
        quad
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights(source: *const Self::Weight) -> V {
        // SAFETY: passed on to the caller. A step with other than 32-bit weights has its own loads.
        unsafe { V::load(source.cast()) }
    }

    /// Adds the products with `input`, which has the same word in every lane.
    unsafe fn add(sum: V, weights: V, input: V) -> V;

    /// Adds the products with word `LANE` of `quad` to a row of sums.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_lane<const LANE: i32, const VECTORS: usize>(
        sums: &mut [V; VECTORS],
        weights: [V; VECTORS],
        quad: V::Quad,
    ) {
        // SAFETY: passed on to the caller.
        unsafe {
            let input = V::splat_lane::<LANE>(quad);
            for v in 0..VECTORS {
                sums[v] = Self::add(sums[v], weights[v], input);
            }
        }
    }
}

pub(crate) struct F32Weights;

impl<V: Vector> Step<V> for F32Weights {
    type Weight = f32;
    type Sums = FloatSums<false>;

    const IS_FLOAT: bool = true;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add(sum: V, weights: V, input: V) -> V {
        sum.add_product(weights, input)
    }
}

pub(crate) struct F16Weights;

impl<V: Vector> Step<V> for F16Weights {
    type Weight = u16;
    type Sums = FloatSums<true>;

    const IS_FLOAT: bool = true;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights(source: *const u16) -> V {
        // SAFETY: passed on to the caller.
        unsafe { V::load_f16(source) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add(sum: V, weights: V, input: V) -> V {
        sum.add_product(weights, input)
    }
}
