//! The file itself, which only rank 0 has.

use std::cell::Cell;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::chunks::{BUFFER, CHUNK};
use super::error::failed_to;
use super::header::Header;
use super::records::{Records, read_at, swap_unless_little_endian, write_at};
use super::shape::HEADER_LEN;
use super::staging::{Staged, regular_file};
use super::{Encoding, Error, Frame, Result};
use crate::base::exec::process_id;
use crate::base::memory::filled;
use crate::codec::{self, Codec};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Read,
    Edit,
    Create,
    EditCopy,
}

/// An open file whose headers have all been checked. Its size does not grow with the frame count.
#[derive(Debug)]
pub(super) struct Store {
    path: PathBuf,
    file: File,
    mode: Mode,
    /// The process that opened it. The child of a `fork` shares its lock, and must not release it.
    owner: u32,
    codec: Codec,
    staged: Option<Staged>,
    pub(super) last: Option<Frame>,
    /// The bytes after the last whole frame.
    pub(super) torn: u64,
    /// Whether all frames are equally long, so that any can be found by multiplying.
    uniform: bool,
    /// The index and offset of the frame last looked up. Otherwise a walk starts there.
    cursor: Cell<(usize, u64)>,
}

impl Store {
    pub(super) fn open(path: &Path, mode: Mode, codec: Codec) -> Result<Self> {
        let action = if mode == Mode::Create { "create" } else { "open" };
        let (file, staged) = open_file(path, mode).map_err(failed_to(action, path))?;
        let (path, owner, cursor) = (path.to_owned(), process_id(), Cell::default());
        let mut store = Self {
            path,
            file,
            mode,
            owner,
            codec,
            staged,
            last: None,
            torn: 0,
            uniform: true,
            cursor,
        };
        if mode != Mode::Create {
            store.walk()?;
        }
        Ok(store)
    }

    /// Checks every header. Nothing in a header marks the obsolete layout: only what follows shows
    /// it.
    fn walk(&mut self) -> Result<()> {
        let len = self.file.metadata().map_err(failed_to("read", &self.path))?.len();
        loop {
            let (index, offset) = (self.count(), self.end());
            let header = self.header_at(offset, len)?;
            match (header.parse(&self.path, index, offset, len), self.last) {
                (Ok(frame), _) => self.push(frame),
                (Err(error), None) => return Err(error),
                (Err(error), Some(last)) => {
                    let (expected, bytes) = (Header::of(&last), len - offset);
                    let Some(field) = header.differs_from(&expected, bytes) else {
                        self.torn = bytes;
                        return Ok(());
                    };
                    let whole_header = bytes >= HEADER_LEN as u64;
                    if whole_header && !matches!(error, Error::NotWeights { .. }) {
                        return Err(error);
                    }
                    let (got, needed) = (header.get(field), expected.get(field).to_string());
                    let (path, frame, field) = (self.path.clone(), last.index, field.0);
                    return Err(Error::Leftover { path, frame, bytes, field, got, needed });
                }
            }
        }
    }

    /// The header at `offset`, with zeros for what lies past `file_len`.
    fn header_at(&self, offset: u64, file_len: u64) -> Result<Header> {
        let mut header = Header([0; HEADER_LEN]);
        let len = file_len.saturating_sub(offset).min(HEADER_LEN as u64) as usize;
        read_at(&self.file, offset, &mut header.0[..len]).map_err(failed_to("read", &self.path))?;
        Ok(header)
    }

    fn push(&mut self, frame: Frame) {
        self.uniform &= self.last.is_none_or(|last| last.bytes() == frame.bytes());
        self.last = Some(frame);
    }

    pub(super) fn count(&self) -> usize {
        self.last.map_or(0, |last| last.index + 1)
    }

    /// Where the last whole frame ends.
    pub(super) fn end(&self) -> u64 {
        self.last.map_or(0, |last| last.offset + last.bytes())
    }

    /// Reads a frame's header. A negative index counts from the end.
    pub(super) fn find(&self, index: isize) -> Result<(Header, Frame)> {
        let count = self.count();
        let Some(last) = self.last.filter(|_| index < count.cast_signed()) else {
            let (path, got, count) = (self.path.clone(), index as i128, count as u64);
            return Err(Error::Missing { path, name: "the frame number", got, count });
        };
        let wanted = index.rem_euclid(count.cast_signed()).unsigned_abs();
        let (mut index, mut offset) = match self.cursor.get() {
            _ if self.uniform => (wanted, wanted as u64 * last.bytes()),
            cursor if cursor.0 <= wanted => cursor,
            _ => (0, 0),
        };
        loop {
            let header = self.header_at(offset, self.end())?;
            let frame = header.parse(&self.path, index, offset, self.end())?;
            if index == wanted {
                self.cursor.set((index, offset));
                return Ok((header, frame));
            }
            (index, offset) = (index + 1, offset + frame.bytes());
        }
    }

    /// Decodes the values of `frame` from number `start` on. They must exist.
    pub(super) fn read(&self, frame: &Frame, start: u64, values: &mut [f32]) -> Result<()> {
        let (records, failed) = (Records::of(frame), failed_to("read", &self.path));
        if !frame.compressed {
            let position = start * size_of::<f32>() as u64;
            records.read(&self.file, position, bytemuck::cast_slice_mut(values)).map_err(failed)?;
            swap_unless_little_endian(values);
            return Ok(());
        }
        let mut codes = filled(BUFFER, 0, values.len().min(CHUNK))?;
        for (start, values) in (start..).step_by(CHUNK).zip(values.chunks_mut(CHUNK)) {
            let codes = &mut codes[..values.len()];
            self.read_codes(frame, start, codes)?;
            self.codec.decode_u8(codes, frame.range, values).map_err(self.bad_range(frame))?;
        }
        Ok(())
    }

    /// The same for an 8-bit frame, without decoding.
    pub(super) fn read_codes(&self, frame: &Frame, start: u64, codes: &mut [u8]) -> Result<()> {
        Records::of(frame).read(&self.file, start, codes).map_err(failed_to("read", &self.path))
    }

    pub(super) fn write_header(&self, frame: &Frame) -> Result<()> {
        write_at(&self.file, frame.offset, &Header::of(frame).0)
            .map_err(failed_to("write", &self.path))
    }

    /// Encodes one chunk of `frame`, from value number `start` on. `values` is left undefined.
    pub(super) fn write(
        &self,
        frame: &Frame,
        encoding: Encoding,
        start: u64,
        values: &mut [f32],
    ) -> Result<()> {
        let mut codes;
        let bytes = match encoding {
            Encoding::F32 => {
                swap_unless_little_endian(values);
                bytemuck::cast_slice(values)
            }
            Encoding::U8(rounding) => {
                codes = filled(BUFFER, 0, values.len())?;
                let encoded = self.codec.encode_u8(values, frame.range, rounding, &mut codes);
                encoded.map_err(self.bad_range(frame))?;
                &codes[..]
            }
        };
        let written =
            Records::of(frame).write(&self.file, start * frame.value_size() as u64, bytes);
        written.map_err(failed_to("write", &self.path))
    }

    fn bad_range(&self, frame: &Frame) -> impl FnOnce(codec::Error) -> Error {
        |cause| Error::Range { path: self.path.clone(), frame: frame.index, cause: cause.into() }
    }

    /// Counts a frame as written. A draft need not reach the disk until it is published.
    pub(super) fn finish(&mut self, frame: Frame) -> Result<()> {
        if self.staged.is_none() {
            self.file.sync_data().map_err(failed_to("write", &self.path))?;
        }
        if frame.index + 1 >= self.count() {
            self.push(frame);
        }
        Ok(())
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        if self.mode == Mode::Read {
            Err(Error::ReadOnly { path: self.path.clone() })
        } else {
            Ok(())
        }
    }

    pub(super) fn check_not_torn(&self) -> Result<()> {
        if self.torn == 0 {
            return Ok(());
        }
        Err(Error::TornTail { path: self.path.clone(), frame: self.count() - 1, bytes: self.torn })
    }

    /// Cuts off whatever follows the last whole frame.
    pub(super) fn trim(&mut self) -> Result<()> {
        self.check_writable()?;
        self.file.set_len(self.end()).map_err(failed_to("trim", &self.path))?;
        self.torn = 0;
        Ok(())
    }

    /// Gives a draft its name.
    pub(super) fn publish(&mut self) -> Result<()> {
        if self.last.is_none() {
            return Err(Error::NoFrames { path: self.path.clone() });
        }
        let published = self.staged.take().map_or(Ok(()), |staged| staged.publish(&self.file));
        published.map_err(failed_to("write", &self.path))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if self.mode == Mode::Edit && self.owner == process_id() {
            // Closing would keep the lock for as long as a child that is being spawned shares the
            // file.
            let _ = self.file.unlock();
        }
    }
}

fn open_file(path: &Path, mode: Mode) -> io::Result<(File, Option<Staged>)> {
    if mode == Mode::Create {
        return Staged::new(path).map(|(staged, file)| (file, Some(staged)));
    }
    regular_file(path)?;
    let mut file = File::options().read(true).write(mode == Mode::Edit).open(path)?;
    if mode == Mode::EditCopy {
        let (staged, mut copy) = Staged::new(path)?;
        io::copy(&mut file, &mut copy)?;
        return Ok((copy, Some(staged)));
    }
    // Two editors would append at the same offset. Cluster file systems often have no locks, so
    // only a lock that is held counts as a failure.
    if mode == Mode::Edit && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        return Err(io::Error::new(io::ErrorKind::WouldBlock, "it is already being edited"));
    }
    Ok((file, None))
}
