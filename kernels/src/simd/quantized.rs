//! Bytes that stand for real numbers, as the operators on arrays read and write them.

use super::floats::{ByteRange, Lanes, Vector};
use super::format::{Format, Int8};
use super::several::{Formula, Several};
use crate::view::Code;

/// A byte stands for what its code makes of it, times the scale.
#[derive(Clone, Copy, Debug)]
pub struct ScaledCode {
    /// The distance between two levels.
    pub scale: f32,
    /// The level of each byte.
    pub code: Code,
}

/// The vectors that are rounded to bytes together.
pub(crate) const PACKED: usize = 4;

impl ScaledCode {
    /// # Safety
    /// As for [`Several::load`].
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn load<V: Vector, const N: usize>(
        self,
        source: *const u8,
        lanes: Lanes,
    ) -> Several<V, N> {
        // SAFETY: passed on to the caller.
        unsafe {
            let mut levels = [Int8::load::<V>(source, lanes, self.code); N];
            for i in 1..N {
                levels[i] = Int8::load(source.add(i * V::LANES), lanes, self.code);
            }
            Several(levels) * self.scale
        }
    }

    /// The lowest and the highest level.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn bounds(self) -> [f32; 2] {
        [-f32::from(self.code.zero), f32::from(u8::MAX - self.code.zero)]
    }

    /// Writes the bytes nearest to the values of `formula`, which has no NaN. `len` is rounded up
    /// to [`PACKED`] vectors.
    ///
    /// Computing, dividing and packing are each a turn of the loop apart. In one turn, the chain
    /// of operations is too long for a core to overlap.
    ///
    /// # Safety
    /// As for [`Formula::write`], but no operand may be the target.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn write<V: Vector>(
        self,
        formula: &mut impl Formula<V>,
        target: *mut u8,
        len: usize,
    ) {
        let (step, Code { flip, zero }) = (PACKED * V::LANES, self.code);
        let Some(last) = len.div_ceil(step).checked_sub(1) else { return };
        let range = ByteRange::new(self.bounds(), zero ^ flip, false);
        // SAFETY: no turn reaches beyond the last vectors. The third overwrites what the first two store.
        unsafe {
            let [mut values, mut levels] = [Several([V::splat(0.0); PACKED]); 2];
            for turn in 0..last + 3 {
                let first = target.add(turn.saturating_sub(2) * step);
                let targets = core::array::from_fn(|i| first.add(i * V::LANES));
                V::store_four_rounded(levels.0, targets, &range);
                levels = values / self.scale;
                values = formula.at(turn.min(last) * step, Lanes::All);
            }
        }
    }
}
