//! Memory that starts on a cache line.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use prost::bytes::Bytes;

use crate::Result;
use crate::error::error;

const CACHE_LINE: usize = 64;

/// Its length is a multiple of every element's size.
#[derive(Default)]
pub(crate) struct Buffer {
    memory: Box<[u8]>,
    used: Range<usize>,
}

impl Buffer {
    /// At least `len` zeros.
    pub(crate) fn zeroed(len: usize) -> Result<Self> {
        let len = len.next_multiple_of(size_of::<u64>());
        let memory = bytemuck::try_zeroed_slice_box::<u8>(len + CACHE_LINE)
            .map_err(|()| error!(OutOfMemory, "there is no memory for {len} bytes"))?;
        let start = memory.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Ok(Self { memory, used: start..start + len })
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::zeroed(bytes.len())?;
        buffer[..bytes.len()].copy_from_slice(bytes);
        Ok(buffer)
    }

    /// As the memory of a constant.
    pub(crate) fn shared(self) -> Arc<Bytes> {
        Arc::new(Bytes::from_owner(self))
    }

    /// Makes room for `len` bytes. What it held may be lost.
    pub(crate) fn reserve(&mut self, len: usize) -> Result<()> {
        if self.len() < len.max(1) {
            // Freeing the old one first leaves room for the new.
            *self = Self::default();
            *self = Self::zeroed(len.max(1))?;
        }
        Ok(())
    }
}

/// Exactly `len` zeros.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| error!(OutOfMemory, "there is no memory for {len} elements"))
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.memory[self.used.clone()]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.used.clone()]
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}
