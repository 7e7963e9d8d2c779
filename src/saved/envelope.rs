//! What surrounds the layers: the magic, the version, the length, the types and the checksum.

use std::fmt;

use isolane_kernels::{ElementType, float_env};

use super::wire::{Field, Reader, Version, Writer};
use crate::base::error::{damaged, has_length};
use crate::base::memory::filled;
use crate::ops::conv::check_types;
use crate::{Error, Result};

const MAGIC: [u8; 8] = *b"ISOLPLAN";

/// The bytes of the magic, the version and the length. Every version has them, and the checksum.
const PREFIX_LEN: usize = 20;
const CHECKSUM_LEN: usize = 4;

/// In the order of their codes.
const TYPES: [ElementType; 6] = [
    ElementType::F32,
    ElementType::F16,
    ElementType::U8,
    ElementType::I8,
    ElementType::I32,
    ElementType::I16,
];

impl Field for ElementType {
    fn write(self, writer: &mut Writer<'_>) {
        writer.put(TYPES.iter().take_while(|&&each| each != self).count() as u8);
    }

    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self> {
        reader.choice(name, &TYPES)
    }
}

/// In the order of their codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Layer,
    Block,
    Volume,
}

/// What a plan is, and its input and output types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind {
    pub(super) family: Family,
    pub(super) types: [ElementType; 2],
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.family {
            Family::Layer => "layer",
            Family::Block => "block",
            Family::Volume => "3-D layer",
        };
        match self.types {
            [input, output] if output == input => write!(f, "{name} of {input}"),
            [input, output] => write!(f, "{name} from {input} to {output}"),
        }
    }
}

/// What can be saved.
pub(super) trait Plan {
    fn kind(&self) -> Kind;

    fn version(&self) -> Version;

    fn write_layers(&self, writer: &mut Writer<'_>);
}

/// Writes all but the checksum.
fn write(plan: &dyn Plan, len: usize, writer: &mut Writer<'_>) {
    let Kind { family, types: [input, output] } = plan.kind();
    writer.put((MAGIC, (plan.version() as u32, len)));
    writer.put((family as u8, (input, output)));
    plan.write_layers(writer);
}

pub(super) fn saved_len(plan: &dyn Plan) -> usize {
    let mut counter = Writer::new(None);
    write(plan, 0, &mut counter);
    counter.len + CHECKSUM_LEN
}

pub(super) fn save(plan: &dyn Plan) -> Result<Vec<u8>> {
    let mut bytes = filled("the saved plan", 0, saved_len(plan))?;
    save_into(plan, &mut bytes)?;
    Ok(bytes)
}

pub(super) fn save_into(plan: &dyn Plan, bytes: &mut [u8]) -> Result<()> {
    let len = saved_len(plan);
    has_length("the buffer for the saved plan", bytes.len(), len)?;
    let (body, checksum) = bytes.split_at_mut(len - CHECKSUM_LEN);
    write(plan, len, &mut Writer::new(Some(body)));
    checksum.copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    Ok(())
}

/// Checks the envelope, and has `read_layers` read all that is inside it.
pub(super) fn load<P>(
    (bytes, needed): (&[u8], Kind),
    read_layers: impl FnOnce(&mut Reader<'_>) -> Result<P>,
) -> Result<P> {
    let reader = &mut open(bytes)?;
    let kind = Kind {
        family: reader.choice("its kind", &[Family::Layer, Family::Block, Family::Volume])?,
        types: [reader.get("the input's type")?, reader.get("the output's type")?],
    };
    let [input, output] = kind.types;
    if kind.types != [ElementType::I16; 2] && check_types([input, input, output]).is_err() {
        return Err(damaged("its type", format!("a {kind}"), "one that can be planned"));
    }
    if kind != needed {
        return Err(Error::SavedType { got: kind.to_string(), needed: needed.to_string() });
    }
    let plan = float_env::with_defaults(|| read_layers(reader))?;
    match reader.bytes.len() {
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
    let mut reader = Reader { bytes: &body[MAGIC.len()..], version: Version::NEWEST };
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
        1 => Ok(Reader { version: Version::One, ..reader }),
        2 => Ok(Reader { version: Version::Two, ..reader }),
        got => Err(Error::NewerFormat { got, newest: Version::NEWEST as u32 }),
    }
}
