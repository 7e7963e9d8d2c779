//! Branches, loops and their variables.

use smallvec::SmallVec;

use super::state::{Flow, Home, Location, Run, State};
use crate::array::{Layout, Shape, Target};
use crate::error::ensure;
use crate::graph::{Control, Kind};
use crate::ops::Host;
use crate::{Node, Result};

impl State {
    /// Takes the step of that index.
    pub(super) fn steer(
        &mut self,
        run: Run<'_>,
        index: usize,
        control: Control,
        host: &mut Host<'_, '_>,
    ) -> Result<Flow> {
        let (graph, steps) = (&run.program.graph, &run.program.steps);
        let (step, inputs) = (&steps[index], &graph[steps[index].node].inputs);
        let holds =
            |state: &Self| Result::<_>::Ok(state.operand(run, inputs[0])?.scalar()?.is_true());
        match control {
            Control::If | Control::While if !holds(self)? => return Ok(Flow::After(step.partner)),
            Control::While => {
                self.trips += 1;
                let limit = run.program.trip_limit;
                ensure!(self.trips <= limit, Limit, "the run's loops make more than {limit} trips");
            }
            Control::End
                if matches!(
                    graph[steps[step.partner].node].kind,
                    Kind::Control(Control::While)
                ) =>
            {
                return Ok(Flow::Back(step.partner));
            }
            Control::If | Control::End => {}
            Control::Choose => self.assign(&[step.node, inputs[if holds(self)? { 1 } else { 2 }]]),
            Control::Variable | Control::Stack => self.assign(&[step.node, inputs[0]]),
            Control::Assign => self.assign(inputs),
            Control::Append => self.append(run, inputs[0], inputs[1], host)?,
        }
        Ok(Flow::After(index))
    }

    /// Makes the first node of each pair a view of the second.
    fn assign(&mut self, pairs: &[Node]) {
        let sources = pairs.iter().skip(1).step_by(2).map(|source| &self.values[source.index()]);
        let sources: SmallVec<[(Location, Layout); 16]> =
            sources.map(|value| (value.at, value.layout)).collect();
        let buffers = sources.iter().filter_map(|(at, _)| {
            if let Home::Buffer(index) = at.home { Some(index) } else { None }
        });
        // One variable may be another's next value.
        buffers.clone().for_each(|index| self.memory.retain(index));
        for (&node, (at, layout)) in pairs.iter().step_by(2).zip(&sources) {
            self.set(node, *at, layout);
        }
        buffers.for_each(|index| self.memory.release(index));
    }

    /// A stack moves whenever its height has doubled, at the same trips in every run.
    fn append(
        &mut self,
        run: Run<'_>,
        stack: Node,
        item: Node,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        let (old, new) = (self.operand(run, stack)?, self.operand(run, item)?);
        let height = old.shape().first().copied().unwrap_or(0);
        if height > 0 {
            let (first, next) = (&old.shape()[1..], new.shape());
            ensure!(first == next, Invalid, "one trip gives shape {first:?}, and another {next:?}");
        }
        let shape: Shape = [height + 1].iter().chain(new.shape()).copied().collect();
        let (layout, part, element) =
            (Layout::dense(&shape)?, Layout::dense(new.shape())?, new.element);
        let (len, value) = (layout.count() * element.size(), self.values[stack.index()]);
        let has_room = |&index: &usize| {
            value.at.home == Home::Buffer(index)
                && self.memory.is_sole(index)
                && self.memory.buffers[index].len() >= len
        };
        let kept =
            value.buffer.filter(|_| height > 0 && !height.is_power_of_two()).filter(has_room);
        let index = match kept {
            Some(index) => {
                self.memory.retain(index);
                index
            }
            None => self.memory.acquire(len.saturating_mul(2), value.buffer)?,
        };
        self.fill(stack, index, |state, bytes| {
            let mut all = Target { bytes, element, layout };
            if kept.is_none() && height > 0 {
                host.engine
                    .copy(&state.operand(run, stack)?, all.part(0, layout.narrowed(0, height)))?;
            }
            host.engine.copy(&state.operand(run, item)?, all.part(height * part.count(), part))
        })?;
        self.lay_out(stack, &layout);
        Ok(())
    }
}
