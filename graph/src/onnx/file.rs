//! A file's main graph and functions, and what they use.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Read};
use std::ops::RangeInclusive;

use prost::bytes::Bytes;

use super::proto::{self, AttributeKind, decode};
use super::source::Source;
use super::{Survey, lower, tensor};
use crate::error::{Quoted, ensure, error};
use crate::{Result, limits};

const OPSETS: RangeInclusive<i64> = 7..=29;

/// A domain, a name and an overload.
type FunctionName = (String, String, String);

pub(crate) struct File {
    /// In bytes.
    pub(super) len: usize,
    pub(super) opset: i64,
    pub(super) graph: proto::Graph,
    functions: HashMap<FunctionName, Bytes>,
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

pub(super) fn standard_opset(opsets: &[proto::Opset]) -> Option<i64> {
    opsets.iter().find(|opset| is_standard(&opset.domain)).map(|opset| opset.version)
}

pub(super) fn check_opset(opset: i64) -> Result<()> {
    let (first, last) = (OPSETS.start(), OPSETS.end());
    ensure!(
        OPSETS.contains(&opset),
        Unsupported,
        "its opset is {opset}, but must be from {first} to {last}"
    );
    Ok(())
}

impl File {
    pub(crate) fn read(reader: impl Read, len: u64) -> Result<Self> {
        let len =
            usize::try_from(len).map_err(|_| error!(Limit, "it is too large for this machine"))?;
        let mut source = Source::new(reader, len);
        let model = proto::decode_from::<proto::Model>(&mut source);
        let model = source.error.map_or(model, |cause| match cause.kind() {
            io::ErrorKind::OutOfMemory => Err(error!(OutOfMemory, "{cause}")),
            _ => Err(error!(Io, "{cause}")),
        })?;
        let graph = model.graph.ok_or_else(|| {
            error!(Damaged, "it is neither a saved model nor an ONNX model with a graph")
        })?;
        let counts = [
            ("functions", model.functions.len()),
            ("inputs", graph.inputs.len()),
            ("outputs", graph.outputs.len()),
            ("initializers", graph.initializers.len()),
        ];
        counts
            .into_iter()
            .try_for_each(|(what, count)| limits::check(what, count, limits::ONNX_NODES))?;
        let functions = model.functions.into_iter().map(|bytes| {
            let proto::Function { domain, name, overload, .. } = decode(&bytes)?;
            Ok(((domain, name, overload), bytes))
        });
        let opset = standard_opset(&model.opsets).unwrap_or(*OPSETS.end());
        Ok(Self { len, opset, graph, functions: functions.collect::<Result<_>>()? })
    }

    /// The one that a node calls, if it calls one.
    pub(super) fn function(&self, node: &proto::Node) -> Option<&Bytes> {
        let name = || (node.domain.clone(), node.operator.clone(), node.overload.clone());
        (!self.functions.is_empty()).then(|| self.functions.get(&name())).flatten()
    }

    /// Old files list their initializers among their inputs.
    pub(super) fn inputs(&self) -> Result<Vec<proto::ValueInfo>> {
        let names = self
            .graph
            .initializers
            .iter()
            .map(|bytes| Ok(decode::<proto::TensorName>(bytes)?.name));
        let names = names.collect::<Result<HashSet<_>>>()?;
        let inputs = self.graph.inputs.iter().map(decode::<proto::ValueInfo>);
        inputs
            .filter(|input| !input.as_ref().is_ok_and(|input| names.contains(&input.name)))
            .collect()
    }

    /// The count of each operator, and those that we lack. A function counts once, however often it is called.
    pub(super) fn operators(&self) -> Result<(BTreeMap<String, usize>, Vec<String>)> {
        let (mut counts, mut sizes) = (BTreeMap::new(), HashMap::new());
        self.count(&self.graph.nodes, 0, &mut counts, &mut sizes)?;
        let unsupported =
            counts.keys().filter(|name| lower::find(name).is_none()).cloned().collect();
        Ok((counts, unsupported))
    }

    /// Adds to those counts, and returns how many nodes these expand to. `sizes` has that for each function met.
    fn count(
        &self,
        nodes: &[Bytes],
        depth: usize,
        counts: &mut BTreeMap<String, usize>,
        sizes: &mut HashMap<*const u8, usize>,
    ) -> Result<usize> {
        let check =
            |size| limits::check("nodes, with functions expanded,", size, limits::ONNX_NODES);
        limits::check("nested graphs and functions", depth, limits::NESTING)?;
        let mut size = nodes.len();
        for node in nodes {
            check(size)?;
            let node: proto::Node = decode(node)?;
            for attribute in &node.attributes {
                let attribute: proto::Attribute = decode(attribute)?;
                if attribute.kind == AttributeKind::Graph as i32 {
                    size += self.count(
                        &decode::<proto::Graph>(&attribute.graph)?.nodes,
                        depth + 1,
                        counts,
                        sizes,
                    )?;
                    check(size)?;
                }
            }
            let Some(function) = self.function(&node) else {
                *counts.entry(operator_name(&node)).or_default() += 1;
                continue;
            };
            if !sizes.contains_key(&function.as_ptr()) {
                let body = decode::<proto::Function>(function)?.nodes;
                let own = self.count(&body, depth + 1, counts, sizes);
                sizes.insert(function.as_ptr(), own.map_err(|error| error.at(origin(&node)))?);
            }
            size += sizes[&function.as_ptr()];
        }
        check(size).map(|()| size)
    }

    pub(super) fn survey(&self) -> Result<Survey> {
        let (operators, unsupported) = self.operators()?;
        let outputs = self.graph.outputs.iter().map(decode).collect::<Result<_>>()?;
        let [inputs, outputs] =
            [self.inputs()?, outputs].map(|all| all.into_iter().flat_map(tensor::port).collect());
        Ok(Survey { opset: self.opset, inputs, outputs, operators, unsupported })
    }
}

/// What errors and reports call a node.
pub(super) fn origin(node: &proto::Node) -> String {
    let name = [&node.name].into_iter().chain(&node.outputs).find(|name| !name.is_empty());
    format!("node {} ({})", Quoted(name.map_or("", |name| name)), operator_name(node))
}

/// With its domain, unless that is ONNX's own, and fit to be printed.
pub(super) fn operator_name(node: &proto::Node) -> String {
    const MOST_CHARACTERS: usize = 100;
    let domain = if is_standard(&node.domain) { ["", ""] } else { [&*node.domain, "."] };
    let characters = domain.into_iter().chain([&*node.operator]).flat_map(str::chars);
    characters.take(MOST_CHARACTERS).flat_map(char::escape_debug).collect()
}
