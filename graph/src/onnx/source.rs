//! Reads a file so that each of its tensors gets memory of its own, which is then never copied, and is freed
//! as soon as that tensor is packed.

use std::io::{self, Read};

use prost::bytes::{Buf, Bytes};

/// A reader as the decoder takes it. That has no way to fail, so after an error it gets bytes that end it.
pub(super) struct Source<R> {
    reader: R,
    left: usize,
    /// The next few bytes, of which the first are `used`.
    ahead: Vec<u8>,
    used: usize,
    pub(super) error: Option<io::Error>,
}

impl<R: Read> Source<R> {
    const AHEAD: usize = 4096;

    /// No varint starts like this.
    const INVALID: u8 = 0xff;

    pub(super) fn new(reader: R, len: usize) -> Self {
        let mut source = Self { reader, left: len, ahead: Vec::new(), used: 0, error: None };
        source.advance(0);
        source
    }

    /// Appends exactly `len` of the reader's bytes, unless there is an error.
    fn read(reader: &mut R, len: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.try_reserve_exact(len)?;
        let got = reader.take(len as u64).read_to_end(bytes)?;
        if got == len { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl<R: Read> Buf for Source<R> {
    fn remaining(&self) -> usize {
        self.left
    }

    fn chunk(&self) -> &[u8] {
        &self.ahead[self.used..]
    }

    fn advance(&mut self, mut len: usize) {
        loop {
            let step = len.min(self.chunk().len());
            (self.used, self.left, len) = (self.used + step, self.left - step, len - step);
            if self.left == 0 || !self.chunk().is_empty() {
                return;
            }
            let next = self.left.min(Self::AHEAD);
            self.ahead.clear();
            self.used = 0;
            if self.error.is_none() {
                self.error = Self::read(&mut self.reader, next, &mut self.ahead).err();
            }
            self.ahead.resize(next, Self::INVALID);
        }
    }

    /// The bytes end on a whole word. A tensor's data is usually its last field, and so is aligned.
    fn copy_to_bytes(&mut self, len: usize) -> Bytes {
        let (gap, held) = (len.wrapping_neg() % size_of::<u64>(), len.min(self.chunk().len()));
        let mut bytes = Vec::new();
        let outcome = bytes.try_reserve_exact(gap + len).map_err(Into::into).and_then(|()| {
            bytes.resize(gap, 0);
            bytes.extend_from_slice(&self.ahead[self.used..][..held]);
            Self::read(&mut self.reader, len - held, &mut bytes)
        });
        self.error = self.error.take().or(outcome.err());
        self.left -= len - held;
        self.advance(held);
        if self.error.is_some() { Bytes::new() } else { Bytes::from(bytes).slice(gap..) }
    }
}
