//! Transposes in registers, written once for every element size and instruction set.
//!
//! All shuffles stay within 16-byte lanes, where every instruction set has fast ones. A wider
//! register works on several blocks at once, and is put together by its loads.
//!
//! - A square of `SIDE` lanes is transposed by `log2(SIDE)` rounds of zips.
//! - Packed pixels of two to four channels, too thin for a square, go through byte lookups.
//!
//! There are no tails: the last block of a row or column steps back to overlap its neighbour, and
//! writes some elements a second time.

use core::ops::Range;

use bytemuck::Pod;

use super::{Job, scalar};
use crate::ops::interleave::LANE;

/// A register of 16-byte lanes. The rules of [`crate::simd::floats::Vector`] apply.
pub(crate) trait Register: Copy {
    const LANES: usize;

    /// The register of one lane.
    type Narrow: Register;

    /// Reads adjacent lanes, at any alignment.
    unsafe fn load(source: *const u8) -> Self;

    /// Writes adjacent lanes.
    unsafe fn store(self, target: *mut u8);

    /// Reads lanes that start `step` bytes apart. The default serves a single lane.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_apart(source: *const u8, _step: usize) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::load(source) }
    }

    /// Writes lanes that start `step` bytes apart. The default serves a single lane.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_apart(self, target: *mut u8, _step: usize) {
        // SAFETY: passed on to the caller.
        unsafe { self.store(target) }
    }

    /// In each lane, alternates the `size`-byte elements of both: their low halves, then their
    /// high.
    fn zip(self, other: Self, size: usize) -> [Self; 2];

    /// In each lane, picks bytes from that lane of two to four registers, counted through them all.
    fn look_up<const COUNT: usize>(table: [Self; COUNT], indices: &[u8; LANE]) -> Self;
}

/// The order in which squares are visited.
#[derive(Clone, Copy)]
pub(crate) struct Walk {
    /// The bytes of each target row in a band.
    pub(crate) band: usize,
    /// Source rows that lie a multiple of this many bytes apart share a few cache sets.
    pub(crate) crowding_period: usize,
}

/// The microkernel for elements of `T`'s size, of which `SIDE` fill a lane.
///
/// # Safety
/// The CPU must have `R`'s features, and `job` must come from [`super::Transpose::run`].
#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn transpose<R: Register, T: Pod, const SIDE: usize>(job: &Job, walk: Walk) {
    const { assert!(SIDE * size_of::<T>() == LANE) };
    assert!(walk.band >= R::LANES * LANE);
    let job = *job;
    let Job { rows, columns, .. } = job;
    let wide = R::LANES * SIDE;
    let from_pixels = rows >= wide && job.source_stride == columns * size_of::<T>();
    let to_pixels = columns >= wide && job.target_stride == rows * size_of::<T>();
    // SAFETY: each arm checks the size and the packing that its kernel needs.
    unsafe {
        match (rows, columns) {
            _ if columns >= SIDE && rows >= wide => squares::<R, SIDE>(job, walk),
            _ if columns >= SIDE && rows >= SIDE => squares::<R::Narrow, SIDE>(job, walk),
            (_, 2) if from_pixels => separate::<R, SIDE, 2>(job),
            (_, 3) if from_pixels => separate::<R, SIDE, 3>(job),
            (_, 4) if from_pixels => separate::<R, SIDE, 4>(job),
            (2, _) if to_pixels => interleave::<R, SIDE, 2>(job),
            (3, _) if to_pixels => interleave::<R, SIDE, 3>(job),
            (4, _) if to_pixels => interleave::<R, SIDE, 4>(job),
            _ => scalar::<T>(&job),
        }
    }
}

/// Needs at least `R::LANES * SIDE` rows and `SIDE` columns.
#[cfg_attr(optimized, inline(always))]
unsafe fn squares<R: Register, const SIDE: usize>(job: Job, walk: Walk) {
    // Crowded rows evict each other before a column of squares can come back for the rest of each
    // line.
    let crowded = job.source_stride.is_multiple_of(walk.crowding_period);
    // SAFETY: a wide tile is used only if it fits.
    unsafe {
        if crowded && job.columns >= 16 * SIDE {
            tiles::<R, SIDE, 16>(job, walk);
        } else if crowded && job.columns >= 4 * SIDE {
            tiles::<R, SIDE, 4>(job, walk);
        } else {
            tiles::<R, SIDE, 1>(job, walk);
        }
    }
}

/// Walks down a band of rows, `ACROSS` squares abreast, and then on to the right.
#[cfg_attr(optimized, inline(always))]
unsafe fn tiles<R: Register, const SIDE: usize, const ACROSS: usize>(job: Job, walk: Walk) {
    let band = walk.band / LANE * SIDE;
    for top in (0..job.rows).step_by(band) {
        for left in blocks(0..job.columns, ACROSS * SIDE) {
            for row in blocks(top..job.rows.min(top + band), R::LANES * SIDE) {
                for across in 0..ACROSS {
                    // SAFETY: `blocks` keeps the whole tile inside the source.
                    unsafe { square::<R, SIDE>(&job, [row, left + across * SIDE]) };
                }
            }
        }
    }
}

/// Transposes one square for each lane. They lie below each other from `corner` on.
#[cfg_attr(optimized, inline(always))]
unsafe fn square<R: Register, const SIDE: usize>(job: &Job, corner: [usize; 2]) {
    let size = LANE / SIDE;
    // SAFETY: the caller has these rows and columns.
    unsafe {
        let (source, target) = job.locate(corner, size);
        let step = job.source_stride.wrapping_mul(SIDE);
        let mut lines = [R::load_apart(source, step); SIDE];
        for row in 1..SIDE {
            lines[row] = R::load_apart(source.add(row * job.source_stride), step);
        }
        // A round rotates the bits of each element's index by one, until row and column have
        // swapped.
        for _ in 0..SIDE.ilog2() {
            let before = lines;
            for pair in 0..SIDE / 2 {
                [lines[2 * pair], lines[2 * pair + 1]] =
                    before[pair].zip(before[pair + SIDE / 2], size);
            }
        }
        for column in 0..SIDE {
            lines[column].store(target.add(column * job.target_stride));
        }
    }
}

/// The byte lookups that transpose a packed matrix of `rows` rows, which fills `COUNT` lanes.
const fn lookups<const SIDE: usize, const COUNT: usize>(rows: usize) -> [[u8; LANE]; COUNT] {
    let (size, columns) = (LANE / SIDE, SIDE * COUNT / rows);
    let mut indices = [[0; LANE]; COUNT];
    let mut byte = 0;
    while byte < COUNT * LANE {
        let (column, row) = (byte / size / rows, byte / size % rows);
        indices[byte / LANE][byte % LANE] = ((row * columns + column) * size + byte % size) as u8;
        byte += 1;
    }
    indices
}

/// Needs at least `R::LANES * SIDE` packed rows of `CHANNELS` columns.
#[cfg_attr(optimized, inline(always))]
unsafe fn separate<R: Register, const SIDE: usize, const CHANNELS: usize>(job: Job) {
    let indices = const { &lookups::<SIDE, CHANNELS>(SIDE) };
    for pixel in blocks(0..job.rows, R::LANES * SIDE) {
        // SAFETY: `blocks` keeps these pixels inside the source, which has no gaps between them.
        unsafe {
            let (source, target) = job.locate([pixel, 0], LANE / SIDE);
            let mut pixels = [R::load_apart(source, CHANNELS * LANE); CHANNELS];
            for part in 1..CHANNELS {
                pixels[part] = R::load_apart(source.add(part * LANE), CHANNELS * LANE);
            }
            for plane in 0..CHANNELS {
                R::look_up(pixels, &indices[plane]).store(target.add(plane * job.target_stride));
            }
        }
    }
}

/// Needs `CHANNELS` rows of at least `R::LANES * SIDE` columns, and a packed target.
#[cfg_attr(optimized, inline(always))]
unsafe fn interleave<R: Register, const SIDE: usize, const CHANNELS: usize>(job: Job) {
    let indices = const { &lookups::<SIDE, CHANNELS>(CHANNELS) };
    for pixel in blocks(0..job.columns, R::LANES * SIDE) {
        // SAFETY: `blocks` keeps these pixels inside the target, which has no gaps between them.
        unsafe {
            let (source, target) = job.locate([0, pixel], LANE / SIDE);
            let mut planes = [R::load(source); CHANNELS];
            for plane in 1..CHANNELS {
                planes[plane] = R::load(source.add(plane * job.source_stride));
            }
            for part in 0..CHANNELS {
                R::look_up(planes, &indices[part])
                    .store_apart(target.add(part * LANE), CHANNELS * LANE);
            }
        }
    }
}

/// The starts of the blocks of `block` elements that cover `range`, of an axis that has at least
/// that many up to the range's end.
#[cfg_attr(optimized, inline(always))]
fn blocks(range: Range<usize>, block: usize) -> impl Iterator<Item = usize> {
    let last = range.end - block;
    (0..range.len().div_ceil(block)).map(move |index| last.min(range.start + index * block))
}
