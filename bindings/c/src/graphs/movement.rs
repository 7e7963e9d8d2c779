//! Nodes that tell shapes or move elements.

use super::builder::{Builder, add_node};
use crate::params::PAD_MODES;
use crate::status::{Failure, Status};

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_shape(
    graph: *mut Builder,
    x: u32,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { add_node(graph, node, |_, graph, nodes| Ok(graph.shape(nodes.get("x", x)?)?)) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_reshape(
    graph: *mut Builder,
    x: u32,
    shape: u32,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |_, graph, nodes| {
            Ok(graph.reshape(nodes.get("x", x)?, nodes.get("shape", shape)?)?)
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_permute(
    graph: *mut Builder,
    x: u32,
    axes: *const i64,
    axes_len: usize,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |call, graph, nodes| {
            Ok(graph.permute(nodes.get("x", x)?, call.slice("axes", axes, axes_len)?)?)
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_slice(
    graph: *mut Builder,
    x: u32,
    axis: i64,
    start: i64,
    end: i64,
    step: i64,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |_, graph, nodes| {
            Ok(graph.slice(nodes.get("x", x)?, axis, [start, end, step])?)
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_concat(
    graph: *mut Builder,
    parts: *const u32,
    count: usize,
    axis: i64,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |call, graph, nodes| {
            Ok(graph.concat(axis, &nodes.list(call, "parts", parts, count)?)?)
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_pad(
    graph: *mut Builder,
    x: u32,
    amounts: *const i64,
    amounts_len: usize,
    mode: i32,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |call, graph, nodes| {
            let (pairs, []) = call.slice("amounts", amounts, amounts_len)?.as_chunks() else {
                return Err(Failure::argument("amounts_len", amounts_len, "twice the rank"));
            };
            Ok(graph.pad(nodes.get("x", x)?, pairs, PAD_MODES.get("mode", mode)?)?)
        })
    }
}
