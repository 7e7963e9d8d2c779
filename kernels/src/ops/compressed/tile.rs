//! Decodes a few vectors of columns, a step at a time, with the bits of the codecs.
//!
//! No integer is converted. A code that lies in a float's fraction, under the exponent at which its lowest
//! bit is worth 1, makes that float a power of two plus the code. All the exponent's bits are set once for
//! each half of a word, and one mask then picks both the code and its exponent.
//!
//! # Safety
//! The CPU must have the features of `V`, and the arguments must be as [`Decoder`](super::Decoder) asserts.

use core::ops::Range;

use super::{Coding, Compressed, Destination, Ribbons, Tile, VECTORS};
use crate::ops::codec::Levels;
use crate::simd::floats::Vector;
use crate::simd::schedule::{fresh, fresh_number, opaque, unroll};

/// The most codes in half a word.
const MOST_PLACES: usize = 4;

const EXPONENT: u32 = f32::INFINITY.to_bits();

/// What is added to the code at a place in half a word.
const fn base(bits: usize, place: usize) -> f32 {
    (1 << (23 - place * bits)) as f32
}

/// For each place, the bits of its code and of its [`base`].
const fn masks(bits: usize) -> [u32; MOST_PLACES] {
    let (mut masks, mut place) = ([0; MOST_PLACES], 0);
    while place < 16 / bits {
        masks[place] = base(bits, place).to_bits() | ((1 << bits) - 1) << (place * bits);
        place += 1;
    }
    masks
}

/// What a formula adds to the codes of one vector.
type Terms<V> = [V; MOST_PLACES];

/// How codes become weights. Its methods also take a vector's scale and its terms.
trait Formula<V: Vector>: Copy {
    /// The codes in half a word.
    const PLACES: usize;

    const MASKS: [u32; MOST_PLACES] = masks(16 / Self::PLACES);

    /// The scale and the terms to start with.
    #[cfg_attr(optimized, inline(always))]
    fn first(self, zero: V) -> (V, Terms<V>) {
        (zero, [zero; MOST_PLACES])
    }

    /// Changes them to those of the block whose scales and zero points start at `index`.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn enter(_matrix: &Compressed<'_>, _index: usize, _: (&mut V, &mut Terms<V>)) {}

    /// The low or the high halves of some words.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(words: *const u32, half: usize, exponent: u32) -> V::Bits {
        // SAFETY: passed on to the caller.
        unsafe { V::load_bits(words, -16 * half as i32, exponent) }
    }

    /// For what the mask of a place leaves of them.
    fn weights(codes: V, place: usize, _: (V, &Terms<V>)) -> V;
}

#[derive(Clone, Copy)]
struct Bf16;

impl<V: Vector> Formula<V> for Bf16 {
    const PLACES: usize = 1;
    const MASKS: [u32; MOST_PLACES] = [u32::MAX << 16; MOST_PLACES];

    #[cfg_attr(optimized, inline(always))]
    unsafe fn load(words: *const u32, half: usize, _: u32) -> V::Bits {
        // SAFETY: passed on to the caller.
        unsafe { V::load_bits(words, 16 - 16 * half as i32, 0) }
    }

    #[cfg_attr(optimized, inline(always))]
    fn weights(codes: V, _: usize, _: (V, &Terms<V>)) -> V {
        codes
    }
}

const UNIT: f32 = 1.0 / (1 << 24) as f32;
const THRICE: f32 = 0x01_0101 as f32 * UNIT;

/// In binary, `code / 255` is the byte over and over. Three of them are exact in f32, and the rest is
/// between half a unit in the last place and one. So the rounded quotient needs no division.
impl<V: Vector> Formula<V> for Levels {
    const PLACES: usize = 2;

    #[cfg_attr(optimized, inline(always))]
    fn first(self, zero: V) -> (V, Terms<V>) {
        let [low, high] =
            [zero.constant(-base(8, 0) * THRICE), zero.constant(-base(8, 1) * THRICE)];
        (zero.constant(self.span), [low, high, zero.constant(self.min), zero])
    }

    #[cfg_attr(optimized, inline(always))]
    fn weights(codes: V, place: usize, (span, terms): (V, &Terms<V>)) -> V {
        let cut = codes.mul_add(span.constant(THRICE), terms[place]);
        cut.mul_add(span.constant(UNIT), cut).mul(span).add(terms[2])
    }
}

/// Its terms are the zero point plus the [`base`] of each place.
#[derive(Clone, Copy)]
struct Scaled<const BITS: usize>;

impl<const BITS: usize> Scaled<BITS> {
    #[cfg_attr(optimized, inline(always))]
    fn set_terms<V: Vector>(terms: &mut Terms<V>, zero_point: V) {
        for place in 0..16 / BITS {
            terms[place] = zero_point.add(zero_point.constant(base(BITS, place)));
        }
    }
}

impl<V: Vector, const BITS: usize> Formula<V> for Scaled<BITS> {
    const PLACES: usize = 16 / BITS;

    #[cfg_attr(optimized, inline(always))]
    fn first(self, zero: V) -> (V, Terms<V>) {
        let mut terms = [zero; MOST_PLACES];
        Self::set_terms(&mut terms, zero.constant((1 << (BITS - 1)) as f32));
        (zero, terms)
    }

    #[cfg_attr(optimized, inline(always))]
    unsafe fn enter(
        matrix: &Compressed<'_>,
        index: usize,
        (scale, terms): (&mut V, &mut Terms<V>),
    ) {
        // SAFETY: passed on to the caller.
        unsafe {
            *scale = V::load(matrix.scales.as_ptr().add(index));
            if matrix.ribbons.coding.blocks().is_some_and(|blocks| blocks.has_zero_points) {
                Self::set_terms(terms, V::load_u8(matrix.zero_points.as_ptr().add(index)));
            }
        }
    }

    #[cfg_attr(optimized, inline(always))]
    fn weights(codes: V, place: usize, (scale, terms): (V, &Terms<V>)) -> V {
        codes.sub(terms[place]).mul(scale)
    }
}

/// What becomes of the weights.
trait Consumer<V: Vector> {
    /// Takes the next step of one vector.
    unsafe fn take(&mut self, vector: usize, weights: V);
}

/// Gives `consumer` some rows of words, in order.
#[cfg_attr(optimized, inline(always))]
unsafe fn walk<V: Vector, F: Formula<V>>(
    (matrix, formula): (&Compressed<'_>, F),
    (columns, rows): ([usize; VECTORS], Range<usize>),
    consumer: &mut impl Consumer<V>,
) {
    let ribbons = matrix.ribbons;
    let [all_rows, blocks, _] = ribbons.rows();
    let per_block =
        ribbons.coding.blocks().map_or(all_rows, |it| all_rows.min(it.len / (2 * F::PLACES)));
    let (mut row, mut block) = (rows.start, rows.start / per_block);
    let pitches = columns.map(|column| fresh_number(ribbons.around(column).len()));
    let mut words =
        columns.map(|it| matrix.words.as_ptr().wrapping_add(ribbons.index(all_rows, [row, it])));
    let first_scales = columns.map(|it| ribbons.index(blocks, [0, it]));
    // The next call usually takes the same steps of the next columns.
    let [next_words, next_scales] = [all_rows, blocks].map(|rows| rows * VECTORS * V::LANES);
    // SAFETY: the indices are those of rows that the arrays have, and the slack covers a vector.
    unsafe {
        let (scale, terms) = formula.first(V::splat(0.0));
        let (mut scales, mut terms) = ([scale; VECTORS], [terms; VECTORS]);
        while row < rows.end {
            unroll!(VECTOR in 0..VECTORS, at most 4 => {
                let index = fresh_number(first_scales[VECTOR]) + block * pitches[VECTOR];
                prefetch_ribbon::<V, _>(VECTOR, matrix.scales.as_ptr().wrapping_add(index + next_scales));
                F::enter(matrix, index, (&mut scales[VECTOR], &mut terms[VECTOR]));
            });
            block += 1;
            let end = rows.end.min(block * per_block);
            while row < end {
                unroll!(HALF in 0..2, at most 4 => {
                    // Sums, halves and scales fill the registers of AVX2, so constants are read where they are used.
                    let exponent = *fresh(&EXPONENT);
                    let mut halves = [F::load(fresh(words[0]), HALF, exponent); VECTORS];
                    for vector in 1..VECTORS {
                        halves[vector] = F::load(fresh(words[vector]), HALF, exponent);
                    }
                    unroll!(PLACE in 0..F::PLACES, at most 4 => {
                        let (mask, terms) = ((*fresh(&F::MASKS))[PLACE], &*fresh(&terms));
                        unroll!(VECTOR in 0..VECTORS, at most 4 => {
                            let codes = V::of_bits(halves[VECTOR], mask);
                            consumer.take(VECTOR, F::weights(codes, PLACE, (scales[VECTOR], &terms[VECTOR])));
                        });
                    });
                });
                unroll!(VECTOR in 0..VECTORS, at most 4 => {
                    prefetch_ribbon::<V, _>(VECTOR, words[VECTOR].wrapping_add(next_words));
                    words[VECTOR] = opaque(words[VECTOR].wrapping_add(pitches[VECTOR]));
                });
                row += 1;
            }
        }
    }
}

/// A row of a ribbon is one cache line, which several vectors may share.
#[cfg_attr(optimized, inline(always))]
fn prefetch_ribbon<V: Vector, T>(vector: usize, address: *const T) {
    if (vector * V::LANES).is_multiple_of(Ribbons::WIDTH) {
        V::prefetch(address.cast());
    }
}

#[cfg_attr(optimized, inline(always))]
unsafe fn walk_any<V: Vector>(
    matrix: &Compressed<'_>,
    part: ([usize; VECTORS], Range<usize>),
    consumer: &mut impl Consumer<V>,
) {
    // SAFETY: passed on to the caller.
    unsafe {
        match matrix.ribbons.coding {
            Coding::Bf16 => walk((matrix, Bf16), part, consumer),
            Coding::Range(levels) => walk((matrix, levels), part, consumer),
            Coding::Nibbles(_) => walk((matrix, Scaled::<4>), part, consumer),
            Coding::Bytes(_) => walk((matrix, Scaled::<8>), part, consumer),
        }
    }
}

struct Stores {
    targets: [*const f32; VECTORS],
    pitches: [usize; VECTORS],
}

impl<V: Vector> Consumer<V> for Stores {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn take(&mut self, vector: usize, weights: V) {
        // SAFETY: the target is writable, and has a vector for each step.
        unsafe { weights.store(self.targets[vector].cast_mut()) };
        self.targets[vector] = opaque(self.targets[vector].wrapping_add(self.pitches[vector]));
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn decode<V: Vector>(
    matrix: &Compressed<'_>,
    rows: Range<usize>,
    destinations: &[Destination; VECTORS],
    target: *mut f32,
) {
    let targets = destinations.map(|it| target.wrapping_add(it.offset).cast_const());
    let stores = &mut Stores { targets, pitches: destinations.map(|it| it.pitch) };
    // SAFETY: passed on to the caller.
    unsafe { walk_any::<V>(matrix, (destinations.map(|it| it.column), rows), stores) }
}

struct Products<V, const ROWS: usize> {
    inputs: *const f32,
    input_pitch: usize,
    /// Each row's input of this step.
    splats: [V; ROWS],
    sums: [[V; VECTORS]; ROWS],
}

impl<V: Vector, const ROWS: usize> Consumer<V> for Products<V, ROWS> {
    #[cfg_attr(optimized, inline(always))]
    unsafe fn take(&mut self, vector: usize, weights: V) {
        for row in 0..ROWS {
            if vector == 0 {
                // SAFETY: each row has inputs for whole words.
                self.splats[row] = unsafe { V::load_splat(self.inputs, row * self.input_pitch) };
            }
            self.sums[row][vector] = self.sums[row][vector].add_product(weights, self.splats[row]);
        }
        if vector == VECTORS - 1 {
            self.inputs = self.inputs.wrapping_add(1);
        }
    }
}

#[cfg_attr(optimized, inline(always))]
pub(crate) unsafe fn multiply<V: Vector, const ROWS: usize>(matrix: &Compressed<'_>, tile: &Tile) {
    let &Tile { columns, inputs, input_pitch, sums, sum_pitch } = tile;
    // SAFETY: passed on to the caller.
    unsafe {
        let splats = [V::splat(0.0); ROWS];
        let products =
            &mut Products { inputs, input_pitch, splats, sums: [[splats[0]; VECTORS]; ROWS] };
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                products.sums[row][vector] = V::load(sums[vector].add(row * sum_pitch));
            }
        }
        walk_any(matrix, (columns, 0..matrix.ribbons.rows()[0]), products);
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                products.sums[row][vector].store(sums[vector].add(row * sum_pitch));
            }
        }
    }
}
