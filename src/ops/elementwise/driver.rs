//! Takes a chain over an output, one block at a time, so that the values between its steps stay in L1.
//!
//! An operand that has no gaps and the type that holds it is used where it lies. Any other is staged,
//! and a broadcast one only when its block differs from the last.

use std::sync::atomic::{AtomicUsize, Ordering};

use isolane_kernels::{Matrix, MatrixMut};

use super::arrangement::{Arrangement, block_size, load, stage};
use super::program::{MOST_INPUTS, MOST_VALUES, Program};
use super::quantized::Quantized;
use super::steps::{self, DivisionByZero};
use super::streamed::Streamed;
use super::{Step, Unary, Value};
use crate::array::{Block, Reader, Writer, blocks, size_of_block};
use crate::base::exec::Scratch;
use crate::ops::call::{Call, INPUTS};
use crate::{Array, DataType, Error, Result};

/// The fewest and the most values in a block. Each costs some bookkeeping for every operand.
const BLOCK_LENGTHS: [usize; 2] = [256, 4096];

/// Most chains have no more.
const FEW_INPUTS: usize = 3;

/// The time for an element of a simple step and of a function, in multiply-adds.
const WORK: [usize; 2] = [6, 16];

/// Writes the input, broadcast and cast to the output's shape and type.
pub(crate) fn copy(mut call: Call<'_, '_>, mut input: Array<'_>) -> Result<()> {
    let to = call.output.encoding;
    if input.encoding != to {
        if input.encoding.value_type().is_byte() && to.value_type().is_float() {
            input = input.quantized(1.0, 0)?;
        }
        return run(call, &[Step::Cast(to.value_type(), Value::Input(0))], &[input]);
    }
    let input = input.unquantized().broadcast_as(INPUTS[0], call.output.shape())?;
    call.output.encoding = input.encoding;
    let Arrangement { rows, columns, .. } = Arrangement::new(&call.output.layout, &[input]);
    let (source, mut division) =
        (call.reader(&input, [&rows, &columns]), call.divide([&rows, &columns], WORK[0]));
    division.granules[1] = Arrangement::GRANULE;
    call.for_each_tile(&division, 0, &|mut output, _| output.copy_from(&source))
}

pub(crate) fn run(mut call: Call<'_, '_>, steps: &[Step], inputs: &[Array<'_>]) -> Result<()> {
    let arrangement = Arrangement::new(&call.output.layout, inputs);
    if let Some(lone) = Quantized::of(steps, inputs, call.output.encoding) {
        return lone.run(call, &arrangement);
    }
    let (axes, shape) = ([&*arrangement.rows, &*arrangement.columns], call.output.layout.shape);
    // Clearing the room for all readers would be a third of a small call.
    let readers: &mut [_] = match inputs.len() {
        ..=FEW_INPUTS => &mut [const { None }; FEW_INPUTS],
        _ => &mut [const { None }; MOST_INPUTS],
    };
    for (index, input) in inputs.iter().enumerate() {
        let layout = input.layout.broadcast(INPUTS[index], shape)?;
        readers[index] = Some(call.reader(&Array { layout, ..*input }, axes));
    }

    let work = |step: &Step| {
        WORK[usize::from(matches!(step, Step::Unary(unary, _) if *unary != Unary::Negate))]
    };
    let mut division = call.divide(axes, steps.iter().map(work).sum());
    division.granules[1] = Arrangement::GRANULE;
    division.has_one_zero = steps[steps.len() - 1].has_one_zero();
    if let Some(lone) = Streamed::of(steps, readers, &division) {
        return call.for_each_tile(&division, 0, &|output, _| lone.compute(output));
    }
    let mut program = Program::new(steps, inputs, call.output.encoding)?;
    program.defer_products();
    let in_l1 = call.backend.caches().l1 / (steps.len() + 1) / size_of::<f32>();
    let block = block_size(
        &division,
        arrangement.crossing,
        (1 << in_l1.ilog2()).clamp(BLOCK_LENGTHS[0], BLOCK_LENGTHS[1]),
    );
    let chain =
        Chain { program: &program, readers, block, failed_step: AtomicUsize::new(usize::MAX) };
    let scratch = program.types().iter().map(|&each| chain.slot_bytes(each)).sum();

    // A refused call leaves its output untouched, so divisors are first tried without it.
    if program.divides_integers() {
        call.for_each_tile(&division, scratch, &|output, scratch| {
            chain.compute(output, scratch, false)
        })?;
        if let step @ ..usize::MAX = chain.failed_step.load(Ordering::Relaxed) {
            return Err(Error::DivisionByZero { step });
        }
    }
    call.for_each_tile(&division, scratch, &|output, scratch| chain.compute(output, scratch, true))
}

struct Chain<'a> {
    program: &'a Program<'a>,
    readers: &'a [Option<Reader<'a>>],
    block: [usize; 2],
    /// The first that divides by zero anywhere.
    failed_step: AtomicUsize,
}

impl Chain<'_> {
    fn slot_bytes(&self, data_type: DataType) -> usize {
        Scratch::bytes::<u8>(self.block[0] * self.block[1] * data_type.held().size())
    }

    fn compute(&self, mut output: Writer<'_>, mut scratch: Scratch<'_>, stores: bool) {
        let (mut staged, reads_output) = ([None; MOST_INPUTS], self.program.reads_output());
        for block in blocks(output.tile.clone(), self.block) {
            let (mut scratch, [rows, columns]) = (scratch.reborrow(), size_of_block(&block));
            let mut slot = |data_type: DataType| {
                &mut scratch.take::<u8>(self.slot_bytes(data_type))
                    [..rows * columns * data_type.held().size()]
            };
            let mut values: [&[u8]; MOST_VALUES] = [&[]; MOST_VALUES];
            for (index, reader) in self.readers.iter().map_while(Option::as_ref).enumerate() {
                let held = reader.encoding.value_type().held();
                values[index] = load((reader, held), &block, slot(held), &mut staged[index]);
            }
            let old = slot(self.program.type_of(Value::Output));
            if reads_output {
                stage((&output.reader(), output.encoding.value_type().held()), &block, old);
                values[self.program.number(Value::Output)] = old;
            }
            for (index, &step) in self.program.steps.iter().enumerate() {
                let data_type = self.program.type_of(Value::Step(index));
                let (result, kernels) = (slot(data_type), output.kernels);
                if self.program.deferred_product(Value::Step(index)).is_some() {
                    continue;
                }
                if stores && index + 1 == self.program.steps.len() {
                    self.store((step, data_type.held()), &values, result, (&mut output, &block));
                } else if let Err(DivisionByZero) =
                    steps::compute((kernels, self.program), step, &values, result)
                {
                    self.failed_step.fetch_min(index, Ordering::Relaxed);
                    break;
                } else {
                    steps::round(kernels, (step, data_type), result);
                    values[self.program.number(Value::Step(index))] = result;
                }
            }
        }
    }

    /// The last step, whose result is rounded by being stored.
    fn store(
        &self,
        (step, held): (Step, DataType),
        values: &[&[u8]],
        slot: &mut [u8],
        (output, block): (&mut Writer<'_>, &Block),
    ) {
        let kernels = output.kernels;
        let compute = |result: &mut [u8]| {
            let outcome = steps::compute((kernels, self.program), step, values, result);
            assert!(outcome.is_ok(), "the divisors were tried");
        };
        let result = match step {
            Step::Cast(_, a) if self.program.type_of(a).held() == held => {
                values[self.program.number(a)]
            }
            _ => match output.in_place(block, held).and_then(MatrixMut::dense) {
                Some(target) => return compute(target),
                None => {
                    compute(slot);
                    slot
                }
            },
        };
        let row = block[1].len() * held.size();
        output.write(block, held, Matrix::new(result, block[0].len(), row, row));
    }
}
