//! The matrices of integer products, which are saved unpacked.

use std::sync::Arc;

use isolane::{Backend, PackedMatrix};

use super::Packer;
use crate::array::{Constant, Layout};
use crate::graph::Kind;
use crate::ops::{IntegerProduct, Op};
use crate::{Conv, Graph, Result};

/// Silent: the constant matrices of integer products.
pub(crate) fn pack_products(mut graph: Graph, backend: Backend) -> Result<Graph> {
    let mut packer = Packer::new(&mut graph);
    for node in packer.live_nodes() {
        let Some((Op::IntegerProduct(product), inputs)) = packer.graph.op_of(node) else {
            continue;
        };
        let (activation, matrix) = (product.activation, inputs[1]);
        let Some(weights) = packer.graph.constant_of(matrix).cloned() else { continue };
        if matches!(weights.layout.shape(), [(1..), (1..)])
            && packer.can_afford(Conv::new(0), &weights)
        {
            let packed =
                Some(Arc::new(PackedMatrix::for_backend(backend, weights.operand().array()?)?));
            packer.graph.entries[node.index()].kind =
                Kind::Op(IntegerProduct { activation, packed }.into());
            if packer.readers[matrix.index()] == 1 {
                packer.graph.entries[matrix.index()].kind = Kind::Constant(weights.stand_in()?);
            }
        }
    }
    Ok(graph)
}

/// Gives those products their matrices back.
pub(crate) fn unpack_products(mut graph: Graph) -> Result<Graph> {
    for node in graph.nodes() {
        let Some((Op::IntegerProduct(IntegerProduct { packed: Some(packed), .. }), inputs)) =
            graph.op_of(node)
        else {
            continue;
        };
        let (matrix, layout) = (inputs[1], Layout::dense(&packed.shape())?);
        let weights = Constant::written(graph[matrix].element, layout, |all| {
            Ok(packed.unpack_into(all.array()?)?)
        })?;
        graph.entries[matrix.index()].kind = Kind::Constant(weights);
    }
    Ok(graph)
}
