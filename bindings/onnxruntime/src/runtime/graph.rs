//! The graphs that the runtime shows. Everything in one lives as long as the graph does.

use std::marker::PhantomData;
use std::ptr;

use ort_sys::{OrtGraph, OrtNode, OrtOpAttr, OrtOpAttrType, OrtValueInfo};

use super::status::get_code;
use super::{Failure, Result, Tensor, TensorType, check, function, get, text};

#[derive(Clone, Copy)]
pub(crate) struct Graph<'a>(*const OrtGraph, PhantomData<&'a ()>);

#[derive(Clone, Copy)]
pub(crate) struct Node<'a>(*const OrtNode, PhantomData<&'a ()>);

#[derive(Clone, Copy)]
pub(crate) struct Value<'a>(*const OrtValueInfo, PhantomData<&'a ()>);

#[derive(Clone, Copy)]
pub(crate) struct Attribute<'a>(*const OrtOpAttr, PhantomData<&'a ()>);

pub(crate) enum AttributeValue<'a> {
    Integer(i64),
    Integers(Vec<i64>),
    Float(f32),
    Floats(Vec<f32>),
    Text(&'a [u8]),
    Texts(Vec<&'a [u8]>),
    Tensor(Tensor<'a>),
    /// [`Node::subgraphs`] has it.
    Graph,
}

/// The items that one function counts and another lists, with `None` for each that is absent.
macro_rules! list {
    ($owner:expr, $count:ident, $fill:ident, $item:ident) => {{
        // SAFETY: the owner is live, and there is room for as many as it counts.
        let pointers = unsafe {
            let mut all = vec![ptr::null(); get!($count($owner.0))?];
            if !all.is_empty() {
                check(function!($fill)($owner.0, all.as_mut_ptr(), all.len()))?;
            }
            all
        };
        pointers.into_iter().map(|it| (!it.is_null()).then_some($item(it, PhantomData)))
    }};
}

/// A string that belongs to the owner.
macro_rules! name {
    ($owner:expr, $function:ident) => {
        // SAFETY: the owner is live.
        unsafe { get!($function($owner.0)).map(|name| text(name)) }
    };
}

impl<'a> Graph<'a> {
    /// # Safety
    ///
    /// It must be dropped before the callback that was given `graph` returns.
    pub(crate) unsafe fn new(graph: *const OrtGraph) -> Self {
        Self(graph, PhantomData)
    }

    /// Each after those that it reads.
    pub(crate) fn nodes(self) -> Result<Vec<Node<'a>>> {
        Ok(list!(self, Graph_GetNumNodes, Graph_GetNodes, Node).flatten().collect())
    }

    pub(crate) fn inputs(self) -> Result<Vec<Value<'a>>> {
        Ok(list!(self, Graph_GetNumInputs, Graph_GetInputs, Value).flatten().collect())
    }

    pub(crate) fn outputs(self) -> Result<Vec<Value<'a>>> {
        Ok(list!(self, Graph_GetNumOutputs, Graph_GetOutputs, Value).flatten().collect())
    }

    pub(crate) fn initializers(self) -> Result<Vec<Value<'a>>> {
        Ok(list!(self, Graph_GetNumInitializers, Graph_GetInitializers, Value).flatten().collect())
    }

    /// The node whose branch or body it is. Version 23 does not tell.
    pub(crate) fn parent(self) -> Result<Option<Node<'a>>> {
        // SAFETY: the graph is live.
        let node = unsafe { get!(Graph_GetParentNode(self.0)) }?;
        Ok((!node.is_null()).then_some(Node(node, PhantomData)))
    }

    /// Each domain with its version.
    pub(crate) fn opsets(self) -> Result<Vec<(String, i64)>> {
        // SAFETY: the graph is live, and there is room for as many as it counts.
        unsafe {
            let count = get!(Graph_GetNumOperatorSets(self.0))?;
            let (mut domains, mut versions) = (vec![ptr::null(); count], vec![0; count]);
            let fill = function!(Graph_GetOperatorSets);
            check(fill(self.0, domains.as_mut_ptr(), versions.as_mut_ptr(), count))?;
            Ok(domains.into_iter().map(|domain| text(domain)).zip(versions).collect())
        }
    }
}

impl<'a> Node<'a> {
    /// # Safety
    ///
    /// It must be dropped before the callback that was given `node` returns.
    pub(crate) unsafe fn new(node: *const OrtNode) -> Self {
        Self(node, PhantomData)
    }

    pub(crate) fn as_ptr(self) -> *const OrtNode {
        self.0
    }

    /// Its place in the file, unless the runtime has made it.
    pub(crate) fn id(self) -> Result<usize> {
        // SAFETY: the node is live.
        unsafe { get!(Node_GetId(self.0)) }
    }

    pub(crate) fn name(self) -> Result<String> {
        name!(self, Node_GetName)
    }

    pub(crate) fn operator(self) -> Result<String> {
        name!(self, Node_GetOperatorType)
    }

    pub(crate) fn domain(self) -> Result<String> {
        name!(self, Node_GetDomain)
    }

    /// The provider that has claimed it. Empty if none has.
    pub(crate) fn provider(self) -> Result<String> {
        name!(self, Node_GetEpName)
    }

    pub(crate) fn inputs(self) -> Result<Vec<Option<Value<'a>>>> {
        Ok(list!(self, Node_GetNumInputs, Node_GetInputs, Value).collect())
    }

    pub(crate) fn outputs(self) -> Result<Vec<Option<Value<'a>>>> {
        Ok(list!(self, Node_GetNumOutputs, Node_GetOutputs, Value).collect())
    }

    /// Its inputs, and what its subgraphs read from outside.
    pub(crate) fn reads(self) -> Result<Vec<Value<'a>>> {
        let implicit = list!(self, Node_GetNumImplicitInputs, Node_GetImplicitInputs, Value);
        Ok(self.inputs()?.into_iter().chain(implicit).flatten().collect())
    }

    pub(crate) fn writes(self) -> Result<Vec<Value<'a>>> {
        Ok(self.outputs()?.into_iter().flatten().collect())
    }

    pub(crate) fn attributes(self) -> Result<Vec<Attribute<'a>>> {
        Ok(list!(self, Node_GetNumAttributes, Node_GetAttributes, Attribute).flatten().collect())
    }

    /// Each with the name of its attribute.
    pub(crate) fn subgraphs(self) -> Result<Vec<(String, Graph<'a>)>> {
        // SAFETY: the node is live, and there is room for as many as it counts.
        unsafe {
            let count = get!(Node_GetNumSubgraphs(self.0))?;
            let (mut graphs, mut names) = (vec![ptr::null(); count], vec![ptr::null(); count]);
            if count > 0 {
                let fill = function!(Node_GetSubgraphs);
                check(fill(self.0, graphs.as_mut_ptr(), count, names.as_mut_ptr()))?;
            }
            let graphs = graphs.into_iter().map(|graph| Graph(graph, PhantomData));
            Ok(names.into_iter().map(|name| text(name)).zip(graphs).collect())
        }
    }
}

impl<'a> Value<'a> {
    pub(crate) fn name(self) -> Result<String> {
        name!(self, GetValueInfoName)
    }

    /// `None` if it is no tensor, or has no known type.
    pub(crate) fn tensor_type(self) -> Option<TensorType> {
        // SAFETY: the value is live, and owns its type.
        unsafe {
            let kind = get!(GetValueInfoTypeInfo(self.0)).ok().filter(|it| !it.is_null())?;
            let info = get!(CastTypeInfoToTensorInfo(kind)).ok().filter(|it| !it.is_null())?;
            TensorType::read(info).ok()
        }
    }

    /// Whether it is an initializer that a run cannot replace.
    pub(crate) fn is_constant(self) -> Result<bool> {
        // SAFETY: the value is live.
        unsafe { get!(ValueInfo_IsConstantInitializer(self.0)) }
    }

    pub(crate) fn is_from_outer_scope(self) -> Result<bool> {
        // SAFETY: the value is live.
        unsafe { get!(ValueInfo_IsFromOuterScope(self.0)) }
    }

    pub(crate) fn initializer(self) -> Result<Tensor<'a>> {
        // SAFETY: the value is live, and the graph owns the tensor.
        unsafe { Tensor::read(get!(ValueInfo_GetInitializerValue(self.0))?) }
    }
}

impl Attribute<'_> {
    pub(crate) fn name(self) -> Result<String> {
        name!(self, OpAttr_GetName)
    }

    /// Lends its value to `visit`.
    pub(crate) fn with_value(self, visit: impl FnOnce(AttributeValue<'_>)) -> Result<()> {
        use OrtOpAttrType::*;
        // SAFETY: the attribute is live.
        let code = unsafe { get_code!(OpAttr_GetType(self.0)) }?;
        let is = |kind: OrtOpAttrType| kind as i32 == code;
        if is(ORT_OP_ATTR_INT) {
            visit(AttributeValue::Integer(self.single(ORT_OP_ATTR_INT)?));
        } else if is(ORT_OP_ATTR_INTS) {
            visit(AttributeValue::Integers(self.read(ORT_OP_ATTR_INTS)?));
        } else if is(ORT_OP_ATTR_FLOAT) {
            visit(AttributeValue::Float(self.single(ORT_OP_ATTR_FLOAT)?));
        } else if is(ORT_OP_ATTR_FLOATS) {
            visit(AttributeValue::Floats(self.read(ORT_OP_ATTR_FLOATS)?));
        } else if is(ORT_OP_ATTR_STRING) {
            visit(AttributeValue::Text(unterminated(&self.read(ORT_OP_ATTR_STRING)?)));
        } else if is(ORT_OP_ATTR_STRINGS) {
            let joined = self.read(ORT_OP_ATTR_STRINGS)?;
            let texts = joined.split_inclusive(|&byte| byte == 0).map(unterminated);
            visit(AttributeValue::Texts(texts.collect()));
        } else if is(ORT_OP_ATTR_GRAPH) {
            visit(AttributeValue::Graph);
        } else if is(ORT_OP_ATTR_TENSOR) {
            // SAFETY: the value is ours to release, which we do once `visit` is done with it.
            unsafe {
                let value = get!(OpAttr_GetTensorAttributeAsOrtValue(self.0))?;
                let visited = Tensor::read(value).map(AttributeValue::Tensor).map(visit);
                function!(ReleaseValue)(value);
                visited?;
            }
        } else {
            return Err(Failure::new(format_args!("`{}` is of an unknown kind", self.name()?)));
        }
        Ok(())
    }

    fn single<T: Number>(self, kind: OrtOpAttrType) -> Result<T> {
        self.read(kind)?.pop().ok_or_else(|| Failure::new("an attribute has no value"))
    }

    fn read<T: Number>(self, kind: OrtOpAttrType) -> Result<Vec<T>> {
        let (mut values, mut needed) = (vec![T::default(); 16], 0);
        loop {
            let (start, room) = (values.as_mut_ptr().cast(), size_of_val(&*values));
            // SAFETY: it writes at most `room` bytes, and any bytes make a `Number`.
            match unsafe {
                check(function!(ReadOpAttr)(self.0, kind, start, room, &raw mut needed))
            } {
                Err(failure) if needed <= room => return Err(failure),
                outcome => {
                    values.resize(needed.div_ceil(size_of::<T>()), T::default());
                    if outcome.is_ok() {
                        return Ok(values);
                    }
                }
            }
        }
    }
}

trait Number: Copy + Default {}
impl Number for u8 {}
impl Number for i64 {}
impl Number for f32 {}

fn unterminated(text: &[u8]) -> &[u8] {
    text.strip_suffix(&[0]).unwrap_or(text)
}
