//! The operations on `f32` lanes that the generic kernels are written in.

use core::ptr;

use bytemuck::cast;

use super::elementary::Elementary;
use super::schedule::{opaque, unroll};

/// The most lanes that any [`Vector`] has.
pub(crate) const MOST_LANES: usize = 16;

/// From here to 2^24 the f32 are the integers, with the offset in their low bits.
pub(crate) const INTEGER_BASE: f32 = (1 << 23) as f32;

/// Adding this rounds to an integer, and leaves its two's complement in the low bits.
pub(crate) const ROUNDER: f32 = (3 << 22) as f32;

/// A register of `f32` lanes.
///
/// Only the `unsafe` functions make a vector from nothing, and all of them require a CPU that has
/// the type's instructions. Owning a vector therefore proves that its safe methods can run.
///
/// Every implementation gives the same bits in each lane, NaN payloads aside, and inlines every
/// method in an optimized build, so that it compiles with the features of the entry point.
pub(crate) trait Vector: Elementary {
    const LANES: usize;

    /// The fewest sums in a GEMM tile that is worth a second, leaner loop.
    const LARGE_TILE: usize = usize::MAX;

    /// Whether a fused multiply-add takes many instructions.
    const HAS_SOFT_FMA: bool = false;

    /// Whether its kernels do without unrolled and specialized loops. Those gain little where the
    /// arithmetic is in software, or takes a lane at a time.
    const STAYS_SMALL: bool = false;

    /// Whether a GEMM tile takes four steps in each turn of its loop.
    const UNROLLS_SUMS: bool = true;

    /// Whether [`Self::add_product_at`] is one instruction.
    const FOLDS_BROADCASTS: bool = false;

    /// Whether its float tiles have the registers left to apply hard swish.
    const FUSES_HARD_SWISH: bool = false;

    /// Whether copies, clamps and multiply-adds all share their pipes, and loads do not. A tile then
    /// loads its biases for each row, and its epilogue leaves out what would change nothing.
    /// [`Self::at_least`] must then put -0 below +0.
    const SHARES_PIPES: bool = false;

    /// Four consecutive scalars, held in whatever way makes [`Self::splat_lane`] cheapest.
    type Quad: Copy;

    /// A word for each lane, which need not be a float.
    type Bits: Copy;

    unsafe fn splat(value: f32) -> Self;

    /// Reads `LANES` values, which need no alignment beyond their own.
    unsafe fn load(source: *const f32) -> Self;

    /// Writes `LANES` values.
    unsafe fn store(self, target: *mut f32);

    /// Reads `count <= LANES` values and touches no others. The other lanes are zero.
    unsafe fn load_first(source: *const f32, count: usize) -> Self;

    /// Writes `count <= LANES` values and touches no others.
    unsafe fn store_first(self, target: *mut f32, count: usize);

    /// Reads and widens `LANES` f16.
    unsafe fn load_f16(source: *const u16) -> Self;

    /// Rounds to nearest even and writes `LANES` f16. A zero is written as `+0`.
    unsafe fn store_f16(self, target: *mut u16);

    /// Reads `LANES` integers and rounds them to nearest even.
    unsafe fn load_i32(source: *const i32) -> Self;

    /// Reads `LANES` words as `word << shift | set`. A negative shift goes to the right. The words must stay
    /// readable while the result is in use.
    unsafe fn load_bits(source: *const u32, shift: i32, set: u32) -> Self::Bits;

    /// The floats that have just some of those bits.
    unsafe fn of_bits(bits: Self::Bits, keep: u32) -> Self;

    /// Reads `LANES` bytes as `INTEGER_BASE + (byte ^ flip)`, which takes no conversion.
    unsafe fn load_above_base(source: *const u8, flip: u8) -> Self;

    /// Reads and converts `LANES` unsigned bytes.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_u8(source: *const u8) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::load_above_base(source, 0).add(Self::splat(-INTEGER_BASE)) }
    }

    /// Rounds lanes in `-255..=255` to nearest even, adds `offset`, and writes the low bytes.
    unsafe fn store_rounded(self, target: *mut u8, offset: u8);

    /// Clamps four vectors and writes them as [`Self::store_rounded`] does. None may hold a NaN.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_four_rounded(values: [Self; 4], targets: [*mut u8; 4], range: &ByteRange) {
        for i in 0..4 {
            let [low, high] =
                [values[i].constant(range.clamp[0]), values[i].constant(range.clamp[1])];
            // SAFETY: passed on to the caller.
            unsafe {
                values[i].at_least(low).at_most(high).store_rounded(targets[i], range.offset)
            };
        }
    }

    /// The same for a tile, whose rows lie `stride` bytes apart. `columns` says where each of a
    /// row's vectors goes.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn store_tile_rounded<const ROWS: usize, const VECTORS: usize>(
        tile: [[Self; VECTORS]; ROWS],
        (first_row, stride): (*mut u8, usize),
        columns: [usize; VECTORS],
        range: &ByteRange,
    ) {
        let [low, high] =
            [tile[0][0].constant(range.clamp[0]), tile[0][0].constant(range.clamp[1])];
        let (mut values, mut targets) = ([low; 4], [ptr::null_mut(); 4]);
        let mut row = first_row.cast_const();
        unroll!(R in 0..ROWS, at most 8 => {
            unroll!(VECTOR in 0..VECTORS, at most 4 => {
                let (index, value) = (R * VECTORS + VECTOR, tile[R][VECTOR]);
                // SAFETY: passed on to the caller.
                unsafe {
                    let target = row.add(columns[VECTOR]).cast_mut();
                    // Packing four vectors at a time halves the work.
                    if index >= ROWS * VECTORS / 4 * 4 {
                        value.at_least(low).at_most(high).store_rounded(target, range.offset);
                    } else {
                        (values[index % 4], targets[index % 4]) = (value, target);
                        if const { (R * VECTORS + VECTOR) % 4 == 3 } {
                            Self::store_four_rounded(values, targets, range);
                        }
                    }
                }
            });
            row = opaque(row.wrapping_add(stride));
        });
    }

    /// The four values from `index` on, which must stay readable while the result is in use.
    unsafe fn load_quad(source: *const f32, index: usize) -> Self::Quad;

    /// The same for one value, which is in lane 0. As given here, it suits a `Quad` that only points.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_lone(source: *const f32, index: usize) -> Self::Quad {
        // SAFETY: such a quad reads no lane until it is asked for it.
        unsafe { Self::load_quad(source, index) }
    }

    /// Value `LANE` of `quad` in every lane.
    unsafe fn splat_lane<const LANE: i32>(quad: Self::Quad) -> Self;

    /// The value at `index` of `source` in every lane.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load_splat(source: *const f32, index: usize) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::splat(*source.add(index)) }
    }

    /// `self + factors *` the value at `INDEX` of `source`.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn add_product_at<const INDEX: usize>(self, factors: Self, source: *const f32) -> Self {
        // SAFETY: passed on to the caller.
        self.add_product(factors, unsafe { Self::load_splat(source, INDEX) })
    }

    /// `self + a * b`, rounded once.
    fn add_product(self, a: Self, b: Self) -> Self;

    fn add(self, other: Self) -> Self;

    fn sub(self, other: Self) -> Self;

    fn mul(self, other: Self) -> Self;

    fn div(self, divisor: Self) -> Self;

    /// `self < low ? low : self`, so a NaN stays. The sign of a zero result is unspecified.
    fn at_least(self, low: Self) -> Self;

    /// `self > high ? high : self`, likewise.
    fn at_most(self, high: Self) -> Self;

    /// The larger value, or NaN if either is one. The sign of a zero result is unspecified.
    fn maximum(self, other: Self) -> Self;

    /// Each lane's bits, shifted left by 23.
    fn low_bits_as_exponent(self) -> Self;

    /// `value` in every lane.
    #[cfg_attr(optimized, inline(always))]
    fn constant(self, value: f32) -> Self {
        // SAFETY: `self` proves the CPU's features.
        unsafe { Self::splat(value) }
    }

    /// `self + other * factor`, rounded once.
    #[cfg_attr(optimized, inline(always))]
    fn add_multiple(self, other: Self, factor: f32) -> Self {
        self.add_product(other, self.constant(factor))
    }

    /// `self`, computed before any later load. Without such fences LLVM starts all the loads of a
    /// large tile at once, and spills. A type whose arithmetic is in assembly needs none.
    #[cfg_attr(optimized, inline(always))]
    fn fence(self) -> Self {
        self
    }

    /// Asks for the cache line at `address`, which need not be valid. It must be harmless on every
    /// CPU of the architecture, as must the next method.
    #[cfg_attr(optimized, inline(always))]
    fn prefetch(_address: *const u8) {}

    /// Called when a loop that runs only a few times goes round, for a CPU that needs help there.
    #[cfg_attr(optimized, inline(always))]
    fn repeat_short_loop() {}
}

/// Implements the safe methods of a wrapper around one register, as `name(operands) = intrinsics;`.
/// A shift is `name<COUNT>(operand)`.
macro_rules! lanewise {
    ($($name:ident $(<$count:ident>)? ($this:ident $(, $other:ident)*) = $body:expr;)+) => {$(
        #[cfg_attr(optimized, inline(always))]
        #[allow(unused_unsafe, reason = "some architectures' intrinsics are safe")]
        fn $name $(<const $count: i32>)? (mut self $(, $other: Self)*) -> Self {
            let ($this, $($other,)*) = (self.0, $($other.0,)*);
            // SAFETY: `self` proves the CPU's features, and the intrinsics touch no memory.
            self.0 = unsafe { $body };
            self
        }
    )+};
}

pub(crate) use lanewise;

/// Where rounded sums land among bytes.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "each architecture reads some of them")]
pub(crate) struct ByteRange {
    /// The lowest and the highest result, less `offset`.
    pub(crate) clamp: [f32; 2],
    pub(crate) offset: u8,
    /// The lowest result as two `i16`, and with `offset` as four bytes, ready to be broadcast.
    pub(crate) lowest: [i32; 2],
    /// The levels above the lowest.
    pub(crate) span: u8,
    /// Whether [`ROUNDER`] should be used. Every sum must then round to an `i16`.
    pub(crate) rounds_by_addition: bool,
}

impl ByteRange {
    #[inline]
    pub(crate) fn new(clamp: [f32; 2], offset: u8, rounds_by_addition: bool) -> Self {
        let [low, high] = clamp.map(|bound| bound as i16);
        let lowest = [cast([low; 2]), cast([(low as u8).wrapping_add(offset); 4])];
        Self { clamp, offset, lowest, span: high.wrapping_sub(low) as u8, rounds_by_addition }
    }
}

/// Whether a kernel works on whole vectors or on their first lanes only.
#[derive(Clone, Copy)]
pub(crate) enum Lanes {
    All,
    First(usize),
}

impl Lanes {
    /// As many of `count` values as a vector holds.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) fn at_most<V: Vector>(count: usize) -> Self {
        if count < V::LANES { Self::First(count) } else { Self::All }
    }

    /// Where a whole vector that starts with the lanes at `source` can be read: there, or in
    /// `spare`.
    ///
    /// # Safety
    /// `source` must have those lanes.
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn padded<T>(
        self,
        source: *const T,
        spare: &mut [T; MOST_LANES],
    ) -> *const T {
        let Self::First(count) = self else { return source };
        // SAFETY: the caller vouches for the elements, and a vector fits in `spare`.
        unsafe { source.copy_to_nonoverlapping(spare.as_mut_ptr(), count) };
        spare.as_ptr()
    }

    /// # Safety
    /// As for [`Vector::load`] or [`Vector::load_first`].
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn load<V: Vector>(self, source: *const f32) -> V {
        // SAFETY: passed on to the caller.
        unsafe {
            match self {
                Self::All => V::load(source),
                Self::First(count) => V::load_first(source, count),
            }
        }
    }

    /// # Safety
    /// As for [`Vector::store`] or [`Vector::store_first`].
    #[cfg_attr(optimized, inline(always))]
    pub(crate) unsafe fn store<V: Vector>(self, vector: V, target: *mut f32) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self {
                Self::All => vector.store(target),
                Self::First(count) => vector.store_first(target, count),
            }
        }
    }
}
