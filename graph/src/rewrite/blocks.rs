//! Silent: a depthwise layer and the pointwise layers around it run as one.

use super::Rewriter;
use crate::ops::Op;
use crate::{Node, Result};

pub(super) fn block(graph: &mut Rewriter, op: &Op, inputs: &[Node]) -> Result<Option<Node>> {
    let layer = |node: Node| match graph.sole(node)? {
        (Op::Layer(layer), &[x]) => Some((layer, x)),
        _ => None,
    };
    let (Op::Layer(project), Some((depthwise, wide))) = (op, layer(inputs[0])) else {
        return Ok(None);
    };
    let inverted =
        layer(wide).and_then(|(expand, x)| Some((depthwise.block(Some(expand), project)?, x)));
    let found = inverted.or_else(|| Some((depthwise.block(None, project)?, wide)));
    found.map(|(block, x)| graph.apply(block, &[&[x], &inputs[1..]].concat())).transpose()
}
