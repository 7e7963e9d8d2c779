//! Weights that a model stores compressed, as f32. A layer that takes them keeps them so, and any other
//! reader has them decoded once.

use isolane::codec::{BlockLayout, Codec};
use serde::{Deserialize, Serialize};

use super::{Dequantize, Host, Outline, Place, Primitive, exactly};
use crate::array::{Layout, Operand, Target, axis_index};
use crate::error::{ensure, error};
use crate::{Result, Type};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Decode {
    /// Of `u16` that are the bits of bf16.
    Bf16,
    /// As [`Dequantize`], with a scale and a zero point for so many neighbours along an axis.
    Blocks { axis: i64, len: usize },
    /// A matrix, from the codes, the scales and perhaps the zero points of a [`BlockLayout`].
    Rows { bits: usize, shape: [usize; 2], block: usize },
}

impl Decode {
    /// The shape of the scales of such codes.
    pub(crate) fn blocks_of(codes: &Layout, axis: i64, len: usize) -> Result<(usize, Layout)> {
        let axis = axis_index(axis, codes.rank())?;
        ensure!(len > 0, Invalid, "a block must not be empty");
        Ok((axis, codes.narrowed(axis, codes.shape()[axis].div_ceil(len))))
    }
}

impl Primitive for Decode {
    fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        match self {
            Self::Bf16 => ensure!(exactly(inputs)? == [Type::U16], Invalid, "it takes u16"),
            Self::Blocks { .. } => return Dequantize.result_type(inputs),
            Self::Rows { .. } => {
                let is_taken =
                    matches!(inputs, [Type::U8, Type::F32] | [Type::U8, Type::F32, Type::U8]);
                ensure!(is_taken, Unsupported, "its codes and zero points must be u8");
            }
        }
        Ok(Type::F32)
    }

    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        if let Self::Rows { .. } = self { Some(2) } else { inputs[0].rank() }
    }

    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place> {
        match *self {
            Self::Bf16 => {}
            Self::Blocks { axis, len } => {
                let (_, blocks) = Self::blocks_of(&inputs[0].layout, axis, len)?;
                inputs[1..].iter().try_for_each(|it| it.broadcast(blocks.shape()).map(drop))?;
            }
            Self::Rows { bits, shape, block } => {
                let layout = BlockLayout::new(bits, shape, block)?;
                let needed = [layout.code_bytes(), layout.scale_count(), layout.zero_point_bytes()];
                for ((input, needed), name) in
                    inputs.iter().zip(needed).zip(["codes", "scales", "zero points"])
                {
                    let got = input.layout.count();
                    ensure!(
                        got == needed,
                        Invalid,
                        "its {name} have {got} elements, but must have {needed}"
                    );
                }
                return Layout::dense(&shape).map(Place::New);
            }
        }
        Layout::dense(inputs[0].shape()).map(Place::New)
    }

    fn run(
        &self,
        inputs: &[Operand<'_>],
        mut output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        if let Self::Blocks { axis, len } = *self {
            let (codes, (axis, blocks)) =
                (inputs[0], Self::blocks_of(&inputs[0].layout, axis, len)?);
            let [scales, zeros] =
                [inputs[1].broadcast(blocks.shape())?, inputs[2].broadcast(blocks.shape())?];
            return (0..blocks.shape()[axis]).try_for_each(|block| {
                let (first, count) = (block * len, len.min(codes.shape()[axis] - block * len));
                let parts = [(codes, first, count), (scales, block, 1), (zeros, block, 1)].map(
                    |(it, first, count)| {
                        it.part(first * it.layout.strides()[axis], it.layout.narrowed(axis, count))
                    },
                );
                let (offset, layout) =
                    (first * output.layout.strides()[axis], output.layout.narrowed(axis, count));
                Dequantize.run(&parts, output.part(offset, layout), host)
            });
        }
        let ([first, second, third, _], engine) = (&mut *host.spare, &mut host.engine);
        let (codec, codes) =
            (Codec::with_backend(engine.backend), engine.dense(&inputs[0], first)?);
        let values = &mut bytemuck::cast_slice_mut(output.bytes)[..output.layout.count()];
        let decoded = match *self {
            Self::Rows { bits, shape, block } => {
                let scales = engine.dense(&inputs[1], second)?.values();
                let zero_points = inputs.get(2).map(|it| engine.dense(it, third)).transpose()?;
                let layout = BlockLayout::new(bits, shape, block)?;
                codec.decode_blocks(
                    codes.values(),
                    scales,
                    zero_points.map(|it| it.values()),
                    layout,
                    values,
                )
            }
            _ => codec.decode_bf16(bytemuck::cast_slice(codes.values::<u16>()), values),
        };
        decoded.map_err(|cause| error!(Invalid, "{cause}"))
    }
}
