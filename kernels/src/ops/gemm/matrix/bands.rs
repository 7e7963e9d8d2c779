//! Cuts a table's rows into bands, and its steps into chunks.
//!
//! A tile is loaded from evenly spaced rows. A band that has those is read where it lies, and any
//! other is gathered.

use core::ops::Range;
use core::ptr;

use super::sums::GROUP;
use super::{PAIR, SIDE};
use crate::simd::floats::Vector;
use crate::view::RowTable;

/// Gathering a piece of a row takes as long as multiplying it with this many vectors of columns.
const GATHER_COST: usize = 2;

/// The chunks that a walk along the table's own lines may have beyond the fewest.
const SPARE_CHUNKS: usize = 16;

/// How all the bands of a product go through its sum.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    /// The rows in a band.
    pub(super) height: usize,
    /// The steps in a chunk. If they do not divide the sum, the last chunk steps back to end with
    /// it, and starts with zeros.
    pub(super) chunk: usize,
    pub(super) steps: usize,
    pub(super) lines: usize,
    pub(super) chunks_per_line: usize,
    /// The rows of earlier sums to finish beside each chunk.
    pub(super) rows_per_chunk: usize,
    /// Whether the lines are the table's own, so that a band can be read in place.
    follows_table: bool,
}

impl Walk {
    pub(super) fn most_chunks(steps: usize) -> usize {
        steps.div_ceil(SIDE) + SPARE_CHUNKS
    }

    /// The faster of two walks, for so many vectors of columns: along the table's lines, in bands
    /// that fit its evenly spaced runs, or in full tiles that are all gathered.
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn new(table: &RowTable<'_, f32>, vectors: usize) -> Self {
        let (steps, lines, width) = (table.total_width(), table.lines(), table.least_width());
        let walk = |run: usize, chunk: usize, lines: usize, follows_table| {
            let chunks = steps.div_ceil(chunk);
            Self {
                height: run.div_ceil(run.div_ceil(SIDE)),
                chunk,
                steps,
                lines,
                chunks_per_line: chunks / lines,
                rows_per_chunk: (PAIR * SIDE).div_ceil(chunks).next_multiple_of(GROUP),
                follows_table,
            }
        };
        let gathered = walk(table.entries(), steps.min(SIDE), 1, false);
        // The first run may be the end of a longer one.
        let first = even_rows(table, 0);
        let run = first.max(even_rows(table, first));
        let chunk = (1..=SIDE.min(width)).rfind(|&chunk| width.is_multiple_of(chunk));
        let Some(chunk) = chunk.filter(|_| lines * width == steps) else { return gathered };
        let in_place = walk(run, chunk, lines, true);

        let (chunks, fewest) = (steps / chunk, gathered.chunks_per_line);
        let bands = table.entries().div_ceil(run) * run.div_ceil(SIDE);
        let gathering = GATHER_COST * lines * width.div_ceil(SIDE);
        let is_faster = bands * chunks * vectors
            <= table.entries().div_ceil(SIDE) * (fewest * vectors + gathering);
        if is_faster && chunks <= Self::most_chunks(steps) { in_place } else { gathered }
    }
}

/// How many rows from `first` on are evenly spaced, and alike in every line.
#[cfg_attr(optimized, inline(always))]
fn even_rows(table: &RowTable<'_, f32>, first: usize) -> usize {
    let mut rows = table.entries() - first;
    let &[start, second, ..] = &table.addresses(0)[first..] else { return rows };
    let stride = second.wrapping_sub(start);
    for line in 0..if table.is_shifted() { 1 } else { table.lines() } {
        let entries = &table.addresses(line)[first..][..rows];
        let fault = |before: usize, after: usize| after.wrapping_sub(before) ^ stride;
        let blocks = entries.as_chunks::<8>().0.iter().zip(entries[1..].as_chunks::<8>().0);
        let is_even = |(before, after): &(&[usize; 8], &[usize; 8])| {
            (0..8).fold(0, |faults, i| faults | fault(before[i], after[i])) == 0
        };
        let even = 8 * blocks.take_while(is_even).count();
        let rest = entries[even..].windows(2).take_while(|pair| fault(pair[0], pair[1]) == 0);
        rows = 1 + even + rest.count();
    }
    rows
}

/// Rows that share tiles.
#[derive(Clone, Copy)]
pub(super) struct Band {
    /// Its first entry in the table's first line, or null if it was gathered.
    entries: *const *const f32,
    /// Its first chunk, if it was.
    gathered: *const f32,
    /// From one line to the next, in either.
    line_step: usize,
    /// Added to the table's pointers.
    offset: usize,
    /// In bytes.
    pub(super) row_stride: usize,
    pub(super) chunk_step: usize,
    /// Its first new row in the product, and how many it has.
    pub(super) first: usize,
    pub(super) rows: usize,
    /// The rows before those, which an earlier band has too.
    pub(super) repeats: usize,
}

impl Band {
    pub(super) const NONE: Self = Self {
        entries: ptr::null(),
        gathered: ptr::null(),
        line_step: 0,
        offset: 0,
        row_stride: SIDE * size_of::<f32>(),
        chunk_step: SIDE * SIDE,
        first: 0,
        rows: 0,
        repeats: 0,
    };

    /// The first chunk of a line.
    ///
    /// # Safety
    /// Its walk must have that line.
    #[cfg_attr(optimized, inline(always))]
    pub(super) unsafe fn line(&self, line: usize) -> *const f32 {
        match self.entries.is_null() {
            true => self.gathered.wrapping_add(line * self.line_step),
            // SAFETY: such a walk's lines are the table's.
            false => unsafe { (*self.entries.add(line * self.line_step)).add(self.offset) },
        }
    }
}

/// The bands of a table, in order.
pub(super) struct Bands<'a> {
    table: &'a RowTable<'a, f32>,
    offset: usize,
    walk: Walk,
    /// The first row that no band has had.
    next: usize,
    /// The last evenly spaced rows that were found.
    run: Range<usize>,
}

impl<'a> Bands<'a> {
    /// `offset` is added to each pointer of the table, whose slack it must not pass.
    #[cfg_attr(optimized, inline(always))]
    pub(super) fn new((table, offset): (&'a RowTable<'a, f32>, usize), walk: Walk) -> Self {
        Self { table, offset, walk, next: 0, run: 0..0 }
    }

    /// Fills `bands` as far as rows remain, and says how far.
    ///
    /// # Safety
    /// The CPU must have `V`'s features.
    #[cfg_attr(optimized, inline(always))]
    pub(super) unsafe fn next_sweep<V: Vector>(
        &mut self,
        bands: &mut [Band],
        room: &mut [f32],
    ) -> usize {
        let (table, walk, mut count) = (self.table, self.walk, 0);
        let line_step = walk.chunks_per_line * SIDE * SIDE;
        let room = room[..bands.len() * walk.lines * line_step].as_mut_ptr();
        while count < bands.len() && self.next < table.entries() {
            let first = self.next;
            if walk.follows_table && first >= self.run.end {
                self.run = first..first + even_rows(table, first);
            }
            bands[count] = if self.run.len() >= walk.height && first < self.run.end {
                // The last band of a run steps back to end with it.
                let start = first.min(self.run.end - walk.height);
                let entries = &table.addresses(0)[start..][..walk.height];
                Band {
                    entries: table.pointers().wrapping_add(start),
                    line_step: table.pitch(),
                    offset: self.offset,
                    row_stride: entries.get(1).map_or(0, |second| second.wrapping_sub(entries[0])),
                    chunk_step: walk.chunk,
                    first,
                    rows: start + walk.height - first,
                    repeats: first - start,
                    ..Band::NONE
                }
            } else {
                let rows = walk.height.min(table.entries() - first);
                let gathered = room.wrapping_add(count * walk.lines * line_step);
                // SAFETY: the caller vouches for the CPU, and the room has this band's tiles.
                unsafe { self.gather::<V>(first..first + rows, gathered) };
                Band { gathered, line_step, first, rows, ..Band::NONE }
            };
            (self.next, count) = (first + bands[count].rows, count + 1);
        }
        count
    }

    /// Copies some rows into a tile for each chunk.
    #[cfg_attr(optimized, inline(always))]
    unsafe fn gather<V: Vector>(&self, rows: Range<usize>, mut tile: *mut f32) {
        let Self { table, walk: Walk { chunk, steps, .. }, .. } = *self;
        let (mut filled, mut left) = (0, steps);
        // SAFETY: each entry of the table has its line's width, and a tile has room for a chunk.
        unsafe {
            for slot in (0..table.lines()).map(|line| line * table.pitch()) {
                let entries = table.pointers().add(slot + rows.start);
                let (mut step, end) = (self.offset, self.offset + *table.widths().add(slot));
                while step < end {
                    if filled == 0 && left < chunk {
                        for row in 0..rows.len() {
                            V::splat(0.0).store(tile.add(row * SIDE));
                        }
                        filled = chunk - left;
                    }
                    let count = (end - step).min(chunk - filled);
                    for row in 0..rows.len() {
                        V::load_first((*entries.add(row)).add(step), count)
                            .store_first(tile.add(row * SIDE + filled), count);
                    }
                    (step, filled, left) = (step + count, filled + count, left - count);
                    if filled == chunk {
                        (tile, filled) = (tile.add(SIDE * SIDE), 0);
                    }
                }
            }
        }
    }
}
