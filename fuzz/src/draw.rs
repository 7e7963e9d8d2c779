//! Turns the fuzzer's bytes into choices. Zero bytes, and missing ones, give the plainest.

use isolane::Backend;

const HALF: usize = isize::MAX.unsigned_abs();

/// Sizes at which arithmetic is likely to overflow.
const EXTREMES: [usize; 16] = [
    0,
    1 << 12,
    1 << 16,
    1 << 24,
    i32::MAX as usize,
    u32::MAX as usize,
    HALF >> 16,
    HALF / 64,
    HALF / 8,
    HALF / 5,
    HALF / 4,
    HALF / 3,
    HALF / 2,
    HALF,
    HALF + 1,
    usize::MAX,
];

pub(crate) struct Draw<'a>(pub(crate) &'a [u8]);

impl Draw<'_> {
    pub(crate) fn byte(&mut self) -> u8 {
        self.0.split_off_first().map_or(0, |&byte| byte)
    }

    pub(crate) fn word(&mut self) -> u32 {
        u32::from_le_bytes([(); 4].map(|()| self.byte()))
    }

    pub(crate) fn below(&mut self, count: usize) -> usize {
        usize::from(self.byte()) % count
    }

    pub(crate) fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Mostly from 1 to `usual`, sometimes up to 256, and rarely absurd.
    pub(crate) fn size(&mut self, usual: usize) -> usize {
        match self.byte() {
            byte @ ..240 => 1 + usize::from(byte) % usual,
            240..252 => 1 + self.below(256),
            _ => self.pick(&EXTREMES).wrapping_add_signed(self.pick(&[0, 1, -1])),
        }
    }

    /// Mostly one of `usual`, and rarely any bits.
    pub(crate) fn float(&mut self, usual: &[f32]) -> f32 {
        match self.byte() {
            byte @ ..240 => usual[usize::from(byte) % usual.len()],
            240..248 => self.pick(&[f32::NAN, f32::INFINITY, f32::MIN, f32::MAX, -0.0, 1e-45]),
            _ => f32::from_bits(self.word()),
        }
    }

    pub(crate) fn backend(&mut self) -> Backend {
        self.pick(&Backend::variants().collect::<Vec<_>>())
    }
}

/// The product of `factors`, if it is at most `most`.
pub(crate) fn product_within(factors: &[usize], most: usize) -> Option<usize> {
    let product = factors.iter().fold(1_usize, |product, &factor| product.saturating_mul(factor));
    (product <= most).then_some(product)
}
