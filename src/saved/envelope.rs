//! What surrounds the layers: the magic, the version, the length, the types and the checksum.

use std::any::TypeId;
use std::fmt;

use isolane_kernels::float_env;

use super::wire::{Reader, Writer};
use crate::error::{damaged, has_length};
use crate::memory::filled;
use crate::{Element, Error, Result, f16};

const MAGIC: [u8; 8] = *b"ISOLPLAN";

/// The version that is written, and the newest that is read.
const VERSION: u32 = 1;

/// The bytes of the magic, the version and the length. Every version has them, and the checksum.
const PREFIX_LEN: usize = 20;
const CHECKSUM_LEN: usize = 4;

/// An element type, by its code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    F32,
    F16,
    U8,
    I8,
    I32,
}

impl Type {
    const ALL: [Self; 5] = [Self::F32, Self::F16, Self::U8, Self::I8, Self::I32];

    pub(super) fn of<T: Element>() -> Self {
        let ids = [
            TypeId::of::<f32>(),
            TypeId::of::<f16>(),
            TypeId::of::<u8>(),
            TypeId::of::<i8>(),
            TypeId::of::<i32>(),
        ];
        Self::ALL[ids.iter().position(|&id| id == TypeId::of::<T>()).expect("the trait is sealed")]
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16)
    }

    fn name(self) -> &'static str {
        ["f32", "f16", "u8", "i8", "i32"][self as usize]
    }
}

/// The Rust type of a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind {
    is_block: bool,
    input: Type,
    output: Type,
}

impl Kind {
    pub(super) fn conv<In: Element, Out: Element>() -> Self {
        Self { is_block: false, input: Type::of::<In>(), output: Type::of::<Out>() }
    }

    pub(super) fn block<T: Element>() -> Self {
        Self { is_block: true, ..Self::conv::<T, T>() }
    }

    fn can_be_planned(self) -> bool {
        match self.input {
            Type::F32 | Type::F16 => self.output == self.input,
            Type::U8 | Type::I8 => !self.output.is_float(),
            Type::I32 => false,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, input) = (if self.is_block { "Block" } else { "Conv2d" }, self.input.name());
        match self.output {
            output if output == self.input => write!(f, "{name}<{input}>"),
            output => write!(f, "{name}<{input}, {}>", output.name()),
        }
    }
}

/// What can be saved.
pub(super) trait Plan: Sized {
    fn kind() -> Kind;

    fn write_layers(&self, writer: &mut Writer<'_>);
}

/// Writes all but the checksum.
fn write<P: Plan>(plan: &P, len: usize, writer: &mut Writer<'_>) {
    let Kind { is_block, input, output } = P::kind();
    writer.put((MAGIC, (VERSION, len)));
    writer.put((is_block, [input as u8, output as u8]));
    plan.write_layers(writer);
}

pub(super) fn saved_len(plan: &impl Plan) -> usize {
    let mut counter = Writer::new(None);
    write(plan, 0, &mut counter);
    counter.len + CHECKSUM_LEN
}

pub(super) fn save(plan: &impl Plan) -> Result<Vec<u8>> {
    let mut bytes = filled("the saved plan", 0, saved_len(plan))?;
    save_into(plan, &mut bytes)?;
    Ok(bytes)
}

pub(super) fn save_into(plan: &impl Plan, bytes: &mut [u8]) -> Result<()> {
    let len = saved_len(plan);
    has_length("the buffer for the saved plan", bytes.len(), len)?;
    let (body, checksum) = bytes.split_at_mut(len - CHECKSUM_LEN);
    write(plan, len, &mut Writer::new(Some(body)));
    checksum.copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    Ok(())
}

/// Checks the envelope, and has `read_layers` read all that is inside it.
pub(super) fn load<P: Plan>(
    bytes: &[u8],
    read_layers: impl FnOnce(&mut Reader<'_>) -> Result<P>,
) -> Result<P> {
    let reader = &mut open(bytes)?;
    let kind = Kind {
        is_block: reader.get("the flag for a block")?,
        input: reader.choice("the input's type", &Type::ALL)?,
        output: reader.choice("the output's type", &Type::ALL)?,
    };
    if !kind.can_be_planned() {
        return Err(damaged("its type", kind, "one that can be planned"));
    }
    if kind != P::kind() {
        return Err(Error::SavedType { got: kind.to_string(), needed: P::kind().to_string() });
    }
    let plan = float_env::with_defaults(|| read_layers(reader))?;
    match reader.0.len() {
        0 => Ok(plan),
        left => Err(damaged("the number of bytes after the last layer", left, 0)),
    }
}

/// The bytes between the prefix and the checksum, if they are whole and of a known version.
fn open(bytes: &[u8]) -> Result<Reader<'_>> {
    let start = &bytes[..bytes.len().min(MAGIC.len())];
    if !MAGIC.starts_with(start) {
        return Err(damaged("its start", format!("`{}`", start.escape_ascii()), "`ISOLPLAN`"));
    }
    let Some((body, checksum)) =
        bytes.split_last_chunk().filter(|(body, _)| body.len() >= PREFIX_LEN)
    else {
        let needed = format!("at least {}", PREFIX_LEN + CHECKSUM_LEN);
        return Err(damaged("its length", bytes.len(), needed));
    };
    let mut reader = Reader(&body[MAGIC.len()..]);
    let (version, len): (u32, u64) = reader.get("the prefix")?;
    if len != bytes.len() as u64 {
        return Err(damaged("its length", bytes.len(), format!("the {len} that it records")));
    }
    let (got, needed) = (crc32fast::hash(body), u32::from_le_bytes(*checksum));
    if got != needed {
        let needed = format!("the {needed:#010x} that it records");
        return Err(damaged("its checksum", format!("{got:#010x}"), needed));
    }
    match version {
        0 => Err(damaged("its format version", 0, "at least 1")),
        VERSION => Ok(reader),
        got => Err(Error::NewerFormat { got, newest: VERSION }),
    }
}
