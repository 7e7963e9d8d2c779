//! Branches and loops. Their nodes lie in the one list, between a node that opens a *region* and one that
//! ends it. So a rewrite needs to know nothing of them, and nothing recurses.

use serde::{Deserialize, Serialize};

use super::{Graph, Kind, Node};
use crate::array::Constant;
use crate::error::{ensure, error};
use crate::ops::Outline;
use crate::{Result, Type, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Control {
    /// Opens a region that runs if its input is true.
    If,
    /// Opens one that runs for as long as its input, a variable, is true.
    While,
    End,
    /// The second input if the first is true, and else the third. The other need not have been computed.
    Choose,
    /// Its input, until it is assigned.
    Variable,
    /// Its inputs are pairs of a variable and its next value. All change at once.
    Assign,
    /// Its input until something is appended, and then all that was, along a new first axis.
    Stack,
    /// Its inputs are a stack and a value.
    Append,
}

impl Control {
    /// Whether it is there for what it does, and has no value.
    pub(crate) fn is_statement(self) -> bool {
        !matches!(self, Self::Choose | Self::Variable | Self::Stack)
    }
}

impl Graph {
    pub(crate) fn control(&mut self, control: Control, inputs: &[Node]) -> Result<Node> {
        let types = self.types(inputs)?;
        let is =
            |node: Node, control| matches!(self[node].kind, Kind::Control(own) if own == control);
        let changes = |control| {
            let fits = |pair: &[Node]| {
                is(pair[0], control) && self[pair[0]].element == self[pair[1]].element
            };
            inputs.len().is_multiple_of(2) && inputs.chunks_exact(2).all(fits)
        };
        let element = match (control, &*types) {
            (Control::If | Control::While, [Type::Bool]) => Type::Bool,
            (Control::End, []) if self.region().is_some() => Type::Bool,
            (Control::Choose, &[Type::Bool, a, b]) if a == b => a,
            (Control::Variable | Control::Stack, &[element]) => element,
            (Control::Assign, _) if changes(Control::Variable) => Type::Bool,
            (Control::Append, [_, _]) if changes(Control::Stack) => Type::Bool,
            _ => return Err(error!(Invalid, "{control:?} does not take values of {types:?}")),
        };
        let outline = match (control, inputs) {
            (Control::Choose, &[_, a, b]) if self[a].outline == self[b].outline => {
                self[a].outline.clone()
            }
            (Control::Choose, &[_, a, b]) if self.rank(a) == self.rank(b) => {
                self.rank(a).map_or(Outline::Unknown, Outline::Rank)
            }
            _ => Outline::Unknown,
        };
        if control == Control::End {
            self.regions.pop();
        }
        let node = self.push(Kind::Control(control), inputs, element, outline)?;
        if matches!(control, Control::If | Control::While) {
            self.regions.push(node);
            limits::check("nested branches and loops", self.regions.len(), 2 * limits::NESTING)?;
        }
        Ok(node)
    }

    /// An empty stack, which gets its type from what is [appended](Self::append) to it.
    pub(crate) fn stack(&mut self) -> Result<Node> {
        let empty = self.list(&[])?;
        self.control(Control::Stack, &[empty])
    }

    pub(crate) fn append(&mut self, stack: Node, item: Node) -> Result<Node> {
        let (element, empty) = (self[item].element, self[stack].inputs[0]);
        self.entries[empty.index()].kind = Kind::Constant(Constant::of_scalars(element, &[0], [])?);
        [empty, stack].iter().for_each(|node| self.entries[node.index()].element = element);
        self.control(Control::Append, &[stack, item])
    }

    pub(crate) fn check_closed(&self) -> Result<()> {
        ensure!(self.regions.is_empty(), Invalid, "a branch or a loop has no end");
        Ok(())
    }
}
