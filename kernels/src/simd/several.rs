//! A few vectors that take each step of a formula together, so that their latencies overlap.

use core::mem::MaybeUninit;
use core::ops::{Add, Div, Mul, Neg, Sub};

use super::CACHE_LINE;
use super::floats::{Lanes, MOST_LANES, Vector};
use super::schedule::unroll;

/// Its methods are those of [`Vector`], with `f32` constants allowed as operands.
#[derive(Clone, Copy)]
pub(crate) struct Several<V, const N: usize>(pub(crate) [V; N]);

/// Vectors, or one value for all their lanes.
pub(crate) trait Operand<V, const N: usize>: Copy {
    fn vector(self, index: usize, any: V) -> V;
}

impl<V: Vector, const N: usize> Operand<V, N> for f32 {
    #[cfg_attr(optimized, inline(always))]
    fn vector(self, _: usize, any: V) -> V {
        any.constant(self)
    }
}

impl<V: Vector, const N: usize> Operand<V, N> for Several<V, N> {
    #[cfg_attr(optimized, inline(always))]
    fn vector(self, index: usize, _: V) -> V {
        self.0[index]
    }
}

macro_rules! on_each {
    ($($name:ident($($operand:ident),*);)+) => {$(
        #[cfg_attr(optimized, inline(always))]
        pub(crate) fn $name(mut self $(, $operand: impl Operand<V, N>)*) -> Self {
            for i in 0..N {
                self.0[i] = self.0[i].$name($($operand.vector(i, self.0[i])),*);
            }
            self
        }
    )+};
}

impl<V: Vector, const N: usize> Several<V, N> {
    /// # Safety
    /// As for [`Lanes::load`], for `N` consecutive vectors.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn load(source: *const f32, lanes: Lanes) -> Self {
        // SAFETY: passed on to the caller.
        unsafe {
            let mut vectors = [lanes.load(source); N];
            for i in 1..N {
                vectors[i] = lanes.load(source.add(i * V::LANES));
            }
            Self(vectors)
        }
    }

    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn constant(self, value: f32) -> Self {
        Self([self.0[0].constant(value); N])
    }

    /// Horner's rule, from the highest power down.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn polynomial<const TERMS: usize>(self, coefficients: [f32; TERMS]) -> Self {
        let mut sum = self.constant(coefficients[0]);
        unroll!(TERM in 0..TERMS - 1, at most 8 => {
            sum = sum.mul_add(self, coefficients[TERM + 1]);
        });
        sum
    }

    on_each! {
        mul_add(factor, addend);
        add_product(a, b);
        at_least(low);
        at_most(high);
        if_less(bound, then, otherwise);
        if_equal(other, then, otherwise);
        magnitude();
        times_sign_of(other);
        least(other);
        greatest(other);
        sqrt();
        low_bits_as_exponent();
    }
}

macro_rules! operators {
    ($($operator:ident::$name:ident),+) => {$(
        impl<V: Vector, const N: usize, O: Operand<V, N>> $operator<O> for Several<V, N> {
            type Output = Self;

            #[cfg_attr(optimized, inline(always))]
            fn $name(mut self, other: O) -> Self {
                for i in 0..N {
                    self.0[i] = self.0[i].$name(other.vector(i, self.0[i]));
                }
                self
            }
        }
    )+};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl<V: Vector, const N: usize> Neg for Several<V, N> {
    type Output = Self;

    #[cfg_attr(optimized, inline(always))]
    fn neg(self) -> Self {
        self.times_sign_of(-1.0)
    }
}

/// Asks for `N` vectors that lie `distance` bytes after `values`.
#[cfg_attr(optimized, inline(always))]
pub(crate) fn prefetch<V: Vector, const N: usize>(values: *const f32, distance: usize) {
    for line in 0..N * V::LANES * size_of::<f32>() / CACHE_LINE {
        V::prefetch(values.cast::<u8>().wrapping_add(distance + line * CACHE_LINE));
    }
}

/// Enough to hide the latency of a polynomial, and few enough for 16 registers.
const VECTORS: usize = 4;

/// An operand of a [`Formula`]: a value for each index, or one for all.
#[derive(Clone, Copy)]
pub(crate) struct Coefficients {
    first: *const f32,
    /// Of an index.
    mask: usize,
}

/// Room for a lone value in as many lanes as are ever loaded at once.
pub(crate) type Spare = MaybeUninit<[f32; VECTORS * MOST_LANES]>;

impl Coefficients {
    /// # Safety
    /// The CPU must have `V`'s features.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn new<V: Vector>(values: &[f32], spare: &mut Spare) -> Self {
        let &[lone] = values else { return Self { first: values.as_ptr(), mask: usize::MAX } };
        let first = spare.as_mut_ptr().cast::<f32>();
        for i in 0..VECTORS {
            // SAFETY: the caller vouches for the CPU, and `spare` has room.
            unsafe { V::splat(lone).store(first.add(i * V::LANES)) };
        }
        Self { first, mask: 0 }
    }

    /// # Safety
    /// As for [`Formula::at`]. What `self` was made from must still be there.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn at<V: Vector, const N: usize>(
        self,
        index: usize,
        lanes: Lanes,
    ) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        unsafe { Several::load(self.first.add(index & self.mask), lanes) }
    }
}

/// The values of a row, computed a few vectors at a time.
pub(crate) trait Formula<V: Vector> {
    /// `N` vectors from `index` on. Only a lone vector is ever short of lanes.
    ///
    /// # Safety
    /// The CPU must have `V`'s features, and the formula's operands those elements.
    unsafe fn at<const N: usize>(&mut self, index: usize, lanes: Lanes) -> Several<V, N>;

    /// Stores the first `len` values. An operand may be the target itself.
    ///
    /// # Safety
    /// As for [`Self::at`], and `target` must have them too.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn write(&mut self, target: *mut f32, len: usize) {
        let mut index = 0;
        // SAFETY: both loops stay below `len`.
        unsafe {
            while const { !V::STAYS_SMALL } && index + VECTORS * V::LANES <= len {
                let Several(values) = self.at::<VECTORS>(index, Lanes::All);
                for i in 0..VECTORS {
                    values[i].store(target.add(index + i * V::LANES));
                }
                index += VECTORS * V::LANES;
            }
            while index < len {
                let lanes = Lanes::at_most::<V>(len - index);
                lanes.store(self.at::<1>(index, lanes).0[0], target.add(index));
                index += V::LANES;
            }
        }
    }
}
