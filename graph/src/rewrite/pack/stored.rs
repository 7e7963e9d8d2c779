//! Layers whose weights the model stores compressed. They are numeric only in forgoing Winograd's algorithms.

use isolane::codec::BlockLayout;
use isolane::{Backend, CompressedWeights, Weights};

use super::layers::Planned;
use super::{Packer, plan_bytes, with_algorithm};
use crate::array::{self, Constant, Layout, Operand};
use crate::graph::with_host;
use crate::ops::{Decode, Described, Host, Layer, Op, Place};
use crate::{Conv, Graph, Node, Result, Type};

/// The permutations between a model's weights and their layer.
const MOST_TURNS: usize = 3;

/// The library takes blocks that are a multiple of this.
const BLOCK_GRANULE: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Form {
    Bf16,
    /// A byte for each code, and scales and zero points of the same rank. Along each axis, those have one block, or
    /// blocks of this length.
    Bytes(usize),
    Rows(BlockLayout),
}

/// The codes, and then whatever else the form has, with their axes as the layer has them.
struct Stored {
    form: Form,
    /// Of the weights.
    layout: Layout,
    arrays: Vec<Constant>,
}

impl Stored {
    fn of(graph: &Graph, node: Node, turns: usize) -> Option<Self> {
        let (op, inputs) = graph.op_of(node)?;
        if let Op::Permute(_) = op {
            let mut stored = Self::of(graph, inputs[0], turns.checked_sub(1)?)?;
            let turned =
                |layout| match op.place(&[Operand { bytes: &[], element: Type::U8, layout }]) {
                    Ok(Place::View(layout, _)) => Some(layout),
                    _ => None,
                };
            stored.layout = turned(stored.layout)?;
            for array in stored.arrays.iter_mut().filter(|_| !matches!(stored.form, Form::Rows(_)))
            {
                array.layout = turned(array.layout)?;
            }
            return Some(stored);
        }
        let layout = Layout::dense(graph[node].outline.exact()?).ok()?;
        let mut arrays: Vec<_> =
            inputs.iter().map(|&it| graph.constant_of(it).cloned()).collect::<Option<_>>()?;
        let (form, blocks) = match *op {
            Op::Decode(Decode::Bf16) => (Form::Bf16, None),
            Op::Decode(Decode::Rows { bits, shape, block }) => {
                (Form::Rows(BlockLayout::new(bits, shape, block).ok()?), None)
            }
            Op::Decode(Decode::Blocks { axis, len }) => {
                (Form::Bytes(len), Some(Decode::blocks_of(&layout, axis, len).ok()?.1))
            }
            Op::Dequantize(_) => (Form::Bytes(1), Some(layout)),
            _ => return None,
        };
        if let Some(blocks) = blocks {
            arrays[0].element.is_byte().then_some(())?;
            for array in &mut arrays[1..] {
                array.layout = array.layout.broadcast(blocks.shape()).ok()?;
            }
        }
        Some(Self { form, layout, arrays })
    }

    /// With its axes as [`CompressedWeights::blocks`] has them, if the library takes it for this layer.
    fn for_layer(mut self, conv: Conv) -> Option<Self> {
        self.layout = conv.by_output(&self.layout).filter(|layout| layout.count() > 0)?;
        if let Form::Rows(_) = self.form {
            return self.layout.is_dense().then_some(self);
        }
        for array in &mut self.arrays {
            array.layout = conv.by_output(&array.layout)?;
        }
        let Form::Bytes(len) = self.form else { return Some(self) };

        let (shape, rank, levels) =
            (self.layout.shape(), self.layout.rank(), &mut self.arrays[1..]);
        let (depth, inputs) = (self.layout.count() / shape[0], shape[rank - 1]);
        let varies = |axis| levels.iter().any(|it| it.operand().distinct().shape()[axis] > 1);
        let blocks = levels[0].layout;
        if blocks.shape()[0] == shape[0] && !(1..rank).any(varies) {
            let first =
                |layout| (1..rank).fold(layout, |layout: Layout, axis| layout.narrowed(axis, 1));
            levels.iter_mut().for_each(|array| array.layout = first(array.layout));
            return Some(Self { form: Form::Bytes(depth.next_multiple_of(BLOCK_GRANULE)), ..self });
        }
        // Blocks of inputs are blocks of the sum, if none spans two taps.
        let are_along_inputs = blocks.shape()[..rank - 1] == shape[..rank - 1]
            && blocks.shape()[rank - 1] == inputs.div_ceil(len);
        (are_along_inputs
            && len.is_multiple_of(BLOCK_GRANULE)
            && (depth == inputs || inputs.is_multiple_of(len)))
        .then_some(self)
    }

    /// Whether no scale could make a weight infinite or NaN.
    fn is_bounded(&self) -> bool {
        self.arrays.get(1).is_none_or(|scales| {
            scales
                .operand()
                .distinct()
                .scalars()
                .all(|scale| (scale.float() as f32 * 255.0).is_finite())
        })
    }

    fn plan(
        &self,
        (conv, layer): (Conv, &Described),
        bias: &Operand<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<Layer> {
        let ([first, second, third, fourth], engine) = (&mut *host.spare, &mut host.engine);
        let outputs = self.layout.shape()[0];
        let bias = engine.converted(&bias.broadcast(&[outputs])?, fourth)?;
        let mut dense = self
            .arrays
            .iter()
            .zip([first, second, third])
            .map(|(it, spare)| engine.dense(&it.operand(), spare));
        let [codes, scales, zero_points] =
            [dense.next(), dense.next(), dense.next()].map(Option::transpose);
        let (codes, zeros) = (codes?.map_or(&[][..], bytes), zero_points?.map(bytes));
        let scales = scales?.map_or(&[][..], |scales| bytemuck::cast_slice(bytes(scales)));
        let plan = |weights: CompressedWeights<'_>| {
            conv.plan_compressed((layer, Type::F32), weights, bias)
        };
        match self.form {
            Form::Bf16 => plan(CompressedWeights::bf16(Weights::ohwi(bytemuck::cast_slice(codes)))),
            Form::Rows(layout) => plan(CompressedWeights::blocks(layout, codes, scales, zeros)),
            Form::Bytes(block) => {
                let flip = if self.arrays[0].element == Type::I8 { 0x80 } else { 0 };
                let (shape, zeros) = ([outputs, codes.len() / outputs], zeros.unwrap_or_default());
                let (layout, codes, zeros) = in_fewest_bits([codes, zeros], flip, (shape, block))?;
                plan(CompressedWeights::blocks(layout, &codes, scales, zeros.as_deref()))
            }
        }
    }
}

fn bytes(dense: Operand<'_>) -> &[u8] {
    &dense.bytes[..dense.layout.count() * dense.element.size()]
}

/// Codes and zero points of a byte each, which `flip` makes unsigned, as the library takes them. They get 4 bits if
/// they span no more, and the zero points are left out if one serves all.
fn in_fewest_bits(
    [codes, zeros]: [&[u8]; 2],
    flip: u8,
    (shape @ [rows, _], block): ([usize; 2], usize),
) -> Result<(BlockLayout, Vec<u8>, Option<Vec<u8>>)> {
    let extremes = |all: &[u8]| {
        all.iter().fold([u8::MAX, 0], |[low, high], it| [low.min(it ^ flip), high.max(it ^ flip)])
    };
    let ([low, high], [low_zero, high_zero]) = (extremes(codes), extremes(zeros));
    let [low, high] = [low.min(low_zero), high.max(high_zero)];
    let (bits, middle) = if high - low < 16 { (4, 8) } else { (8, 128) };
    let is_symmetric =
        low_zero == high_zero && low_zero - low <= middle && high - low_zero < middle;
    let (layout, base) = (
        BlockLayout::new(bits, shape, block)?,
        if is_symmetric { low_zero.wrapping_sub(middle) } else { low },
    );
    let pack = |source: &[u8], len: usize| {
        let mut packed = array::zeros::<u8>(len)?;
        for (source, target) in
            source.chunks_exact(source.len() / rows).zip(packed.chunks_exact_mut(len / rows))
        {
            for (codes, byte) in source.chunks(8 / bits).zip(target) {
                *byte = codes
                    .iter()
                    .rfold(0, |byte, code| byte << 4 | (code ^ flip).wrapping_sub(base));
            }
        }
        Result::<_>::Ok(packed)
    };
    let zeros = (!is_symmetric).then(|| pack(zeros, layout.zero_point_bytes())).transpose()?;
    Ok((layout, pack(codes, layout.code_bytes())?, zeros))
}

/// The output channels of a layer with these weights, if it can keep them compressed.
pub(crate) fn stored_outputs(graph: &Graph, conv: Conv, weights: Node) -> Option<usize> {
    Some(Stored::of(graph, weights, MOST_TURNS)?.for_layer(conv)?.layout.shape()[0])
}

pub(crate) fn pack_stored_codes(mut graph: Graph, backend: Backend) -> Result<Graph> {
    let (mut packer, planned) = (Packer::new(&mut graph), &mut Planned::new());
    with_host(backend, |host| {
        packer.live_nodes().into_iter().try_for_each(|node| {
            packer
                .stored_layer(node, planned, host)
                .map_err(|error| error.at(&packer.graph[node].origin))
        })
    })?;
    Ok(graph)
}

impl Packer<'_> {
    fn stored_layer(
        &mut self,
        node: Node,
        planned: &mut Planned,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let Some((&Op::Conv(conv), inputs)) = self.graph.op_of(node) else { return Ok(()) };
        let Some(stored) = Stored::of(self.graph, inputs[1], MOST_TURNS) else { return Ok(()) };
        let (conv, weights, kept) =
            (with_algorithm(conv, false), stored.layout, [&inputs[..1], &inputs[3..]].concat());
        let (Some(stored), Some(bias)) =
            (stored.for_layer(conv), self.graph.constant_of(inputs[2]).cloned())
        else {
            return Ok(());
        };
        let Some(described) = self.describe(conv, kept[0], weights.shape(), host)? else {
            return Ok(());
        };
        // Comparing the scales with those of earlier layers reads them all.
        if !self.graph.budget.spend(stored.arrays[1..].iter().map(|it| it.size() as u64).sum())
            || !stored.is_bounded()
        {
            return Ok(());
        }
        // No form has wider codes.
        let cost = plan_bytes(conv, &weights, Type::F16);
        let (description, constants) =
            (format!("{described:?} {:?}", stored.form), [&stored.arrays[..], &[bias]].concat());
        let layer = self.plan(planned, (cost, description, &constants), |operands| {
            stored.plan((conv, &described), &operands[operands.len() - 1], host)
        })?;
        layer.map_or(Ok(()), |layer| self.replace(node, layer, &kept))
    }
}
