//! ONNX files. [`Model::open`](crate::Model::open) loads them, and this module tells what they use.

mod call;
mod contents;
mod file;
mod importer;
mod lower;
mod narrow;
mod proto;
mod source;
mod tensor;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use contents::Contents;
pub(crate) use file::File;
pub(crate) use importer::import;

use crate::{Port, Result};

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
    match Contents::of(path.as_ref())? {
        Contents::Onnx(file) => file.survey().map(Some),
        Contents::Saved(_) => Ok(None),
    }
}

/// The operators that can be imported, in alphabetical order: the name of each, the first opset that has it,
/// and what of it is not supported. The last is for people, and may change in any release. Those of other
/// domains than ONNX's own come last, with names such as `com.microsoft.Gelu`.
pub fn operators() -> impl Iterator<Item = (&'static str, i64, &'static str)> {
    lower::OPERATORS.iter().map(|operator| (operator.name, operator.since, operator.lacks))
}
