//! A stream whose element types are values.

use isolane_kernels::ElementType;

use super::history::History;
use super::progress::{Progress, Schedule};
use crate::base::error::{at_least, divisible, nonzero, product};
use crate::base::exec;
use crate::base::memory::dense_matrix;
use crate::ops::conv::plan::AnyConv2d;
use crate::ops::conv::route::Chunk;
use crate::tensor::{AnyOutput, AnyTensor};
use crate::{Context, Error, Result};

/// A [`Stream`](crate::Stream) of any types. Its methods are those of that, on the bytes of the
/// slices.
#[derive(Clone, Debug)]
pub struct AnyStream {
    plan: AnyConv2d,
    batch: usize,
    schedule: Schedule,
    /// What each worker needs for any chunk.
    scratch_bytes: usize,
    progress: Progress,
    history: History,
}

#[allow(missing_docs, reason = "the typed stream describes each")]
impl AnyStream {
    pub fn new(plan: &AnyConv2d, batch: usize) -> Result<Self> {
        nonzero(&[("the stream's batch size", batch)])?;
        let (layer, [element, _]) = (plan.layer(), plan.types());
        let (schedule, scratch_bytes) = (Schedule::new(layer)?, plan.chunk_scratch_bytes()?);
        let history = History::new([batch, schedule.most_kept(), layer.inputs * element.size()])?;
        let (plan, progress) = (plan.clone(), schedule.start());
        Ok(Self { plan, batch, schedule, scratch_bytes, progress, history })
    }

    /// Those of the input and of the output.
    pub fn types(&self) -> [ElementType; 2] {
        self.plan.types()
    }

    pub fn workspace_size(&self, threads: usize) -> usize {
        exec::workspace_size(self.scratch_bytes, threads)
    }

    #[inline]
    pub fn outputs_of_push(&self, samples: usize) -> Result<usize> {
        self.schedule.check_chunk(samples)?;
        Ok(self.schedule.decided(self.progress.after(samples)))
    }

    pub fn outputs_of_finish(&self) -> Result<usize> {
        self.schedule.remaining(self.progress)
    }

    pub fn reset(&mut self) {
        self.progress = self.schedule.start();
    }

    pub fn push(
        &mut self,
        chunk: &[u8],
        output: &mut [u8],
        context: &mut Context<'_>,
    ) -> Result<usize> {
        let ([element, _], [channels, _]) = (self.types(), self.plan.channels());
        let elements = elements_in("the chunk", chunk, element)?;
        let of_batch = ("the batch size times the input channel count", self.batch * channels);
        divisible(("the chunk's length", elements), of_batch)?;
        let len = elements / of_batch.1;
        let (samples, outputs) = (self.samples(chunk, len), self.outputs_of_push(len)?);
        self.run((samples, len), (output, outputs), context)?;

        self.progress = self.schedule.advance(self.progress.after(len), outputs);
        let kernels = &self.plan.backend().kernels().transpose;
        self.history.add(kernels, (samples.pixels.bytes(), len), self.progress.kept);
        Ok(outputs)
    }

    pub fn finish(&mut self, output: &mut [u8], context: &mut Context<'_>) -> Result<usize> {
        let outputs = self.outputs_of_finish()?;
        self.run((self.samples(&[], 0), 0), (output, outputs), context)?;
        self.reset();
        Ok(outputs)
    }

    /// A chunk that has `len` samples of each signal.
    #[inline]
    fn samples<'a>(&self, chunk: &'a [u8], len: usize) -> AnyTensor<'a> {
        let ([element, _], [channels, _]) = (self.types(), self.plan.channels());
        AnyTensor::new(chunk, element, [self.batch * len, channels], channels)
    }

    /// Computes the next `outputs` of each signal, which has `len` new samples.
    #[inline]
    fn run(
        &self,
        (samples, len): (AnyTensor<'_>, usize),
        (output, outputs): (&mut [u8], usize),
        context: &mut Context<'_>,
    ) -> Result<()> {
        let ([_, element], [_, channels], batch) = (self.types(), self.plan.channels(), self.batch);
        let needed = product("the output's size", &[batch, outputs, channels])?;
        at_least("the output's length", elements_in("the output", output, element)?, needed)?;
        let placement = self.schedule.place(self.progress.after(len), batch, outputs);
        let chunk =
            Chunk { placement, history: self.history.latest(self.progress.kept), samples, len };
        let output = dense_matrix(output, element, [batch * outputs, channels]);
        let output = AnyOutput::of_pixels(output, [batch, 1, outputs]);
        self.plan.run_chunk(&chunk, output, (context, self.scratch_bytes))
    }
}

/// The number of elements that `bytes` hold, if they are whole and aligned.
#[inline]
fn elements_in(name: &'static str, bytes: &[u8], element: ElementType) -> Result<usize> {
    if bytes.is_empty() || (bytes.as_ptr().addr() | bytes.len()).is_multiple_of(element.size()) {
        return Ok(bytes.len() / element.size());
    }
    Err(Error::unsupported(name, "misaligned", "of whole and aligned elements"))
}
