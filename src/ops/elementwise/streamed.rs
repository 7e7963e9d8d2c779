//! Chains that one kernel computes, on rows of f32. They need no blocks: the kernel reads and writes
//! the rows where they lie.

use isolane_kernels::elementwise::{Arithmetic, Function};
use isolane_kernels::lines::Rescaling;
use isolane_kernels::unfolded::Axes;
use isolane_kernels::{Kernels, Matrix, MatrixMut};

use super::{Binary, Step, Value};
use crate::DataType;
use crate::array::{Block, Reader, Room, Writer, chunks};
use crate::ops::call::Division;

/// Shorter rows are faster in blocks without gaps, unless they can be joined.
const FEWEST_COLUMNS: usize = 32;

/// Short rows are joined into rows of up to so many values.
const JOINED: usize = 1024;

/// The fewest rows that are joined. So many are whole vectors on most back ends.
const FEWEST_JOINED: usize = 8;

#[derive(Clone, Copy)]
enum Kernel {
    Function(Function),
    /// An operand may be constant along each row.
    Arithmetic(Arithmetic),
    /// `x * factor + term`, whose last two operands may be.
    AddedProduct,
    /// Rounding to the output's type, which alone need not be f32.
    Store,
}

pub(super) struct Streamed<'a> {
    kernel: Kernel,
    /// The first also stands in for those that the kernel does not take.
    readers: [&'a Reader<'a>; 3],
}

impl<'a> Streamed<'a> {
    pub(super) fn of(
        steps: &[Step],
        readers: &'a [Option<Reader<'a>>],
        output: &Division,
    ) -> Option<Self> {
        use Value::Input;
        let ((unfolding, encoding), f32) = (output.form(), DataType::F32.into());
        let stride = |index: usize| Some(readers[index].as_ref()?.axes()[1].stride());
        let (kernel, operands) = match *steps {
            [Step::Cast(DataType::F32, Input(a))] => (Kernel::Store, [a; 3]),
            _ if encoding != f32 => return None,
            [Step::Unary(unary, Input(a))] => (Kernel::Function(unary.function().ok()?), [a; 3]),
            [Step::Binary(binary, Input(a), Input(b))] => {
                (Kernel::Arithmetic(binary.arithmetic()?), [a, b, a])
            }
            [
                Step::Binary(Binary::Multiply, Input(a), Input(b)),
                Step::Binary(Binary::Add, Value::Step(0), Input(term))
                | Step::Binary(Binary::Add, Input(term), Value::Step(0)),
            ] => (Kernel::AddedProduct, if stride(a)? == 1 { [a, b, term] } else { [b, a, term] }),
            _ => return None,
        };
        let has_rows = stride(operands[0])? == 1 || matches!(kernel, Kernel::Arithmetic(_));
        let reader = |index: usize| {
            readers[operands[index]]
                .as_ref()
                .filter(|it| it.encoding == f32 && it.axes()[1].stride() <= 1)
        };
        let readers = [reader(0)?, reader(1)?, reader(2)?];
        let [rows, columns] = unfolding.size();
        let joins = |[down, across]: &[Axes; 2]| {
            let is_long = down.is_even() || down.locate(0).1 * columns >= 2 * JOINED;
            is_long && (down.stride() == 0 || down.stride() == columns && across.stride() == 1)
        };
        let are_long = rows == 1
            || columns >= FEWEST_COLUMNS
            || joins(&unfolding.axes) && readers.iter().all(|it| joins(it.axes()));
        (has_rows && are_long && unfolding.axes[1].stride() == 1)
            .then_some(Self { kernel, readers })
    }

    pub(super) fn compute(&self, mut output: Writer<'_>) {
        let ([mut rows, columns], kernels) = (output.tile.clone(), output.kernels);
        while !rows.is_empty() {
            let written = &output.view.as_const().unfolding().axes[0];
            let axes = self.readers.iter().map(|reader| &reader.axes()[0]).chain([written]);
            let evenly_spaced =
                axes.fold(rows.len(), |count, axes| count.min(axes.locate(rows.start).1));
            let block: Block = [rows.start..rows.start + evenly_spaced, columns.clone()];
            rows.start += evenly_spaced;
            let operands = self.readers.map(|reader| {
                let end =
                    if reader.axes()[1].stride() == 0 { columns.start + 1 } else { columns.end };
                reader.read::<f32>(&[block[0].clone(), columns.start..end], &mut [])
            });
            match self.kernel {
                Kernel::Store => output.write(&block, DataType::F32, operands[0].cast()),
                _ => output.fill(&block, &mut [], |results| {
                    self.on_joined_rows(kernels, operands, results)
                }),
            }
        }
    }

    /// Joins short rows if each operand has no gaps or repeats one row, which is then repeated on the stack.
    fn on_joined_rows(
        &self,
        kernels: &Kernels,
        operands: [Matrix<'_, f32>; 3],
        mut results: MatrixMut<'_, f32>,
    ) {
        let (rows, columns) = (results.rows(), results.columns());
        let is_dense = |it: Matrix<'_, f32>| it.columns() == columns && it.stride() == columns;
        let can_join = is_dense(results.as_const())
            && operands.iter().all(|&it| it.stride() == 0 || is_dense(it));
        let most = if can_join && rows >= 4 * FEWEST_JOINED {
            (JOINED / columns).min(rows / 4)
        } else {
            0
        };
        if most < FEWEST_JOINED {
            return self.on_rows(kernels, operands, results);
        }
        let (together, mut repeats) = (1 << most.ilog2(), [[0.0; JOINED]; 3]);
        let (count, len, mut repeats) = (rows / together, together * columns, repeats.iter_mut());
        let joined = operands.map(|operand| match (operand.dense(), repeats.next()) {
            (Some(all), _) if is_dense(operand) => Matrix::new(all, count, len, len),
            (_, Some(repeated)) if operand.columns() == columns => {
                let target = MatrixMut::new(&mut repeated[..], together, columns, columns);
                kernels.transpose.copy(operand.pick_rows(0, 1, together), target);
                Matrix::repeat(&repeated[..len], count)
            }
            _ => operand.pick_rows(0, 1, count),
        });
        let all = results.reborrow().dense().expect("they have no gaps");
        self.on_rows(kernels, joined, MatrixMut::new(all, count, len, len));
        if let (done, left @ 1..) = (count * together, rows % together) {
            let operands = operands.map(|it| it.pick_rows(done, 1, left));
            self.on_rows(kernels, operands, results.pick_rows(done, 1, left));
        }
    }

    fn on_rows(
        &self,
        kernels: &Kernels,
        operands: [Matrix<'_, f32>; 3],
        mut results: MatrixMut<'_, f32>,
    ) {
        let ([a, b, _], floats) = (operands, &kernels.arrays.elementwise);
        match self.kernel {
            Kernel::Arithmetic(arithmetic) => floats.combine(arithmetic, [a, b], results),
            Kernel::Function(function) => {
                (0..a.rows()).for_each(|row| floats.apply(function, a.row(row), results.row(row)));
            }
            Kernel::AddedProduct => add_product(kernels, operands, results),
            Kernel::Store => unreachable!("the writer stores"),
        }
    }
}

/// Writes `x * factor + term`, which is rounded twice. The last two may have only one column.
pub(super) fn add_product(
    kernels: &Kernels,
    operands: [Matrix<'_, f32>; 3],
    mut results: MatrixMut<'_, f32>,
) {
    // The kernel fetches as far ahead as its rows reach.
    const MOST_ROWS: usize = 16;
    let columns = results.columns();
    for rows in chunks(0..results.rows(), (JOINED / columns).clamp(1, MOST_ROWS)) {
        let [x, factor, term] = operands.map(|it| it.pick_rows(rows.start, 1, rows.len()));
        let (centres, factors) = (&[0.0; MOST_ROWS][..rows.len()], &[1.0; MOST_ROWS][..rows.len()]);
        let steps = Rescaling { centres, factors, affine: Some([factor, term]) };
        kernels.arrays.lines.rescale(Some(x), steps, results.block(rows, 0..columns));
    }
}
