//! Models as bytes. `docs/saved-models.md` gives the format.
//!
//! What is saved is the graph after every rewrite that changes bits, with its layers as saved plans.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use isolane::Backend;
use prost::bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::array::{Buffer, Constant, Layout, swap_if_big_endian};
use crate::error::{ensure, error};
use crate::graph::{Control, Decodes, Kind};
use crate::ops::{Layer, Op};
use crate::{Error, ErrorKind, Graph, Node, Numerics, Port, Result, Type};

const MAGIC: &[u8; 8] = b"\x89ISOMDL\n";
const VERSION: u32 = 1;

/// The magic, the version, the checksum of all that follows, and the length of the index.
const HEADER_LEN: usize = 24;

#[derive(Serialize, Deserialize)]
struct Index {
    numerics: Numerics,
    inputs: Vec<Port>,
    outputs: Vec<(Port, Node)>,
    /// The lengths of the parts of the data, which follow the index in this order.
    arrays: Vec<(Type, u64)>,
    plans: Vec<([Type; 2], usize, u64)>,
    nodes: Vec<(Saved, Vec<Node>, Option<String>)>,
}

/// A node's kind. It comes with its inputs, and with its origin unless that is the previous node's.
#[derive(Serialize, Deserialize)]
enum Saved {
    Input(usize),
    /// A view of an array.
    Constant {
        array: usize,
        offset: usize,
        axes: Vec<(usize, usize)>,
    },
    Layer {
        plan: usize,
    },
    Op(Box<Op>),
    Control(Control),
}

pub(crate) fn is_saved(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The data of a model that is being saved. What nodes share is stored once.
#[derive(Default)]
struct Parts {
    arrays: Vec<(Arc<Bytes>, Type)>,
    plans: Vec<Layer>,
    indices: HashMap<*const (), usize>,
}

impl Parts {
    fn constant(&mut self, Constant { memory, offset, element, layout }: &Constant) -> Saved {
        let array = *self.indices.entry(Arc::as_ptr(memory).cast()).or_insert_with(|| {
            self.arrays.push((memory.clone(), *element));
            self.arrays.len() - 1
        });
        Saved::Constant { array, offset: *offset, axes: layout.axes().collect() }
    }

    fn layer(&mut self, layer: &Layer) -> Saved {
        let plan = *self.indices.entry(layer.identity()).or_insert_with(|| {
            self.plans.push(layer.clone());
            self.plans.len() - 1
        });
        Saved::Layer { plan }
    }
}

pub(crate) fn write(graph: &Graph, numerics: Numerics) -> Result<Vec<u8>> {
    let graph = crate::rewrite::unpack_products(graph.clone())?;
    let (mut parts, mut origin) = (Parts::default(), "");
    let nodes = graph.entries.iter().map(|entry| {
        let saved = match &entry.kind {
            Kind::Input(index) => Saved::Input(*index),
            Kind::Constant(constant) => parts.constant(constant),
            Kind::Op(Op::Layer(layer)) => parts.layer(layer),
            Kind::Op(op) => Saved::Op(op.clone().into()),
            Kind::Control(control) => Saved::Control(*control),
        };
        let is_new = std::mem::replace(&mut origin, &entry.origin) != &*entry.origin;
        (saved, entry.inputs.to_vec(), is_new.then(|| origin.to_owned()))
    });
    let nodes = nodes.collect();
    let plans =
        parts.plans.iter().map(|layer| Ok((layer.types, layer.axes, layer.saved()?.len() as u64)));
    let index = Index {
        numerics,
        inputs: graph.inputs.clone(),
        outputs: graph.outputs.clone(),
        arrays: parts
            .arrays
            .iter()
            .map(|(memory, element)| (*element, memory.len() as u64))
            .collect(),
        plans: plans.collect::<Result<_>>()?,
        nodes,
    };

    let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &[0; 12]].concat();
    ciborium::into_writer(&index, &mut bytes)
        .map_err(|cause| Error::new(ErrorKind::Unsupported, cause))?;
    let index_len = (bytes.len() - HEADER_LEN) as u64;
    bytes[16..HEADER_LEN].copy_from_slice(&index_len.to_le_bytes());
    let lengths =
        index.arrays.iter().map(|array| array.1).chain(index.plans.iter().map(|plan| plan.2));
    let len = lengths.sum::<u64>();
    bytes
        .try_reserve_exact(len.try_into().unwrap_or(usize::MAX))
        .map_err(|_| error!(OutOfMemory, "there is no memory for {len} bytes"))?;
    for (memory, element) in &parts.arrays {
        let start = bytes.len();
        bytes.extend_from_slice(memory);
        swap_if_big_endian(&mut bytes[start..], *element);
    }
    for layer in &parts.plans {
        bytes.extend_from_slice(&layer.saved()?);
    }
    let checksum = crc32fast::hash(&bytes[16..]);
    bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    Ok(bytes)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(Damaged, "the saved model is damaged: {cause}")
}

pub(crate) fn read(bytes: &[u8], backend: Backend) -> Result<(Graph, Numerics)> {
    let (header, mut rest) =
        bytes.split_first_chunk::<HEADER_LEN>().ok_or_else(|| damaged("it ends early"))?;
    let field = |range: Range<usize>| {
        header[range].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
    };
    let version = field(8..12);
    let is_known = version <= VERSION.into();
    ensure!(
        is_known,
        Unsupported,
        "the saved model has format {version}, and this release reads up to {VERSION}"
    );
    if version == 0 || field(12..16) != crc32fast::hash(&bytes[16..]).into() {
        return Err(damaged("its checksum is wrong"));
    }
    let mut take = |len: u64| {
        let part = usize::try_from(len).ok().and_then(|len| rest.split_off(..len));
        part.ok_or_else(|| damaged("it ends early"))
    };
    let index: Index = ciborium::from_reader(take(field(16..HEADER_LEN))?)
        .map_err(|_| damaged("its index cannot be read"))?;

    let mut graph = Graph::new();
    (graph.inputs, graph.decodes) = (index.inputs, Decodes::All);
    graph.budget.earn(bytes.len());
    let arrays = index.arrays.iter().map(|&(element, len)| {
        let mut memory = Buffer::copy_of(take(len)?)?;
        swap_if_big_endian(&mut memory, element);
        if element == Type::Bool && memory.iter().any(|&byte| byte > 1) {
            return Err(damaged("a bool is neither 0 nor 1"));
        }
        Ok((memory.shared(), element))
    });
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let plans =
        index.plans.iter().map(|&(types, axes, len)| Layer::load(take(len)?, types, axes, backend));
    let plans = plans.collect::<Result<Vec<_>>>()?;
    if !rest.is_empty() {
        return Err(damaged("it has bytes after its end"));
    }
    restore(&mut graph, index.nodes, &arrays, &plans).map_err(damaged)?;
    for (port, node) in index.outputs {
        graph.output(&port.name, node).map_err(damaged)?;
        if let Some((own, _)) = graph.outputs.last_mut() {
            own.shape = port.shape;
        }
    }
    Ok((graph, index.numerics))
}

/// Each saved node becomes one node, and is checked as if it were new.
fn restore(
    graph: &mut Graph,
    nodes: Vec<(Saved, Vec<Node>, Option<String>)>,
    arrays: &[(Arc<Bytes>, Type)],
    plans: &[Layer],
) -> Result<()> {
    let missing = || error!(Damaged, "a node refers to something that is not there");
    for (saved, inputs, origin) in nodes {
        if let Some(origin) = origin {
            graph.origin = origin.replace(char::is_control, "\u{fffd}").into();
        }
        match saved {
            Saved::Input(index) => {
                let outline = graph.inputs.get(index).ok_or_else(missing)?.outline(None)?;
                graph.add_input(index, outline)
            }
            Saved::Constant { array, offset, axes } => {
                let ((memory, element), layout) =
                    (arrays.get(array).ok_or_else(missing)?.clone(), Layout::from_axes(axes)?);
                let spans = layout.axes().map(|(len, stride)| len.max(2) as u128 * stride as u128);
                let last = layout
                    .axes()
                    .map(|(len, stride)| len.saturating_sub(1) as u128 * stride as u128);
                let end =
                    offset as u128 + if layout.count() == 0 { 0 } else { last.sum::<u128>() + 1 };
                if end > (memory.len() / element.size()) as u128 || spans.max() > Some(1 << 40) {
                    return Err(missing());
                }
                graph.add_constant(Constant { memory, offset, element, layout })
            }
            Saved::Layer { plan } => {
                graph.apply(plans.get(plan).ok_or_else(missing)?.clone(), &inputs)
            }
            Saved::Op(op) => graph.apply(*op, &inputs),
            Saved::Control(control) => graph.control(control, &inputs),
        }?;
    }
    graph.check_closed()
}
