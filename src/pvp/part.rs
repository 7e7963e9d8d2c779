//! The weights that one rank holds.

use std::ops::Range;

use super::error::require;
use super::geometry::{AXES, Axis};
use super::shape::{Shape, fits_header};
use super::{Geometry, Grid, Result};
use crate::base::error::{divisible, has_length, product};
use crate::base::memory::filled;
use crate::ranks::{Communicator, agree, same_everywhere};

/// Where a weight stands in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// Its arbor.
    pub arbor: usize,
    /// Its patch's column: 0 is the outer edge of the margin, or the first shared kernel.
    pub x: usize,
    /// Its patch's row.
    pub y: usize,
    /// The feature of its pre neuron.
    pub feature: usize,
    /// Its index in the patch: `(py * nxp + px) * nfp + pf`.
    pub element: usize,
}

/// One rank's share of one axis of non-shared weights.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) axis: Axis,
    /// The frame's patches that reach this rank's post neurons.
    pub(super) held: Range<u64>,
    /// Local patches before the first of `held`, where the halo is larger than the margin.
    pub(super) skipped: u64,
    pub(super) local_len: u64,
    /// This rank's post neurons.
    pub(super) post: Range<i64>,
}

impl Span {
    /// The elements of the frame's patch number `patch` that feed this rank's post neurons.
    pub(super) fn active(&self, patch: u64) -> Range<u64> {
        self.axis.active(patch.cast_signed() - self.axis.margin, &self.post)
    }

    /// This rank's pre neurons, without the margin.
    pub(super) fn pre(&self) -> Range<i64> {
        self.held.start.cast_signed()..self.held.end.cast_signed() - 2 * self.axis.margin
    }

    /// The local index of a held patch.
    pub(super) fn local(&self, patch: u64) -> u64 {
        patch - self.held.start + self.skipped
    }
}

/// Which weights one rank holds, and how they lie in a slice of f32.
///
/// Every rank holds all shared kernels. Of non-shared weights it holds the patches of its own pre
/// neurons and of a *halo* around them, in file order.
///
/// ```
/// use isolane::pvp::{Geometry, Grid, Part};
///
/// let geometry = Geometry::non_shared([8, 8, 1], [8, 8, 2], [3, 3])?;
/// let right_half = Part::new(geometry, Grid::new(1, 2, 1)?, 1)?;
/// assert_eq!(right_half.shape(), [1, 10, 6, 1, 3, 3, 2]);
/// assert_eq!(right_half.values_from(|at| at.x as f32)?[0], 4.0);
/// # Ok::<(), isolane::pvp::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Of the whole frame.
    pub(super) shape: Shape,
    /// Known at least for non-shared weights.
    pub(super) geometry: Option<Geometry>,
    pub(super) grid: Grid,
    rank: usize,
    halo: [[usize; 2]; 2],
}

impl Part {
    /// All the weights: for one process, or for shared weights on any number of ranks.
    pub fn whole(geometry: Geometry) -> Result<Self> {
        Self::new(geometry, Grid::ONE, 0)
    }

    /// What `rank` of `grid` holds, with a halo as large as the margin. The grid must divide both
    /// layers, and have that rank. A broadcast layer is not divided: every rank has all of it.
    pub fn new(geometry: Geometry, grid: Grid, rank: usize) -> Result<Self> {
        require(rank < grid.size(), "the rank", rank, format_args!("below {}", grid.size()))?;
        let [x, y] = geometry.axes;
        let columns = x.shares(grid.columns).map(|count| ("the grid's column count", count));
        let rows = y.shares(grid.rows).map(|count| ("the grid's row count", count));
        divisible(("the pre layer's nx", geometry.pre()[0]), columns[0])?;
        divisible(("the pre layer's ny", geometry.pre()[1]), rows[0])?;
        divisible(("the post layer's nx", geometry.post()[0]), columns[1])?;
        divisible(("the post layer's ny", geometry.post()[1]), rows[1])?;
        let halo = geometry.margin().map(|margin| [margin; 2]);
        Self { shape: geometry.shape, geometry: Some(geometry), grid, rank, halo }.addressable()
    }

    /// Shared kernels of `[arbors, Ky, Kx, nf, nyp, nxp, nfp]`, whose layers are not known.
    ///
    /// Refuses a size that is 0 or does not fit a header's 32-bit fields.
    pub fn kernels(shape: [usize; 7]) -> Result<Self> {
        let shape = Shape::new(true, shape)?;
        Self { shape, geometry: None, grid: Grid::ONE, rank: 0, halo: [[0; 2]; 2] }.addressable()
    }

    /// The same part with a halo of `[left, right, up, down]`, where up is towards row 0.
    ///
    /// No side may be smaller than the margin. Patches beyond the margin are not stored, and a read
    /// fills them as if from zero bytes.
    pub fn with_halo(self, [left, right, up, down]: [usize; 4]) -> Result<Self> {
        let [x, y] = self.geometry.map_or([0, 0], |geometry| geometry.margin());
        let sides = [("left", left, x), ("right", right, x), ("up", up, y), ("down", down, y)];
        for (side, halo, margin) in sides {
            let name = format_args!("the {side} halo");
            require(halo >= margin, name, halo, format_args!("at least the margin, {margin}"))?;
            fits_header("the size of a halo", halo.max(1) as u128)?;
        }
        Self { halo: [[left, right], [up, down]], ..self }.addressable()
    }

    fn addressable(self) -> Result<Self> {
        product("the number of weights", &self.shape())?;
        Ok(self)
    }

    /// The shape of its slice: `[arbors, rows, columns, nf, nyp, nxp, nfp]`.
    pub fn shape(&self) -> [usize; 7] {
        let mut sizes = self.shape.sizes();
        if let Some(spans) = self.spans() {
            [sizes[2], sizes[1]] =
                spans.map(|span| usize::try_from(span.local_len).unwrap_or(usize::MAX));
        }
        sizes
    }

    /// The length of its slice.
    pub fn value_count(&self) -> usize {
        self.shape().iter().product()
    }

    /// A slice for it, of zeros.
    pub fn zeros(&self) -> Result<Vec<f32>> {
        Ok(filled("the weights", 0.0, self.value_count())?)
    }

    /// A slice for it, with `weight` at each position of the frame, and zeros beyond the margin.
    pub fn values_from(&self, mut weight: impl FnMut(Position) -> f32) -> Result<Vec<f32>> {
        let mut values = self.zeros()?;
        self.for_each_patch(&mut values, |first, patch| {
            for (element, value) in patch.iter_mut().enumerate() {
                *value = weight(Position { element, ..first });
            }
        });
        Ok(values)
    }

    /// Visits each patch of `values` that a frame stores, with the position of its first weight.
    pub(super) fn for_each_patch(
        &self,
        values: &mut [f32],
        mut visit: impl FnMut(Position, &mut [f32]),
    ) {
        let ([_, rows, columns, features, ..], spans) = (self.shape(), self.spans());
        let in_frame = |axis: usize, local: usize| {
            let Some(spans) = &spans else { return Some(local) };
            let Span { held, skipped, .. } = &spans[axis];
            let patch = (local as u64).checked_sub(*skipped)? + held.start;
            held.contains(&patch).then_some(patch as usize)
        };
        let patch_len = self.shape.patch_len() as usize;
        for (neuron, patches) in values.chunks_exact_mut(features * patch_len).enumerate() {
            let (row, column) = (neuron / columns, neuron % columns);
            if let (Some(x), Some(y)) = (in_frame(0, column), in_frame(1, row % rows)) {
                for (feature, patch) in patches.chunks_exact_mut(patch_len).enumerate() {
                    visit(Position { arbor: row / rows, x, y, feature, element: 0 }, patch);
                }
            }
        }
    }

    /// Its share of x and of y, or `None` for shared weights.
    pub(super) fn spans(&self) -> Option<[Span; 2]> {
        let geometry = self.geometry.filter(|geometry| !geometry.is_shared())?;
        let Grid { rows, columns, .. } = self.grid;
        let cuts = [(self.rank % columns, columns), (self.rank / columns % rows, rows)];
        Some([0, 1].map(|index| {
            let (axis, (cell, cells)) = (geometry.axes[index], cuts[index]);
            let [before, after] = self.halo[index].map(|halo| halo as u64);
            let [pre_shares, post_shares] = axis.shares(cells);
            let (pre, post) = (axis.pre as u64 / pre_shares as u64, axis.post / post_shares as i64);
            let (first, margin) = ((cell % pre_shares) as u64 * pre, axis.margin as u64);
            let first_post = (cell % post_shares) as i64 * post;
            Span {
                axis,
                held: first..first + pre + 2 * margin,
                skipped: before - margin,
                local_len: before + pre + after,
                post: first_post..first_post + post,
            }
        }))
    }

    /// The part of another rank. Only its positions in the frame mean anything: its halo may
    /// differ.
    pub(super) fn of_rank(&self, rank: usize) -> Self {
        Self { rank, ..*self }
    }

    /// Checks that this is the calling rank's part of the same weights on every rank, and that it
    /// fits a slice of `len`. Collective.
    pub(super) fn check_on(&self, ranks: &dyn Communicator, len: Option<usize>) -> Result<()> {
        let [arbors, ny, nx, nf, nyp, nxp, nfp] = self.shape.sizes();
        let [pre, post] =
            self.geometry.map_or([[0; 3]; 2], |geometry| [geometry.pre(), geometry.post()]);
        let sizes = [
            ("whether the weights are shared", self.shape.shared.into()),
            ("the pre layer's nx", pre[0]),
            ("the pre layer's ny", pre[1]),
            ("the pre layer's nf", nf),
            ("the post layer's nx", post[0]),
            ("the post layer's ny", post[1]),
            ("nxp", nxp),
            ("nyp", nyp),
            ("nfp", nfp),
            ("NX", nx),
            ("NY", ny),
            ("the arbor count", arbors),
            ("the grid's row count", self.grid.rows),
            ("the grid's column count", self.grid.columns),
            ("the grid's batch count", self.grid.batch),
        ];
        same_everywhere(ranks, &sizes.map(|(name, size)| (name, size as u64)))?;
        agree(ranks, self.check_here(ranks, len))
    }

    fn check_here(&self, ranks: &dyn Communicator, len: Option<usize>) -> Result<()> {
        if !self.shape.shared || self.grid != Grid::ONE {
            self.grid.check_size(ranks.size())?;
            require(self.rank == ranks.rank(), "the part's rank", self.rank, ranks.rank())?;
        }
        Ok(len.map_or(Ok(()), |len| has_length("the weight array", len, self.value_count()))?)
    }

    /// A record's prefix holds the patch's width and height in 16 bits.
    pub(super) fn check_writable(&self) -> Result<()> {
        AXES.into_iter().zip(self.shape.patch).try_for_each(|(axis, size)| {
            require(size <= u16::MAX.into(), format_args!("n{axis}p"), size, "at most 65535")
        })
    }
}
