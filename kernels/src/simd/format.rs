//! How activations are stored. Kernels compute in f32, and convert in their loads and stores.

use super::floats::{INTEGER_BASE, Lanes, MOST_LANES, Vector};
use crate::view::{Code, Storage};

/// A storage format. Its methods have the contracts of [`Vector::load`] and [`Vector::store`].
pub(crate) trait Format {
    type Element: Copy + Default;

    /// That of [`Self::Element`].
    const STORAGE: Storage;

    /// Whether the epilogue scales the sums and the residual.
    const SCALED: bool = matches!(Self::STORAGE, Storage::Bytes);

    unsafe fn load_all<V: Vector>(source: *const Self::Element, code: Code) -> V;

    /// Rounds `values` if it must, and stores a zero as `+0` or as the byte `zero_point`.
    unsafe fn store_all<V: Vector>(values: V, target: *mut Self::Element, zero_point: u8);

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load<V: Vector>(source: *const Self::Element, lanes: Lanes, code: Code) -> V {
        // SAFETY: passed on to the caller.
        unsafe { Self::load_all(lanes.padded(source, &mut [Default::default(); MOST_LANES]), code) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store<V: Vector>(
        values: V,
        target: *mut Self::Element,
        lanes: Lanes,
        zero_point: u8,
    ) {
        let mut padded = [Self::Element::default(); MOST_LANES];
        // SAFETY: the caller vouches for the elements that `lanes` names, and a vector fits
        // `padded`.
        unsafe {
            let Lanes::First(count) = lanes else {
                return Self::store_all(values, target, zero_point);
            };
            Self::store_all(values, padded.as_mut_ptr(), zero_point);
            target.copy_from_nonoverlapping(padded.as_ptr(), count);
        }
    }
}

pub(crate) struct F32;

impl Format for F32 {
    type Element = f32;

    const STORAGE: Storage = Storage::Words;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_all<V: Vector>(source: *const f32, _: Code) -> V {
        // SAFETY: passed on to the caller.
        unsafe { V::load(source) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_all<V: Vector>(values: V, target: *mut f32, _: u8) {
        // SAFETY: passed on to the caller.
        unsafe { Self::store(values, target, Lanes::All, 0) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load<V: Vector>(source: *const f32, lanes: Lanes, _: Code) -> V {
        // SAFETY: passed on to the caller.
        unsafe { lanes.load(source) }
    }

    /// Adding +0 turns -0 into +0 and changes nothing else.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn store<V: Vector>(values: V, target: *mut f32, lanes: Lanes, _: u8) {
        // SAFETY: passed on to the caller.
        unsafe { lanes.store(values.add(V::splat(0.0)), target) }
    }
}

pub(crate) struct F16;

impl Format for F16 {
    type Element = u16;

    const STORAGE: Storage = Storage::Halves;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_all<V: Vector>(source: *const u16, _: Code) -> V {
        // SAFETY: passed on to the caller.
        unsafe { V::load_f16(source) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_all<V: Vector>(values: V, target: *mut u16, _: u8) {
        // SAFETY: passed on to the caller.
        unsafe { values.store_f16(target) }
    }
}

/// Signed or unsigned bytes. Sums of their products are exact in f32 up to 2^24.
pub(crate) struct Int8;

impl Format for Int8 {
    type Element = u8;

    const STORAGE: Storage = Storage::Bytes;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_all<V: Vector>(source: *const u8, code: Code) -> V {
        // SAFETY: passed on to the caller.
        unsafe {
            V::load_above_base(source, code.flip)
                .add(V::splat(-INTEGER_BASE - f32::from(code.zero)))
        }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_all<V: Vector>(values: V, target: *mut u8, zero_point: u8) {
        // SAFETY: passed on to the caller.
        unsafe { values.store_rounded(target, zero_point) }
    }
}

/// [`Int8`] whose inputs are unsigned with zero point 0, as after a ReLU. It ignores their code.
pub(crate) struct PlainU8;

impl Format for PlainU8 {
    type Element = u8;

    const STORAGE: Storage = Storage::Bytes;

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_all<V: Vector>(source: *const u8, _: Code) -> V {
        // SAFETY: passed on to the caller.
        unsafe { V::load_u8(source) }
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_all<V: Vector>(values: V, target: *mut u8, zero_point: u8) {
        // SAFETY: passed on to the caller.
        unsafe { Int8::store_all(values, target, zero_point) }
    }
}
