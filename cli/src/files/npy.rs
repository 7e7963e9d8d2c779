//! NumPy's `.npy` arrays of floats.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::floats::Float;
use super::output::Staged;
use crate::memory::{array, element_count};

/// An array as its file has it. Its values come out in C order.
pub(crate) struct Npy {
    path: PathBuf,
    pub(crate) shape: Vec<usize>,
    pub(crate) float: Float,
    big_endian: bool,
    order: Order,
    data: Vec<u8>,
}

impl Npy {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        super::read(path, |mut bytes| {
            let header = NpyHeader::from_reader(&mut bytes).context("not a .npy file")?;
            let (float, big_endian) = element_type(&header.dtype())?;
            let shape: Vec<usize> =
                header.shape().iter().map(|&len| len.try_into().unwrap_or(usize::MAX)).collect();
            let needed = element_count(&shape).and_then(|count| count.checked_mul(float.size()));
            let (got, needed) = (bytes.len(), needed.context("its shape overflows")?);
            ensure!(
                got == needed,
                "it has {got} bytes of data, but shape {shape:?} needs {needed}"
            );
            let data = array("the file's data", &[got], |index| bytes[index])?;
            Ok(Self {
                path: path.to_owned(),
                shape,
                float,
                big_endian,
                order: header.order(),
                data,
            })
        })
    }

    /// An error about this file.
    pub(crate) fn fault(&self, message: impl std::fmt::Display) -> anyhow::Error {
        anyhow::anyhow!("{}: {message}", self.path.display())
    }

    /// An error that sets its shape beside the one that is `needed`.
    pub(crate) fn misshapen(&self, needed: impl std::fmt::Display) -> anyhow::Error {
        self.fault(format_args!("it has shape {:?}, but must have shape {needed}", self.shape))
    }

    /// Itself, if it has that shape.
    pub(crate) fn shaped(self, needed: &[usize]) -> Result<Self> {
        if self.shape == needed {
            Ok(self)
        } else {
            Err(self.misshapen(format_args!("{needed:?}")))
        }
    }

    pub(crate) fn to_f32(&self) -> Result<Vec<f32>> {
        let values = self.elements(|bits| self.float.to_f32(bits))?;
        if self.float == Float::F64 {
            for (index, _) in values.iter().enumerate().filter(|(_, value)| value.is_infinite()) {
                let exact = f64::from_bits(self.bits(index));
                if exact.is_finite() {
                    return Err(self.fault(format_args!("{exact:e} is too large for float32")));
                }
            }
        }
        Ok(values)
    }

    /// What `convert` makes of each element's bits.
    pub(crate) fn elements<T>(&self, convert: impl Fn(u64) -> T) -> Result<Vec<T>> {
        array("the file's values", &self.shape, |index| convert(self.bits(index)))
    }

    fn bits(&self, index: usize) -> u64 {
        // In Fortran order the digits of the flat index count from the other end.
        let reverse = |(rest, reversed), &len| (rest / len, reversed * len + rest % len);
        let stored = match self.order {
            Order::C => index,
            Order::Fortran => self.shape.iter().rfold((index, 0), reverse).1,
        };
        self.float.bits(&self.data, stored, self.big_endian)
    }
}

/// The type, and whether it is big-endian.
fn element_type(dtype: &DType) -> Result<(Float, bool)> {
    if let DType::Plain(plain) = dtype
        && plain.type_char() == TypeChar::Float
        && let Some(float) = [Float::F16, Float::F32, Float::F64]
            .into_iter()
            .find(|float| plain.num_bytes() == Some(float.size()))
    {
        return Ok((float, plain.endianness() == Endianness::Big));
    }
    bail!("it holds {}, but must hold floats of 16, 32 or 64 bits", dtype.descr())
}

/// Writes little-endian f32 with every NaN made the same, so that the bytes are every CPU's.
pub(crate) fn stage(path: &Path, shape: &[usize], values: &[f32]) -> Result<Staged> {
    let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
    let canonical = |&value: &f32| f32::from_bits(isolane::reference::canonical_bits(value));
    Staged::new(path, |file| {
        let options = WriteOptions::new().dtype(DType::Plain("<f4".parse()?)).shape(&shape);
        let mut writer = options.writer(file).begin_nd()?;
        writer.extend(values.iter().map(canonical))?;
        Ok(writer.finish()?)
    })
}
