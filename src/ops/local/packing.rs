//! Where each weight and bias lies.
//!
//! The cells across are cut into *strips*. An output row of a strip is a matrix of sums, with the cells
//! along one side and the sums of a cell along the other. Its columns are cut into panels. In each of
//! the kernels' banks, the weights lie in the order that a run reads them:
//!
//! ```text
//! [strip][output row][row of the matrix][panel][step of the bank][column of the panel]
//! ```

use std::array;
use std::ops::Range;

use isolane_kernels::Matrix;
use isolane_kernels::local::{Across, BANKS, Local, steps_in};

use super::Layer;
use crate::Result;
use crate::base::memory::{Aligned, filled};

/// The order of a layer's sums.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    pub(super) across: Across,
    panel_width: usize,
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
    pub(super) row: usize,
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

    /// With strips of half the width, if those are still whole granules.
    pub(super) fn narrower(self) -> Option<Self> {
        let strip = self.strip.div_ceil(2).next_multiple_of(self.granules()[0]);
        (strip < self.strip).then_some(Self { strip, ..self })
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

    /// The cells of the strip that has `cell`.
    #[inline]
    fn strip_of(&self, cell: usize) -> Range<usize> {
        let first = cell / self.strip * self.strip;
        first..self.cells.min(first + self.strip)
    }

    /// Covers `cells` with whole granules, and gives those of each strip.
    pub(super) fn strips(&self, cells: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let granule = self.granules()[0];
        let (start, end) = (cells.start / granule * granule, cells.end.next_multiple_of(granule));
        (self.strip_of(start).start..cells.end)
            .step_by(self.strip)
            .map(move |first| start.max(first)..end.min(self.strip_of(first).end))
    }

    /// For the strip that has `cell`: the sums before output row `y` of it, its first cell, and the
    /// columns of its matrices.
    #[inline]
    fn matrix(&self, y: usize, cell: usize) -> [usize; 3] {
        let strip = self.strip_of(cell);
        let [_, columns] = self.arrange([strip.len(), self.sums_per_cell]);
        [(strip.start * self.height + y * strip.len()) * self.sums_per_cell, strip.start, columns]
    }
}

/// The packed weights.
#[derive(Debug, Default)]
pub(super) struct Banks([Aligned<f32>; BANKS]);

impl Banks {
    /// They do not depend on the strips.
    pub(super) fn zeros(packing: &Packing) -> Result<Self> {
        let (mut banks, sums) =
            (Self::default(), packing.height * packing.cells * packing.sums_per_cell);
        for (index, bank) in banks.0.iter_mut().enumerate() {
            let len = sums * steps_in(index, packing.depth) + packing.slack;
            *bank = Aligned::filled("the packed weights", 0.0, len)?;
        }
        Ok(banks)
    }

    pub(super) fn of(&self, packing: &Packing, block: &Block) -> [Matrix<'_, f32>; BANKS] {
        let Block { row, cells, sums } = block;
        let [before, first, width] = packing.matrix(*row, cells.start);
        let [rows, columns] =
            packing.arrange([cells.start - first..cells.end - first, sums.clone()]);
        array::from_fn(|bank| {
            let steps = steps_in(bank, packing.depth);
            let weights = &self.0[bank][(before + rows.start * width + columns.start) * steps..];
            Matrix::new(weights, rows.len(), columns.len() * steps + packing.slack, width * steps)
        })
    }

    /// Stores `values` as the weights at `step` of a cell's sums, from `sum` on.
    #[inline]
    pub(super) fn store(
        &mut self,
        packing: &Packing,
        [y, cell, mut sum]: [usize; 3],
        step: usize,
        mut values: &[f32],
    ) {
        let (bank, steps) = (&mut self.0[step % BANKS], steps_in(step % BANKS, packing.depth));
        let [before, first, columns] = packing.matrix(y, cell);
        while !values.is_empty() {
            let [row, column] = packing.arrange([cell - first, sum]);
            let lane = column & (packing.panel_width - 1);
            let (panel, width) =
                (column - lane, packing.panel_width.min(columns - (column - lane)));
            let start = (before + row * columns + panel) * steps + step / BANKS * width + lane;
            let len = match packing.across {
                Across::Channels => values.len().min(width - lane),
                Across::Pixels => 1,
            };
            match values[..len] {
                [value] => bank[start] = value,
                ref run => bank[start..][..len].copy_from_slice(run),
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

    pub(super) fn of(&self, packing: &Packing, block: &Block) -> Matrix<'_, f32> {
        let (y, cells) = if self.are_shared {
            (0, 0..block.cells.len())
        } else {
            (block.row, block.cells.clone())
        };
        let [height, width] = self.size;
        let [rows, columns] = packing.arrange([cells, block.sums.clone()]);
        Matrix::new(&self.values[y * height * width..], height, width, width).block(rows, columns)
    }
}
