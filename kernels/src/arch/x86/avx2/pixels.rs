//! Spreads pixels of three bytes into words. LLVM does not find the one shuffle that this takes.

use core::arch::x86_64::*;

use crate::ops::convert::bytes;
use crate::view::Code;

/// The pixels in a register.
const PIXELS: usize = 8;

/// # Safety
/// The CPU must have AVX2.
#[cfg_attr(optimized, inline(always))]
pub(super) unsafe fn to_words(source: &[u8], channels: usize, code: Code, target: &mut [u32]) {
    let pixels = source.len() / 3;
    let Some(last) = pixels.checked_sub(PIXELS).filter(|_| channels == 3) else {
        return bytes::pixels_to_words(source, channels, code, target);
    };
    assert!(pixels <= target.len());
    // SAFETY: the caller vouches for the CPU. Each step has 24 bytes to read and 8 words to write.
    unsafe {
        let spread = _mm256_setr_epi32(
            0x0202_0100,
            0x0505_0403,
            0x0808_0706,
            0x0b0b_0a09,
            0x0606_0504,
            0x0909_0807,
            0x0c0c_0b0a,
            0x0f0f_0e0d,
        );
        let [flip, zero] =
            [_mm256_set1_epi8(code.flip.cast_signed()), _mm256_set1_epi8(code.zero.cast_signed())];
        for step in 0..pixels.div_ceil(PIXELS) {
            let first = (step * PIXELS).min(last);
            let bytes = source.as_ptr().add(3 * first);
            let words =
                _mm256_shuffle_epi8(_mm256_loadu2_m128i(bytes.add(8).cast(), bytes.cast()), spread);
            _mm256_storeu_si256(
                target.as_mut_ptr().add(first).cast(),
                _mm256_sub_epi8(_mm256_xor_si256(words, flip), zero),
            );
        }
    }
}
