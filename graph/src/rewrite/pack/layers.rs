//! Convolutions with constant weights become layers.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use isolane::codec::Codec;
use isolane::{Backend, Quantization};
use prost::bytes::Bytes;
use sha2::{Digest, Sha256};

use super::{Packer, plan_bytes, with_algorithm};
use crate::array::{Constant, Layout, Operand};
use crate::graph::with_host;
use crate::ops::{Host, IntegerConv, Layer, Levels, Op};
use crate::rewrite::int8::{Scaled, levels_of};
use crate::{Graph, Node, Numerics, Options, Result};

/// A layer with fewer weights is not compressed, nor is a depthwise one. They save little, and suffer most.
const FEWEST_COMPRESSED: usize = 2048;

/// The layers that have been planned, by their weights' address and a hash of all else that went into them.
/// The weak pointer keeps that address from being used again.
pub(super) type Planned = HashMap<(*const Bytes, [u8; 32]), (Weak<Bytes>, Layer)>;

/// Integer sums, and how a layer would turn them into bytes.
struct Scaling {
    sums: Node,
    scales: Vec<f32>,
    zero_point: i32,
    clamp: [i32; 2],
}

/// Silent, but for the choice of Winograd's algorithms.
pub(crate) fn pack_layers(mut graph: Graph, options: &Options, backend: Backend) -> Result<Graph> {
    let (mut packer, planned) = (Packer::new(&mut graph), &mut Planned::new());
    // From the end, so that integer sums are met first together with their scaling.
    with_host(backend, |host| {
        packer.graph.nodes().rev().try_for_each(|node| {
            let packed = match packer.graph.op_of(node) {
                _ if packer.readers[node.index()] == 0 => Ok(()),
                Some((Op::Conv(_), _)) => packer.float_layer(node, options, planned, host),
                _ => packer.int8_layer(node, options, planned, host),
            };
            packed.map_err(|error| error.at(&packer.graph[node].origin))
        })
    })?;
    Ok(graph)
}

impl Packer<'_> {
    /// Plans a layer once for all the nodes that have the same description and `constants`, the first of which
    /// is the weights, if the budget has the bytes that it costs.
    pub(super) fn plan(
        &mut self,
        planned: &mut Planned,
        (cost, description, constants): (u64, String, &[Constant]),
        plan: impl FnOnce(&[Operand<'_>]) -> Result<Layer>,
    ) -> Result<Option<Layer>> {
        let (weights, mut all_else) = (&constants[0], Sha256::new_with_prefix(description));
        let operands: Vec<_> = constants.iter().map(Constant::operand).collect();
        all_else.update(format!("{} {:?}", weights.offset, weights.layout));
        for operand in &operands[1..] {
            let values = operand.distinct();
            all_else.update(format!(
                "{} {:?} {:?}",
                operand.element,
                operand.shape(),
                values.shape()
            ));
            values.scalars().for_each(|value| all_else.update(value.float().to_le_bytes()));
        }
        let key = (Arc::as_ptr(&weights.memory), all_else.finalize().into());
        if let Some((_, layer)) = planned.get(&key) {
            return Ok(Some(layer.clone()));
        }
        let layer = self.graph.budget.spend(cost).then(|| plan(&operands)).transpose()?;
        planned.extend(layer.clone().map(|layer| (key, (Arc::downgrade(&weights.memory), layer))));
        Ok(layer)
    }

    fn float_layer(
        &mut self,
        node: Node,
        options: &Options,
        planned: &mut Planned,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let Some((&Op::Conv(conv), inputs)) = self.graph.op_of(node) else { return Ok(()) };
        let (kept, element) = ([&inputs[..1], &inputs[3..]].concat(), self.graph[node].element);
        let Some(constants) = self.constants(&inputs[1..3]) else { return Ok(()) };
        let is_worth_it = |weights: &Layout| {
            let is_depthwise = conv.groups > 1 && weights.shape()[weights.rank() - 1] == 1;
            weights.count() >= FEWEST_COMPRESSED && !is_depthwise
        };
        let compression =
            options.compression.zip(conv.by_output(&constants[0].layout).filter(is_worth_it));
        let may_choose =
            options.winograd && options.numerics == Numerics::Fast && compression.is_none();
        let conv = with_algorithm(conv, may_choose);
        let Some(described) = self.describe(conv, kept[0], constants[0].layout.shape(), host)?
        else {
            return Ok(());
        };
        let description = format!("{described:?} {element}");
        let layer = self.plan(
            planned,
            (plan_bytes(conv, &constants[0].layout, constants[0].element), description, &constants),
            |operands| {
                let Some((compression, by_output)) = compression else {
                    return conv.plan((&described, element), [&operands[0], &operands[1]], host);
                };
                let ([first, second, ..], engine, outputs) =
                    (&mut *host.spare, &mut host.engine, by_output.shape()[0]);
                let weights = engine.converted(&operands[0].with(by_output), first)?;
                let bias = engine.converted(&operands[1].broadcast(&[outputs])?, second)?;
                compression.with(
                    Codec::with_backend(engine.backend),
                    (weights, outputs),
                    |weights| conv.plan_compressed((&described, element), weights, bias),
                )
            },
        )?;
        layer.map_or(Ok(()), |layer| self.replace(node, layer, &kept))
    }

    /// Integer sums, or those together with their scaling to bytes. Every algorithm gives the same sums.
    fn int8_layer(
        &mut self,
        node: Node,
        options: &Options,
        planned: &mut Planned,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let scaling = match self.graph.op_of(node) {
            Some((Op::Quantize(_), inputs)) if options.silent_rewrites => self.scaling(inputs),
            _ => None,
        };
        let sums = scaling.as_ref().map_or(node, |scaling| scaling.sums);
        let Some((&Op::IntegerConv(IntegerConv(conv)), inputs)) = self.graph.op_of(sums) else {
            return Ok(());
        };
        let (conv, x, element) =
            (with_algorithm(conv, options.winograd), inputs[0], self.graph[node].element);
        let Some(constants) = self.constants(&inputs[1..]) else { return Ok(()) };
        let Some(described) = self.describe(conv, x, constants[0].layout.shape(), host)? else {
            return Ok(());
        };
        let quantization = scaling.as_ref().map_or(Quantization::unscaled(), |it| {
            Quantization::scaled(&it.scales)
                .output_zero_point(it.zero_point)
                .clamp(it.clamp[0], it.clamp[1])
        });
        let description = format!("{described:?} {element} {quantization:?}");
        let layer = self.plan(
            planned,
            (plan_bytes(conv, &constants[0].layout, constants[0].element), description, &constants),
            |operands| {
                let operands = [0, 1, 2, 3].map(|index| &operands[index]);
                IntegerConv(conv).plan(&described, operands, (quantization, element), host)
            },
        )?;
        layer.map_or(Ok(()), |layer| self.replace(node, layer, &[x]))
    }

    /// For the inputs of a quantizing node.
    fn scaling(&self, inputs: &[Node]) -> Option<Scaling> {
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
        is_taken.then_some(Scaling { sums, scales, zero_point, clamp })
    }
}
