//! Runs a one-dimensional layer on a chunk of a stream.

use super::AnyConv2d;
use crate::ops::conv::route::{Chunk, Route};
use crate::tensor::AnyOutput;
use crate::{Context, Error, Result};

impl AnyConv2d {
    /// The bytes that are enough for one worker of any chunk, if chunks have the bits of the whole.
    pub(crate) fn chunk_scratch_bytes(&self) -> Result<usize> {
        if let Route::Winograd(_) = *self.route {
            let got = format!("{:?}", self.algorithm());
            return Err(Error::unsupported("the algorithm", got, "Direct in a stream"));
        }
        Ok(self.route.chunk_scratch_bytes(&self.setup))
    }

    /// Runs into an NHWC output that is known to fit, with those bytes.
    #[inline]
    pub(crate) fn run_chunk(
        &self,
        chunk: &Chunk<'_>,
        output: AnyOutput<'_>,
        (context, bytes): (&mut Context<'_>, usize),
    ) -> Result<()> {
        let split = self.route.split(output.shape);
        output.for_each_tile(context, split, bytes, &move |tile, scratch| {
            self.route.compute_chunk((&self.setup, chunk), tile, scratch);
        })
    }
}
