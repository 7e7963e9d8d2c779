//! Packs constant weights. Unlike the other rewrites this works in place, so that each constant's memory is
//! freed as soon as its last reader is packed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use isolane::{Algorithm, Backend, Conv2dBuilder, PackedMatrix, Quantization};
use prost::bytes::Bytes;
use sha2::{Digest, Sha256};

use super::int8::{Scaled, levels_of};
use crate::array::{Constant, Layout, Operand, Scalar};
use crate::graph::{Kind, Nodes, with_host};
use crate::ops::{Cast, Host, IntegerConv, IntegerProduct, Layer, Levels, Op, UsualLayer};
use crate::{Conv, Graph, Node, Numerics, Options, Result, Type};

/// What a plan is taken to cost: so many bytes, and so many for each byte of its weights.
const PLAN_BYTES: [u64; 2] = [2048, 4];

/// Thinner matrices are taken to be padded to this width.
const PANEL: usize = 16;

/// A signal whose length is not known, not even for the usual shapes, is taken to be this long.
const USUAL_SIGNAL: usize = 1024;

struct Packer<'a> {
    graph: &'a mut Graph,
    readers: Vec<u32>,
}

/// The layers that have been planned, by their weights' address and all else that went into them. The weak
/// pointer keeps that address from being used again.
type Planned = HashMap<(*const Bytes, [u8; 32]), (Weak<Bytes>, Layer)>;

impl<'a> Packer<'a> {
    fn new(graph: &'a mut Graph) -> Self {
        Self { readers: graph.readers(), graph }
    }

    fn live_nodes(&self) -> Vec<Node> {
        self.graph.nodes().filter(|node| self.readers[node.index()] > 0).collect()
    }

    fn sole(&self, node: Node) -> Option<(&Op, &[Node])> {
        self.graph.op_of(node).filter(|_| self.readers[node.index()] == 1)
    }

    /// Gives a node another primitive and inputs, and frees the constants that nothing reads any more.
    fn replace(&mut self, node: Node, op: impl Into<Op>, inputs: &[Node]) -> Result<()> {
        inputs.iter().for_each(|input| self.readers[input.index()] += 1);
        let entry = &mut self.graph.entries[node.index()];
        entry.kind = Kind::Op(op.into());
        let mut unread = std::mem::replace(&mut entry.inputs, inputs.into());
        while let Some(node) = unread.pop() {
            self.readers[node.index()] -= 1;
            let entry = &mut self.graph.entries[node.index()];
            match &mut entry.kind {
                _ if self.readers[node.index()] > 0 => {}
                Kind::Constant(constant) => *constant = stand_in(constant)?,
                _ => unread.extend(entry.inputs.iter().copied()),
            }
        }
        Ok(())
    }

    /// Whether the budget allows packing these weights. If not, each run packs them.
    fn can_afford(&mut self, conv: Conv, weights: &Constant) -> bool {
        let [inputs, outputs] = conv.filter(weights.layout.shape()).map_or([0; 2], |it| it.1);
        let columns = if conv.groups == inputs { outputs } else { outputs / conv.groups.max(1) };
        let thinnest = columns.min(weights.layout.count() / outputs.max(1));
        let padding = PANEL.div_ceil(thinnest.max(1)) as u64;
        self.graph.budget.spend(PLAN_BYTES[0] + PLAN_BYTES[1] * padding * weights.size() as u64)
    }

    fn constants(&self, nodes: &[Node]) -> Option<Vec<Constant>> {
        nodes.iter().map(|&node| self.graph.constant_of(node).cloned()).collect()
    }

    /// A convolution on `x` as the library describes it, unless that depends on the run.
    fn describe(
        &self,
        conv: Conv,
        x: Node,
        weights: &Constant,
        host: &Host<'_, '_>,
    ) -> Result<Option<Conv2dBuilder>> {
        let outline = &self.graph[x].outline;
        let usual = outline.usual().and_then(|shape| conv.size_of(shape));
        let size_hint = usual.or((conv.window.axes == 1).then_some([1, USUAL_SIGNAL]));
        let conv = Conv { size_hint: size_hint.filter(|size| !size.contains(&0)), ..conv };
        conv.describe(
            weights.layout.shape(),
            usual.filter(|_| outline.exact().is_some()),
            &host.engine,
        )
    }

    /// Plans a layer once for all the nodes that have the same `constants`, the first of which is the weights.
    fn plan(
        &mut self,
        (planned, description): (&mut Planned, String),
        (conv, constants): (Conv, &[Constant]),
        plan: impl FnOnce(&[Operand<'_>]) -> Result<Layer>,
    ) -> Result<Option<Layer>> {
        let (weights, operands) =
            (&constants[0], constants.iter().map(Constant::operand).collect::<Vec<_>>());
        let mut all_else = Sha256::new_with_prefix(format!(
            "{description} {} {:?}",
            weights.offset, weights.layout
        ));
        for operand in &operands[1..] {
            let values = operand.distinct();
            all_else.update(format!("{:?} {:?}", operand.shape(), values.shape()));
            values.scalars().for_each(|value| all_else.update(value.float().to_le_bytes()));
        }
        let key = (Arc::as_ptr(&weights.memory), all_else.finalize().into());
        if let Some((_, layer)) = planned.get(&key) {
            return Ok(Some(layer.clone()));
        }
        let Some(layer) = self.can_afford(conv, weights).then(|| plan(&operands)).transpose()?
        else {
            return Ok(None);
        };
        planned.insert(key, (Arc::downgrade(&weights.memory), layer.clone()));
        Ok(Some(layer))
    }

    fn float_layer(
        &mut self,
        node: Node,
        algorithm: Algorithm,
        planned: &mut Planned,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let Some((&Op::Conv(conv), inputs)) = self.graph.op_of(node) else { return Ok(()) };
        let (conv, kept) = (Conv { algorithm, ..conv }, [&inputs[..1], &inputs[3..]].concat());
        let element = self.graph[node].element;
        let Some(constants) = self.constants(&inputs[1..3]) else { return Ok(()) };
        let Some(described) = self.describe(conv, kept[0], &constants[0], host)? else {
            return Ok(());
        };
        let plan = |operands: &[Operand<'_>]| {
            conv.plan((&described, element), [&operands[0], &operands[1]], host)
        };
        let layer = self.plan(
            (planned, format!("{described:?} {} {element}", conv.window.axes)),
            (conv, &constants),
            plan,
        )?;
        layer.map_or(Ok(()), |layer| self.replace(node, layer, &kept))
    }

    /// Integer sums, or those together with their scaling to bytes.
    fn int8_layer(
        &mut self,
        node: Node,
        options: &Options,
        planned: &mut Planned,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (sums, scaling) = match self.graph.op_of(node) {
            Some((Op::IntegerConv(_), _)) => (node, None),
            Some((Op::Quantize(_), inputs)) if options.silent_rewrites => {
                match self.scaling(inputs) {
                    Some((sums, scaling)) => (sums, Some(scaling)),
                    None => return Ok(()),
                }
            }
            _ => return Ok(()),
        };
        let Some((&Op::IntegerConv(IntegerConv(conv)), inputs)) = self.graph.op_of(sums) else {
            return Ok(());
        };
        let algorithm = if options.winograd { Algorithm::Auto } else { Algorithm::Direct };
        let (conv, x, element) = (Conv { algorithm, ..conv }, inputs[0], self.graph[node].element);
        let Some(constants) = self.constants(&inputs[1..]) else { return Ok(()) };
        let Some(described) = self.describe(conv, x, &constants[0], host)? else { return Ok(()) };
        let quantization = scaling.as_ref().map_or(
            Quantization::unscaled(),
            |(scales, zero_point, [low, high])| {
                Quantization::scaled(scales).output_zero_point(*zero_point).clamp(*low, *high)
            },
        );
        let plan = |it: &[Operand<'_>]| {
            IntegerConv(conv).plan(
                &described,
                [0, 1, 2, 3].map(|at| &it[at]),
                (quantization, element),
                host,
            )
        };
        let layer = self.plan(
            (
                planned,
                format!(
                    "{described:?} {} {quantization:?} {element} {}",
                    conv.window.axes, constants[2].element
                ),
            ),
            (conv, &constants),
            plan,
        )?;
        layer.map_or(Ok(()), |layer| self.replace(node, layer, &[x]))
    }

    /// For the inputs of a quantizing node: the sums, and their scales, zero point and clamp as a layer's.
    fn scaling(&self, inputs: &[Node]) -> Option<(Node, (Vec<f32>, i32, [i32; 2]))> {
        let Levels { zero_point, .. } =
            levels_of(self.graph, inputs).filter(|levels| levels.scale == 1.0)?;
        let Scaled { sums, scales, clamp, .. } =
            Scaled::of(self.graph, inputs[0], |node| self.sole(node))?;
        let (Op::IntegerConv(IntegerConv(conv)), operands) = self.graph.op_of(sums)? else {
            return None;
        };
        let (_, [_, channels]) =
            conv.filter(self.graph.constant_of(operands[1])?.layout.shape()).ok()?;
        let scales = self.graph.constant_of(scales)?.operand();
        let mut lengths = scales.shape().iter().rev().enumerate();
        let is_by_channel = lengths.all(|(back, &len)| {
            back <= conv.window.axes && (len == 1 || back == conv.window.axes && len == channels)
        });
        let scales: Vec<f32> = scales
            .distinct()
            .scalars()
            .take(if is_by_channel { channels } else { 0 })
            .map(|scale| scale.float() as f32)
            .collect();
        let [lowest, highest] =
            self.graph[inputs[2]].element.bounds().map(|bound| bound.integer() as i32);
        let level = |bound: f32| {
            (bound.round_ties_even() as i32).saturating_add(zero_point).clamp(lowest, highest)
        };
        let clamp = clamp.map_or([lowest, highest], |clamp| clamp.map(level));
        let is_taken =
            is_by_channel && scales.iter().all(|scale| scale.is_finite() && *scale >= 0.0);
        is_taken.then_some((sums, (scales, zero_point, clamp)))
    }
}

/// One with its shape and type that takes no memory.
fn stand_in(constant: &Constant) -> Result<Constant> {
    let layout = Layout::strided(constant.layout.shape(), &[])?;
    Ok(Constant { layout, ..Constant::of_scalars(constant.element, &[], [])? })
}

/// Silent, but for the choice of Winograd's algorithms.
pub(super) fn pack_layers(mut graph: Graph, options: &Options, backend: Backend) -> Result<Graph> {
    let may_choose = options.numerics == Numerics::Fast && options.winograd;
    let algorithm = if may_choose { Algorithm::Auto } else { Algorithm::Direct };
    let (mut packer, planned) = (Packer::new(&mut graph), &mut Planned::new());
    with_host(backend, |host| {
        // From the end, so that integer sums are met first together with their scaling.
        packer.graph.nodes().rev().try_for_each(|node| {
            if packer.readers[node.index()] == 0 {
                return Ok(());
            }
            let packed = packer.float_layer(node, algorithm, planned, host);
            let packed = packed.and_then(|()| packer.int8_layer(node, options, planned, host));
            packed.map_err(|error| error.at(&packer.graph[node].origin))
        })
    })?;
    Ok(graph)
}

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
                packer.graph.entries[matrix.index()].kind = Kind::Constant(stand_in(&weights)?);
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

/// Silent: convolutions of `u8` whose zero point comes with each run, and whose sums become f32.
pub(super) fn pack_dynamic_layers(graph: &mut Graph, backend: Backend) -> Result<()> {
    let mut packer = Packer::new(graph);
    for node in packer.live_nodes() {
        let Some((Op::Cast(Cast(Type::F32)), &[sums])) = packer.graph.op_of(node) else { continue };
        let Some((&Op::IntegerConv(conv), inputs)) = packer.sole(sums) else { continue };
        let (inputs, has_no_bias) =
            (Nodes::from(inputs), packer.graph.scalar_of(inputs[2]) == Some(Scalar::Integer(0)));
        let Some(constants) = packer.constants(&[inputs[1], inputs[4]]) else { continue };
        if !has_no_bias
            || conv.0.transposed.is_some()
            || packer.graph[inputs[0]].element != Type::U8
            || !packer.can_afford(conv.0, &constants[0])
        {
            continue;
        }
        let layer = with_host(backend, |host| {
            let described = packer.describe(
                Conv { algorithm: Algorithm::Auto, ..conv.0 },
                inputs[0],
                &constants[0],
                host,
            )?;
            described
                .map(|it| {
                    conv.plan_dynamic(&it, [&constants[0].operand(), &constants[1].operand()], host)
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
pub(super) fn pack_usual_layers(graph: &mut Graph, backend: Backend) {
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
