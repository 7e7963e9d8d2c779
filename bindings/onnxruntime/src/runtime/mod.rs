//! Safe views of ONNX Runtime's C interface.

pub(crate) mod abi;
mod api;
mod graph;
mod logger;
mod status;
mod tensor;

pub(crate) use api::{
    Connection, TABLE, connect, function, minor_version, provider_api, slice_of, text,
};
pub(crate) use graph::{Attribute, AttributeValue, Graph, Node, Value};
pub(crate) use logger::Logger;
pub(crate) use status::{Failure, Result, check, get, guard};
pub(crate) use tensor::{KernelContext, Tensor, TensorType, element_type};
