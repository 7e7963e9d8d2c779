//! ONNX files. [`Model::open`](crate::Model::open) loads them, and this module tells what they use.

mod call;
mod expression;
mod file;
mod flow;
mod importer;
mod lower;
mod proto;
mod tensor;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub(crate) use importer::import;
use prost::bytes::Bytes;

use crate::error::{ensure, error};
use crate::{Port, Result, saved};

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
    let bytes = read(path.as_ref())?;
    (!saved::is_saved(&bytes)).then(|| file::File::new(&bytes)?.survey()).transpose()
}

/// The operators that can be imported, in alphabetical order: the name of each, the first opset that has it,
/// and what of it is not supported. The last is for people, and may change in any release.
pub fn operators() -> impl Iterator<Item = (&'static str, i64, &'static str)> {
    lower::OPERATORS.iter().map(|operator| (operator.name, operator.since, operator.lacks))
}

pub(crate) fn read(path: &Path) -> Result<Bytes> {
    /// What is read of a pipe or a device, which may have no end. No ONNX file is larger.
    const MOST_STREAMED: u64 = 1 << 31;
    let mut bytes = Vec::new();
    let outcome = File::open(path).and_then(|mut file| match file.metadata()?.is_file() {
        true => file.read_to_end(&mut bytes).map(|_| true),
        false => {
            file.take(MOST_STREAMED).read_to_end(&mut bytes).map(|len| (len as u64) < MOST_STREAMED)
        }
    });
    let is_whole = outcome.map_err(|cause| error!(Io, "{cause}"))?;
    ensure!(is_whole, Limit, "a model that is not a regular file must be smaller than 2 GiB");
    Ok(bytes.into())
}
