//! An ONNX node while it is lowered onto primitives.
//!
//! Nothing here fails at once. The first error is kept, all that follows does nothing, and the importer
//! reports it when the lowering returns. So a lowering reads like its formula.

mod expression;

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;

pub(super) use expression::Expression;

use super::proto::{self, Attribute, AttributeKind};
use super::tensor::{Tensors, element_type};
use crate::array::Constant;
use crate::error::{Quoted, error};
use crate::graph::Term;
use crate::ops::Op;
use crate::{Error, Graph, Node, Result, Type};

pub(crate) struct Call {
    pub(super) graph: RefCell<Graph>,
    pub(super) opset: i64,
    /// Each with whether it has been read. Whatever has not is refused, never ignored.
    pub(super) inputs: Vec<(Option<Node>, Cell<bool>)>,
    pub(super) attributes: Vec<(Rc<Attribute>, Cell<bool>)>,
    /// Whether each output has a name.
    pub(super) wanted: Vec<bool>,
    /// What sets its random values apart: a number for the node, and the trips of the loops around it.
    pub(super) stream: u32,
    pub(super) trips: Vec<Node>,
    pub(super) tensors: Rc<Tensors>,
    pub(super) error: OnceCell<Error>,
}

impl Call {
    /// The graph, and what went wrong if anything did.
    pub(super) fn finish(self) -> (Graph, Result<()>) {
        let input = self.inputs.iter().position(|(node, is_read)| node.is_some() && !is_read.get());
        let attribute = self.attributes.iter().find(|(_, is_read)| !is_read.get());
        let error = (self.error.into_inner())
            .or_else(|| {
                attribute.map(|(it, _)| {
                    error!(Unsupported, "the attribute {} is not supported", Quoted(&it.name))
                })
            })
            .or_else(|| input.map(|index| error!(Unsupported, "input {index} is not supported")));
        (self.graph.into_inner(), error.map_or(Ok(()), Err))
    }

    pub(super) fn build(&self, add: impl FnOnce(&mut Graph) -> Result<Node>) -> Expression<'_> {
        let node = self.error.get().is_none().then(|| add(&mut self.graph.borrow_mut()));
        Expression { call: self, node: node.and_then(|node| self.keep(node)).unwrap_or(Node(0)) }
    }

    /// Looks into the graph, unless there has been an error.
    pub(super) fn ask<T>(&self, question: impl FnOnce(&Graph) -> Option<T>) -> Option<T> {
        self.error.get().is_none().then(|| question(&self.graph.borrow())).flatten()
    }

    pub(super) fn keep<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error.set(error)).ok()
    }

    pub(super) fn supports(&self, is_supported: bool, what: impl fmt::Display) {
        if !is_supported {
            self.keep::<()>(Err(error!(Unsupported, "{what} is not supported")));
        }
    }

    pub(super) fn check(&self, holds: bool, rule: impl fmt::Display) {
        if !holds {
            self.keep::<()>(Err(error!(Invalid, "{rule}")));
        }
    }

    /// The value of an option that must be there.
    pub(super) fn needs<T: Default>(&self, name: &str, value: Option<T>) -> T {
        self.check(value.is_some(), format_args!("it needs the attribute `{name}`"));
        value.unwrap_or_default()
    }

    pub(super) fn optional(&self, index: usize) -> Option<Expression<'_>> {
        let (node, is_read) = self.inputs.get(index)?;
        is_read.set(true);
        node.map(|node| Expression { call: self, node })
    }

    pub(super) fn input(&self, index: usize) -> Expression<'_> {
        self.optional(index)
            .unwrap_or_else(|| self.build(|_| Err(error!(Invalid, "it needs input {index}"))))
    }

    pub(super) fn first<const N: usize>(&self) -> [Expression<'_>; N] {
        std::array::from_fn(|index| self.input(index))
    }

    /// At least one.
    pub(super) fn all(&self) -> Vec<Expression<'_>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    pub(super) fn wants(&self, output: usize) -> bool {
        self.wanted.get(output) == Some(&true)
    }

    pub(super) fn attribute(&self, name: &str, kind: AttributeKind) -> Option<&Attribute> {
        let (attribute, is_read) = self.attributes.iter().find(|(it, _)| it.name == name)?;
        is_read.set(true);
        self.check(
            attribute.kind == kind as i32,
            format_args!("the attribute `{name}` must be of the kind {kind:?}"),
        );
        Some(attribute)
    }

    /// Accepts attributes that change nothing for the types and the modes that we support.
    pub(super) fn pass_over(&self, names: &[&str]) {
        self.attributes
            .iter()
            .filter(|(it, _)| names.contains(&&*it.name))
            .for_each(|(_, is_read)| is_read.set(true));
    }

    pub(super) fn integer(&self, name: &str) -> Option<i64> {
        self.attribute(name, AttributeKind::Integer).map(|it| it.integer)
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> bool {
        self.integer(name).map_or(default, |value| value != 0)
    }

    /// An integer that must be there and be positive.
    pub(super) fn size(&self, name: &str) -> i64 {
        let size = self.needs(name, self.integer(name));
        self.check(
            (1..1 << 31).contains(&size),
            format_args!("`{name}` is {size}, but must be a positive size"),
        );
        size.clamp(1, 1 << 31)
    }

    pub(super) fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name, AttributeKind::Float).map_or(default, |it| it.float)
    }

    pub(super) fn integers(&self, name: &str) -> Option<&[i64]> {
        self.attribute(name, AttributeKind::Integers).map(|it| &*it.integers)
    }

    pub(super) fn floats(&self, name: &str) -> Option<&[f32]> {
        self.attribute(name, AttributeKind::Floats).map(|it| &*it.floats)
    }

    /// What a text stands for. The first option is the default.
    pub(super) fn choice<T: Copy>(&self, name: &str, options: &[(&str, T)]) -> T {
        let text = self
            .attribute(name, AttributeKind::Text)
            .map_or(options[0].0.as_bytes(), |it| &it.text);
        let found = options.iter().find(|(option, _)| option.as_bytes() == text);
        self.supports(
            found.is_some(),
            format_args!("{name} {}", Quoted(&String::from_utf8_lossy(text))),
        );
        found.unwrap_or(&options[0]).1
    }

    /// An attribute that names a type. 0 stands for none.
    pub(super) fn element(&self, name: &str) -> Option<Type> {
        self.integer(name).filter(|&code| code != 0).and_then(|code| self.keep(element_type(code)))
    }

    pub(super) fn tensor(&self, name: &str) -> Option<Expression<'_>> {
        let bytes = &self.attribute(name, AttributeKind::Tensor)?.tensor;
        Some(self.build(|graph| graph.add_constant(self.tensors.read(&proto::decode(bytes)?)?)))
    }

    /// A list that is an attribute before some opset, and an input from then on.
    pub(super) fn moved_list(
        &self,
        name: &str,
        opset: i64,
        index: usize,
    ) -> Option<Expression<'_>> {
        if self.opset < opset {
            self.integers(name).map(|list| self.list(list))
        } else {
            self.optional(index)
        }
    }

    pub(super) fn list(&self, values: &[i64]) -> Expression<'_> {
        self.build(|graph| graph.list(values))
    }

    pub(super) fn float_list(&self, values: &[f32]) -> Expression<'_> {
        self.build(|graph| graph.add_constant(Constant::of_values(&[values.len()], values)?))
    }

    pub(super) fn number(&self, value: impl Term, element: Type) -> Expression<'_> {
        self.build(|graph| graph.number(value, element))
    }

    /// An `i64`.
    pub(super) fn index(&self, value: impl Term) -> Expression<'_> {
        self.number(value, Type::I64)
    }

    pub(super) fn apply(&self, op: impl Into<Op>, inputs: &[Expression<'_>]) -> Expression<'_> {
        self.build(|graph| {
            graph.apply(op, &inputs.iter().map(|input| input.node).collect::<Vec<_>>())
        })
    }

    /// Lists and single numbers, one after the other.
    pub(super) fn joined(&self, parts: &[Expression<'_>]) -> Expression<'_> {
        self.apply(crate::ops::Concat(0), &parts.iter().map(|part| part.flat()).collect::<Vec<_>>())
    }
}
