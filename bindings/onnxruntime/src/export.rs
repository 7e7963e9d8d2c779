//! Writes some of a graph's nodes as an ONNX model. The numbers are the fields of `onnx.proto`.

use crate::protobuf::Writer;
use crate::runtime::{Attribute, AttributeValue, Graph, Node, Result, Tensor, Value};

const _: () = assert!(cfg!(target_endian = "little"), "tensors are written as they lie in memory");

/// A graph's parts.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub(crate) nodes: Vec<Node<'a>>,
    pub(crate) inputs: Vec<Value<'a>>,
    pub(crate) constants: Vec<Value<'a>>,
    pub(crate) outputs: Vec<Value<'a>>,
}

pub(crate) fn model(parts: &Parts<'_>, opsets: &[(String, i64)]) -> Result<Vec<u8>> {
    let mut model = Writer::default();
    for (domain, version) in opsets {
        model.message(8, |opset| {
            opset.bytes(1, domain);
            opset.integer(2, *version);
        });
    }
    model.message(7, |writer| graph(writer, parts))?;
    Ok(model.into_bytes())
}

fn graph(writer: &mut Writer, parts: &Parts<'_>) -> Result<()> {
    // The file's order, in which `isolane run` has them too. The importer mends what is out of place.
    let mut nodes = parts.nodes.iter().map(|&it| Ok((it.id()?, it))).collect::<Result<Vec<_>>>()?;
    nodes.sort_by_key(|(id, _)| *id);
    for (_, own) in nodes {
        writer.message(1, |writer| node(writer, own))?;
    }
    for constant in &parts.constants {
        let (name, value) = (constant.name()?, constant.initializer()?);
        writer.message(5, |writer| tensor(writer, &name, &value));
    }
    for &input in &parts.inputs {
        writer.message(11, |writer| declaration(writer, input))?;
    }
    for &output in &parts.outputs {
        writer.message(12, |writer| declaration(writer, output))?;
    }
    Ok(())
}

fn parts_of(subgraph: Graph<'_>) -> Result<Parts<'_>> {
    let mut parts =
        Parts { nodes: subgraph.nodes()?, outputs: subgraph.outputs()?, ..Parts::default() };
    for input in subgraph.inputs()? {
        if !input.is_constant()? {
            parts.inputs.push(input);
        }
    }
    for initializer in subgraph.initializers()? {
        if initializer.is_constant()? && !initializer.is_from_outer_scope()? {
            parts.constants.push(initializer);
        }
    }
    Ok(parts)
}

fn node(writer: &mut Writer, node: Node<'_>) -> Result<()> {
    for (field, values) in [(1, node.inputs()?), (2, node.outputs()?)] {
        for value in values {
            writer.bytes(field, value.map_or(Ok(String::new()), Value::name)?);
        }
    }
    writer.bytes(3, node.name()?);
    writer.bytes(4, node.operator()?);
    writer.bytes(7, node.domain()?);
    for own in node.attributes()? {
        attribute(writer, own)?;
    }
    for (name, subgraph) in node.subgraphs()? {
        writer.message(5, |writer| {
            writer.bytes(1, name);
            writer.integer(20, Kind::Graph as i64);
            writer.message(6, |writer| graph(writer, &parts_of(subgraph)?))
        })?;
    }
    Ok(())
}

/// `AttributeProto.AttributeType`.
enum Kind {
    Float = 1,
    Integer,
    Text,
    Tensor,
    Graph,
    Floats,
    Integers,
    Texts,
}

fn attribute(node: &mut Writer, attribute: Attribute<'_>) -> Result<()> {
    let name = attribute.name()?;
    let mut add = |kind: Kind, write_value: &dyn Fn(&mut Writer)| {
        node.message(5, |writer| {
            writer.bytes(1, &name);
            writer.integer(20, kind as i64);
            write_value(writer);
        });
    };
    attribute.with_value(|value| match value {
        AttributeValue::Float(it) => add(Kind::Float, &|to| to.float(2, it)),
        AttributeValue::Integer(it) => add(Kind::Integer, &|to| to.integer(3, it)),
        AttributeValue::Text(it) => add(Kind::Text, &|to| to.bytes(4, it)),
        AttributeValue::Tensor(it) => {
            add(Kind::Tensor, &|to| to.message(5, |to| tensor(to, "", &it)))
        }
        AttributeValue::Floats(all) => {
            add(Kind::Floats, &|to| all.iter().for_each(|&it| to.float(7, it)))
        }
        AttributeValue::Integers(all) => {
            add(Kind::Integers, &|to| all.iter().for_each(|&it| to.integer(8, it)));
        }
        AttributeValue::Texts(all) => {
            add(Kind::Texts, &|to| all.iter().for_each(|it| to.bytes(9, it)))
        }
        AttributeValue::Graph => {}
    })
}

fn tensor(writer: &mut Writer, name: &str, tensor: &Tensor<'_>) {
    tensor.array.shape().iter().for_each(|&len| writer.integer(1, len as i64));
    writer.integer(2, tensor.code.into());
    writer.bytes(8, name);
    writer.bytes(9, tensor.array.bytes());
}

fn declaration(writer: &mut Writer, value: Value<'_>) -> Result<()> {
    writer.bytes(1, value.name()?);
    let Some(own) = value.tensor_type() else { return Ok(()) };
    writer.message(2, |kind| {
        kind.message(1, |tensor| {
            tensor.integer(1, own.code.into());
            if let Some(dimensions) = &own.shape {
                tensor.message(2, |writer| shape(writer, dimensions));
            }
        });
    });
    Ok(())
}

fn shape(writer: &mut Writer, dimensions: &[(i64, String)]) {
    for (len, name) in dimensions {
        writer.message(1, |to| if *len < 0 { to.bytes(2, name) } else { to.integer(1, *len) });
    }
}
