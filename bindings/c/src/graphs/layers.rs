//! Convolution, pooling and quantization as nodes.

use isolane_graph::{Conv, Graph, Node, Pool};

use super::builder::{Builder, NO_NODE, add_node};
use super::operator::activate;
use crate::fields::{flag, load, unused};
use crate::params::{Params, padding};
use crate::pooling::{POOLINGS, PoolParams, Pooling};
use crate::status::{Failure, Result, Status};

const WHY: &str = "in a graph";

fn conv_of(params: &Params) -> Result<Conv> {
    macro_rules! all_unused {
        ($($field:ident)+) => {$(
            unused(concat!("params.", stringify!($field)), params.$field, WHY)?;
        )+};
    }
    all_unused!(kernel input_channels output_channels size_hint backend input_type output_type
        pad_mode pad_value algorithm);
    let conv = Conv::new(2)
        .groups(params.groups)
        .stride(params.stride)
        .dilation(params.dilation)
        .padding(padding(params.padding, params.pads)?);
    Ok(params.output_padding()?.map_or(conv, |extra| conv.transposed(extra)))
}

fn pool_of(params: &PoolParams) -> Result<Pool> {
    unused("params.backend", params.backend, WHY)?;
    let flags = [
        ("params.ceil_mode", params.ceil_mode),
        ("params.tflite_rounding", params.tflite_rounding),
    ];
    for (name, value) in flags {
        if flag(name, value)? {
            return Err(Failure::unsupported(name, value, format_args!("0 {WHY}")));
        }
    }
    let pool = match params.pooling()? {
        Pooling::GlobalAverage => return Ok(Pool::global_average().zero_point(params.zero_point)),
        Pooling::Max => Pool::max(params.kernel),
        Pooling::Average => Pool::average(params.kernel),
        other @ Pooling::AverageWithPadding => {
            let needed = format_args!("another {WHY}");
            return Err(Failure::unsupported("params.pooling", POOLINGS.of(other).0, needed));
        }
    };
    if params.dilation != [1, 1] {
        let got = format_args!("{:?}", params.dilation);
        return Err(Failure::unsupported("params.dilation", got, format_args!("[1, 1] {WHY}")));
    }
    let pool = pool.stride(params.stride).padding(padding(params.padding, params.pads)?);
    Ok(pool.zero_point(params.zero_point))
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_conv2d(
    graph: *mut Builder,
    params: *const Params,
    x: u32,
    weights: u32,
    bias: u32,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |_, graph, nodes| {
            let params = load("params", params)?;
            let (conv, activation) = (conv_of(&params)?, params.activation()?);
            let bias = (bias != NO_NODE).then(|| nodes.get("bias", bias)).transpose()?;
            let sums =
                graph.conv(nodes.get("x", x)?, nodes.get("weights", weights)?, bias, conv)?;
            activate(graph, activation, sums)
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_pool2d(
    graph: *mut Builder,
    params: *const PoolParams,
    x: u32,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        add_node(graph, node, |_, graph, nodes| {
            Ok(graph.pool(nodes.get("x", x)?, pool_of(&load("params", params)?)?)?)
        })
    }
}

/// The whole of an entry point that quantizes or dequantizes.
unsafe fn add_conversion(
    graph: *mut Builder,
    [x, scale, zero_point]: [u32; 3],
    node: *mut u32,
    convert: fn(&mut Graph, Node, Node, Node) -> isolane_graph::Result<Node>,
) -> Status {
    // SAFETY: passed on to the caller.
    unsafe {
        add_node(graph, node, |_, graph, nodes| {
            let (x, scale) = (nodes.get("x", x)?, nodes.get("scale", scale)?);
            Ok(convert(graph, x, scale, nodes.get("zero_point", zero_point)?)?)
        })
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_quantize(
    graph: *mut Builder,
    x: u32,
    scale: u32,
    zero_point: u32,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { add_conversion(graph, [x, scale, zero_point], node, Graph::quantize) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_graph_dequantize(
    graph: *mut Builder,
    x: u32,
    scale: u32,
    zero_point: u32,
    node: *mut u32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { add_conversion(graph, [x, scale, zero_point], node, Graph::dequantize) }
}
