//! Layers that cannot be saved, and so keep their weights and are packed whenever a model is loaded.

use isolane::Backend;

use super::{Packer, with_algorithm};
use crate::array::Scalar;
use crate::graph::{Kind, Nodes, with_host};
use crate::ops::{Cast, Op, UsualLayer};
use crate::{Graph, Options, Result, Type};

/// Silent: convolutions of `u8` whose zero point comes with each run, and whose sums become f32.
pub(crate) fn pack_dynamic_layers(
    graph: &mut Graph,
    options: &Options,
    backend: Backend,
) -> Result<()> {
    let mut packer = Packer::new(graph);
    for node in packer.live_nodes() {
        let Some((Op::Cast(Cast(Type::F32)), &[sums])) = packer.graph.op_of(node) else { continue };
        let Some((&Op::IntegerConv(conv), inputs)) = packer.sole(sums) else { continue };
        let (inputs, has_no_bias) =
            (Nodes::from(inputs), packer.graph.scalar_of(inputs[2]) == Some(Scalar::Integer(0)));
        let Some(constants) = packer.constants(&[inputs[1], inputs[4]]) else { continue };
        if !has_no_bias
            || conv.0.transposed.is_some()
            || conv.0.window.axes == 3
            || packer.graph[inputs[0]].element != Type::U8
            || !packer.can_afford(conv.0, &constants[0])
        {
            continue;
        }
        let layer = with_host(backend, |host| {
            let described = packer.describe(
                with_algorithm(conv.0, options.winograd),
                inputs[0],
                constants[0].layout.shape(),
                host,
            )?;
            described
                .map(|it| {
                    conv.plan_dynamic(
                        &it.plane,
                        [&constants[0].operand(), &constants[1].operand()],
                        host,
                    )
                })
                .transpose()
        });
        if let Some(layer) = layer.map_err(|error| error.at(&packer.graph[sums].origin))? {
            packer.replace(node, layer, &inputs)?;
        }
    }
    Ok(())
}

/// Silent: float convolutions that are not packed yet, since their padding depends on their input's size.
pub(crate) fn pack_usual_layers(graph: &mut Graph, backend: Backend) {
    let mut packer = Packer::new(graph);
    for node in packer.live_nodes() {
        let Some((&Op::Conv(conv), inputs)) = packer.graph.op_of(node) else { continue };
        let size = packer.graph[inputs[0]].outline.usual().and_then(|shape| conv.size_of(shape));
        let (Some(size), Some(constants)) = (size, packer.constants(&inputs[1..3])) else {
            continue;
        };
        if !packer.can_afford(conv, &constants[0]) {
            continue;
        }
        let ([weights, bias], element) =
            ([0, 1].map(|index| constants[index].operand()), packer.graph[node].element);
        // What cannot be planned for the usual size may still serve another.
        let layer = with_host(backend, |host| {
            let described = conv.describe(weights.shape(), Some(size), &host.engine).ok()??;
            conv.plan((&described, element), [&weights, &bias], host).ok()
        });
        if let Some(layer) = layer {
            packer.graph.entries[node.index()].kind =
                Kind::Op(UsualLayer { conv, size, layer }.into());
        }
    }
}
