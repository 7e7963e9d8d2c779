//! How a weight matrix is packed for the GEMM tiles.

use core::iter;
use core::ops::Range;

/// The panels of a packed weight matrix of `depth` rows and `columns` columns.
///
/// Columns are cut into panels a few vectors wide, each stored row by row, in the order in which a
/// tile consumes them. If the columns do not fill the last vector, that vector steps back and
/// repeats some, so that tails need no masks. A matrix narrower than one vector is filled with
/// zeros instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Panels {
    pub(super) depth: usize,
    pub(super) columns: usize,
    pub(super) lanes: usize,
    /// The vectors in an ordinary panel.
    usual: usize,
    /// The vectors in the widest panel that has tiles.
    widest: usize,
}

/// One panel of a packed matrix.
#[derive(Clone, Debug)]
pub(super) struct Panel {
    pub(super) columns: Range<usize>,
    pub(super) vectors: usize,
}

/// Columns that lie side by side in every row of a panel.
#[derive(Clone, Debug)]
pub struct Segment {
    /// The columns of the matrix.
    pub columns: Range<usize>,
    /// The first column of the panel, which therefore starts at this times the depth.
    pub panel: usize,
    /// Where they start in each of its rows.
    pub lane: usize,
    /// The length of those rows.
    pub width: usize,
}

impl Panels {
    pub(super) fn new(
        depth: usize,
        columns: usize,
        lanes: usize,
        usual: usize,
        widest: usize,
    ) -> Self {
        // Panel borders must not depend on how threads cut the columns: see `granule`.
        assert!(lanes.is_power_of_two() && usual >= 2 && widest >= 3 && widest >= usual);
        Self { depth, columns, lanes, usual, widest }
    }

    /// The rows of the matrix.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The columns of the matrix.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The columns of an ordinary panel. A range of columns can be computed alone if it starts at a
    /// multiple of this, and either ends the matrix or ends at a multiple at least this far from
    /// it.
    pub fn granule(&self) -> usize {
        self.usual * self.lanes
    }

    /// The elements of the packed matrix, if `usize` can count them.
    #[inline]
    pub fn packed_len(&self) -> Option<usize> {
        (self.columns.checked_add(self.lanes - 1)? & !(self.lanes - 1)).checked_mul(self.depth)
    }

    /// The panel that starts at `column`.
    #[inline]
    pub(super) fn starting_at(&self, column: usize) -> Panel {
        let left = self.columns - column;
        let vectors = if left <= self.widest * self.lanes {
            left.div_ceil(self.lanes)
        } else if left <= (self.usual + 1) * self.lanes {
            // A last panel of one vector would have to step back into its neighbour.
            self.usual - 1
        } else {
            self.usual
        };
        Panel { columns: column..column + left.min(vectors * self.lanes), vectors }
    }

    /// The panels of the biases, which are one row of the same columns.
    pub fn of_biases(self) -> Self {
        Self { depth: 1, ..self }
    }

    /// Every panel, in order.
    pub(super) fn iter(self) -> impl Iterator<Item = Panel> + Clone {
        let at = move |column| (column < self.columns).then(|| self.starting_at(column));
        iter::successors(at(0), move |panel| at(panel.columns.end))
    }

    /// For each vector of a row, in order: its index in the first row, and the distance to the next row.
    #[inline]
    pub fn vectors(self) -> impl Iterator<Item = [usize; 2]> + Clone {
        self.iter().flat_map(move |Panel { columns, vectors }| {
            (0..vectors)
                .map(move |it| [columns.start * self.depth + it * self.lanes, vectors * self.lanes])
        })
    }

    /// Where all the columns lie, in order. Any other element of the packed matrix is zero.
    pub fn segments(self) -> impl Iterator<Item = Segment> {
        self.iter().flat_map(move |Panel { columns: Range { start, end }, vectors }| {
            let width = vectors * self.lanes;
            let body = if end - start == width { width } else { width - self.lanes };
            let last = if body == width { end } else { end.saturating_sub(self.lanes) };
            let parts = [(start..start + body, 0), (last..end, body)].into_iter();
            parts.filter(|(columns, _)| !columns.is_empty()).map(move |(columns, lane)| Segment {
                columns,
                panel: start,
                lane,
                width,
            })
        })
    }
}
