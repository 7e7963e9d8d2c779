//! The latest samples of each signal, in a ring. A sample is written once, and never moves.

use isolane_kernels::transpose::Transpose;
use isolane_kernels::{Matrix, MatrixMut};

use crate::Result;
use crate::base::error::product;
use crate::base::memory::Aligned;
use crate::tensor::Section;

#[derive(Clone, Debug)]
pub(super) struct History {
    /// A ring for each signal.
    bytes: Aligned<u8>,
    batch: usize,
    /// The samples in a ring, and the bytes in a sample.
    capacity: usize,
    sample_bytes: usize,
    /// Where the next sample goes.
    end: usize,
}

impl History {
    /// None of the sizes is 0.
    pub(super) fn new(size @ [batch, capacity, sample_bytes]: [usize; 3]) -> Result<Self> {
        let name = "the stream's history";
        let bytes = Aligned::filled(name, 0, product(name, &size)?)?;
        Ok(Self { bytes, batch, capacity, sample_bytes, end: 0 })
    }

    /// The latest `count` samples: those before the ring wraps around, and those after.
    #[inline]
    pub(super) fn latest(&self, count: usize) -> [Section<'_>; 2] {
        let Self { batch, capacity, sample_bytes, end, .. } = *self;
        let rows = Matrix::new(&self.bytes, batch * capacity, sample_bytes, sample_bytes);
        let (newer, older) = (count.min(end), count.saturating_sub(end));
        [(capacity - older, older), (end - newer, newer)].map(|(first, len)| Section {
            rows,
            first,
            pitch: capacity,
            len,
        })
    }

    /// Adds enough of a chunk, which has `len` samples of each signal, to know the latest `count`.
    #[inline]
    pub(super) fn add(
        &mut self,
        kernels: &Transpose,
        (chunk, len): (Matrix<'_, u8>, usize),
        count: usize,
    ) {
        let Self { batch, capacity, sample_bytes, .. } = *self;
        if count <= len {
            self.end = 0;
        }
        let mut first = len.saturating_sub(count);
        while first < len {
            let start = if self.end == capacity { 0 } else { self.end };
            let added = (len - first).min(capacity - start);
            for signal in 0..batch {
                let target = &mut self.bytes[(signal * capacity + start) * sample_bytes..];
                let target = MatrixMut::new(target, added, sample_bytes, sample_bytes);
                kernels.copy(chunk.pick_rows(signal * len + first, 1, added), target);
            }
            (first, self.end) = (first + added, start + added);
        }
    }
}
