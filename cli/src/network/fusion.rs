//! Finds the layers of a graph that can run as blocks.

use std::ops::Range;

use super::Precision;
use super::graph::{Kind, Node};

/// Covers the nodes, in order, with chains: expand, depthwise and project; the last two of those;
/// or a single layer.
pub(super) fn chains<T: Precision>(nodes: &[Node<T>]) -> impl Iterator<Item = Range<usize>> {
    // Whether nothing but the next node's input needs its output, which a block never writes.
    let feeds_next = move |index: usize| {
        let readers = nodes.iter().flat_map(Node::sources).filter(|&source| source == index);
        nodes.get(index + 1).is_some_and(|next| next.input.node == Some(index))
            && nodes[index].residual.is_none()
            && readers.count() == 1
    };
    let is_separable = move |index: usize| {
        nodes[index].kind == Kind::Depthwise && feeds_next(index) && nodes[index + 1].is_pointwise
    };
    let mut first = 0;
    std::iter::from_fn(move || {
        let expands = nodes.get(first)?.is_pointwise && feeds_next(first);
        let len = match () {
            () if expands && is_separable(first + 1) => 3,
            () if is_separable(first) => 2,
            () => 1,
        };
        first += len;
        Some(first - len..first)
    })
}

#[cfg(test)]
mod tests {
    use anyhow::Result;

    use super::*;
    use crate::network::{ConvSpec, Graph, Model};
    use crate::seeded::Seeded;

    fn lengths(graph: &Graph) -> Vec<usize> {
        chains(&graph.nodes).map(|chain| chain.len()).collect()
    }

    #[test]
    fn mobilenet_has_seventeen_blocks_and_resnet_none() -> Result<()> {
        let expected = [&[1, 2][..], &[3; 16], &[1; 3]].concat();
        assert_eq!(lengths(&Model::MobileNetV2.seeded(32)?), expected);
        assert!(lengths(&Model::ResNet18.seeded(32)?).iter().all(|&len| len == 1));
        Ok(())
    }

    #[test]
    fn a_tensor_with_a_second_reader_is_not_fused_away() -> Result<()> {
        for (skipped_from, expected) in [(None, &[3][..]), (Some(0), &[1, 2]), (Some(1), &[1; 3])] {
            let (mut graph, pointwise) = (Graph::new([1, 4, 4, 8]), ConvSpec::square(8, 1, 1));
            let depthwise = ConvSpec { groups: 8, ..ConvSpec::square(8, 3, 1) };
            let mut add = |input, spec| {
                graph.conv(input, spec, |shape| Seeded::new(0).parameters(&spec, shape))
            };
            let expanded = add(Graph::new([1, 4, 4, 8]).input(), pointwise)?;
            let filtered = add(expanded, depthwise)?;
            let residual = skipped_from.map(|node: usize| [expanded, filtered][node]);
            add(filtered, ConvSpec { residual, ..pointwise })?;
            assert_eq!(lengths(&graph), expected);
        }
        Ok(())
    }
}
