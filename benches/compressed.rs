//! Compressed weights beside f32: how many times as fast each form is, and its saved size.
//!
//! The forms take turns, and the fastest call of each counts. Where the weights are to come from memory, calls
//! go round as many copies of the plan as fill 256 MiB.

#[path = "support/race.rs"]
mod race;

use isolane::codec::{BlockLayout, ChannelAxis, Codec, Rounding};
use isolane::{
    Algorithm, CompressedWeights, Context, Conv2d, Conv2dBuilder, Padding, TensorBuf, Weights, bf16,
};
use race::race;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FORMS: [&str; 6] = ["f32", "bf16", "range", "int8", "4 bits", "with zeros"];
const BLOCK: usize = 32;
const BEYOND_CACHES: usize = 256 << 20;

fn values(len: usize) -> impl Iterator<Item = f32> {
    (0..len).map(|index| (index * 7919 % 1009) as f32 / 1009.0 - 0.5)
}

fn plan(form: usize, layer: &Conv2dBuilder, [outputs, depth]: [usize; 2]) -> Result<Conv2d> {
    let (codec, weights) = (Codec::new()?, Vec::from_iter(values(outputs * depth)));
    let compressed = |weights: CompressedWeights<'_>| Ok(layer.plan_compressed(weights, None)?);
    match FORMS[form] {
        "f32" => Ok(layer.plan(Weights::ohwi(&weights), None)?),
        "bf16" => {
            let mut codes = vec![bf16::ZERO; weights.len()];
            codec.encode_bf16(&weights, &mut codes)?;
            compressed(CompressedWeights::bf16(Weights::ohwi(&codes)))
        }
        "range" => {
            let mut codes = vec![0; weights.len()];
            let range = codec.compress_u8(&weights, Rounding::Nearest, &mut codes)?;
            compressed(CompressedWeights::range(Weights::ohwi(&codes), range))
        }
        "int8" => {
            let (mut codes, mut scales) = (vec![0; weights.len()], vec![0.0; outputs]);
            codec.encode_i8(&weights, ChannelAxis::First, &mut codes, &mut scales)?;
            compressed(CompressedWeights::int8(Weights::ohwi(&codes), &scales))
        }
        name => {
            let layout = BlockLayout::new(4, [outputs, depth], BLOCK)?;
            let (mut codes, mut scales) =
                (vec![0; layout.code_bytes()], vec![0.0; layout.scale_count()]);
            let mut zero_points =
                (name == "with zeros").then(|| vec![0; layout.zero_point_bytes()]);
            codec.encode_blocks(
                &weights,
                layout,
                &mut codes,
                &mut scales,
                zero_points.as_deref_mut(),
            )?;
            compressed(CompressedWeights::blocks(layout, &codes, &scales, zero_points.as_deref()))
        }
    }
}

/// For each form, copies of its plan that take at least so many bytes.
fn plans(layer: Conv2dBuilder, matrix: [usize; 2], bytes: usize) -> Result<Vec<Vec<Conv2d>>> {
    let copies = |form| {
        let saved = plan(form, &layer.algorithm(Algorithm::Direct), matrix)?.save()?;
        (0..bytes.div_ceil(saved.len())).map(|_| Ok(Conv2d::load(&saved)?)).collect()
    };
    (0..FORMS.len()).map(copies).collect()
}

fn compare(name: &str, plans: &[Vec<Conv2d>], shape: [usize; 4]) -> Result<()> {
    let (mut input, context) = (TensorBuf::zeros(shape)?, &mut Context::new());
    input.data_mut().iter_mut().zip(values(usize::MAX)).for_each(|(to, value)| *to = value);
    let (mut output, mut turns) = (plans[0][0].run(&input)?, [0; FORMS.len()]);
    let times = race::<{ FORMS.len() }>(|form| {
        turns[form] += 1;
        plans[form][turns[form] % plans[form].len()].run_into(&input, &mut output, context)
    })?;
    let ratios: String =
        times[1..].iter().map(|time| format!("{:12.2}", times[0] / time)).collect();
    println!("{name:28}{:12.3}{ratios}", times[0] * 1e3);
    Ok(())
}

fn main() -> Result<()> {
    println!(
        "{:28}{:>12}{}",
        "",
        "f32, ms",
        FORMS[1..].iter().map(|it| format!("{it:>12}")).collect::<String>()
    );
    let square = plans(Conv2d::builder([1, 1], 4096, 4096), [4096; 2], BEYOND_CACHES)?;
    let sizes = square
        .iter()
        .map(|copies| format!("{:12.2}", copies[0].saved_len() as f64 / f64::from(1 << 21)));
    println!("{:28}{}", "saved bits for a weight", sizes.collect::<String>());
    for rows in [1, 2, 4, 8, 16, 256] {
        compare(&format!("{rows} x 4096 x 4096"), &square, [rows, 1, 1, 4096])?;
    }
    drop(square);
    for (name, side, kernel, [inputs, outputs, groups]) in [
        ("256 x 384 x 1536", 16, 1, [384, 1536, 1]),
        ("pointwise, 56x56, 24 to 144", 56, 1, [24, 144, 1]),
        ("3x3, 16x16, 256 to 256", 16, 3, [256, 256, 1]),
        ("depthwise 3x3, 16x16, 384", 16, 3, [384, 384, 384]),
    ] {
        let layer =
            Conv2d::builder([kernel; 2], inputs, outputs).groups(groups).padding(Padding::Same);
        compare(
            name,
            &plans(layer, [outputs, kernel * kernel * inputs / groups], 1)?,
            [1, side, side, inputs],
        )?;
    }
    Ok(())
}
