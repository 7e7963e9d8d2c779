//! Where each weight and bias lies.
//!
//! The cells are cut into *strips* of columns. One row of a strip is a matrix of sums, with the cells
//! along one side and the sums of a cell along the other. Its columns are cut into panels, and the
//! weights lie in the order that a run reads them, without gaps:
//!
//! ```text
//! [strip][output row][row of the matrix][panel][step][column of the panel]
//! ```

use std::ops::Range;

use isolane_kernels::Matrix;
use isolane_kernels::local::{Across, Local};

use super::Layer;
use crate::Result;
use crate::base::memory::filled;

/// The order of a layer's sums.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    pub(super) across: Across,
    pub(super) panel_width: usize,
    /// The cells across a strip. The last may have fewer.
    pub(super) strip: usize,
    slack: usize,
    height: usize,
    cells: usize,
    sums_per_cell: usize,
    depth: usize,
}

/// Some sums of one output row of one strip. Its columns are whole panels.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub(super) strip: Range<usize>,
    pub(super) cells: Range<usize>,
    /// Among those of each cell.
    pub(super) sums: Range<usize>,
}

impl Packing {
    /// With a single strip.
    pub(super) fn new(layer: &Layer, kernels: &Local) -> Self {
        let (cells, sums_per_cell) = (layer.axes[1].windows.output, layer.sums_per_cell());
        let panel_width = kernels.panel_width();
        let are_channels_few = sums_per_cell < panel_width.min(cells);
        Self {
            across: if are_channels_few { Across::Pixels } else { Across::Channels },
            panel_width,
            strip: cells,
            slack: kernels.slack(),
            height: layer.axes[0].pixels,
            cells,
            sums_per_cell,
            depth: layer.depth(),
        }
    }

    /// With strips of so many cells, which are whole granules unless they are all.
    pub(super) fn in_strips_of(self, strip: usize) -> Self {
        Self { strip, ..self }
    }

    /// What belongs to the cells and to the sums of a cell, as what belongs to the rows and to the
    /// columns of a matrix. It is its own inverse.
    #[inline]
    pub(super) fn arrange<T>(&self, [of_cells, of_sums]: [T; 2]) -> [T; 2] {
        match self.across {
            Across::Channels => [of_cells, of_sums],
            Across::Pixels => [of_sums, of_cells],
        }
    }

    /// The cells, and the sums of a cell, that are computed together.
    pub(super) fn granules(&self) -> [usize; 2] {
        self.arrange([1, self.panel_width])
    }

    /// The length of the weights.
    pub(super) fn len(&self) -> usize {
        self.height * self.cells * self.sums_per_cell * self.depth + self.slack
    }

    /// The cells of the strip that has `cell`.
    #[inline]
    fn strip_of(&self, cell: usize) -> Range<usize> {
        let first = cell / self.strip * self.strip;
        first..self.cells.min(first + self.strip)
    }

    /// Covers those sums of `cells` with a block in each strip. The sums must be whole granules.
    pub(super) fn blocks(
        &self,
        cells: Range<usize>,
        sums: Range<usize>,
    ) -> impl Iterator<Item = Block> {
        let granule = self.granules()[0];
        let (start, end) = (cells.start / granule * granule, cells.end.next_multiple_of(granule));
        (self.strip_of(start).start..cells.end).step_by(self.strip).map(move |first| {
            let strip = self.strip_of(first);
            Block { cells: start.max(strip.start)..end.min(strip.end), strip, sums: sums.clone() }
        })
    }

    /// The first weight of output row `y` of `strip`, and the columns of its matrix.
    #[inline]
    fn matrix(&self, y: usize, strip: &Range<usize>) -> (usize, usize) {
        let cells_before = strip.start * self.height + y * strip.len();
        let [_, columns] = self.arrange([strip.len(), self.sums_per_cell]);
        (cells_before * self.sums_per_cell * self.depth, columns)
    }

    /// The weights of `block` in output row `y`, as the kernels take them.
    pub(super) fn weights<'a>(&self, all: &'a [f32], y: usize, block: &Block) -> Matrix<'a, f32> {
        let Block { strip, cells, sums } = block;
        let (first, width) = self.matrix(y, strip);
        let [rows, columns] =
            self.arrange([cells.start - strip.start..cells.end - strip.start, sums.clone()]);
        let weights = &all[first + (rows.start * width + columns.start) * self.depth..];
        Matrix::new(
            weights,
            rows.len(),
            columns.len() * self.depth + self.slack,
            width * self.depth,
        )
    }

    /// Stores `values` as the weights at `step` of a cell's sums, from `first_sum` on.
    #[inline]
    pub(super) fn store(
        &self,
        all: &mut [f32],
        [y, cell, first_sum]: [usize; 3],
        step: usize,
        mut values: &[f32],
    ) {
        let (strip, mut sum) = (self.strip_of(cell), first_sum);
        let (first, columns) = self.matrix(y, &strip);
        while !values.is_empty() {
            let [row, column] = self.arrange([cell - strip.start, sum]);
            let lane = column & (self.panel_width - 1);
            let width = self.panel_width.min(columns - (column - lane));
            let start = first + (row * columns + column - lane) * self.depth + step * width + lane;
            let len = match self.across {
                Across::Channels => values.len().min(width - lane),
                Across::Pixels => 1,
            };
            match values[..len] {
                [value] => all[start] = value,
                ref run => all[start..][..len].copy_from_slice(run),
            }
            (values, sum) = (&values[len..], sum + len);
        }
    }
}

/// What the sums start from: a matrix for each output row, across all its strips. If all pixels have
/// the same biases, that of one strip stands for all.
#[derive(Debug)]
pub(super) struct Biases {
    values: Vec<f32>,
    are_shared: bool,
    /// The rows and columns of each matrix.
    size: [usize; 2],
}

impl Biases {
    /// `bias` has a value for each output channel, or for each output.
    pub(super) fn new(layer: &Layer, packing: &Packing, bias: Option<&[f32]>) -> Result<Self> {
        let own = bias.filter(|bias| bias.len() != layer.outputs);
        let [height, cells] =
            if own.is_some() { [packing.height, packing.cells] } else { [1, packing.strip] };
        let size @ [rows, columns] = packing.arrange([cells, packing.sums_per_cell]);
        let mut values = filled("the bias", 0.0, height * rows * columns)?;
        let x = layer.axes[1];
        for (index, value) in values.iter_mut().enumerate() {
            let [cell, sum] = packing.arrange([index / columns % rows, index % columns]);
            let (y, channel) = (index / columns / rows, sum % layer.outputs);
            let pixel = (cell * x.cell + sum / layer.outputs).wrapping_sub(x.cropped);
            *value = match own {
                Some(own) if pixel < x.pixels => {
                    own[(y * x.pixels + pixel) * layer.outputs + channel]
                }
                _ => bias.map_or(0.0, |bias| bias[channel]),
            };
        }
        Ok(Self { values, are_shared: own.is_none(), size })
    }

    /// Those of `block` in output row `y`.
    pub(super) fn of(&self, packing: &Packing, y: usize, block: &Block) -> Matrix<'_, f32> {
        let (y, cells) =
            if self.are_shared { (0, 0..block.cells.len()) } else { (y, block.cells.clone()) };
        let [height, width] = self.size;
        let [rows, columns] = packing.arrange([cells, block.sums.clone()]);
        Matrix::new(&self.values[y * height * width..], height, width, width).block(rows, columns)
    }
}
