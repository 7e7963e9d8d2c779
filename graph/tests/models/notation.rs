//! Writes ONNX files from a short notation. Statements end at a line's end or a `;`, and spaces part words.
//!
//! | Statement | Meaning |
//! |---|---|
//! | `opset 13` | The default is 21 |
//! | `input x f32[n,3]` | With the [array](crate::arrays) that runs give it. `f32[*2,3]` declares no shape |
//! | `constant w f32[3] location=w.bin` | An initializer, perhaps with the entries of external data |
//! | `a b = Split x [1,2] axis=1` | A node. Without `=` its output is `y` |
//! | `output a b` | The default is the last node's outputs |
//! | `function F alpha=2.0 body={ ... }` | With its attributes' defaults. Nodes call it as `local.F` |
//!
//! An operand is a name, `_` for none, a constant array, or `?` and an array for a new input. An attribute
//! is a number, a list, a type, an array, a text, `@name` for the caller's, or `{ statements }`.

use std::iter::Peekable;
use std::str::SplitWhitespace;

use isolane_graph::ArrayBuf;

use crate::arrays::{Bindings, array, is_number, items, parts};

/// In the order of ONNX's numbers, from 1.
const TYPES: &str = "f32 u8 i8 u16 i16 i32 i64 string bool f16 f64 u32 u64 c64 c128 bf16 e4m3 e4m3z e5m2 e5m2z u4 i4";

pub(crate) struct Onnx {
    pub(crate) bytes: Vec<u8>,
    /// The name of each, and the text of its array.
    inputs: Vec<(String, String)>,
}

impl Onnx {
    pub(crate) fn new(text: &str) -> Self {
        let text = text.replace([';', '\n'], " ; ");
        let words = text.split_whitespace().peekable();
        let mut parser = Parser { words, opset: 21, functions: Vec::new(), arrays: 0 };
        let body = parser.body();
        let opset = Message::default().integer(2, parser.opset);
        let model = Message::default().integer(1, 10).bytes(8, opset).bytes(7, body.graph());
        Self { bytes: model.each(25, parser.functions).0, inputs: body.inputs }
    }

    pub(crate) fn inputs(&self, bindings: &Bindings<'_>) -> Vec<(&str, ArrayBuf)> {
        let inputs = self.inputs.iter().zip(1 << 32..);
        inputs
            .map(|((name, text), seed)| (&**name, array(&text.replace('*', ""), bindings, seed)))
            .collect()
    }
}

/// A protocol buffer.
#[derive(Clone, Default)]
pub(crate) struct Message(pub(crate) Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    fn integer(self, field: u64, value: i64) -> Self {
        self.varint(field << 3).varint(value.cast_unsigned())
    }

    fn float(self, field: u64, value: f32) -> Self {
        let mut message = self.varint(field << 3 | 5);
        message.0.extend(value.to_le_bytes());
        message
    }

    pub(crate) fn bytes(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        let mut message = self.varint(field << 3 | 2).varint(bytes.as_ref().len() as u64);
        message.0.extend_from_slice(bytes.as_ref());
        message
    }

    fn each(self, field: u64, all: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        all.into_iter().fold(self, |message, bytes| message.bytes(field, bytes))
    }
}

fn type_code(name: &str) -> Option<i64> {
    TYPES.split(' ').zip(1..).find(|&(own, _)| own == name).map(|(_, code)| code)
}

fn value_info(name: &str, text: &str) -> Message {
    let info = Message::default().bytes(1, name);
    if text.is_empty() {
        return info;
    }
    let (element, shape, _) = parts(text);
    let dimensions = shape.iter().map(|len| match len.parse() {
        Ok(len) => Message::default().integer(1, len),
        Err(_) => Message::default().bytes(2, len),
    });
    let shape = (!text.contains('*')).then(|| Message::default().each(1, dimensions));
    let tensor = Message::default().integer(1, type_code(element).unwrap()).each(2, shape);
    info.bytes(2, Message::default().bytes(1, tensor))
}

#[derive(Default)]
struct Body {
    inputs: Vec<(String, String)>,
    constants: Vec<(String, Message)>,
    nodes: Vec<Message>,
    outputs: Vec<String>,
}

impl Body {
    fn graph(&self) -> Message {
        Message::default()
            .each(1, &self.nodes)
            .each(5, self.constants.iter().map(|(name, tensor)| tensor.clone().bytes(8, name)))
            .each(11, self.inputs.iter().map(|(name, text)| value_info(name, text)))
            .each(12, self.outputs.iter().map(|name| value_info(name, "")))
    }

    fn function(&self, name: &str) -> Message {
        let constants = self.constants.iter().map(|(name, tensor)| {
            let value = Message::default().bytes(1, "value").integer(20, 4).bytes(5, tensor);
            Message::default().bytes(2, name).bytes(4, "Constant").bytes(5, value)
        });
        let function = Message::default().bytes(1, name).bytes(10, "local");
        let function = function.each(4, self.inputs.iter().map(|(name, _)| name));
        function.each(5, &self.outputs).each(7, constants).each(7, &self.nodes)
    }
}

struct Parser<'a> {
    words: Peekable<SplitWhitespace<'a>>,
    opset: i64,
    functions: Vec<Message>,
    /// How many there have been, which seeds the next.
    arrays: u64,
}

impl<'a> Parser<'a> {
    /// The next of this statement.
    fn word(&mut self) -> Option<&'a str> {
        self.words.next_if(|word| !matches!(*word, ";" | "}"))
    }

    fn body(&mut self) -> Body {
        let (mut body, mut last) = (Body::default(), Vec::new());
        loop {
            let mut words = Vec::new();
            let (mut attributes, mut inner) = (Vec::new(), Vec::new());
            while let Some(word) = self.word() {
                match word.split_once('=').filter(|_| word != "=") {
                    Some((name, "{")) => inner.push((name, self.body())),
                    Some(attribute) => attributes.push(attribute),
                    None => words.push(word),
                }
            }
            match *words {
                [] => {}
                ["opset", opset] => self.opset = opset.parse().unwrap(),
                ["input", name, ref text @ ..] => body.inputs.push((name.into(), text.concat())),
                ["output", ref names @ ..] => {
                    body.outputs.extend(names.iter().map(|&it| it.into()))
                }
                ["constant", name, text] => {
                    body.constants.push((name.into(), self.tensor(text, &attributes)));
                }
                ["function", name] => {
                    let defaults = self.attributes(&attributes);
                    self.functions.push(inner[0].1.function(name).each(11, defaults));
                }
                _ => {
                    let (outputs, call) = match words.iter().position(|&word| word == "=") {
                        Some(sign) => (&words[..sign], &words[sign + 1..]),
                        None => (&["y"][..], &*words),
                    };
                    let (domain, operator) = call[0].rsplit_once('.').unwrap_or(("", call[0]));
                    let graphs = inner.iter().map(|(name, inner)| {
                        Message::default().bytes(1, name).integer(20, 5).bytes(6, inner.graph())
                    });
                    let node = Message::default().bytes(4, operator).bytes(7, domain);
                    let node = node.each(1, call[1..].iter().map(|it| self.operand(it, &mut body)));
                    let node = node.each(2, outputs).each(5, self.attributes(&attributes));
                    body.nodes.push(node.each(5, graphs));
                    last = outputs.iter().map(|&name| name.to_owned()).collect();
                }
            }
            if self.words.next() != Some(";") {
                let outputs = if body.outputs.is_empty() { last } else { body.outputs };
                return Body { outputs, ..body };
            }
        }
    }

    fn operand(&mut self, word: &str, body: &mut Body) -> String {
        if let Some(text) = word.strip_prefix('?') {
            let name = format!("in{}", body.inputs.len());
            body.inputs.push((name.clone(), text.into()));
            name
        } else if is_number(word) || word.contains('[') {
            let name = format!("constant{}", self.arrays);
            body.constants.push((name.clone(), self.tensor(word, &[])));
            name
        } else {
            word.trim_start_matches('_').into()
        }
    }

    fn tensor(&mut self, text: &str, external: &[(&str, &str)]) -> Message {
        let (element, shape, _) = parts(text);
        let tensor = Message::default().integer(2, type_code(element).unwrap());
        let tensor = shape.iter().fold(tensor, |it, len| it.integer(1, len.parse().unwrap()));
        self.arrays += 1;
        let held_as = |held: &str| array(&text.replacen(element, held, 1), &[], self.arrays);
        if element == "bf16" {
            let halves = |value: &f32| ((value.to_bits() >> 16) as u16).to_le_bytes();
            return tensor.bytes(
                9,
                Vec::from_iter(held_as("f32").values().unwrap().iter().flat_map(halves)),
            );
        }
        if matches!(element, "u4" | "i4") {
            let pair = |codes: &[u8]| codes.iter().rfold(0, |byte, code| byte << 4 | code & 0xf);
            return tensor.bytes(9, Vec::from_iter(held_as("i8").bytes().chunks(2).map(pair)));
        }
        if external.is_empty() {
            let mut values = array(text, &[], self.arrays);
            if cfg!(target_endian = "big") {
                let size = values.element_type().size();
                values.bytes_mut().chunks_mut(size).for_each(<[u8]>::reverse);
            }
            return tensor.bytes(9, values.bytes());
        }
        let entry = |(key, value): &(&str, &str)| Message::default().bytes(1, key).bytes(2, value);
        tensor.each(13, external.iter().map(entry)).integer(14, 1)
    }

    fn attributes(&mut self, all: &[(&str, &str)]) -> Vec<Message> {
        let attribute = |&(name, text): &(&str, &str)| {
            let own = Message::default().bytes(1, name);
            let float = |own: Message, text: &str, field| own.float(field, text.parse().unwrap());
            match (text.starts_with('['), text.contains('.'), type_code(text)) {
                _ if text.starts_with('@') => own.bytes(21, &text[1..]),
                (_, _, Some(code)) => own.integer(20, 2).integer(3, code),
                (true, true, _) => {
                    items(text).fold(own.integer(20, 6), |own, it| float(own, it, 7))
                }
                (true, ..) => items(text)
                    .fold(own.integer(20, 7), |own, it| own.integer(8, it.parse().unwrap())),
                (_, true, _) if is_number(text) => float(own.integer(20, 1), text, 2),
                _ if is_number(text) => own.integer(20, 2).integer(3, text.parse().unwrap()),
                _ if text.contains('[') => own.integer(20, 4).bytes(5, self.tensor(text, &[])),
                _ => own.integer(20, 3).bytes(4, text),
            }
        };
        all.iter().map(attribute).collect()
    }
}
