//! Products of two plain matrices, the right one of which can be packed while a call runs.
//!
//! It is cut into *slabs* of a few panels, and each is packed as a matrix of its own. Any range of
//! slabs is therefore packed alike, whether alone or as part of the whole.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use isolane_kernels::gemm::{Gemm, Operands, Panels, Product, Segment};
use isolane_kernels::{
    AnyMatrixMut, Code, Cuts, ElementType, Epilogue, Matrix, MatrixMut, RowTable,
};

use crate::array::{Block, Reader, Writer, chunks};
use crate::base::exec::Scratch;
use crate::base::memory::LINE_WORDS;
use crate::{Backend, DataType};

/// The columns in a slab. Every back end's panels divide it.
pub(crate) const SLAB: usize = 64;

/// What is taken off each weight, seen as a `u8`, to make it an `i8`.
pub(crate) const WEIGHT_OFFSET: u8 = 128;

/// The kernels for a right matrix of some type and depth, and the packing that they want.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slabs {
    pub(crate) backend: Backend,
    kernels: &'static Gemm,
    /// Whether those are known to be exact for the weights, which otherwise each product looks through.
    is_settled: bool,
    /// Of the right matrix. Bytes are multiplied as integers.
    data_type: DataType,
    /// How, if they are.
    pub(crate) operands: Option<Operands>,
    /// The rows of the right matrix.
    pub(crate) depth: usize,
    /// The words in a row of the left one.
    pub(crate) words: usize,
    /// The rows in the tile that does most of the work.
    pub(crate) tile_rows: usize,
}

/// Some packed slabs, and what happens to their sums.
#[derive(Clone, Copy)]
pub(crate) struct Factor<'a> {
    pub(crate) packed: &'a [u32],
    /// What the sums of each column start from, if not zero.
    pub(crate) biases: Option<&'a [f32]>,
    /// For floats.
    pub(crate) clamp: [f32; 2],
}

impl Slabs {
    pub(crate) fn new(backend: Backend, data_type: DataType, [depth, columns]: [usize; 2]) -> Self {
        let all = backend.kernels();
        let (kernels, operands) = match (data_type, all.int8_gemms) {
            (DataType::F32, _) => (&all.gemm, None),
            (DataType::F16, _) => (&all.f16_gemm, None),
            (_, [bytes, ..]) if bytes.speed > 1 => (&bytes.gemm, Some(bytes.operands)),
            (_, [.., pairs]) => (&pairs.gemm, Some(pairs.operands)),
            (_, []) => unreachable!("every back end multiplies integers"),
        };
        let words =
            operands.map_or(depth, |it| depth.next_multiple_of(it.per_step()) / it.per_word());
        let kernels = kernels.for_columns(columns.min(SLAB), backend.core());
        Self {
            backend,
            kernels,
            is_settled: false,
            data_type,
            operands,
            depth,
            words,
            tile_rows: kernels.main_tile(SLAB)[0],
        }
    }

    /// The same for just these packed weights.
    pub(crate) fn settled_for(self, packed: &[u32]) -> Self {
        let kernels = if self.is_settled {
            self.kernels
        } else {
            self.kernels.for_weights(cast_slice(packed))
        };
        Self { kernels, is_settled: true, ..self }
    }

    /// So many columns in whole vectors, whose lanes are a power of two.
    fn padded(&self, columns: usize) -> usize {
        (columns + self.kernels.lanes() - 1) & !(self.kernels.lanes() - 1)
    }

    /// The words in so many packed columns.
    pub(crate) fn packed_len(&self, columns: usize) -> usize {
        let lanes = self.words.saturating_mul(self.padded(columns));
        if self.data_type == DataType::F16 { lanes.div_ceil(2) } else { lanes }
    }

    /// The scratch for [`Self::pack`].
    pub(crate) fn packing_bytes(&self, columns: usize) -> usize {
        let len = |each: usize| {
            if self.operands.is_some() { each.saturating_mul(columns.min(SLAB)) } else { 0 }
        };
        Scratch::bytes::<u8>(len(self.depth)).saturating_add(Scratch::bytes::<u32>(len(self.words)))
    }

    /// Packs some columns of the matrix that starts at `first_row` of `source`, which holds no quantization.
    /// For integers it also writes the sum of each packed column.
    pub(crate) fn pack(
        &self,
        source: &Reader<'_>,
        (first_row, columns): (usize, Range<usize>),
        (packed, sums): (&mut [u32], &mut [i32]),
        mut scratch: Scratch<'_>,
    ) {
        let rows = first_row..first_row + self.depth;
        for slab in chunks(columns.clone(), SLAB) {
            let (start, panels) =
                (slab.start - columns.start, self.kernels.panels(self.words, slab.len()));
            let packed = &mut packed[self.packed_len(start)..][..self.packed_len(slab.len())];
            if slab.len() < self.kernels.lanes() {
                packed.fill(0);
            }
            let Some(operands) = self.operands else {
                self.pack_floats(source, [rows.clone(), slab], panels, cast_slice_mut(packed));
                continue;
            };
            // Each column becomes a row of words, and transposing those makes the panels.
            let mut scratch = scratch.reborrow();
            let bytes = scratch.take::<u8>(slab.len() * self.depth);
            let mut bytes = MatrixMut::new(bytes, slab.len(), self.depth, self.depth);
            source.transposed().read_into(
                &[slab.clone(), rows.clone()],
                self.data_type,
                bytes.reborrow(),
            );
            let (bytes, code) =
                (bytes.into_const(), Code { zero: WEIGHT_OFFSET, ..source.encoding.code() });
            sum_rows(bytes, code, &mut sums[start..][..slab.len()]);
            let words = scratch.take::<u32>(slab.len() * self.words);
            words.fill(0);
            let words = self.widen((bytes, code), words);
            match operands.per_step() / operands.per_word() {
                1 => self.transpose::<u32>(panels, words.cast(), packed),
                _ => self.transpose::<u64>(panels, words.cast(), cast_slice_mut(packed)),
            }
        }
    }

    fn pack_floats(&self, source: &Reader<'_>, slab: Block, panels: Panels, packed: &mut [u8]) {
        let (size, in_place) = (self.data_type.size(), source.in_place(&slab, self.data_type));
        for Segment { columns: Range { start, end }, panel, lane, width } in panels.segments() {
            let first = &mut packed[(panel * self.depth + lane) * size..];
            let target = MatrixMut::new(first, self.depth, (end - start) * size, width * size);
            match in_place {
                // This only saves time, which products of a few microseconds notice.
                Some(rows) => self
                    .backend
                    .kernels()
                    .transpose
                    .copy(rows.pick_columns(start * size..end * size), target),
                None => source.read_into(
                    &[slab[0].clone(), slab[1].start + start..slab[1].start + end],
                    self.data_type,
                    target,
                ),
            }
        }
    }

    /// The reverse of [`Self::pack`] for a whole matrix. For integers, `spare` has a byte for each
    /// weight of a slab.
    pub(crate) fn unpack(&self, packed: &[u32], output: &mut Writer<'_>, spare: &mut [u8]) {
        let (size, flip) = (self.data_type.size(), output.encoding.code().flip);
        for slab in chunks(output.tile[1].clone(), SLAB) {
            let packed: &[u8] = cast_slice(&packed[self.packed_len(slab.start)..]);
            for part in self.kernels.panels(self.words, slab.len()).segments() {
                let (Segment { columns: Range { start, end }, panel, lane, width }, depth) =
                    (part, self.depth);
                let (block, len) = ([0..depth, slab.start + start..slab.start + end], end - start);
                let Some(operands) = self.operands else {
                    let first = &packed[(panel * depth + lane) * size..];
                    let rows = Matrix::new(first, depth, len * size, width * size);
                    output.write(&block, self.data_type, rows);
                    continue;
                };
                let (per_step, size) =
                    (operands.per_step(), size_of::<u32>() / operands.per_word());
                let panel = &packed[panel * self.words * size_of::<u32>()..];
                for (row, bytes) in spare.chunks_exact_mut(len).take(depth).enumerate() {
                    let first = (row / per_step * width + lane) * per_step + row % per_step;
                    for (column, byte) in bytes.iter_mut().enumerate() {
                        let weight = match panel[(first + column * per_step) * size..][..size] {
                            [a, b] => i16::from_ne_bytes([a, b]) as u8,
                            ref lone => lone[0],
                        };
                        *byte = weight.wrapping_add(WEIGHT_OFFSET) ^ flip;
                    }
                }
                output.write(&block, self.data_type, Matrix::new(spare, depth, len, len));
            }
        }
    }

    /// Writes each row of `steps` down a column of the panels.
    fn transpose<T: Pod>(&self, panels: Panels, steps: Matrix<'_, T>, packed: &mut [T]) {
        for part in panels.segments() {
            let (first, len) = (part.panel * steps.columns() + part.lane, part.columns.len());
            let target = MatrixMut::new(&mut packed[first..], steps.columns(), len, part.width);
            self.backend
                .kernels()
                .transpose
                .run(steps.pick_rows(part.columns.start, 1, len), target);
        }
    }

    /// What rows of bytes stand for, as rows of words. Whatever follows them in the last word stays.
    pub(crate) fn widen<'a>(
        &self,
        (bytes, code): (Matrix<'_, u8>, Code),
        words: &'a mut [u32],
    ) -> Matrix<'a, f32> {
        let convert = &self.backend.kernels().convert;
        let mut words = MatrixMut::new(words, bytes.rows(), self.words, self.words);
        match self.operands.and_then(Operands::byte_offset) {
            Some(_) => {
                convert.to_bytes(bytes, code, words.reborrow().cast().pick_columns(0..self.depth))
            }
            None => {
                convert.to_i16(bytes, code, words.reborrow().cast().pick_columns(0..self.depth))
            }
        }
        words.into_const().cast()
    }

    /// The scratch for [`Self::multiply`] on so many rows.
    pub(crate) fn table_slots(rows: usize) -> usize {
        RowTable::<f32>::slots_for(1, rows)
    }

    /// Writes `left` times the slabs of `right`. Floats are finished, and integers stay the bits of `i32`.
    pub(crate) fn multiply(
        &self,
        left: Matrix<'_, f32>,
        right: Factor<'_>,
        mut sums: MatrixMut<'_, f32>,
        slots: &mut [usize],
    ) {
        let (tuning, budget) = (self.backend.tuning().gemm, self.backend.caches().l2_budget());
        let packed = &right.packed[..self.packed_len(sums.columns())];
        let (kernels, weights): (_, &[u8]) = (self.settled_for(packed).kernels, cast_slice(packed));
        let weight_bytes = if self.data_type == DataType::F16 { 2 } else { 4 };
        let mut biases = [0.0; SLAB];
        for pass in Cuts::at_most(self.words, LINE_WORDS, tuning.steps_per_pass).iter() {
            let mut table = RowTable::new(slots, left.rows());
            table.push_line(pass.len(), |line| line.push(left.pick_columns(pass.clone())));
            for slab in chunks(0..sums.columns(), SLAB) {
                let panels = kernels.panels(self.words, slab.len());
                if let Some(all) = right.biases {
                    for part in panels.segments() {
                        biases[part.panel + part.lane..][..part.columns.len()]
                            .copy_from_slice(&all[slab.clone()][part.columns]);
                    }
                }
                let [start, len] = [slab.start, self.padded(slab.len())]
                    .map(|columns| columns * self.words * weight_bytes);
                kernels.run(Product {
                    inputs: &table,
                    input_offset: 0,
                    zeros: &[],
                    panels,
                    weights: &weights[start..][..len],
                    biases: &biases[..self.padded(slab.len())],
                    prefetch: weights.len() > budget,
                    lookahead: (self.tile_rows * self.words * size_of::<f32>())
                        .max(tuning.lookahead),
                    first_step: pass.start,
                    resumes: pass.start > 0,
                    first_column: 0,
                    output: AnyMatrixMut::new(sums.block(0..left.rows(), slab), ElementType::F32),
                    epilogue: self
                        .operands
                        .is_none()
                        .then_some(Epilogue { clamp: right.clamp, ..Epilogue::NONE }),
                    room: &mut [],
                });
            }
        }
    }
}

/// Adds up what each row of bytes stands for. The sums wrap around.
pub(crate) fn sum_rows(bytes: Matrix<'_, u8>, code: Code, sums: &mut [i32]) {
    let offset = i32::from(code.zero).wrapping_mul(bytes.columns() as i32);
    for (row, sum) in sums.iter_mut().enumerate() {
        let values = bytes.row(row).iter().map(|byte| i32::from(byte ^ code.flip));
        *sum = values.fold(0, i32::wrapping_add).wrapping_sub(offset);
    }
}
