//! One caller's values, and the computing of each.
//!
//! Every value remembers when its layout and its elements last changed. A node is placed again only if what
//! its place depends on has changed since, and a steady node is computed again only if its operands have.
//! So when shapes repeat, a run does no arithmetic on them.

use std::time::{Duration, Instant};

use isolane::{Context, with_default_float_controls};

use super::memory::Memory;
use super::program::{Program, Step};
use crate::array::{Buffer, Layout, Operand, Target};
use crate::error::{Quoted, ensure, error};
use crate::graph::{Entry, Kind};
use crate::ops::{Engine, Host, Op, Place};
use crate::{ArrayView, Node, Result};

/// The caller's arrays, by name.
pub(crate) type Inputs<'a> = [(&'a str, ArrayView<'a>)];

pub(crate) struct State {
    pub(super) values: Vec<Value>,
    pub(super) memory: Memory,
    spare: [Buffer; 4],
    /// Empty, with room for the operands of a node, which may be any number.
    operands: Vec<Operand<'static>>,
    /// Of each of the model's inputs among the caller's.
    positions: Vec<Option<usize>>,
    /// Counts the changes to values.
    clock: u64,
    pub(super) trips: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub(super) at: Location,
    pub(super) layout: Layout,
    /// When its layout changed, and when its elements did.
    laid_out: u64,
    written: u64,
    /// When its node was last placed, and for a view the offset from its operand that this gave.
    placed: u64,
    view: Option<usize>,
    /// The buffer that its node had last.
    pub(super) buffer: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Location {
    pub(super) home: Home,
    /// In elements.
    pub(super) offset: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Home {
    #[default]
    Nowhere,
    Constant(Node),
    /// At this position among the caller's.
    Input(usize),
    Buffer(usize),
}

/// What lasts for one run.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub(super) program: &'a Program,
    inputs: &'a Inputs<'a>,
}

impl State {
    pub(crate) fn new(program: &Program) -> Self {
        let value = |node| match program.graph.constant_of(node) {
            Some(constant) => {
                let at = Location { home: Home::Constant(node), offset: constant.offset };
                Value { at, layout: constant.layout, ..Value::default() }
            }
            None => Value::default(),
        };
        Self {
            values: program.graph.nodes().map(value).collect(),
            memory: Memory::new(program.memory_limit),
            spare: Default::default(),
            operands: Vec::new(),
            positions: vec![None; program.graph.inputs.len()],
            clock: 1,
            trips: 0,
        }
    }

    /// Runs, and hands each output to `deliver`. The time of each step is added to `times`, if it has room.
    pub(crate) fn run(
        &mut self,
        (program, seed): (&Program, u64),
        inputs: &Inputs<'_>,
        (context, times): (&mut Context<'_>, &mut [Duration]),
        deliver: &mut dyn FnMut(usize, &Operand<'_>, &mut Engine<'_, '_>) -> Result<()>,
    ) -> Result<()> {
        let run = Run { program, inputs };
        self.match_inputs(run)?;
        let mut spare = std::mem::take(&mut self.spare);
        let mut host =
            Host { engine: Engine { backend: program.backend, context }, spare: &mut spare, seed };
        if let Err(error) = with_default_float_controls(|| self.follow(run, &mut host, times)) {
            *self = Self::new(program);
            return Err(error);
        }
        let mut outputs = program.graph.outputs.iter().enumerate();
        let outcome = outputs.try_for_each(|(index, (port, node))| {
            let delivered = self
                .operand(run, *node)
                .and_then(|output| deliver(index, &output, &mut host.engine));
            delivered.map_err(|error| error.at(format_args!("output {}", Quoted(&port.name))))
        });
        program
            .steps
            .iter()
            .filter(|step| !step.is_steady)
            .for_each(|step| self.release(step.node));
        self.spare = spare;
        outcome
    }

    fn match_inputs(&mut self, Run { program, inputs }: Run<'_>) -> Result<()> {
        self.positions.fill(None);
        for (position, (name, array)) in inputs.iter().enumerate() {
            let (index, name) = (program.input_indices.get(*name), Quoted(name));
            let &index = index.ok_or_else(|| error!(Invalid, "the model has no input {name}"))?;
            let (port, element) = (&program.graph.inputs[index], array.element_type());
            ensure!(
                element == port.element,
                Invalid,
                "input {name} holds {element}, but must be {port}"
            );
            port.check_shape(array.shape())?;
            ensure!(
                self.positions[index].replace(position).is_none(),
                Invalid,
                "input {name} is given twice"
            );
        }
        match self.positions.iter().position(Option::is_none) {
            Some(index) => Err(error!(
                Invalid,
                "input {} is missing",
                Quoted(&program.graph.inputs[index].name)
            )),
            None => Ok(()),
        }
    }

    fn follow(
        &mut self,
        run: Run<'_>,
        host: &mut Host<'_, '_>,
        times: &mut [Duration],
    ) -> Result<()> {
        let (mut next, steps) = (0, &run.program.steps);
        self.trips = 0;
        self.memory.start_run();
        while let Some(step) = steps.get(next) {
            let (entry, start) =
                (&run.program.graph[step.node], (!times.is_empty()).then(Instant::now));
            let flow = match &entry.kind {
                Kind::Op(op) => {
                    self.compute(run, step, (op, entry), host).map(|()| Flow::After(next))
                }
                Kind::Control(control) => self.steer(run, next, *control, host),
                Kind::Input(index) => {
                    let position = self.positions[*index].unwrap_or(0);
                    let at = Location { home: Home::Input(position), offset: 0 };
                    self.set(step.node, at, &run.inputs[position].1.0.layout);
                    Ok(Flow::After(next))
                }
                Kind::Constant(_) => Ok(Flow::After(next)),
            };
            if let Some(start) = start {
                times[next] += start.elapsed();
            }
            next = match flow.map_err(|error| error.at(run.program.place_of(step.node)))? {
                Flow::After(index) => {
                    steps[index].releases.iter().for_each(|&node| self.release(node));
                    index + 1
                }
                Flow::Back(index) => index,
            };
        }
        Ok(())
    }

    #[inline]
    pub(super) fn operand<'a>(&'a self, run: Run<'a>, node: Node) -> Result<Operand<'a>> {
        let (Value { at, layout, .. }, graph) = (&self.values[node.index()], &run.program.graph);
        let bytes: &[u8] = match at.home {
            Home::Buffer(index) => &self.memory.buffers[index],
            Home::Input(position) => run.inputs[position].1.bytes(),
            Home::Constant(owner) => {
                graph.constant_of(owner).map_or(&[], |constant| &constant.memory)
            }
            Home::Nowhere => {
                return Err(error!(Invalid, "it reads a value that has not been computed"));
            }
        };
        let element = graph[node].element;
        Ok(Operand { bytes: &bytes[at.offset * element.size()..], element, layout: *layout })
    }

    #[inline]
    fn operands<'a>(
        &'a self,
        run: Run<'a>,
        nodes: &[Node],
        all: &mut Vec<Operand<'a>>,
    ) -> Result<()> {
        nodes.iter().try_for_each(|&node| self.operand(run, node).map(|operand| all.push(operand)))
    }

    fn compute(
        &mut self,
        run: Run<'_>,
        step: &Step,
        (op, entry): (&Op, &Entry),
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (own, reads_layout_only) =
            (&self.values[step.node.index()], matches!(op, Op::ShapeOf(_)));
        let (mut reshaped, mut rewritten, deciding) = (1, 1, op.shape_operands());
        for (index, input) in entry.inputs.iter().enumerate() {
            let Value { laid_out, written, at, .. } = self.values[input.index()];
            ensure!(
                at.home != Home::Nowhere,
                Invalid,
                "it reads a value that has not been computed"
            );
            reshaped = reshaped.max(if deciding.contains(&index) { written } else { laid_out });
            rewritten = rewritten.max(if reads_layout_only { laid_out } else { written });
        }
        if step.is_steady && own.written >= rewritten {
            return Ok(());
        }
        if own.placed < reshaped {
            let mut operands = std::mem::take(&mut self.operands);
            self.operands(run, &entry.inputs, &mut operands)?;
            // A broadcast takes no memory, until a primitive copies or packs it.
            let mut read = operands.iter().enumerate().filter(|&(index, _)| op.reads(index));
            read.try_for_each(|(_, operand)| operand.check_repetition(run.program.memory_limit))?;
            let place = op.place(&operands)?;
            self.operands = emptied(operands);
            self.lay_out(step.node, place.layout());
            let own = &mut self.values[step.node.index()];
            own.placed = self.clock;
            own.view = if let Place::View(_, offset) = place { Some(offset) } else { None };
        }

        let Value { view, layout, buffer, .. } = self.values[step.node.index()];
        if let Some(offset) = view {
            let source = self.values[entry.inputs[0].index()].at;
            self.locate(step.node, Location { offset: source.offset + offset, ..source });
            return Ok(());
        }
        self.release(step.node);
        let len = layout.count() * entry.element.size();
        let index = if step.is_steady {
            self.memory.own(len, buffer)
        } else {
            self.memory.acquire(len, buffer)
        }?;
        let mut room = std::mem::take(&mut self.operands);
        self.fill(step.node, index, |state, bytes| {
            let mut operands = std::mem::take(&mut room);
            state.operands(run, &entry.inputs, &mut operands)?;
            if len > 0 {
                op.run(&operands, Target { bytes, element: entry.element, layout }, host)?;
            }
            room = emptied(operands);
            Ok(())
        })?;
        self.operands = room;
        Ok(())
    }

    /// Makes a buffer that was acquired for it the node's home, and lets `write` fill it.
    pub(super) fn fill(
        &mut self,
        node: Node,
        index: usize,
        write: impl FnOnce(&Self, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.memory.buffers[index]);
        let outcome = write(self, &mut buffer);
        self.memory.buffers[index] = buffer;
        self.locate(node, Location { home: Home::Buffer(index), offset: 0 });
        self.memory.release(index);
        self.values[node.index()].buffer = Some(index);
        outcome
    }

    pub(super) fn set(&mut self, node: Node, at: Location, layout: &Layout) {
        self.lay_out(node, layout);
        self.locate(node, at);
    }

    pub(super) fn lay_out(&mut self, node: Node, layout: &Layout) {
        let value = &mut self.values[node.index()];
        if value.layout != *layout {
            self.clock += 1;
            (value.layout, value.laid_out) = (*layout, self.clock);
        }
    }

    #[inline]
    fn locate(&mut self, node: Node, at: Location) {
        if let Home::Buffer(index) = at.home {
            self.memory.retain(index);
        }
        self.release(node);
        self.clock += 1;
        let value = &mut self.values[node.index()];
        (value.at, value.written) = (at, self.clock);
    }

    #[inline]
    fn release(&mut self, node: Node) {
        if let Home::Buffer(index) = std::mem::take(&mut self.values[node.index()].at).home {
            self.memory.release(index);
        }
    }
}

/// Its memory, which collecting in place keeps, without its borrows.
fn emptied(mut operands: Vec<Operand<'_>>) -> Vec<Operand<'static>> {
    operands.clear();
    operands
        .into_iter()
        .map(|operand| Operand { bytes: &[], element: operand.element, layout: operand.layout })
        .collect()
}

/// Where a run goes on.
pub(super) enum Flow {
    /// After this step, whose releases are due.
    After(usize),
    /// At this step, for a loop's next trip.
    Back(usize),
}

impl Program {
    /// What an error calls a node.
    fn place_of(&self, node: Node) -> String {
        match (&*self.graph[node].origin, &self.graph[node].kind) {
            ("", Kind::Op(op)) => format!("a {} node", op.name()),
            (origin, _) => origin.to_owned(),
        }
    }
}
