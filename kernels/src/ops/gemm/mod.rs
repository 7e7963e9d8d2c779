//! Indirect GEMM: rows of a [`RowTable`] times packed weights.
//!
//! Vectors run across output columns, so each sum has one accumulator and keeps its order. A tile
//! needs at least latency x throughput accumulators to fill the FMA units (8 on Zen 3 and Neoverse
//! N1, 16 on Neoverse V1), plus a row of weights and one input. Tails stay that large: leftover
//! rows are spread over several tiles, and a leftover vector joins the last panel.

mod cost;
pub(crate) mod matrix;
#[allow(dead_code, reason = "only Arm has such tiles")]
pub(crate) mod octets;
mod panels;
pub(crate) mod row;
pub(crate) mod step;
pub(crate) mod tile;

use core::ptr;

pub use cost::Core;
pub use panels::{Panels, Segment};

use crate::math::curve::Curve;
use crate::ops::epilogue::{Epilogue, Sink};
use crate::ops::sizes::{LARGEST, Sizes};
use crate::simd::floats::Vector;
use crate::simd::format::Format;
use crate::view::{AnyMatrixMut, ElementType, RowTable, Storage};
use step::{Step, Sums};
use tile::Strip;

type Microkernel = unsafe fn(&Strip);

/// The most vectors across a tile.
const WIDEST: usize = 4;

/// `[v - 1][r - 1]` computes `r` rows of `v` vectors.
pub(crate) type AllTiles = [[Microkernel; LARGEST]; WIDEST];

/// The tiles that a back end has registers for.
#[derive(Clone, Copy)]
pub(crate) struct TileSizes {
    /// The rows in the tallest tile of one vector, of two, and so on. Every lower tile exists too.
    pub(crate) rows: &'static [usize],
    /// The vectors in the tile that runs fastest.
    pub(crate) usual_vectors: usize,
}

impl TileSizes {
    /// Whether this is the tallest tile of its width, which does most of the work.
    pub(crate) const fn is_main(&self, rows: usize, vectors: usize) -> bool {
        vectors <= self.rows.len() && rows == self.rows[vectors - 1]
    }
}

/// The GEMM kernels of one back end.
#[derive(Debug)]
pub struct Gemm {
    lanes: usize,
    usual_vectors: usize,
    /// The size of one lane's weights: 4, or 2 for f16.
    weight_bytes: usize,
    /// The words of input in a row of a panel.
    step_words: usize,
    /// Whether an odd row takes as long as two.
    pairs_rows: bool,
    /// What the epilogue stores.
    results: Storage,
    /// Whether it can store f16 too.
    stores_halves: bool,
    fuses_hard_swish: bool,
    /// By rows, for each width from one vector to `widest`.
    tiles: [Sizes<Microkernel>; WIDEST],
    widest: usize,
    /// Computes one row of [`row::PANELS`] ordinary panels.
    row: Option<Microkernel>,
    /// Computes whole products, instead of any tiles.
    matrix: Option<unsafe fn(matrix::Job<'_, '_>)>,
    /// Other kernels for the same operands.
    narrow: Option<&'static Self>,
    matrix_unit: Option<&'static Self>,
    /// Present if these are not exact for a weight of -128.
    for_any_weight: Option<&'static Self>,
}

/// GEMM kernels whose 32-bit words hold several small integers, and whose sums wrap around in i32.
/// Their epilogue gives bytes.
#[derive(Debug)]
#[non_exhaustive]
pub struct IntegerGemm {
    /// What a word holds.
    pub operands: Operands,
    /// How many times as fast as the table's pairs they multiply.
    pub speed: usize,
    /// The kernels.
    pub gemm: Gemm,
}

/// The consecutive channels in a word of input, and their weights in a word of a panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// Two `i16`.
    Pairs,
    /// Two `i16`, and two `i8` weights.
    BytePairs,
    /// Two `i16`, but a vector of weights has its lanes' first halves and then their second halves.
    SplitPairs,
    /// Four `u8`, and four `i8` weights.
    UnsignedQuads,
    /// Four `i8`.
    SignedQuads,
    /// Four `u8`, off each of which the kernels take 128 whenever they load it.
    FlippedQuads,
    /// As [`Self::UnsignedQuads`], but a panel has two words of each column side by side.
    UnsignedOctets,
    /// The same for [`Self::SignedQuads`].
    SignedOctets,
}

impl Operands {
    /// The channels in a word of input.
    pub fn per_word(self) -> usize {
        match self {
            Self::Pairs | Self::BytePairs | Self::SplitPairs => 2,
            _ => 4,
        }
    }

    /// The channels in a row of a panel. Every line of a table must have a multiple of them.
    pub fn per_step(self) -> usize {
        match self {
            Self::UnsignedOctets | Self::SignedOctets => octets::WORDS * self.per_word(),
            _ => self.per_word(),
        }
    }

    /// If inputs are bytes, what is taken off each `u8` to make one.
    pub fn byte_offset(self) -> Option<u8> {
        match self {
            Self::Pairs | Self::BytePairs | Self::SplitPairs => None,
            Self::UnsignedQuads | Self::FlippedQuads | Self::UnsignedOctets => Some(0),
            Self::SignedQuads | Self::SignedOctets => Some(128),
        }
    }
}

/// A block of a product: some rows, some columns, and a pass of the sum.
///
/// Inputs, biases and sums are typed as f32, whatever the kernels take their bits for.
#[derive(Debug)]
pub struct Product<'a> {
    /// The left matrix: an entry for each output row, and a line for each run of the sum.
    pub inputs: &'a RowTable<'a, f32>,
    /// Added to every pointer of `inputs`, to reach another group's channels.
    pub input_offset: usize,
    /// Inputs that lie in here are zeros, and may be skipped.
    pub zeros: &'a [f32],
    /// How `weights` are packed.
    pub panels: Panels,
    /// The whole right matrix, packed. It starts at a multiple of 4 bytes, or of 2 for f16.
    pub weights: &'a [u8],
    /// The biases, packed as [`Panels::of_biases`] says.
    pub biases: &'a [f32],
    /// Whether each panel fetches the next one's weights, a little with every tile.
    pub prefetch: bool,
    /// The bytes by which tiles fetch their inputs ahead, if the rows follow each other.
    pub lookahead: usize,
    /// The row of the right matrix that meets the first of the inputs.
    pub first_step: usize,
    /// Whether the sums resume from `output`, instead of starting from the biases.
    pub resumes: bool,
    /// The column of the right matrix that gives the first of `output`.
    pub first_column: usize,
    /// Receives the results, or partial sums if steps remain. Only 32-bit elements can hold those.
    pub output: AnyMatrixMut<'a>,
    /// Applied if no steps remain. Without one, the sums are stored as they are.
    pub epilogue: Option<Epilogue<'a>>,
    /// As many words as [`Gemm::room`] says. They are read fastest if they start a cache line.
    pub room: &'a mut [f32],
}

impl Gemm {
    /// Keeps the tiles that `sizes` names. They have vectors of `lanes`, read a `W` for each lane,
    /// and finish their sums as `F`.
    pub(crate) const fn new<W, F: Format>(
        lanes: usize,
        all: AllTiles,
        sizes: TileSizes,
        row: Option<Microkernel>,
    ) -> Self {
        let TileSizes { rows, usual_vectors } = sizes;
        let (mut tiles, mut widest) = ([Sizes::NONE; WIDEST], 0);
        while widest < rows.len() {
            tiles[widest] = Sizes::new(all[widest], 1..=rows[widest]);
            widest += 1;
        }
        let (weight_bytes, results) = (size_of::<W>(), F::STORAGE);
        Self {
            lanes,
            usual_vectors,
            weight_bytes,
            step_words: 1,
            pairs_rows: false,
            results,
            stores_halves: false,
            fuses_hard_swish: false,
            tiles,
            widest,
            row,
            matrix: None,
            narrow: None,
            matrix_unit: None,
            for_any_weight: None,
        }
    }

    /// The same for a step. `row` is kept where it pays: with panels too narrow for one of them to
    /// take weights as fast as L2 gives them.
    pub(crate) const fn of_step<V: Vector, S: Step<V>>(
        all: AllTiles,
        sizes: TileSizes,
        row: Option<Microkernel>,
    ) -> Self {
        let row = if V::STAYS_SMALL || V::LANES * sizes.usual_vectors >= 64 { None } else { row };
        Self {
            stores_halves: S::Sums::STORES_HALVES,
            fuses_hard_swish: V::FUSES_HARD_SWISH && !S::Sums::ARE_INTEGERS,
            ..Self::new::<S::Weight, <S::Sums as Sums<V>>::Result>(V::LANES, all, sizes, row)
        }
    }

    /// The form of these kernels that is exact for these packed weights.
    pub fn for_weights(&self, weights: &[u8]) -> &Self {
        self.for_any_weight.filter(|_| weights.contains(&i8::MIN.cast_unsigned())).unwrap_or(self)
    }

    /// The words of input in a row of a panel.
    pub fn step_words(&self) -> usize {
        self.step_words
    }

    /// The lanes in a vector.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// Whether their epilogue gives such elements, for a matrix this wide. Part of a vector is only
    /// stored as words, since anything else would take the tile's registers.
    #[inline]
    pub fn finishes_as(&self, element: ElementType, columns: usize) -> bool {
        let storage = element.storage();
        (storage == self.results || storage == Storage::Halves && self.stores_halves)
            && (storage == Storage::Words || columns >= self.lanes)
    }

    /// Whether their epilogue can have this curve.
    #[inline]
    pub fn takes_curve(&self, curve: Curve) -> bool {
        self.is_matrix_unit() || self.fuses_hard_swish && curve == Curve::HardSwish
    }

    /// The panels that these kernels need for a weight matrix of the given size.
    pub fn panels(&self, depth: usize, columns: usize) -> Panels {
        Panels::new(depth, columns, self.lanes, self.usual_vectors, self.widest)
    }

    /// The rows and columns of the tallest tile of each width.
    pub fn main_tiles(&self) -> impl Iterator<Item = [usize; 2]> {
        (1..=self.widest).map(|vectors| [self.tallest(vectors), vectors * self.lanes])
    }

    /// The rows and columns of the tile that does most of the work on a matrix this wide.
    pub fn main_tile(&self, columns: usize) -> [usize; 2] {
        let vectors = self.panels(0, columns).starting_at(0).vectors;
        [self.tallest(vectors), vectors * self.lanes]
    }

    fn tallest(&self, vectors: usize) -> usize {
        if self.is_matrix_unit() { matrix::ROWS } else { self.tiles[vectors - 1].most }
    }

    /// Computes a block, panel by panel.
    pub fn run(&self, mut product: Product<'_>) {
        let Product { inputs, panels, weights, biases, first_step, resumes, .. } = product;
        let (rows, steps) = (product.output.rows(), inputs.total_width());
        let end_column = product.first_column.saturating_add(product.output.columns());
        assert!(rows > 0 && rows == inputs.entries() && product.input_offset <= inputs.slack());
        assert!(
            panels.lanes == self.lanes && panels.of_biases().packed_len() == Some(biases.len())
        );
        assert!(
            panels.packed_len().and_then(|len| len.checked_mul(self.weight_bytes))
                == Some(weights.len())
        );
        assert!(weights.as_ptr().addr() & (self.weight_bytes - 1) == 0);
        assert!(first_step.saturating_add(steps) <= panels.depth && end_column <= panels.columns);
        assert!(panels.granule() == self.usual_vectors * self.lanes);
        assert!(product.first_column.is_multiple_of(panels.granule()));

        let element = product.output.element();
        assert!(!resumes || element.storage() == Storage::Words);

        let is_last = first_step + steps == panels.depth;
        let epilogue = product.epilogue.filter(|_| is_last);
        assert!(epilogue.is_none() || self.finishes_as(element, panels.columns));
        assert!(epilogue.and_then(|it| it.curve).is_none_or(|it| self.takes_curve(it.curve)));
        let storage = if epilogue.is_some() { element.storage() } else { Storage::Words };
        let sink =
            Sink::new(storage, product.output.reborrow(), epilogue.unwrap_or(Epilogue::NONE));
        if let Some(kernel) = self.matrix {
            let (columns, finishes) = (product.first_column..end_column, epilogue.is_some());
            assert!(steps > 0);
            // SAFETY: owning `self` proves the CPU's features, and all else was checked above.
            return unsafe {
                kernel(matrix::Job { product: &mut product, sink, columns, finishes })
            };
        }
        let address = |column: usize, step: usize, width: usize| {
            weights
                .as_ptr()
                .wrapping_add((column * panels.depth + step * width) * self.weight_bytes)
        };
        let mut strip = Strip {
            tiles: 0,
            pointers: ptr::null(),
            widths: inputs.widths(),
            lines: inputs.lines(),
            pitch: inputs.pitch(),
            is_shifted: inputs.is_shifted() && steps > 0,
            lookahead: product.lookahead,
            input_offset: product.input_offset,
            zeros: [product.zeros.as_ptr().addr(), size_of_val(product.zeros)],
            depth: panels.depth,
            bias: ptr::null(),
            weights: ptr::null(),
            upcoming: ptr::null(),
            upcoming_step: 0,
            columns: 0,
            first_column: 0,
            sink,
            finishes: epilogue.is_some(),
            has_halves: storage == Storage::Halves,
        };
        let mut column = product.first_column;
        if let Some(kernel) = self.row.filter(|_| rows == 1 && !resumes && steps == panels.depth) {
            let (width, span) = (panels.granule(), row::PANELS * panels.granule());
            let is_ordinary = |column: usize| panels.starting_at(column).columns.len() == width;
            while column + span <= end_column && is_ordinary(column + span - width) {
                (strip.first_column, strip.bias) =
                    (column - product.first_column, biases[column..].as_ptr());
                (strip.pointers, strip.weights) = (inputs.pointers(), address(column, 0, width));
                // SAFETY: as below. Only the last panels differ, so those before an ordinary one are too.
                unsafe { kernel(&strip) };
                column += span;
            }
        }
        while column < end_column {
            // What follows from a panel's width is worked out once for all that have it.
            let mut panel = panels.starting_at(column);
            let (vectors, width) = (panel.vectors, panel.vectors * self.lanes);
            let kernels = &self.tiles[vectors - 1];
            let (tiles, heights) =
                (kernels.tiles_for(rows), kernels.cover_rows(rows, self.pairs_rows));
            if product.prefetch {
                strip.upcoming_step = (4 * width * self.weight_bytes).div_ceil(tiles);
            }
            while panel.vectors == vectors {
                assert!(panel.columns.end <= end_column, "a block ends inside a panel");
                (strip.first_column, strip.columns) =
                    (column - product.first_column, panel.columns.len());
                (strip.pointers, strip.weights) =
                    (inputs.pointers(), address(column, first_step, width));
                strip.bias = if resumes { ptr::null() } else { biases[column..].as_ptr() };
                strip.upcoming = match (panel.columns.end < end_column, is_last) {
                    (true, _) => address(panel.columns.end, first_step, width),
                    (false, false) => address(product.first_column, first_step + steps, width),
                    (false, true) => address(column + width, 0, width),
                };
                (strip.sink.output, strip.sink.residual) = (sink.output, sink.residual);
                for (count, height) in heights.clone() {
                    strip.tiles = count;
                    // SAFETY: owning `self` proves the CPU's features. The assertions above keep the
                    // strip inside the table, the panel and the output, and the heights add up to
                    // `rows`.
                    unsafe { kernels.get(height)(&strip) };
                    strip.pointers = strip.pointers.wrapping_add(count * height);
                    strip.upcoming =
                        strip.upcoming.wrapping_add(count * (steps / 4) * strip.upcoming_step);
                    strip.sink = strip.sink.skip(count * height);
                }
                column = panel.columns.end;
                if column == end_column {
                    break;
                }
                panel = panels.starting_at(column);
            }
        }
    }
}
