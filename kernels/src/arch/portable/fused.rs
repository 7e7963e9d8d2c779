//! `f32` arithmetic on the hardware's own fused multiply-add.
//!
//! The lanes are an array, and each operation a loop over it. A compiler makes vector instructions
//! of that where it has exact ones, and elsewhere keeps each lane in a register.

use core::marker::PhantomData;

use super::vector::Arithmetic;

/// The instructions that `core` has no functions for, on `LANES` lanes. None may end in a library,
/// at any level of optimization. The caller of each vouches for the CPU.
pub(crate) trait Instructions<const LANES: usize>: Copy {
    /// `sums + a * b`, rounded once.
    unsafe fn add_product(sums: [f32; LANES], a: [f32; LANES], b: [f32; LANES]) -> [f32; LANES];

    unsafe fn sqrt(values: [f32; LANES]) -> [f32; LANES];

    /// As [`Arithmetic::prefetch`].
    #[cfg_attr(optimized, inline(always))]
    fn prefetch(_address: *const u8) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Fused<I, const LANES: usize>([f32; LANES], PhantomData<I>);

macro_rules! on_each_lane {
    ($($name:ident($a:ident, $b:ident) = $body:expr;)+) => {$(
        #[cfg_attr(optimized, inline(always))]
        fn $name(mut self, other: Self) -> Self {
            for lane in 0..LANES {
                let ($a, $b) = (self.0[lane], other.0[lane]);
                self.0[lane] = $body;
            }
            self
        }
    )+};
}

impl<I: Instructions<LANES>, const LANES: usize> Arithmetic for Fused<I, LANES> {
    const LANES: usize = LANES;
    const IS_SOFT: bool = false;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn splat(value: f32) -> Self {
        Self([value; LANES], PhantomData)
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: the caller vouches for the elements.
        Self(core::array::from_fn(|lane| unsafe { *source.add(lane) }), PhantomData)
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store(self, target: *mut f32) {
        for lane in 0..LANES {
            // SAFETY: the caller vouches for the elements.
            unsafe { *target.add(lane) = self.0[lane] };
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn prefetch(address: *const u8) {
        I::prefetch(address);
    }

    #[cfg_attr(optimized, inline(always))]
    fn add_product(self, a: Self, b: Self) -> Self {
        // SAFETY: `self` proves the CPU's features.
        Self(unsafe { I::add_product(self.0, a.0, b.0) }, PhantomData)
    }

    #[cfg_attr(optimized, inline(always))]
    fn sqrt(self) -> Self {
        // SAFETY: `self` proves the CPU's features.
        Self(unsafe { I::sqrt(self.0) }, PhantomData)
    }

    on_each_lane! {
        add(a, b) = a + b;
        sub(a, b) = a - b;
        mul(a, b) = a * b;
        div(a, b) = a / b;
        at_least(a, low) = if a < low { low } else { a };
        at_most(a, high) = if a > high { high } else { a };
        maximum(a, b) = if b > a || b.is_nan() { b } else { a };
    }
}
