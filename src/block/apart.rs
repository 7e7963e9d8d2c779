//! Runs a block's layers one by one, where threads would have too few rows each.
//!
//! The layers can divide channels too, and the tensors between them take the place of the workers'
//! windows and bands.

use super::layers::Layers;
use super::room::Room;
use crate::conv::Placement;
use crate::exec::Scratch;
use crate::{Context, Conv2d, Element, Input, Output, Result, Tensor, TensorMut};

/// The bytes of the tensors between the layers, if `threads` workers have room for them.
pub(super) fn hidden_bytes<T: Element>(
    (layers, room): (&Layers<T>, Room),
    input: [usize; 4],
    threads: usize,
) -> Option<usize> {
    let (mut shape, mut bytes) = (input, 0_usize);
    for conv in layers.hidden() {
        shape = conv.output_shape(shape).ok()?;
        bytes = bytes.checked_add(Scratch::bytes::<T>(shape.iter().product()))?;
    }
    let each = room.scratch_bytes(layers) - Scratch::bytes::<u8>(Room::workspace_bytes(layers));
    (bytes.div_ceil(threads) <= each).then_some(bytes)
}

/// `hidden` has the [`hidden_bytes`].
pub(super) fn run<'a, T: Element>(
    layers: &Layers<T>,
    input: Input<'a, T>,
    residual: Option<Input<'a, T>>,
    output: Output<'_, T>,
    (mut hidden, mut context): (Scratch<'a>, Context<'_>),
) -> Result<()> {
    let filtered = layers.hidden().try_fold(input, |input, conv: &Conv2d<T>| -> Result<_> {
        let shape = conv.output_shape(input.shape())?;
        let values = hidden.take(shape.iter().product());
        conv.run_into(input, TensorMut::nhwc(values, shape)?, &mut context)?;
        Ok(Tensor::nhwc(values, shape)?.into())
    })?;
    let placement = Placement::new(&layers.project.layer, filtered.shape())?;
    layers.project.execute(placement, filtered, residual, output, &mut context)
}
