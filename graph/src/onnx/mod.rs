//! ONNX files.

use std::collections::BTreeMap;
use std::path::Path;

use prost::bytes::Bytes;

use crate::{Graph, Port, Result};

/// What an ONNX file declares and uses, whether or not it can be run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The version of ONNX's own operators.
    pub opset: i64,
    /// Its inputs, without initializers and without any whose type isolane lacks.
    pub inputs: Vec<Port>,
    /// Its outputs, likewise.
    pub outputs: Vec<Port>,
    /// How many nodes have each operator, in branches, loops and functions too. Control characters in the
    /// names are escaped.
    pub operators: BTreeMap<String, usize>,
    /// Those of the operators that isolane lacks.
    pub unsupported: Vec<String>,
}

/// Surveys an ONNX file. It gives `None` for a saved model.
pub fn survey(path: impl AsRef<Path>) -> Result<Option<Survey>> {
    read(path.as_ref()).map(|_| None)
}

pub(crate) fn read(path: &Path) -> Result<Bytes> {
    std::fs::read(path)
        .map(Bytes::from)
        .map_err(|cause| crate::Error::new(crate::ErrorKind::Io, cause))
}

pub(crate) fn import(_: Bytes, _: Option<&Path>) -> Result<Graph> {
    Err(crate::error::error!(Unsupported, "the importer is not written"))
}
