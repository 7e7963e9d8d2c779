//! ONNX's types and tensors, and data in other files.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::cast_slice;

use super::proto;
use crate::array::{Constant, Layout, Scalar, Shape, length, swap_if_big_endian};
use crate::error::{Quoted, ensure, error};
use crate::{Dimension, Port, Result, Type, limits};

pub(super) fn element_type(code: i64) -> Result<Type> {
    let name = match code {
        1 => return Ok(Type::F32),
        2 => return Ok(Type::U8),
        3 => return Ok(Type::I8),
        4 => return Ok(Type::U16),
        5 => return Ok(Type::I16),
        6 => return Ok(Type::I32),
        7 => return Ok(Type::I64),
        9 => return Ok(Type::Bool),
        10 => return Ok(Type::F16),
        11 => return Ok(Type::F64),
        12 => return Ok(Type::U32),
        13 => return Ok(Type::U64),
        8 => "string",
        14 | 15 => "complex",
        16 => "bfloat16",
        17..=20 | 24 => "float8",
        21 => "uint4",
        22 => "int4",
        23 => "float4",
        _ => return Err(error!(Unsupported, "the type numbered {code} is not supported")),
    };
    Err(error!(Unsupported, "the type {name} is not supported"))
}

pub(super) fn port(info: proto::ValueInfo) -> Result<Port> {
    let tensor = info.kind.and_then(|kind| kind.tensor);
    let tensor = tensor.ok_or_else(|| {
        error!(Unsupported, "it must be a tensor, and not a sequence, a map or an optional")
    })?;
    let dimension = |dimension: proto::Dimension| match dimension.len {
        // Some exporters write -1 for an open one.
        Some(len @ 0..) => length(len).map(Dimension::Fixed),
        _ => Ok(Dimension::Open(dimension.name)),
    };
    let shape = tensor.shape.map(|shape| {
        limits::check("axes", shape.dimensions.len(), limits::AXES)?;
        shape.dimensions.into_iter().map(dimension).collect()
    });
    Ok(Port {
        name: info.name,
        element: element_type(tensor.element.into())?,
        shape: shape.transpose()?,
    })
}

pub(super) fn shape_of(tensor: &proto::Tensor) -> Result<Shape> {
    limits::check("axes", tensor.shape.len(), limits::AXES)?;
    tensor.shape.iter().map(|&len| length(len)).collect()
}

/// Reads tensors, and their data from the model's folder.
pub(super) struct Tensors {
    folder: Option<PathBuf>,
    opened: RefCell<BTreeSet<PathBuf>>,
    /// The bytes of the files that have been opened, less those that have been read. Tensors that overlap
    /// could otherwise make gigabytes of a small file.
    unread: Cell<u64>,
}

/// So many tensors may lie in one place of a file, as tied weights do.
const OVERLAP: u64 = 4;

impl Tensors {
    pub(super) fn new(model: Option<&Path>) -> Self {
        let folder = model.map(|model| {
            model
                .parent()
                .filter(|it| !it.as_os_str().is_empty())
                .unwrap_or(Path::new("."))
                .to_owned()
        });
        Self { folder, opened: RefCell::default(), unread: Cell::new(0) }
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.opened.borrow().iter().cloned().collect()
    }

    pub(super) fn read(&self, tensor: &proto::Tensor) -> Result<Constant> {
        self.read_as(tensor, element_type(tensor.element.into())?, &shape_of(tensor)?)
    }

    /// Its data, whatever type and shape it declares.
    pub(super) fn read_as(
        &self,
        tensor: &proto::Tensor,
        element: Type,
        shape: &[usize],
    ) -> Result<Constant> {
        let layout = Layout::dense(shape)?;
        let (count, len) = (layout.count(), layout.count() * element.size());
        let has = |got: usize, needed: usize, unit: &str| {
            ensure!(
                got == needed,
                Damaged,
                "it has {got} {unit}, but {element} of shape {shape:?} needs {needed}"
            );
            Ok(())
        };
        let from_bytes = |source: &mut dyn Read| {
            Constant::written(element, layout, |all| {
                source.read_exact(&mut all.bytes[..len]).map_err(|cause| error!(Io, "{cause}"))?;
                swap_if_big_endian(all.bytes, element);
                if element == Type::Bool {
                    all.bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
                }
                Ok(())
            })
        };
        let from_integers = |values: &mut dyn ExactSizeIterator<Item = i128>| {
            has(values.len(), count, "values")?;
            // An f16 is listed as its bits.
            let stored = if element == Type::F16 { Type::U16 } else { element };
            Ok(Constant {
                element,
                ..Constant::of_scalars(stored, shape, values.map(Scalar::Integer))?
            })
        };
        let from_floats = |bytes: &[u8]| {
            has(bytes.len() / element.size(), count, "values")
                .and_then(|()| Constant::of_bytes(element, shape, bytes))
        };
        match (&tensor.raw, element) {
            _ if tensor.is_external => from_bytes(&mut self.open(&tensor.external, len as u64)?),
            (Some(raw), _) if !raw.is_empty() => {
                has(raw.len(), len, "bytes")?;
                let is_ready = cfg!(target_endian = "little")
                    && element != Type::Bool
                    && raw.as_ptr().addr().is_multiple_of(element.size());
                let shared = Constant { memory: Arc::new(raw.clone()), offset: 0, element, layout };
                if is_ready { Ok(shared) } else { from_bytes(&mut &raw[..]) }
            }
            (_, Type::F32) => from_floats(cast_slice(&tensor.floats)),
            (_, Type::F64) => from_floats(cast_slice(&tensor.doubles)),
            (_, Type::I64) => from_integers(&mut tensor.signed.iter().map(|&value| value.into())),
            (_, Type::U32 | Type::U64) => {
                from_integers(&mut tensor.unsigned.iter().map(|&value| value.into()))
            }
            _ => from_integers(&mut tensor.narrow.iter().map(|&value| value.into())),
        }
    }

    /// The file that these entries name, at the start of `len` bytes that it has.
    fn open(&self, entries: &[proto::Pair], len: u64) -> Result<File> {
        let entry =
            |key: &str| entries.iter().find(|pair| pair.key == key).map(|pair| &*pair.value);
        let number = |key: &str| {
            let parsed = entry(key).map(str::parse::<u64>).transpose();
            parsed.map_err(|_| error!(Damaged, "the {key} of its external data is not a number"))
        };
        let location = entry("location").unwrap_or_default();
        let (name, offset) = (Quoted(location), number("offset")?.unwrap_or(0));
        let failed = |cause: io::Error| error!(Io, "its external data {name}: {cause}");
        let folder = self.folder.as_ref().ok_or_else(|| {
            error!(Unsupported, "its data is in {name}, so the model must be opened as a file")
        })?;
        let folder = folder.canonicalize().map_err(failed)?;
        let path = folder.join(location).canonicalize().map_err(failed)?;
        ensure!(
            path.starts_with(&folder),
            Invalid,
            "its external data {name} must lie within the model's folder, links included"
        );
        let metadata = path.metadata().map_err(failed)?;
        ensure!(metadata.is_file(), Invalid, "its external data {name} must be a regular file");

        let stated = number("length")?.unwrap_or(len);
        ensure!(
            stated == len,
            Damaged,
            "its external data has {stated} bytes, but its shape needs {len}"
        );
        let is_there = offset.checked_add(len).is_some_and(|end| end <= metadata.len());
        ensure!(
            is_there,
            Damaged,
            "its external data {name} ends before the {len} bytes at {offset} do"
        );
        let mut file = File::open(&path).map_err(failed)?;
        let earned = if self.opened.borrow_mut().insert(path) {
            metadata.len().saturating_mul(OVERLAP)
        } else {
            0
        };
        let unread = self.unread.get().saturating_add(earned).checked_sub(len);
        self.unread.set(unread.ok_or_else(|| {
            error!(Limit, "tensors read their external data more than {OVERLAP} times over")
        })?);
        file.seek(SeekFrom::Start(offset)).map_err(failed)?;
        Ok(file)
    }
}
