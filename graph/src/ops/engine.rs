//! What primitives run on.

use isolane::{Array, Backend, Context, Operator};
use smallvec::SmallVec;

use crate::array::{Buffer, Layout, Operand, Target};
use crate::{Element, Result, Type};

/// The back end and the caller's threads.
pub(crate) struct Engine<'a, 'c> {
    pub(crate) backend: Backend,
    pub(crate) context: &'a mut Context<'c>,
}

pub(crate) struct Host<'a, 'c> {
    pub(crate) engine: Engine<'a, 'c>,
    /// For operands that need another layout. They are kept from node to node.
    pub(crate) spare: &'a mut [Buffer; 4],
    pub(crate) seed: u64,
}

/// Up to so many elements, a plain loop is over before one of the library's operators has started.
pub(super) const FEW_ELEMENTS: usize = 8;

impl Engine<'_, '_> {
    pub(super) fn apply(
        &mut self,
        operator: Operator<'_>,
        inputs: &[Operand<'_>],
        output: Target<'_>,
    ) -> Result<()> {
        let mut arrays = SmallVec::<[Array<'_>; 4]>::new();
        for input in inputs {
            arrays.push(input.array()?);
        }
        Ok(operator.run_on(self.backend, &arrays, output.array()?, self.context)?)
    }

    /// From an array of the output's type, which broadcasts to it.
    pub(crate) fn copy(&mut self, input: &Operand<'_>, output: Target<'_>) -> Result<()> {
        let count = output.layout.count();
        let is_same_run =
            input.shape() == output.shape() && input.layout.is_dense() && output.layout.is_dense();
        match count * output.element.size() {
            0 => Ok(()),
            // More is worth sharing among threads.
            len @ ..0x1_0000 if is_same_run => {
                output.bytes[..len].copy_from_slice(&input.bytes[..len]);
                Ok(())
            }
            _ if count <= FEW_ELEMENTS => {
                let offsets = input.layout.broadcast(output.shape())?.offsets();
                output.pick(input, offsets.map(Ok))
            }
            _ => self.apply(Operator::Copy, &[*input], output),
        }
    }

    /// A copy in a layout without gaps.
    pub(crate) fn stage<'b>(
        &mut self,
        input: &Operand<'_>,
        layout: Layout,
        spare: &'b mut Buffer,
    ) -> Result<Operand<'b>> {
        let mut copy = room(spare, input.element, layout)?;
        self.copy(input, copy.reborrow())?;
        Ok(copy.into_operand())
    }

    /// Its elements in row-major order, in another type.
    pub(crate) fn converted<'b, T: Element>(
        &mut self,
        input: &Operand<'_>,
        spare: &'b mut Buffer,
    ) -> Result<&'b [T]> {
        let mut all = room(spare, T::TYPE, Layout::dense(input.shape())?)?;
        self.apply(Operator::Copy, &[*input], all.reborrow())?;
        Ok(all.into_operand().values())
    }

    /// Itself if it is dense, and else a copy that is.
    pub(crate) fn dense<'b>(
        &mut self,
        input: &Operand<'b>,
        spare: &'b mut Buffer,
    ) -> Result<Operand<'b>> {
        let layout = Layout::dense(input.shape())?;
        if input.layout.is_dense() {
            Ok(input.with(layout))
        } else {
            self.stage(input, layout, spare)
        }
    }
}

/// An array without gaps in a spare buffer.
pub(super) fn room(spare: &mut Buffer, element: Type, layout: Layout) -> Result<Target<'_>> {
    spare.reserve(layout.count() * element.size())?;
    Ok(Target { bytes: spare, element, layout })
}
