//! A lone step from quantized bytes to quantized bytes, whose values stay in registers.

use isolane_kernels::elementwise::{Arithmetic, ByteStep, Function, ScaledCode};
use isolane_kernels::{Matrix, MatrixMut};

use super::arrangement::{Arrangement, block_size, load};
use super::{Step, Value};
use crate::array::encoding::Encoding;
use crate::array::{blocks, size_of_block};
use crate::base::exec::Scratch;
use crate::ops::call::{Call, INPUTS};
use crate::{Array, Result};

/// The most values in a block.
const BLOCK_LENGTH: usize = 8192;

/// The time for one output, in multiply-adds.
const WORK: usize = 8;

pub(super) struct Quantized<'a> {
    step: ByteStep,
    /// A curve has the same one twice.
    operands: [&'a Array<'a>; 2],
    codes: [ScaledCode; 3],
}

impl<'a> Quantized<'a> {
    pub(super) fn of(steps: &[Step], inputs: &'a [Array<'a>], output: Encoding) -> Option<Self> {
        let output = output.scaled_code()?;
        let (step, a, b) = match *steps {
            [Step::Unary(unary, Value::Input(a))] => match unary.function().ok()? {
                Function::Curve(curve) => (ByteStep::Curve(curve), a, a),
                _ => return None,
            },
            [Step::Binary(binary, Value::Input(a), Value::Input(b))] => {
                let arithmetic = binary
                    .arithmetic()
                    .filter(|it| !matches!(it, Arithmetic::Divide | Arithmetic::Pow))?;
                (ByteStep::Arithmetic(arithmetic), a, b)
            }
            _ => return None,
        };
        let (a, b) = (&inputs[a], &inputs[b]);
        let codes = [a.encoding.scaled_code()?, b.encoding.scaled_code()?, output];
        // These steps make no NaN of finite values.
        let are_finite = codes.iter().all(|code| (code.scale * 256.0).is_finite());
        are_finite.then_some(Self { step, operands: [a, b], codes })
    }

    pub(super) fn run(&self, mut call: Call<'_, '_>, arrangement: &Arrangement) -> Result<()> {
        let (axes, data_type) =
            ([&*arrangement.rows, &*arrangement.columns], call.output.data_type());
        call.output.encoding = data_type.into();
        let reader = |index: usize| {
            let operand = self.operands[index].unquantized();
            operand
                .broadcast_as(INPUTS[index], call.output.shape())
                .map(|it| call.reader(&it, axes))
        };
        let (readers, mut division) = ([reader(0)?, reader(1)?], call.divide(axes, WORK));
        let readers = readers.each_ref().map(|reader| (reader, reader.encoding.data_type));
        division.granules[1] = Arrangement::GRANULE;
        let size = block_size(&division, arrangement.crossing, BLOCK_LENGTH);
        let (room, kernels) = (size[0] * size[1], &call.kernels().arrays.elementwise);
        call.for_each_tile(&division, 3 * Scratch::bytes::<u8>(room), &|mut output, mut scratch| {
            let ([a, b, results], [mut in_a, mut in_b]) =
                ([room; 3].map(|len| scratch.take(len)), [None; 2]);
            for block in blocks(output.tile.clone(), size) {
                let [rows, columns] = size_of_block(&block);
                let a = load(readers[0], &block, &mut a[..rows * columns], &mut in_a);
                let b = match self.step {
                    ByteStep::Curve(_) => a,
                    _ => load(readers[1], &block, &mut b[..rows * columns], &mut in_b),
                };
                let compute =
                    |target: &mut [u8]| kernels.on_bytes(self.step, self.codes, [a, b], target);
                if let Some(target) = output.in_place(&block, data_type).and_then(MatrixMut::dense)
                {
                    compute(target);
                } else {
                    compute(&mut results[..rows * columns]);
                    output.write(&block, data_type, Matrix::new(results, rows, columns, columns));
                }
            }
        })
    }
}
