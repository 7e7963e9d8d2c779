//! Reduces floats. Vectors run along a line, or across lines where those are short or interleaved.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use isolane_kernels::elementwise::ScaledCode;
use isolane_kernels::fold::{Cascade, Fold, RUN};
use isolane_kernels::lines::Lines;
use isolane_kernels::{ElementType, Matrix};

use super::Reduction;
use crate::array::{Reader, Room, Writer, chunks};
use crate::base::exec::{Scratch, Split};
use crate::base::memory::dense_matrix;
use crate::ops::call::Call;
use crate::ops::lines::{MOST_COLUMNS, MOST_LINES, fold_lines};
use crate::{Array, Context, DataType, Result};

/// The most values that are staged at a time. It gives whole runs of 16 lines.
const STAGED: usize = 16 * RUN;

/// A line up to this long would leave most of its partial sums empty.
const SHORT_LINE: usize = 8;

/// Up to this many long lines are too few to divide, so workers divide their runs.
const FEW_LINES: usize = 16;

/// The time to fold one value, in multiply-adds.
const WORK: usize = 3;

struct Folder<'a> {
    kernels: &'static Lines,
    fold: Fold,
    /// A row for each line.
    along: Reader<'a>,
    /// A column for each, if vectors run across them.
    across: Option<Reader<'a>>,
    /// If `across` has bytes, which are summed as they are stored.
    code: Option<ScaledCode>,
    len: usize,
    /// The elements of a worker's buffer.
    room: usize,
}

pub(super) fn run(
    mut call: Call<'_, '_>,
    reduction: Reduction,
    input: &Array<'_>,
    [kept, reduced]: [&[usize]; 2],
) -> Result<()> {
    let along = call.reader(input, [kept, reduced]);
    let [lines, len] = along.axes().each_ref().map(|axes| axes.count());
    let are_interleaved = along.axes()[0].stride() == 1 && along.axes()[1].stride() != 1;
    let run = len.clamp(1, RUN);
    let is_sum = matches!(reduction, Reduction::Sum | Reduction::Mean);
    let code =
        input.encoding.scaled_code().filter(|_| is_sum && are_interleaved && lines >= FEW_LINES);
    let stored = if code.is_some() { input.unquantized() } else { *input };
    let across = (lines > 1 && (are_interleaved || len <= SHORT_LINE))
        .then(|| call.reader(&stored, [reduced, kept]));
    let read_as = if code.is_some() { input.data_type() } else { DataType::F32 };
    let is_staged = across.as_ref().unwrap_or(&along).room(read_as, 1) > 0;
    let most = if across.is_some() { MOST_COLUMNS } else { MOST_LINES };
    let together = lines.min(if is_staged { most.min(STAGED / run) } else { most });
    let room = match is_staged {
        true => together * run,
        false if reduction.gives_positions() => along.room(DataType::F32, run),
        false => 0,
    };
    let fold = match reduction {
        Reduction::Sum | Reduction::Mean => Fold::Sum,
        Reduction::Product => Fold::Product,
        Reduction::Min | Reduction::ArgMin => Fold::Min,
        Reduction::Max | Reduction::ArgMax => Fold::Max,
    };
    let folder =
        Folder { kernels: &call.kernels().arrays.lines, fold, along, across, code, len, room };

    let costs = &call.kernels().tuning.threads;
    let shared = match &mut call.context {
        Some(context) if lines <= FEW_LINES && len > 4 * RUN => {
            let split = Split {
                granules: [1, lines],
                channels_first: false,
                work_per_output: WORK * RUN,
                costs,
            };
            Some(folder.fold_on_all_threads(lines, context, split)?)
        }
        _ => None,
    };
    let mut division =
        call.divide([kept, &[]], if shared.is_some() { 1 } else { len.saturating_mul(WORK) });
    division.granules[0] = FEW_LINES;
    call.for_each_tile(&division, Scratch::bytes::<f32>(room), &|mut output, mut scratch| {
        let (buffer, mut totals) = (scratch.take(room), [0.0; MOST_COLUMNS]);
        for lines in chunks(output.tile[0].clone(), together) {
            let totals = &mut totals[..lines.len()];
            match &shared {
                Some(all) => totals.copy_from_slice(&all[lines.clone()]),
                None => fold_lines(fold, len, totals, |run, totals| {
                    folder.fold_run(lines.clone(), run, totals, buffer)
                }),
            }
            folder.finish(reduction, (lines, totals), buffer, &mut output);
        }
    })
}

impl Folder<'_> {
    fn fold_run(
        &self,
        lines: Range<usize>,
        run: Range<usize>,
        totals: &mut [f32],
        buffer: &mut [f32],
    ) {
        match (&self.across, self.code) {
            (Some(across), Some(code)) => {
                let (stored, buffer) = (across.encoding.data_type, cast_slice_mut(buffer));
                self.kernels.sum_byte_columns(
                    across.read_bytes(&[run, lines], stored, buffer),
                    code,
                    totals,
                );
            }
            (Some(across), None) => {
                self.kernels.fold_columns(self.fold, across.read(&[run, lines], buffer), totals)
            }
            (None, _) => {
                self.kernels.fold_rows(self.fold, self.along.read(&[lines, run], buffer), totals)
            }
        }
    }

    /// The totals of all `lines`. Workers find those of the runs, a batch at a time.
    #[inline(never)]
    fn fold_on_all_threads(
        &self,
        lines: usize,
        context: &mut Context<'_>,
        split: Split,
    ) -> Result<[f32; FEW_LINES]> {
        let (mut cascades, mut totals) = ([const { None }; FEW_LINES], [0.0_f32; 2048]);
        for batch in chunks(0..self.len.div_ceil(RUN), totals.len() / lines) {
            let matrix =
                dense_matrix(cast_slice_mut(&mut totals), ElementType::F32, [batch.len(), lines]);
            context.for_each_tile(
                matrix,
                split,
                Scratch::bytes::<f32>(self.room),
                &|tile, mut scratch| {
                    let (buffer, mut totals) = (scratch.take(self.room), tile.matrix.cast());
                    for (row, run) in
                        (batch.start + tile.rows.start..).take(tile.rows.len()).enumerate()
                    {
                        self.fold_run(
                            0..lines,
                            run * RUN..self.len.min((run + 1) * RUN),
                            totals.row(row),
                            buffer,
                        );
                    }
                },
            )?;
            for (index, &total) in totals[..batch.len() * lines].iter().enumerate() {
                cascades[index % lines].get_or_insert_with(|| Cascade::new(self.fold)).push(total);
            }
        }
        Ok(std::array::from_fn(|line| cascades[line].as_ref().map_or(0.0, |it| it.finish())))
    }

    fn finish(
        &self,
        reduction: Reduction,
        (lines, totals): (Range<usize>, &mut [f32]),
        buffer: &mut [f32],
        output: &mut Writer<'_>,
    ) {
        let block = [lines.clone(), 0..1];
        if reduction.gives_positions() {
            let mut positions = [0; MOST_COLUMNS];
            for (index, line) in lines.enumerate() {
                positions[index] = self.position(line, totals[index], buffer) as i64;
            }
            return output.write(
                &block,
                DataType::I64,
                Matrix::new(&positions, totals.len(), 1, 1).cast(),
            );
        }
        if reduction == Reduction::Mean {
            totals.iter_mut().for_each(|total| *total /= self.len as f32);
        }
        output.write(&block, DataType::F32, Matrix::new(totals, totals.len(), 1, 1).cast());
    }

    /// Where a line first has `wanted`, which is one of its values or a NaN that stands for any.
    fn position(&self, line: usize, wanted: f32, buffer: &mut [f32]) -> usize {
        let is_wanted = |value: &f32| value.to_bits() == wanted.to_bits() || value.is_nan();
        let found = chunks(0..self.len, RUN).find_map(|run| {
            let values = self.along.read(&[line..line + 1, run.clone()], buffer).row(0);
            Some(run.start + values.iter().position(is_wanted)?)
        });
        found.expect("an extreme is one of the values")
    }
}
