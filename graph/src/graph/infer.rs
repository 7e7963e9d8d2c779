//! Adds a primitive, and works out what can be known of its value: its outline, or even its elements.

use isolane::{Backend, Context};
use smallvec::SmallVec;

use super::{Decodes, Graph, Kind, Node};
use crate::Result;
use crate::array::{Constant, Layout, Operand};
use crate::limits::{AXES, MADE_BYTES};
use crate::ops::{Engine, Host, Op, Outline, Place};

/// A constant is computed while loading if it is no larger than this, or than four times its operands.
/// Any other is computed in a runner's first run.
const FOLDED_BYTES: u64 = 16 << 20;

/// The same for products and their like: their result's elements times those of an operand.
const FOLDED_WORK: u64 = 1 << 24;

/// The elements of a value that is worked out for the usual shapes.
const USUAL_ELEMENTS: usize = 2 * AXES;

/// The bytes that loading may still read and make, so that a small file cannot ask for gigabytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget(u64);

impl Default for Budget {
    fn default() -> Self {
        Self(MADE_BYTES[0])
    }
}

impl Budget {
    pub(crate) fn earn(&mut self, bytes: usize) {
        self.0 = self.0.saturating_add(bytes as u64 * MADE_BYTES[1]);
    }

    /// Whether there were so many.
    pub(crate) fn spend(&mut self, bytes: u64) -> bool {
        self.0.checked_sub(bytes).inspect(|&left| self.0 = left).is_some()
    }
}

/// Calls `work` with what primitives need outside a run.
pub(crate) fn with_host<R>(backend: Backend, work: impl FnOnce(&mut Host<'_, '_>) -> R) -> R {
    let engine = Engine { backend, context: &mut Context::new() };
    work(&mut Host { engine, spare: &mut Default::default(), seed: 0 })
}

/// How much is known of an operand's elements.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Elements {
    Unknown,
    Usual,
    Certain,
}

enum Inferred {
    Constant(Constant),
    Outline(Outline, Option<Constant>),
}

impl Graph {
    pub(crate) fn apply(&mut self, op: impl Into<Op>, inputs: &[Node]) -> Result<Node> {
        let op = op.into();
        let element = op.result_type(&self.types(inputs)?)?;
        let mut budget = self.budget;
        let inferred =
            isolane::with_default_float_controls(|| self.infer(&op, inputs, &mut budget));
        self.budget = budget;
        let (outline, usual_value) = match inferred {
            Ok(Some(Inferred::Constant(constant))) => return self.add_constant(constant),
            Ok(Some(Inferred::Outline(outline, usual_value))) => (outline, usual_value),
            // A branch may be meant for other shapes, and never be taken.
            Err(error) if self.region().is_none() => return Err(error),
            _ => {
                let outlines: SmallVec<[_; 4]> =
                    inputs.iter().map(|&input| &self[input].outline).collect();
                let outline = match (&op, op.rank(&outlines).filter(|&rank| rank <= AXES)) {
                    (Op::ShapeOf(_), _) => outlines[0]
                        .rank()
                        .map_or(Outline::Rank(1), |rank| Outline::Exact([rank][..].into())),
                    (_, Some(0)) => Outline::Exact(Default::default()),
                    (_, rank) => rank.map_or(Outline::Unknown, Outline::Rank),
                };
                (outline, None)
            }
        };
        let node = self.push(Kind::Op(op), inputs, element, outline)?;
        self.entries[node.index()].usual_value = usual_value.map(Box::new);
        Ok(node)
    }

    fn operand(&self, node: Node) -> Option<(Operand<'_>, Elements)> {
        let entry = &self[node];
        Some(match (&entry.kind, &entry.usual_value) {
            (Kind::Constant(constant), _) => (constant.operand(), Elements::Certain),
            (_, Some(usual)) => (usual.operand(), Elements::Usual),
            _ => {
                let layout = Layout::dense(entry.outline.usual()?).ok()?;
                (Operand { bytes: &[], element: entry.element, layout }, Elements::Unknown)
            }
        })
    }

    /// Fails only if every run would.
    fn infer(&self, op: &Op, inputs: &[Node], budget: &mut Budget) -> Result<Option<Inferred>> {
        let operands = inputs.iter().map(|&input| self.operand(input));
        let Some((operands, known)) =
            operands.collect::<Option<(SmallVec<[_; 4]>, SmallVec<[_; 4]>)>>()
        else {
            return Ok(None);
        };
        let least = |of: &dyn Fn(usize) -> bool| {
            let chosen = known.iter().enumerate().filter(|&(index, _)| of(index));
            chosen.map(|(_, &known)| known).min().unwrap_or(Elements::Certain)
        };
        let deciding = least(&|index| op.shape_operands().contains(&index));
        // Placing it reads every element of its operand, of which a broadcast may have billions.
        let scans = matches!(op, Op::NonZero(_)) && deciding > Elements::Unknown;
        if scans && !budget.spend(4 * operands[0].layout.count() as u64) {
            return Ok(None);
        }
        let are_exact = inputs.iter().all(|&input| self[input].outline.exact().is_some());
        let is_exact = deciding == Elements::Certain && are_exact;
        let place = match (deciding > Elements::Unknown).then(|| op.place(&operands)) {
            Some(Ok(place)) => place,
            Some(Err(error)) if is_exact => return Err(error),
            _ => return Ok(None),
        };

        let elements = match op {
            Op::ShapeOf(_) if are_exact => Elements::Certain,
            Op::ShapeOf(_) => Elements::Usual,
            Op::Uniform(_) => Elements::Unknown,
            Op::Dequantize(_) if operands[0].element.is_byte() && self.defers(place.layout()) => {
                Elements::Unknown
            }
            // A bias of bf16 is no int8 layer's concern.
            Op::Decode(_) if self.decodes != Decodes::All && place.layout().rank() > 1 => {
                Elements::Unknown
            }
            _ => least(&|_| true),
        };
        let compute = || self.compute(op, inputs, &operands, place);
        if elements == Elements::Certain && is_worth_folding(op, &operands, place, budget) {
            return compute().map(|constant| Some(Inferred::Constant(constant)));
        }
        let is_small = |layout: &Layout| layout.count() <= USUAL_ELEMENTS;
        let are_small =
            matches!(op, Op::ShapeOf(_)) || operands.iter().all(|it| is_small(&it.layout));
        let has_usual = elements == Elements::Usual && are_small && is_small(place.layout());

        let shape = place.layout().shape().into();
        let outline = match op {
            // Which axes it removes depends on their lengths.
            Op::Squeeze(_) if inputs.len() == 1 && !is_exact => return Ok(None),
            _ if is_exact || matches!(op, Op::ShapeOf(_)) => Outline::Exact(shape),
            _ => {
                let outlines: SmallVec<[_; 4]> =
                    inputs.iter().map(|&input| &self[input].outline).collect();
                match op.rank(&outlines) {
                    Some(0) => Outline::Exact(shape),
                    Some(_) => Outline::Usual(shape),
                    None => return Ok(None),
                }
            }
        };
        Ok(Some(Inferred::Outline(outline, has_usual.then(compute).and_then(Result::ok))))
    }

    fn defers(&self, dequantized: &Layout) -> bool {
        self.decodes == Decodes::None || self.decodes == Decodes::Lists && dequantized.rank() > 1
    }

    fn compute(
        &self,
        op: &Op,
        inputs: &[Node],
        operands: &[Operand<'_>],
        place: Place,
    ) -> Result<Constant> {
        let source = self.constant_of(inputs[0]).or(self[inputs[0]].usual_value.as_deref());
        if let (Place::View(layout, offset), Some(source)) = (place, source) {
            return Ok(Constant { layout, offset: source.offset + offset, ..source.clone() });
        }
        Constant::written(op.result_type(&self.types(inputs)?)?, *place.layout(), |output| {
            match output.layout.count() {
                0 => Ok(()),
                _ => with_host(Backend::fastest(), |host| op.run(operands, output, host)),
            }
        })
    }
}

fn is_worth_folding(op: &Op, operands: &[Operand<'_>], place: Place, budget: &mut Budget) -> bool {
    let (Place::New(layout), false) = (place, matches!(op, Op::ShapeOf(_))) else { return true };
    let counts = operands.iter().map(|operand| operand.layout.count() as u64);
    let (count, most) = (layout.count() as u64, counts.max().unwrap_or(0));
    let is_heavy = matches!(
        op,
        Op::Product(_)
            | Op::IntegerProduct(_)
            | Op::Attention(_)
            | Op::Conv(_)
            | Op::IntegerConv(_)
            | Op::Layer(_)
            | Op::Pool(_)
            | Op::GridSample(_)
            | Op::Suppress(_)
            | Op::TopIndices(_)
    );
    let work = if is_heavy { count.saturating_mul(most) } else { count.max(most) };
    let held: u64 = operands.iter().map(|operand| operand.bytes.len() as u64).sum();
    let growth = if matches!(op, Op::Decode(_)) { 8 } else { 4 };
    // Four bytes for each element, whatever the type, is near enough.
    (!is_heavy || work <= FOLDED_WORK)
        && 4 * count <= FOLDED_BYTES.max(held * growth)
        && budget.spend(4 * work)
}
