//! The elements of tensors and weights. A few bytes choose them all, so inputs stay short.

use std::fmt::Debug;

use isolane::reference::canonical_bits;
use isolane::{Element, f16};

use crate::draw::Draw;

pub(crate) trait Value: Element {
    /// Values that arithmetic treats specially.
    const EDGES: &[Self];

    /// An ordinary value: for floats, one whose sums show any reordering and stay finite.
    fn ordinary(noise: u32) -> Self;

    /// What the contract promises of it.
    fn bits(self) -> u32;
}

impl Value for f32 {
    const EDGES: &[Self] =
        &[0.0, -0.0, 1e-42, -1e-45, Self::MAX, Self::MIN, Self::INFINITY, Self::NAN];

    fn ordinary(noise: u32) -> Self {
        Self::from_bits(noise & 0x807f_ffff | (124 + (noise >> 23 & 3)) << 23)
    }

    fn bits(self) -> u32 {
        canonical_bits(self)
    }
}

impl Value for f16 {
    const EDGES: &[Self] = &[
        Self::ZERO,
        Self::NEG_ZERO,
        Self::MIN_POSITIVE_SUBNORMAL,
        Self::MAX,
        Self::MIN,
        Self::NEG_INFINITY,
        Self::NAN,
    ];

    fn ordinary(noise: u32) -> Self {
        Self::from_f32(f32::ordinary(noise))
    }

    fn bits(self) -> u32 {
        self.to_f32().bits()
    }
}

macro_rules! integers {
    ($($type:ty: $shift:literal),+) => {$(
        impl Value for $type {
            const EDGES: &[Self] = &[0, Self::MAX, Self::MIN, 1 << (Self::BITS * 3 / 4)];

            fn ordinary(noise: u32) -> Self {
                (noise.cast_signed() >> $shift) as Self
            }

            fn bits(self) -> u32 {
                self as u32
            }
        }
    )+};
}

integers!(u8: 24, i8: 24, i32: 16);

pub(crate) fn noise(seed: u64) -> impl Iterator<Item = u32> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    std::iter::successors(Some(seed), next).skip(2).map(|state| (state >> 32) as u32)
}

/// `len` ordinary values, among which none, a few or all are replaced by one edge value.
pub(crate) fn values<T: Value>(draw: &mut Draw<'_>, len: usize) -> Vec<T> {
    let (share, edge) = (draw.pick(&[0, 0, 0, 0, 0, 2, 64, 256]), draw.pick(T::EDGES));
    let value = |noise| if noise % 256 < share { edge } else { T::ordinary(noise) };
    noise(draw.byte().into()).take(len).map(value).collect()
}

#[track_caller]
pub(crate) fn assert_same<T: Value>(got: &[T], expected: &[T], what: &dyn Debug) {
    assert_eq!(got.len(), expected.len(), "{what:?}");
    if let Some(i) = got.iter().zip(expected).position(|(got, needed)| got.bits() != needed.bits())
    {
        panic!("element {i} is {:?}, but should be {:?}: {what:?}", got[i], expected[i]);
    }
}
