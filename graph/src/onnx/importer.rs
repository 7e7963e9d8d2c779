//! Walks a file's nodes, keeps track of their names, and expands functions.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use prost::bytes::Bytes;

use super::call::Call;
use super::file::{File, check_opset, operator_name, origin, standard_opset};
use super::lower::{self, Bodies, Lowering};
use super::narrow::Narrow;
use super::proto::{self, Attribute, decode};
use super::tensor::{self, Tensors};
use crate::error::{Quoted, ensure, error};
use crate::{Graph, Node, Result, limits};

/// The attributes of one node.
const MOST_ATTRIBUTES: usize = 256;

struct Importer<'a> {
    file: &'a File,
    graph: Graph,
    tensors: Rc<Tensors>,
    frame: Frame,
    /// The counters of the loops around the next node.
    trips: Vec<Node>,
    /// The nodes that only hold the bits of another type.
    narrow: HashMap<Node, Narrow>,
    nodes: usize,
    depth: usize,
}

/// The main graph or a call of a function.
struct Frame {
    /// The names in each graph, from the outermost. A function's absent inputs have no node.
    scopes: Vec<HashMap<String, Option<Node>>>,
    attributes: Vec<Rc<Attribute>>,
    opset: i64,
    /// Sets the random values of this call apart from those of others.
    stream: u32,
}

/// The graph, and the files of external data that were read.
pub(crate) fn import(file: File, path: Option<&Path>) -> Result<(Graph, Vec<PathBuf>)> {
    let (_, unsupported) = file.operators()?;
    ensure!(
        unsupported.is_empty(),
        Unsupported,
        "these operators are not supported: {}",
        unsupported.join(", ")
    );
    check_opset(file.opset)?;

    let frame = Frame { scopes: Vec::new(), attributes: Vec::new(), opset: file.opset, stream: 0 };
    let (graph, tensors) = (Graph::new(), Rc::new(Tensors::new(path)));
    let mut importer = Importer {
        file: &file,
        graph,
        tensors,
        frame,
        trips: Vec::new(),
        narrow: HashMap::new(),
        nodes: 0,
        depth: 0,
    };
    importer.graph.budget.earn(file.len);
    let mut inputs = Vec::new();
    for info in file.inputs()? {
        let (name, graph) = (info.name.clone(), &mut importer.graph);
        graph.origin = format!("input {}", Quoted(&name)).into();
        let port = tensor::port(info).map_err(|error| error.at(&graph.origin))?;
        inputs.push((name, graph.input(&port.name, port.element, port.shape())?));
    }
    let outputs = importer.body(&file.graph, inputs)?;
    for (info, node) in file.graph.outputs.iter().zip(outputs) {
        importer.declare_output(decode(info)?, node)?;
    }
    ensure!(!importer.graph.outputs.is_empty(), Invalid, "the model has no outputs");
    Ok((importer.graph, importer.tensors.files()))
}

impl Importer<'_> {
    fn declare_output(&mut self, info: proto::ValueInfo, node: Node) -> Result<()> {
        self.graph.output(&info.name, node)?;
        let place = format!("output {}", Quoted(&info.name));
        let is_typed = info
            .kind
            .as_ref()
            .is_some_and(|kind| kind.tensor.as_ref().is_none_or(|tensor| tensor.element != 0));
        if let Some((own, _)) = self.graph.outputs.last_mut().filter(|_| is_typed) {
            let port = tensor::port(info).map_err(|error| error.at(&place))?;
            ensure!(
                port.element == own.element,
                Invalid,
                "{place} is declared as {}, but is {}",
                port.element,
                own.element
            );
            own.shape = port.shape.or(own.shape.take());
        }
        Ok(())
    }

    /// Adds a graph's nodes, with these values as its inputs, and returns its outputs.
    fn body(&mut self, body: &proto::Graph, inputs: Vec<(String, Node)>) -> Result<Vec<Node>> {
        ensure!(
            body.sparse_initializer.is_none(),
            Unsupported,
            "sparse initializers are not supported"
        );
        self.frame.scopes.push(inputs.into_iter().map(|(name, node)| (name, Some(node))).collect());
        for bytes in &body.initializers {
            self.spend(bytes)?;
            let tensor: proto::Tensor = decode(bytes)?;
            let narrow = Narrow::of(&tensor);
            let constant = narrow
                .map_or_else(|| self.tensors.read(&tensor), |it| it.read(&self.tensors, &tensor))
                .map_err(|error| error.at(format_args!("initializer {}", Quoted(&tensor.name))))?;
            let node = if tensor.is_external {
                self.graph.add_own_constant(constant)
            } else {
                self.graph.add_constant(constant)
            }?;
            self.narrow.extend(narrow.map(|narrow| (node, narrow)));
            self.define(tensor.name, Some(node))?;
        }
        self.nodes(&body.nodes)?;
        let outputs = body.outputs.iter().map(|info| {
            let name = decode::<proto::ValueInfo>(info)?.name;
            let (node, name) = (self.look_up(&name)?, Quoted(&name));
            let node = node.ok_or_else(|| error!(Invalid, "the output {name} has no value"))?;
            self.narrow
                .get(&node)
                .map_or(Ok(node), |it| Err(error!(Unsupported, "the output {name} is {it}")))
        });
        let outputs = outputs.collect();
        self.frame.scopes.pop();
        outputs
    }

    /// Counts bytes that are decoded, since a function's may be so any number of times.
    fn spend(&mut self, bytes: &[u8]) -> Result<()> {
        ensure!(
            self.graph.budget.spend(bytes.len() as u64),
            Limit,
            "its functions expand to far more than its size"
        );
        Ok(())
    }

    fn define(&mut self, name: String, node: Option<Node>) -> Result<()> {
        if let Some(scope) = self.frame.scopes.last_mut().filter(|_| !name.is_empty()) {
            ensure!(
                !scope.contains_key(&name),
                Invalid,
                "the value {} is defined twice",
                Quoted(&name)
            );
            scope.insert(name, node);
        }
        Ok(())
    }

    fn look_up(&self, name: &str) -> Result<Option<Node>> {
        let found = self.frame.scopes.iter().rev().find_map(|scope| scope.get(name).copied());
        found
            .or(name.is_empty().then_some(None))
            .ok_or_else(|| error!(Invalid, "nothing defines the value {}", Quoted(name)))
    }

    fn nodes(&mut self, nodes: &[Bytes]) -> Result<()> {
        limits::check("nested graphs and functions", self.depth, limits::NESTING)?;
        self.depth += 1;
        self.nodes += nodes.len().max(1);
        limits::check("nodes", self.nodes, limits::ONNX_NODES)?;
        nodes.iter().try_for_each(|bytes| self.spend(bytes))?;
        for node in in_order(nodes.iter().map(decode).collect::<Result<_>>()?)? {
            let origin = origin(&node);
            self.graph.origin = origin.as_str().into();
            self.node(node).map_err(|error| error.at(origin))?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn node(&mut self, node: proto::Node) -> Result<()> {
        let inputs =
            node.inputs.iter().map(|name| self.look_up(name)).collect::<Result<Vec<_>>>()?;
        let attributes = self.attributes(&node.attributes)?;
        let mut stream = crc32fast::Hasher::new_with_initial(self.frame.stream);
        stream.update(node.outputs.first().map_or(&[], |name| name.as_bytes()));
        let outputs = match self.file.function(&node) {
            Some(function) => self.expand(function, &inputs, attributes, stream.finalize())?,
            None => self.lower(&node, &inputs, attributes, stream.finalize())?,
        };
        for (index, name) in node.outputs.into_iter().enumerate() {
            ensure!(
                index < outputs.len() || name.is_empty(),
                Unsupported,
                "output {index} is not supported"
            );
            self.define(name, outputs.get(index).copied().flatten())?;
        }
        Ok(())
    }

    /// With those that refer to the call of a function replaced by that call's.
    fn attributes(&mut self, all: &[Bytes]) -> Result<Vec<Rc<Attribute>>> {
        limits::check("attributes", all.len(), MOST_ATTRIBUTES)?;
        let mut attributes = Vec::new();
        for bytes in all {
            let own: Attribute = decode(bytes)?;
            if own.reference.is_empty() {
                attributes.push(Rc::new(own));
            } else if let Some(given) =
                self.frame.attributes.iter().find(|given| given.name == own.reference)
            {
                let attribute = Attribute { name: own.name, ..Attribute::clone(given) };
                let len = prost::Message::encoded_len(&attribute) as u64;
                ensure!(
                    self.graph.budget.spend(len),
                    Limit,
                    "its functions expand to far more than its size"
                );
                attributes.push(Rc::new(attribute));
            }
        }
        Ok(attributes)
    }

    fn expand(
        &mut self,
        bytes: &Bytes,
        inputs: &[Option<Node>],
        mut attributes: Vec<Rc<Attribute>>,
        stream: u32,
    ) -> Result<Vec<Option<Node>>> {
        self.spend(bytes)?;
        let function: proto::Function = decode(bytes)?;
        let (got, most) = (inputs.len(), function.inputs.len());
        ensure!(got <= most, Invalid, "it has {got} inputs, but its function takes {most}");
        attributes.extend(self.attributes(&function.defaults)?);
        let opset = standard_opset(&function.opsets).unwrap_or(self.frame.opset);
        check_opset(opset)?;
        let scope =
            function.inputs.into_iter().zip(inputs.iter().copied().chain(std::iter::repeat(None)));
        let caller = std::mem::replace(
            &mut self.frame,
            Frame { scopes: vec![scope.collect()], attributes, opset, stream },
        );
        self.nodes(&function.nodes)?;
        let outputs = function.outputs.iter().map(|name| self.look_up(name)).collect();
        self.frame = caller;
        outputs
    }

    fn lower(
        &mut self,
        node: &proto::Node,
        inputs: &[Option<Node>],
        attributes: Vec<Rc<Attribute>>,
        stream: u32,
    ) -> Result<Vec<Option<Node>>> {
        let operator = lower::find(&operator_name(node))
            .ok_or_else(|| error!(Unsupported, "its operator is not supported"))?;
        let (opset, since) = (self.frame.opset, operator.since);
        ensure!(
            opset >= since,
            Invalid,
            "its operator needs opset {since}, but the model has {opset}"
        );
        let (mut inputs, mut passed) = (inputs.to_vec(), None);
        for (index, node) in
            inputs.iter_mut().enumerate().filter_map(|(index, it)| Some((index, it.as_mut()?)))
        {
            match self.narrow.get(node) {
                Some(&narrow) if Narrow::passes(operator.name, index) => passed = Some(narrow),
                Some(narrow) => {
                    *node = narrow.widen(&mut self.graph, *node, (operator.name, index))?
                }
                None => {}
            }
        }
        let call = Call {
            graph: RefCell::new(std::mem::take(&mut self.graph)),
            opset,
            inputs: inputs.iter().map(|&input| (input, Cell::new(false))).collect(),
            attributes: attributes
                .into_iter()
                .map(|attribute| (attribute, Cell::new(false)))
                .collect(),
            wanted: node.outputs.iter().map(|name| !name.is_empty()).collect(),
            stream,
            trips: self.trips.clone(),
            tensors: self.tensors.clone(),
            error: OnceCell::new(),
        };
        let outputs = match operator.lowering {
            Lowering::One(lower) => vec![lower(&call)],
            Lowering::Several(lower) => lower(&call),
            Lowering::WithBodies(lower) => lower(&call, self),
        };
        self.narrow.extend(outputs.first().map(|output| output.node).zip(passed));
        let outputs = outputs.iter().map(|output| Some(output.node)).collect();
        let (graph, outcome) = call.finish();
        self.graph = graph;
        outcome.map(|()| outputs)
    }
}

impl Bodies for Importer<'_> {
    fn add(
        &mut self,
        graph: &mut Graph,
        body: &proto::Graph,
        inputs: Vec<(String, Node)>,
        trip: Option<Node>,
    ) -> Result<Vec<Node>> {
        let loops = self.trips.len();
        self.trips.extend(trip);
        std::mem::swap(&mut self.graph, graph);
        let outputs = self.body(body, inputs);
        std::mem::swap(&mut self.graph, graph);
        self.trips.truncate(loops);
        outputs
    }
}

/// Each node after those whose outputs it names. ONNX asks for that order, but some converters do not keep it.
fn in_order(nodes: Vec<proto::Node>) -> Result<Vec<proto::Node>> {
    let outputs = nodes
        .iter()
        .enumerate()
        .flat_map(|(index, node)| node.outputs.iter().map(move |name| (&**name, index)));
    let writers: HashMap<&str, usize> = outputs.filter(|(name, _)| !name.is_empty()).collect();
    let (mut is_seen, mut ranks, mut placed) =
        (vec![false; nodes.len()], vec![None; nodes.len()], 0);
    let mut pending: Vec<(usize, bool)> =
        (0..nodes.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, has_operands)) = pending.pop() {
        if has_operands {
            (ranks[index], placed) = (Some(placed), placed + 1);
        } else if !std::mem::replace(&mut is_seen[index], true) {
            pending.push((index, true));
            for name in nodes[index].inputs.iter().rev() {
                let Some(&writer) = writers.get(&**name).filter(|&&writer| ranks[writer].is_none())
                else {
                    continue;
                };
                ensure!(!is_seen[writer], Invalid, "the value {} depends on itself", Quoted(name));
                pending.push((writer, false));
            }
        }
    }
    let mut ranked: Vec<_> = ranks.into_iter().zip(nodes).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(ranked.into_iter().map(|(_, node)| node).collect())
}
