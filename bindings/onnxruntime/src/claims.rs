//! Decides which nodes of a graph we take. A group is claimed only once it has been planned, so the importer
//! alone says what is supported.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use isolane_graph::{Model, Type, onnx};

use crate::export::{self, Parts};
use crate::groups::{self, Vertex};
use crate::runtime::{Failure, Graph, Logger, Node, Result, Value, element_type, minor_version};
use crate::settings::Settings;

/// One of these pays for copying a group's results to the runtime.
const HEAVY: &[&str] = &[
    "Attention",
    "Conv",
    "ConvInteger",
    "ConvTranspose",
    "Einsum",
    "GRU",
    "Gemm",
    "If",
    "LSTM",
    "Loop",
    "MatMul",
    "MatMulInteger",
    "QLinearConv",
    "QLinearMatMul",
    "STFT",
];
/// So do this many others that are not [`FREE`], since we fuse them.
const LEAST_LIGHT_NODES: usize = 3;
const FREE: &[&str] =
    &["Dropout", "Flatten", "Identity", "Reshape", "Shape", "Size", "Squeeze", "Unsqueeze"];
/// How often the graph is divided anew after the importer has refused nodes. This bounds the loading time.
const MOST_ROUNDS: usize = 4;
/// In older versions, fused nodes in the two branches of an If get one name.
const FIRST_WITH_FUSED_BRANCHES: u32 = 25;
/// In older versions, a fused node is not given the values that only its subgraphs read.
const FIRST_WITH_IMPLICIT_INPUTS: u32 = 27;

pub(crate) struct Claim<'a> {
    pub(crate) nodes: Vec<Node<'a>>,
    pub(crate) model: Model,
}

pub(crate) fn claims<'a>(
    graph: Graph<'a>,
    settings: &Settings,
    logger: &Logger,
) -> Result<Vec<Claim<'a>>> {
    let operators: HashSet<_> = onnx::operators().map(|(name, ..)| name).collect();
    if is_left_to_parent(graph, &operators)? {
        return Ok(Vec::new());
    }
    let mut survey = Survey::new(graph, settings, logger)?;
    for index in 0..survey.nodes.len() {
        if let Some(cause) = obstacle(survey.nodes[index], &operators)? {
            survey.decline(index, cause)?;
        }
    }
    survey.claims()
}

/// The runtime shows a branch or a body before the node that has it. If we may be able to take that node
/// whole, nothing within it must be fused yet.
fn is_left_to_parent(graph: Graph<'_>, operators: &HashSet<&str>) -> Result<bool> {
    if let Some(parent) = graph.parent()? {
        return Ok(
            minor_version() < FIRST_WITH_FUSED_BRANCHES || obstacle(parent, operators)?.is_none()
        );
    }
    if minor_version() >= FIRST_WITH_FUSED_BRANCHES {
        return Ok(false);
    }
    for node in graph.nodes()? {
        for value in node.reads()? {
            if value.is_from_outer_scope()? {
                return Ok(true);
            }
        }
    }
    // One that reads nothing from outside is known by its inputs: a branch has none, and a body starts with
    // its trip and its condition.
    let types: Vec<_> = graph.inputs()?.into_iter().map(type_of).collect();
    let gives_condition = graph.outputs()?.first().copied().and_then(type_of) == Some(Type::Bool);
    Ok(types.is_empty()
        || (types.starts_with(&[Some(Type::I64), Some(Type::Bool)]) && gives_condition))
}

/// `None` if isolane lacks it.
fn type_of(value: Value<'_>) -> Option<Type> {
    element_type(value.tensor_type()?.code)
}

/// Why we cannot take a node, as far as that shows without the importer.
fn obstacle(node: Node<'_>, operators: &HashSet<&str>) -> Result<Option<String>> {
    let name = match &*node.domain()? {
        "" | "ai.onnx" => node.operator()?,
        domain => format!("{domain}.{}", node.operator()?),
    };
    if !operators.contains(&*name) {
        return Ok(Some(format!("the operator {name} is not supported")));
    }
    if !node.provider()?.is_empty() {
        return Ok(Some("another provider has it".to_owned()));
    }
    for value in [node.inputs()?, node.outputs()?].concat().into_iter().flatten() {
        if type_of(value).is_none() {
            return Ok(Some(format!("the type of `{}` is not supported", value.name()?)));
        }
    }
    for (_, subgraph) in node.subgraphs()? {
        for inner in subgraph.nodes()? {
            if let Some(cause) = obstacle(inner, operators)? {
                return Ok(Some(cause));
            }
        }
    }
    Ok(None)
}

/// A graph's nodes, and which of them are still ours.
struct Survey<'a, 'p> {
    nodes: Vec<Node<'a>>,
    vertices: Vec<Vertex>,
    /// How often each value is read, by a node or as an output of the graph.
    reads: HashMap<String, usize>,
    opsets: Vec<(String, i64)>,
    settings: &'p Settings,
    logger: &'p Logger,
}

impl<'a, 'p> Survey<'a, 'p> {
    fn new(graph: Graph<'a>, settings: &'p Settings, logger: &'p Logger) -> Result<Self> {
        let nodes = graph.nodes()?;
        let (mut vertices, mut writers, mut reads) = (Vec::new(), HashMap::new(), HashMap::new());
        for (index, node) in nodes.iter().enumerate() {
            let mut vertex = Vertex { sources: Vec::new(), reads_input: false, is_ours: true };
            for value in node.reads()? {
                let name = value.name()?;
                match writers.get(&name) {
                    Some(&writer) => vertex.sources.push(writer),
                    None => vertex.reads_input |= !value.is_constant()?,
                }
                *reads.entry(name).or_default() += 1;
            }
            for value in node.writes()? {
                writers.insert(value.name()?, index);
            }
            vertices.push(vertex);
        }
        for output in graph.outputs()? {
            *reads.entry(output.name()?).or_default() += 1;
        }
        Ok(Self { nodes, vertices, reads, opsets: graph.opsets()?, settings, logger })
    }

    fn claims(mut self) -> Result<Vec<Claim<'a>>> {
        let mut planned: HashMap<Vec<usize>, Model> = HashMap::new();
        for round in 1..=MOST_ROUNDS {
            let (mut earlier, mut is_settled) = (std::mem::take(&mut planned), true);
            for group in groups::divide(&self.vertices) {
                if !self.pays(&group)? {
                    continue;
                }
                if minor_version() < FIRST_WITH_IMPLICIT_INPUTS && self.decline_starved(&group)? {
                    is_settled = false;
                    continue;
                }
                match earlier.remove(&group).map_or_else(|| self.plan(&group), |it| Ok(Some(it))) {
                    Ok(model) => planned.extend(model.map(|model| (group, model))),
                    Err(failure) if round == MOST_ROUNDS => self.decline_all(&group, &failure)?,
                    Err(failure) => {
                        self.decline_culprits(&group, &failure)?;
                        is_settled = false;
                    }
                }
            }
            if is_settled {
                break;
            }
        }
        let mut planned: Vec<_> = planned.into_iter().collect();
        planned.sort_by_key(|(group, _)| group[0]);
        let claim =
            |(group, model): (Vec<_>, _)| Claim { nodes: self.members(&group).collect(), model };
        Ok(planned.into_iter().map(claim).collect())
    }

    fn members(&self, group: &[usize]) -> impl Iterator<Item = Node<'a>> {
        group.iter().map(|&index| self.nodes[index])
    }

    fn pays(&self, group: &[usize]) -> Result<bool> {
        if self.settings.must_claim_all || group.len() == self.nodes.len() {
            return Ok(true);
        }
        let mut light = 0;
        for node in self.members(group) {
            let operator = node.operator()?;
            if HEAVY.contains(&&*operator) {
                return Ok(true);
            }
            light += usize::from(!FREE.contains(&&*operator) && !computes_shapes(&node.writes()?));
        }
        Ok(light >= LEAST_LIGHT_NODES)
    }

    /// `None` if nothing reads the group's results.
    fn plan(&self, group: &[usize]) -> Result<Option<Model>> {
        let parts = self.parts(group)?;
        if parts.outputs.is_empty() {
            return Ok(None);
        }
        Ok(Some(Model::from_bytes(&export::model(&parts, &self.opsets)?, &self.settings.options)?))
    }

    fn parts(&self, group: &[usize]) -> Result<Parts<'a>> {
        let mut parts = Parts { nodes: self.members(group).collect(), ..Parts::default() };
        let (mut own_reads, mut written) = (HashMap::<String, usize>::new(), Vec::new());
        for node in self.members(group) {
            for value in node.reads()? {
                let name = value.name()?;
                if !own_reads.contains_key(&name) {
                    if value.is_constant()? { &mut parts.constants } else { &mut parts.inputs }
                        .push(value);
                }
                *own_reads.entry(name).or_default() += 1;
            }
            for value in node.writes()? {
                own_reads.insert(value.name()?, 0);
                written.push(value);
            }
        }
        for value in written {
            let name = value.name()?;
            if self.reads.get(&name) > own_reads.get(&name) {
                parts.outputs.push(value);
            }
        }
        Ok(parts)
    }

    /// Declines each node whose subgraphs read a value that no node of the group names. Tells if there was one.
    fn decline_starved(&mut self, group: &[usize]) -> Result<bool> {
        let (mut named, mut is_found) = (HashSet::new(), false);
        for node in self.members(group) {
            for value in [node.inputs()?, node.outputs()?].concat().into_iter().flatten() {
                named.insert(value.name()?);
            }
        }
        for &index in group {
            for value in self.nodes[index].reads()? {
                let name = value.name()?;
                if !named.contains(&name) && !value.is_constant()? {
                    self.decline(index, format_args!("this version cannot pass `{name}` to it"))?;
                    is_found = true;
                }
            }
        }
        Ok(is_found)
    }

    /// Bisects nodes that could not be planned together. If each half can be, the fault lies between them.
    fn decline_culprits(&mut self, group: &[usize], failure: &Failure) -> Result<()> {
        let (first, second) = group.split_at(group.len() / 2);
        let mut is_found = false;
        for half in [first, second].into_iter().filter(|_| group.len() > 1) {
            if let Err(own) = self.plan(half) {
                self.decline_culprits(half, &own)?;
                is_found = true;
            }
        }
        if is_found { Ok(()) } else { self.decline_all(second, failure) }
    }

    fn decline_all(&mut self, group: &[usize], failure: &Failure) -> Result<()> {
        group.iter().try_for_each(|&index| self.decline(index, failure))
    }

    fn decline(&mut self, index: usize, cause: impl Display) -> Result<()> {
        self.vertices[index].is_ours = false;
        let (name, operator) = (self.nodes[index].name()?, self.nodes[index].operator()?);
        let message = format!("`{name}` ({operator}) is left to ONNX Runtime: {cause}");
        if self.settings.must_claim_all {
            self.logger.warn(message)
        } else {
            self.logger.info(message)
        }
        Ok(())
    }
}

/// Whether these results are all lists of 64-bit integers.
fn computes_shapes(results: &[Value<'_>]) -> bool {
    results.iter().filter_map(|value| value.tensor_type()).all(|own| {
        element_type(own.code) == Some(Type::I64) && own.shape.is_none_or(|it| it.len() <= 1)
    })
}
