//! Which axes make the rows and which the columns of all operands, and how blocks of them are had without gaps.

use isolane_kernels::{Matrix, MatrixMut};

use crate::array::layout::{Layout, PerAxis};
use crate::array::{Block, Reader};
use crate::ops::call::Division;
use crate::{Array, DataType};

/// The fewest columns in a block that is transposed.
const TRANSPOSED_COLUMNS: usize = 64;

pub(super) struct Arrangement {
    pub(super) rows: PerAxis,
    /// The output's innermost axes, as far as every operand is evenly spaced along them.
    pub(super) columns: PerAxis,
    /// The length of the last of the rows' axes, if an input is contiguous along that instead.
    pub(super) crossing: Option<usize>,
}

impl Arrangement {
    /// Workers divide a row at multiples of this.
    pub(super) const GRANULE: usize = 256;

    /// For inputs that broadcast to the output.
    pub(super) fn new(output: &Layout, inputs: &[Array<'_>]) -> Self {
        let stride = |layout: &Layout, axis: usize| match (axis + layout.rank())
            .checked_sub(output.rank())
        {
            Some(own) if layout.shape[own] > 1 => layout.strides[own],
            _ => 0,
        };
        let inputs = inputs.iter().map(|input| &input.layout);
        let continues = |pair: &&[usize]| {
            let mut all = inputs.clone().chain([output]);
            all.all(|it| {
                stride(it, pair[1]).checked_mul(output.shape[pair[1]]) == Some(stride(it, pair[0]))
            })
        };
        let mut order = output.memory_order(|axis| output.shape[axis] > 1);
        let first =
            order.len().saturating_sub(1 + order.windows(2).rev().take_while(continues).count());
        let (rows, columns) = order.split_at_mut(first);
        let crossing = inputs.clone().find_map(|input| {
            let position = rows.iter().position(|&axis| stride(input, axis) == 1);
            position.filter(|_| columns.last().is_some_and(|&axis| stride(input, axis) > 1))
        });
        if let Some(position) = crossing {
            rows[position..].rotate_left(1);
        }
        Self {
            crossing: crossing.and(rows.last()).map(|&axis| output.shape[axis]),
            rows: rows.iter().copied().collect(),
            columns: columns.iter().copied().collect(),
        }
    }
}

/// The rows and columns of a block of at most `len` values.
pub(super) fn block_size(division: &Division, crossing: Option<usize>, len: usize) -> [usize; 2] {
    let [rows, columns] = division.unfolding.size();
    let width = crossing.map_or(len, |height| TRANSPOSED_COLUMNS.max(len / height)).min(columns);
    [(len / width).min(rows), width]
}

/// A block without gaps, as that type. `staged` tells which one `slot` holds already.
pub(super) fn load<'a>(
    (reader, data_type): (&Reader<'a>, DataType),
    block: &Block,
    slot: &'a mut [u8],
    staged: &mut Option<[usize; 3]>,
) -> &'a [u8] {
    if let Some(values) = reader.in_place(block, data_type).and_then(Matrix::dense) {
        return values;
    }
    let identity = reader.identity(block);
    if identity.is_none() || identity != *staged {
        stage((reader, data_type), block, slot);
        *staged = identity;
    }
    slot
}

pub(super) fn stage((reader, data_type): (&Reader<'_>, DataType), block: &Block, slot: &mut [u8]) {
    let row = block[1].len() * data_type.size();
    reader.read_into(block, data_type, MatrixMut::new(slot, block[0].len(), row, row));
}
