//! The typed face of a stream.

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use super::untyped::AnyStream;
use crate::{Context, Conv2d, Element, Result};

/// A one-dimensional layer that takes its signals in chunks. Made by [`Conv2d::stream`].
///
/// A *sample* is the channels of one instant. Chunks and outputs are `[batch, samples, channels]`.
/// However a signal is cut, its outputs have the bits of one run on all of it. Each is given as soon
/// as no later sample can change it or crop it. A refused call changes nothing.
///
/// A clone goes on from the same point by itself.
///
/// ```
/// use isolane::{Context, Conv2d, Weights};
///
/// let layer = Conv2d::builder_1d(3, 1, 1).padding(1, 1);
/// let mut stream = layer.plan(Weights::oihw(&[100.0, 10.0, 1.0]), None)?.stream(1)?;
/// let (mut output, mut context) = ([0.0; 2], Context::new());
///
/// assert_eq!(stream.push(&[1.0], &mut output, &mut context)?, 0);
/// assert_eq!(stream.push(&[2.0, 3.0], &mut output, &mut context)?, 2);
/// assert_eq!(output, [12.0, 123.0]);
/// assert_eq!(stream.finish(&mut output, &mut context)?, 1);
/// assert_eq!(output[0], 230.0);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stream<In = f32, Out = In> {
    stream: AnyStream,
    types: PhantomData<(In, Out)>,
}

impl<In: Element, Out: Element> Conv2d<In, Out> {
    /// Starts a [`Stream`] of `batch` signals that advance together. It shares the packed weights.
    ///
    /// It refuses:
    ///
    /// - a batch of 0, and a layer that is not one-dimensional;
    /// - a float plan with one of Winograd's [algorithms](Self::algorithm), whose bits depend on
    ///   samples outside an output's window. Name [`Algorithm::Direct`](crate::Algorithm::Direct), or
    ///   give no size hint;
    /// - [`Padding::Same`](crate::Padding::Same) at a stride at which the padding before a signal
    ///   depends on its length.
    pub fn stream(&self, batch: usize) -> Result<Stream<In, Out>> {
        AnyStream::new(&self.plan, batch).map(|stream| Stream { stream, types: PhantomData })
    }
}

impl<In: Element, Out: Element> Stream<In, Out> {
    /// Takes any number of samples of each signal, and returns the number of output samples that each
    /// gets. They fill the start of `output`, without gaps.
    ///
    /// Refuses a chunk that is not whole samples, an output with no room for
    /// [`Self::outputs_of_push`] samples of each signal, and a lent workspace that is too small.
    pub fn push(
        &mut self,
        chunk: &[In],
        output: &mut [Out],
        context: &mut Context<'_>,
    ) -> Result<usize> {
        self.stream.push(cast_slice(chunk), cast_slice_mut(output), context)
    }

    /// Ends the signals, gives their last outputs as [`Self::push`] does, and [resets](Self::reset).
    ///
    /// Refuses what [`Self::outputs_of_finish`] does, and too little output or workspace.
    pub fn finish(&mut self, output: &mut [Out], context: &mut Context<'_>) -> Result<usize> {
        self.stream.finish(cast_slice_mut(output), context)
    }

    /// Forgets the signals so far. The next push starts new ones.
    pub fn reset(&mut self) {
        self.stream.reset();
    }

    /// What a push of so many samples of each signal would return now.
    pub fn outputs_of_push(&self, samples: usize) -> Result<usize> {
        self.stream.outputs_of_push(samples)
    }

    /// What [`Self::finish`] would return now. Empty signals have no outputs. Others are refused if
    /// they are too short for [`Conv2d::output_shape`].
    pub fn outputs_of_finish(&self) -> Result<usize> {
        self.stream.outputs_of_finish()
    }

    /// The bytes of workspace that are enough for `threads` threads and any chunk.
    pub fn workspace_size(&self, threads: usize) -> usize {
        self.stream.workspace_size(threads)
    }
}
