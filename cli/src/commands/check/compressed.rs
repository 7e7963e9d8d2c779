//! The cases of `isolane check` for weights that stay compressed.

use anyhow::Result;
use isolane::codec::{BlockLayout, ChannelAxis, Codec, ValueRange};
use isolane::{
    Backend, CompressedWeights, Conv2d, Conv2dBuilder, Tensor, TensorBuf, Weights, bf16, reference,
};

use super::Subject;
use crate::engine::Threads;
use crate::network::digest;
use crate::seeded::Seeded;

const INPUTS: usize = 301;
const OUTPUTS: usize = 83;
const RANGE: ValueRange = ValueRange::new(-0.37, 0.59);

#[derive(Clone, Copy)]
enum Form {
    Bf16,
    Range,
    Int8,
    Blocks,
}

/// A matrix product. The arrays are long enough for any form, which takes what it needs of them.
struct Product {
    form: Form,
    rows: usize,
    layout: BlockLayout,
    input: Vec<f32>,
    halves: Vec<bf16>,
    bytes: Vec<u8>,
    scales: Vec<f32>,
}

pub(super) fn subjects() -> Result<Vec<(String, Box<dyn Subject>)>> {
    let forms = [
        ("bf16", Form::Bf16),
        ("range", Form::Range),
        ("int8", Form::Int8),
        ("4-bit", Form::Blocks),
    ];
    let (mut subjects, mut seeded) = (Vec::<(_, Box<dyn Subject>)>::new(), Seeded::new(0));
    let layout = BlockLayout::new(4, [OUTPUTS, INPUTS], 32)?;
    // One row has its weights decoded in registers.
    for ((name, form), rows) in forms.into_iter().flat_map(|form| [(form, 1), (form, 7)]) {
        let mut floats = |len| Vec::from_iter((0..len).map(|_| seeded.centred(1.0)));
        let (input, scales, weights) =
            (floats(rows * INPUTS), floats(layout.scale_count()), floats(INPUTS * OUTPUTS));
        let halves = weights.iter().map(|&weight| bf16::from_f32(weight)).collect();
        let bytes = weights.iter().map(|weight| (weight * 65536.0) as i32 as u8).collect();
        let product = Product { form, rows, layout, input, halves, bytes, scales };
        subjects.push((format!("{rows} row(s) by {name} weights"), Box::new(product)));
    }
    Ok(subjects)
}

impl Product {
    fn layer(&self) -> Result<(Conv2dBuilder, Tensor<'_>)> {
        Ok((
            Conv2d::builder([1, 1], INPUTS, OUTPUTS),
            Tensor::nhwc(&self.input, [self.rows, 1, 1, INPUTS])?,
        ))
    }

    fn int8(&self) -> (&[i8], &[f32]) {
        (bytemuck::cast_slice(&self.bytes), &self.scales[..OUTPUTS])
    }

    fn blocks(&self) -> (&[u8], Option<&[u8]>) {
        let (codes, rest) = self.bytes.split_at(self.layout.code_bytes());
        (codes, Some(&rest[..self.layout.zero_point_bytes()]))
    }
}

impl Subject for Product {
    fn digests(&self, backend: Backend, pools: &[Threads]) -> Result<Vec<String>> {
        let ((layer, input), (signed, scales), (codes, zero_points)) =
            (self.layer()?, self.int8(), self.blocks());
        let weights = match self.form {
            Form::Bf16 => CompressedWeights::bf16(Weights::ohwi(&self.halves)),
            Form::Range => CompressedWeights::range(Weights::ohwi(&self.bytes), RANGE),
            Form::Int8 => CompressedWeights::int8(Weights::ohwi(signed), scales),
            Form::Blocks => {
                CompressedWeights::blocks(self.layout, codes, &self.scales, zero_points)
            }
        };
        let conv: Conv2d = layer.backend(backend).plan_compressed(weights, None)?;
        let on = |threads: &Threads| {
            let mut output = TensorBuf::zeros([self.rows, 1, 1, OUTPUTS])?;
            threads.install(|mut context| conv.run_into(input, &mut output, &mut context))?;
            Ok(digest(output.data()))
        };
        pools.iter().map(on).collect()
    }

    fn reference_digest(&self) -> Result<String> {
        let ((layer, input), (signed, scales), (codes, zero_points)) =
            (self.layer()?, self.int8(), self.blocks());
        let (codec, mut weights) =
            (Codec::with_backend(Backend::by_name("portable")?), vec![0.0; INPUTS * OUTPUTS]);
        match self.form {
            Form::Bf16 => codec.decode_bf16(&self.halves, &mut weights),
            Form::Range => codec.decode_u8(&self.bytes, RANGE, &mut weights),
            Form::Int8 => codec.decode_i8(signed, scales, ChannelAxis::First, &mut weights),
            Form::Blocks => {
                codec.decode_blocks(codes, &self.scales, zero_points, self.layout, &mut weights)
            }
        }?;
        Ok(digest(reference::conv2d(&layer, Weights::ohwi(&weights), None, input, None)?.data()))
    }
}
