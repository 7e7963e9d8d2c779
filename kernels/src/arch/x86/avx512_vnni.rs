//! AVX-512 with VNNI, as in Cascade Lake and Zen 4. Only the integer kernels differ.

use core::arch::asm;
use core::arch::x86_64::*;

use super::avx2::vector::F32x8;
use super::avx512::{self, NARROW_TILES, TILES, vector::F32x16};
use crate::arch::table::Kernels;
use crate::ops::depthwise::Depthwise;
use crate::ops::depthwise::bytes::{Products, Stack, Walk};
use crate::ops::gemm::step::{IntegerSums, Step};
use crate::ops::gemm::{IntegerGemm, Operands};
use crate::simd::floats::Vector;
use crate::simd::schedule::opaque;

kernels! { ["avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"] F32x16;
    gemm!(int8_quads_gemm: Vnni<true>, TILES);
    gemm!(int8_quads_narrow_gemm: Vnni<true>, NARROW_TILES, on F32x8);
    gemm!(int8_pairs_gemm: Vnni<false>, TILES);
    gemm!(int8_pairs_narrow_gemm: Vnni<false>, NARROW_TILES, on F32x8);
    bytes!(int8_quads_depthwise: Quads, 1 vectors,
        size_3_stride_1_rows_2: 4..=8,
        size_3_stride_2_rows_1: 4..=8,
        size_5_stride_1_rows_2: 4..=8,
        size_5_stride_2_rows_2: 4..=7,
        size_7_stride_1_rows_2: 4..=6,
    );
}

pub(super) const QUADS: IntegerGemm = IntegerGemm {
    operands: Operands::UnsignedQuads,
    speed: 2,
    gemm: int8_quads_gemm::KERNELS.with_narrow(&int8_quads_narrow_gemm::KERNELS),
};
pub(super) const PAIRS: IntegerGemm = IntegerGemm {
    operands: Operands::Pairs,
    speed: 1,
    gemm: int8_pairs_gemm::KERNELS.with_narrow(&int8_pairs_narrow_gemm::KERNELS),
};

pub(super) const KERNELS: Kernels = Kernels {
    tuning: avx512::KERNELS.tuning,
    int8_depthwise: Depthwise {
        bytes: int8_quads_depthwise::KERNELS,
        ..avx512::KERNELS.int8_depthwise
    },
    ..avx512::KERNELS.extended("avx512-vnni", FEATURES, &[QUADS, PAIRS])
};

/// For each lane, four products of `u8` and `i8`, or two of `i16`.
struct Vnni<const IS_QUADS: bool>;

macro_rules! step {
    ($vector:ty, $operands:literal) => {
        impl<const IS_QUADS: bool> Step<$vector> for Vnni<IS_QUADS> {
            type Weight = u32;
            type Sums = IntegerSums;

            #[inline]
            #[target_feature(enable = "avx512vl,avx512vnni")]
            unsafe fn add(mut sum: $vector, weights: $vector, input: $vector) -> $vector {
                // SAFETY: the instructions are enabled, and touch only their operands.
                unsafe {
                    match IS_QUADS {
                        true => asm!(
                            concat!("vpdpbusd ", $operands),
                            inout(zmm_reg) sum.0, in(zmm_reg) input.0, in(zmm_reg) weights.0,
                            options(nomem, nostack, preserves_flags),
                        ),
                        false => asm!(
                            concat!("vpdpwssd ", $operands),
                            inout(zmm_reg) sum.0, in(zmm_reg) input.0, in(zmm_reg) weights.0,
                            options(nomem, nostack, preserves_flags),
                        ),
                    }
                }
                sum
            }
        }
    };
}

step!(F32x16, "{:z}, {:z}, {:z}");
step!(F32x8, "{:y}, {:y}, {:y}");

/// A word of four lines for each channel.
#[derive(Clone, Copy)]
struct Quads(F32x16);

impl Stack<F32x16, 1> for Quads {
    const PRODUCTS: Products = Products::Quads;
    const OFFSET: u8 = 0;

    /// One shuffle gives each quarter of the register four channels of every line, and another
    /// transposes them.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(walk: &mut Walk, count: usize, flips: F32x16) -> Self {
        static FOURS: [i32; 16] = [0, 4, 16, 20, 1, 5, 17, 21, 2, 6, 18, 22, 3, 7, 19, 23];
        static BYTES: [u8; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
        let lines = walk.next(count);
        // SAFETY: `flips` proves the CPU's features, and the caller vouches for the bytes.
        unsafe {
            // If it saw the patterns, LLVM would choose slower shuffles.
            let fours = _mm512_loadu_si512(opaque(&raw const FOURS).cast());
            let bytes = _mm512_broadcast_i32x4(_mm_loadu_si128(opaque(&raw const BYTES).cast()));
            let mut halves = [fours; 2];
            for half in 0..count.div_ceil(2) {
                let (upper, lower) = (lines[2 * half].cast(), lines[2 * half + 1].cast());
                halves[half] = match 2 * half + 1 < count {
                    true => _mm512_zextsi256_si512(_mm256_loadu2_m128i(lower, upper)),
                    false => _mm512_zextsi128_si512(_mm_loadu_si128(upper)),
                };
            }
            let words = _mm512_permutex2var_epi32(halves[0], fours, halves[1]);
            let words = _mm512_castsi512_ps(_mm512_shuffle_epi8(words, bytes));
            Self(F32x16(_mm512_xor_ps(words, flips.0)))
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn filled(bytes: F32x16) -> Self {
        Self(bytes)
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_weights(source: *const u8, _: usize) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { F32x16::load(source.cast()) })
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_to(self, [sum]: &mut [F32x16; 1], weights: Self, _: usize) {
        // SAFETY: passed on to the caller.
        *sum = unsafe { Vnni::<true>::add(*sum, weights.0, self.0) };
    }
}
