//! A graph with numbered nodes, its inputs and outputs, and its planning.

use std::ffi::c_char;
use std::fmt::Display;

use isolane_graph::{Graph, Node};

use crate::call::{Call, destroy, handle, handle_mut, text};
use crate::fields::load;
use crate::models::dense::{MODEL_TYPES, readable};
use crate::models::model::Model;
use crate::models::options::{RawOptions, read_options};
use crate::models::port::RawPort;
use crate::operators::array::RawArray;
use crate::status::{Failure, Result, Status, enter};

pub(crate) const NO_NODE: u32 = 0;

#[derive(Default)]
pub(crate) struct Builder {
    graph: Graph,
    nodes: Nodes,
}

/// The nodes that the caller has been given, numbered from 1.
#[derive(Default)]
pub(super) struct Nodes(Vec<Node>);

impl Nodes {
    pub(super) fn get(&self, name: impl Display, number: u32) -> Result<Node> {
        let node = (number as usize).checked_sub(1).and_then(|index| self.0.get(index));
        node.copied().ok_or_else(|| Failure::argument(name, number, "a node of this graph"))
    }

    pub(super) unsafe fn list(
        &self,
        call: &mut Call,
        name: &'static str,
        numbers: *const u32,
        count: usize,
    ) -> Result<Vec<Node>> {
        // SAFETY: the caller keeps the header's rules for pointers.
        let numbers = unsafe { call.slice(name, numbers, count) }?.iter().enumerate();
        numbers.map(|(index, &number)| self.get(format_args!("{name}[{index}]"), number)).collect()
    }
}

/// The whole of an entry point that adds a node.
pub(super) unsafe fn add_node(
    builder: *mut Builder,
    place: *mut u32,
    add: impl FnOnce(&mut Call, &mut Graph, &Nodes) -> Result<Node>,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        // It may be among the operands, as in `isolane_graph_operator(g, &relu, &x, 1, &x)`. So it
        // is kept apart from the call's loans, and written only when all of those have ended.
        let place = Call::new().out("node", place)?;
        let added = handle_mut("graph", builder).and_then(|Builder { graph, nodes }| {
            let count = nodes.0.len() + 1;
            let number = u32::try_from(count)
                .map_err(|_| Failure::argument("the number of nodes", count, "less"))?;
            graph.name_next(&number.to_string());
            let node = add(call, graph, nodes)?;
            nodes.0.push(node);
            Ok(number)
        });
        place.set(*added.as_ref().unwrap_or(&NO_NODE));
        added.map(drop)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_create(graph: *mut *mut Builder) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe { call.out_handle("graph", graph) }.map(|it| it.give(Builder::default())))
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_destroy(graph: *mut Builder) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(graph) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_model_create(
    graph: *const Builder,
    options: *const RawOptions,
    model: *mut *mut Model,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let model = call.out_handle("model", model)?;
        let (builder, options) = (handle("graph", graph)?, read_options(call, options)?);
        model.give(isolane_graph::Model::new(builder.graph.clone(), &options)?.into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_input(
    graph: *mut Builder,
    port: *const RawPort,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |_, graph, _| {
            let port = load("port", port)?;
            let element = MODEL_TYPES.get("port.type", port.r#type)?;
            Ok(graph.input(
                text("port.name", port.name)?,
                element,
                port.dimensions()?.as_deref(),
            )?)
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_constant(
    graph: *mut Builder,
    array: *const RawArray,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { add_node(graph, node, |call, graph, _| Ok(graph.constant(readable(call, array)?)?)) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_output(
    graph: *mut Builder,
    name: *const c_char,
    x: u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|_| unsafe {
        let Builder { graph, nodes } = handle_mut("graph", graph)?;
        Ok(graph.output(text("name", name)?, nodes.get("x", x)?)?)
    })
}
