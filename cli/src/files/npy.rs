//! NumPy's `.npy` arrays.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use isolane_graph::{ArrayBuf, Type};
use npyz::{DType, Endianness, Order, WriteOptions, WriterBuilder};

use super::floats::Float;
use super::npy_header;
use super::output::Staged;
use super::scalar::{self, Stored};
use crate::memory::{array, element_count};

/// What a file says of its array.
#[derive(Clone)]
pub(crate) struct Header {
    path: PathBuf,
    pub(crate) shape: Vec<usize>,
    pub(crate) scalar: Type,
    big_endian: bool,
    order: Order,
}

impl Header {
    fn read(path: &Path, reader: impl Read) -> Result<Self> {
        let header = npy_header::read(reader)?;
        let (scalar, big_endian) = element_type(&header.dtype())?;
        let shape =
            header.shape().iter().map(|&len| len.try_into().unwrap_or(usize::MAX)).collect();
        Ok(Self { path: path.to_owned(), shape, scalar, big_endian, order: header.order() })
    }

    fn data_len(&self) -> Result<usize> {
        let len =
            element_count(&self.shape).and_then(|count| count.checked_mul(self.scalar.size()));
        len.context("its shape overflows")
    }

    fn check_data_len(&self, got: u64) -> Result<()> {
        let (shape, needed) = (&self.shape, self.data_len()? as u64);
        ensure!(got == needed, "it has {got} bytes of data, but shape {shape:?} needs {needed}");
        Ok(())
    }

    /// An error about this file.
    pub(crate) fn fault(&self, message: impl std::fmt::Display) -> anyhow::Error {
        anyhow::anyhow!("{}: {message}", self.path.display())
    }

    /// An error that sets its shape beside the one that is `needed`.
    pub(crate) fn misshapen(&self, needed: impl std::fmt::Display) -> anyhow::Error {
        self.fault(format_args!("it has shape {:?}, but must have shape {needed}", self.shape))
    }

    /// An error that sets its type beside the one that is `needed`.
    pub(crate) fn mistyped(&self, needed: &str) -> anyhow::Error {
        let own = scalar::numpy_name(self.scalar);
        self.fault(format_args!("it holds {own}, but must hold {needed}"))
    }

    pub(crate) fn check_shape(&self, needed: &[usize]) -> Result<()> {
        if self.shape == needed { Ok(()) } else { Err(self.misshapen(format_args!("{needed:?}"))) }
    }
}

/// An array as its file has it. Its values come out in C order.
pub(crate) struct Npy {
    header: Header,
    data: Vec<u8>,
}

impl Deref for Npy {
    type Target = Header;

    fn deref(&self) -> &Header {
        &self.header
    }
}

impl Npy {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        super::read(path, |mut bytes| {
            let header = Header::read(path, &mut bytes)?;
            header.check_data_len(bytes.len() as u64)?;
            Ok(Self {
                header,
                data: array("the file's data", &[bytes.len()], |index| bytes[index])?,
            })
        })
    }

    /// Itself, if it has that shape.
    pub(crate) fn shaped(self, needed: &[usize]) -> Result<Self> {
        self.check_shape(needed)?;
        Ok(self)
    }

    pub(crate) fn to_f32(&self) -> Result<Vec<f32>> {
        let float = scalar::float(self.scalar)
            .ok_or_else(|| self.mistyped("floats of 16, 32 or 64 bits"))?;
        let values = self.elements(|bits| float.to_f32(bits))?;
        if float == Float::F64 {
            for (index, _) in values.iter().enumerate().filter(|(_, value)| value.is_infinite()) {
                let exact = f64::from_bits(self.bits(index));
                if exact.is_finite() {
                    return Err(self.fault(format_args!("{exact:e} is too large for float32")));
                }
            }
        }
        Ok(values)
    }

    pub(crate) fn to_i32(&self) -> Result<Vec<i32>> {
        match self.scalar {
            Type::U8 | Type::I32 => self.elements(|bits| bits as i32),
            Type::I8 => self.elements(|bits| (bits as i8).into()),
            _ => Err(self.mistyped("uint8, int8 or int32")),
        }
    }

    /// What `convert` makes of each element's bits.
    pub(crate) fn elements<T>(&self, convert: impl Fn(u64) -> T) -> Result<Vec<T>> {
        array("the file's values", &self.shape, |index| convert(self.bits(index)))
    }

    /// The array whose element at each flat index is this one's at `source(index)`.
    pub(crate) fn rearranged(&self, source: impl Fn(usize) -> usize) -> Result<Self> {
        let size = self.scalar.size();
        let byte = |index| self.bits(source(index / size)).to_le_bytes()[index % size];
        Ok(Self {
            header: Header { big_endian: false, order: Order::C, ..self.header.clone() },
            data: array("the file's data", &[self.data.len()], byte)?,
        })
    }

    fn bits(&self, index: usize) -> u64 {
        let stored = match self.order {
            Order::C => index,
            Order::Fortran => self.shape.iter().rfold((index, 0), move_digit).1,
        };
        let size = self.scalar.size();
        let bytes = self.data[stored * size..][..size].iter();
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) }
    }
}

/// An open file, whose array may be too large to read whole.
pub(crate) struct NpyFile {
    pub(crate) header: Header,
    file: File,
    data_start: u64,
}

impl NpyFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let open = || {
            ensure!(fs::metadata(path)?.is_file(), "it must be a regular file to be read in parts");
            let mut file = File::open(path)?;
            let header = Header::read(path, &mut file)?;
            let data_start = file.stream_position()?;
            header.check_data_len(file.metadata()?.len().saturating_sub(data_start))?;
            Ok(Self { header, file, data_start })
        };
        open().with_context(|| path.display().to_string())
    }

    /// The file and the offset of its data, if that is little-endian float32 in C order.
    pub(crate) fn into_plain_f32(self) -> Option<(File, u64)> {
        let Header { scalar, big_endian, order, .. } = self.header;
        (scalar == Type::F32 && !big_endian && order == Order::C)
            .then_some((self.file, self.data_start))
    }

    /// A digest of the values and their positions, to tell copies that differ by accident. It reads
    /// a piece at a time, and does not depend on the file's order, byte order or width of float.
    pub(crate) fn digest(&mut self) -> Result<u64> {
        const PIECE_LEN: usize = 1 << 16;
        let Header { ref shape, scalar, order, .. } = self.header;
        let mut read = || -> Result<_> {
            self.file.seek(SeekFrom::Start(self.data_start))?;
            let (count, mut sum) = (self.header.data_len()? / scalar.size(), 0_u64);
            for start in (0..count).step_by(PIECE_LEN) {
                let len = PIECE_LEN.min(count - start);
                let header = Header { shape: vec![len], ..self.header.clone() };
                let mut data = array("the file's data", &[header.data_len()?], |_| 0)?;
                self.file.read_exact(&mut data)?;
                let piece = Npy { header, data };
                for index in start..start + len {
                    let position = match order {
                        Order::C => index,
                        Order::Fortran => shape.iter().fold((index, 0), move_digit).1,
                    };
                    let bits = piece.bits(index - start);
                    let word = scalar::float(scalar)
                        .map_or(bits, |float| float.to_f32(bits).to_word().into());
                    sum = sum.wrapping_add(mix(mix(position as u64) ^ word));
                }
            }
            Ok(sum)
        };
        read().with_context(|| self.header.path.display().to_string())
    }

    /// The array that has only `range` of `axis`. Nothing else is read.
    pub(crate) fn read_part(&mut self, axis: usize, range: Range<usize>) -> Result<Npy> {
        let mut header = self.header.clone();
        let whole = std::mem::replace(&mut header.shape[axis], range.len());
        let mut read = || -> Result<_> {
            let mut data = array("the file's data", &[header.data_len()?], |_| 0)?;
            if data.is_empty() {
                return Ok(data);
            }
            let faster_axes = match header.order {
                Order::C => &header.shape[axis + 1..],
                Order::Fortran => &header.shape[..axis],
            };
            let step = faster_axes.iter().product::<usize>() * header.scalar.size();
            for (index, run) in data.chunks_mut(range.len() * step).enumerate() {
                let offset = (index * whole + range.start) * step;
                self.file.seek(SeekFrom::Start(self.data_start + offset as u64))?;
                self.file.read_exact(run)?;
            }
            Ok(data)
        };
        let data = read().with_context(|| header.path.display().to_string())?;
        Ok(Npy { header, data })
    }
}

/// One step of reversing a flat index, whose digits count from the other end in Fortran order.
fn move_digit((rest, reversed): (usize, usize), &len: &usize) -> (usize, usize) {
    (rest / len, reversed * len + rest % len)
}

/// SplitMix64's step, in which every bit of the result depends on every bit of `word`.
fn mix(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// The type, and whether it is big-endian.
fn element_type(dtype: &DType) -> Result<(Type, bool)> {
    if let DType::Plain(plain) = dtype
        && let Some(scalar) = scalar::parse(&plain.to_string())
    {
        return Ok((scalar, plain.endianness() == Endianness::Big));
    }
    bail!(
        "it holds {}, but must hold bools, integers, or floats of 16, 32 or 64 bits",
        dtype.descr()
    )
}

/// Writes little-endian values with every NaN made the same, so that the bytes are every CPU's.
pub(crate) fn stage<T: Stored>(path: &Path, shape: &[usize], values: &[T]) -> Result<Staged> {
    stage_pieces(path, shape, [Ok(values)])
}

/// As [`stage`], for values that come a piece at a time. It stops at the first error.
pub(crate) fn stage_pieces<T: Stored>(
    path: &Path,
    shape: &[usize],
    pieces: impl IntoIterator<Item = Result<impl AsRef<[T]>>>,
) -> Result<Staged> {
    Staged::new(path, |file| {
        write_header(file, T::SCALAR, shape)?;
        for piece in pieces {
            for value in piece?.as_ref() {
                file.write_all(&value.to_word().to_le_bytes()[..size_of::<T>()])?;
            }
        }
        Ok(())
    })
}

fn write_header(file: &mut dyn Write, scalar: Type, shape: &[usize]) -> Result<()> {
    let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
    let dtype = DType::Plain(scalar::type_string(scalar)?.parse()?);
    WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(file).write_header_only()?;
    Ok(())
}

/// Reads a file of `len` bytes, in its own type, straight into an array that a model can take.
pub(crate) fn read_array(mut file: impl Read, len: u64) -> Result<ArrayBuf> {
    let mut rest = file.by_ref().take(len);
    let header = Header::read(Path::new(""), &mut rest)?;
    header.check_data_len(rest.limit())?;
    let (shape, size) = (&header.shape, header.scalar.size());
    let mut array = ArrayBuf::zeros(header.scalar, shape)?;
    file.read_exact(array.bytes_mut())?;
    // An archive compares its checksum only at the end.
    ensure!(file.read(&mut [0])? == 0, "it is longer than it claims");

    if header.big_endian != cfg!(target_endian = "big") {
        array.bytes_mut().chunks_exact_mut(size).for_each(<[u8]>::reverse);
    }
    if header.scalar == Type::Bool {
        // To NumPy, any byte but 0 is true.
        array.bytes_mut().iter_mut().for_each(|byte| *byte = (*byte).min(1));
    }
    if header.order == Order::C {
        return Ok(array);
    }
    let mut in_c_order = ArrayBuf::zeros(header.scalar, shape)?;
    for (index, element) in in_c_order.bytes_mut().chunks_exact_mut(size).enumerate() {
        let stored = shape.iter().rfold((index, 0), move_digit).1;
        element.copy_from_slice(&array.bytes()[stored * size..][..size]);
    }
    Ok(in_c_order)
}

/// Writes it as a whole little-endian file.
pub(super) fn write_array(file: &mut dyn Write, array: &ArrayBuf) -> Result<()> {
    write_header(file, array.element_type(), array.shape())?;
    if cfg!(target_endian = "little") {
        return Ok(file.write_all(array.bytes())?);
    }
    for element in array.bytes().chunks_exact(array.element_type().size()) {
        element.iter().rev().try_for_each(|&byte| file.write_all(&[byte]))?;
    }
    Ok(())
}
