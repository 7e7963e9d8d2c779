//! Initializers of types that weights are only stored in. They may be moved and then widened, but nothing
//! computes in them.

use super::proto;
use super::tensor::{Tensors, shape_of};
use crate::array::{Constant, Layout};
use crate::error::ensure;
use crate::ops::Decode;
use crate::{Graph, Node, Result, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Narrow {
    /// Held as `u16`.
    Bf16,
    /// Held as `u8`.
    U4,
    /// Held as `i8`.
    I4,
}

impl Narrow {
    pub(super) fn of(tensor: &proto::Tensor) -> Option<Self> {
        [(16, Self::Bf16), (21, Self::U4), (22, Self::I4)]
            .into_iter()
            .find(|it| it.0 == tensor.element)
            .map(|it| it.1)
    }

    pub(super) fn read(self, tensors: &Tensors, tensor: &proto::Tensor) -> Result<Constant> {
        let layout = Layout::dense(&shape_of(tensor)?)?;
        if self == Self::Bf16 {
            return tensors.read_as(tensor, Type::U16, layout.shape());
        }
        let pairs = tensors.read_as(tensor, Type::U8, &[layout.count().div_ceil(2)])?;
        let (element, sign) = if self == Self::I4 { (Type::I8, 8) } else { (Type::U8, 0) };
        Constant::written(element, layout, |all| {
            for (codes, pair) in
                all.bytes[..layout.count()].chunks_mut(2).zip(pairs.operand().bytes)
            {
                for (code, nibble) in codes.iter_mut().zip([pair & 0xf, pair >> 4]) {
                    *code = (nibble ^ sign).wrapping_sub(sign);
                }
            }
            Ok(())
        })
    }

    /// Whether the output of an operator has the type of this input of it.
    pub(super) fn passes(operator: &str, input: usize) -> bool {
        input == 0 && matches!(operator, "Gather" | "Identity" | "Reshape" | "Transpose")
    }

    /// A node of this type as an operator that does not [pass](Self::passes) it on sees that input.
    pub(super) fn widen(
        self,
        graph: &mut Graph,
        node: Node,
        (operator, input): (&str, usize),
    ) -> Result<Node> {
        let is_taken = matches!((operator, input), ("Cast" | "CastLike", 0))
            || self != Self::Bf16 && matches!((operator, input), ("DequantizeLinear", 0 | 2));
        ensure!(is_taken, Unsupported, "input {input} is {self}");
        match self {
            Self::Bf16 => graph.apply(Decode::Bf16, &[node]),
            // A node of its own, since a cast to the same type would give this one back.
            _ => graph.permute(node, &[]),
        }
    }
}

impl std::fmt::Display for Narrow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Bf16 => "bfloat16, which is supported only for weights that are cast",
            Self::U4 => "uint4, which is supported only for weights that are dequantized",
            Self::I4 => "int4, which is supported only for weights that are dequantized",
        })
    }
}
