//! Little-endian fields of fixed width.

use crate::base::error::{addressable, damaged};
use crate::{Error, Result};

/// The versions of the format. A plan is written in the oldest that can hold it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Version {
    One = 1,
    /// It adds compressed weights, 3-D layers and int16.
    Two = 2,
}

impl Version {
    pub(super) const NEWEST: Self = Self::Two;
}

/// Writes fields one after another, or only counts their bytes.
pub(super) struct Writer<'a> {
    /// As long as an earlier count of the same fields.
    target: Option<&'a mut [u8]>,
    pub(super) len: usize,
}

impl<'a> Writer<'a> {
    pub(super) fn new(target: Option<&'a mut [u8]>) -> Self {
        Self { target, len: 0 }
    }

    pub(super) fn put(&mut self, field: impl Field) {
        field.write(self);
    }

    /// Has `fill` write the next `len` bytes, unless they are only counted.
    pub(super) fn section(&mut self, len: usize, fill: impl FnOnce(&mut [u8])) {
        if let Some(target) = &mut self.target {
            fill(&mut target[self.len..][..len]);
        }
        self.len += len;
    }
}

/// The bytes that are still to be read. Every read names its field, for the error.
pub(super) struct Reader<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) version: Version,
}

impl<'a> Reader<'a> {
    pub(super) fn get<T: Field>(&mut self, name: &'static str) -> Result<T> {
        T::read(self, name)
    }

    /// The next `count` elements of `size` bytes.
    pub(super) fn take(
        &mut self,
        name: &'static str,
        count: usize,
        size: usize,
    ) -> Result<&'a [u8]> {
        let left = self.bytes.len();
        self.bytes.split_off(..count.saturating_mul(size)).ok_or_else(|| {
            let got = format!("{} bytes long", count as u128 * size as u128);
            damaged(name, got, format!("within the {left} that are left"))
        })
    }

    /// The entry of `choices` that the next byte numbers.
    pub(super) fn choice<T: Copy>(&mut self, name: &'static str, choices: &[T]) -> Result<T> {
        let code = self.get(name)?;
        choose(name, code, choices)
    }
}

pub(super) fn choose<T: Copy>(name: &'static str, code: u8, choices: &[T]) -> Result<T> {
    let unknown = || damaged(name, code, format!("less than {}", choices.len()));
    choices.get(usize::from(code)).copied().ok_or_else(unknown)
}

pub(super) trait Field: Copy {
    fn write(self, writer: &mut Writer<'_>);

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self>;
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Field for $type {
            fn write(self, writer: &mut Writer<'_>) {
                writer.section(size_of::<Self>(), |to| to.copy_from_slice(&self.to_le_bytes()));
            }

            fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
                Ok(Self::from_le_bytes(reader.take(name, 1, size_of::<Self>())?.as_chunks().0[0]))
            }
        }
    )+};
}

numbers!(u8, u32, i32, f32, u64, i64);

impl Field for bool {
    fn write(self, writer: &mut Writer<'_>) {
        writer.put(u8::from(self));
    }

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
        reader.choice(name, &[false, true])
    }
}

/// A `u64` on every machine.
impl Field for usize {
    fn write(self, writer: &mut Writer<'_>) {
        writer.put(self as u64);
    }

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
        let value: u64 = reader.get(name)?;
        Self::try_from(value).or_else(|_| addressable(name, value.into()))
    }
}

/// An `i64` on every machine.
impl Field for isize {
    fn write(self, writer: &mut Writer<'_>) {
        writer.put(self as i64);
    }

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
        let value: i64 = reader.get(name)?;
        Self::try_from(value).map_err(|_| Error::Overflow { name, got: value.to_string() })
    }
}

impl<T: Field + Default, const N: usize> Field for [T; N] {
    fn write(self, writer: &mut Writer<'_>) {
        self.into_iter().for_each(|value| writer.put(value));
    }

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
        let mut values = [T::default(); N];
        for value in &mut values {
            *value = reader.get(name)?;
        }
        Ok(values)
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn write(self, writer: &mut Writer<'_>) {
        writer.put(self.0);
        writer.put(self.1);
    }

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
        Ok((reader.get(name)?, reader.get(name)?))
    }
}

/// A flag, and then the value or zeros.
impl<T: Field + Default> Field for Option<T> {
    fn write(self, writer: &mut Writer<'_>) {
        writer.put((self.is_some(), self.unwrap_or_default()));
    }

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
        reader.get(name).map(|(is_some, value)| bool::then_some(is_some, value))
    }
}
