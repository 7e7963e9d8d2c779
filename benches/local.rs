//! Locally connected layers far larger than the caches, beside just reading as many weights.
//!
//! An argument keeps only the layers whose name contains it.

#[path = "support/race.rs"]
mod race;

use std::env;
use std::error::Error;
use std::hint::black_box;

use isolane::codec::Codec;
use isolane::pvp::{Geometry, LocalLayer, Part};
use isolane::{Activation, Context, TensorBuf};

use race::race;

/// About the weights of each layer: 256 MiB.
const WEIGHTS: usize = 64 << 20;

/// The pre and post neurons that span the same distance, the patch's side, and the pre and post
/// features.
const LAYERS: [([usize; 2], usize, [usize; 2]); 13] = [
    ([1, 1], 3, [64, 64]),
    ([1, 1], 3, [16, 100]),
    ([1, 1], 7, [3, 32]),
    ([1, 1], 3, [16, 8]),
    ([1, 1], 3, [16, 3]),
    ([1, 1], 3, [16, 1]),
    ([1, 1], 7, [3, 3]),
    ([1, 1], 7, [1, 1]),
    ([1, 1], 3, [1, 1]),
    ([2, 1], 4, [3, 64]),
    ([2, 1], 4, [8, 1]),
    ([1, 2], 8, [32, 3]),
    ([1, 4], 16, [16, 1]),
];

const BATCH: usize = 8;

fn main() -> Result<(), Box<dyn Error>> {
    let filter = env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let codec = Codec::new()?;
    println!(
        "{:34}{:>6}{:>10}{:>8}{:>7}{:>16}",
        "layer", "MiB", "read GB/s", "GB/s", "share", "batch of 8 / 1"
    );
    for ([pre, post], patch, [inputs, outputs]) in LAYERS {
        let name = format!("{pre}:{post} {patch}x{patch} {inputs} to {outputs}");
        if !name.contains(&filter) {
            continue;
        }
        // Each pre neuron has a patch, and the post neurons use as many weights in all.
        let per_unit = pre * pre * inputs * patch * patch * outputs;
        let side = (WEIGHTS / per_unit).isqrt();
        let layers = [(pre, inputs), (post, outputs)].map(|(n, nf)| [n * side, n * side, nf]);
        let part = Part::whole(Geometry::non_shared(layers[0], layers[1], [patch; 2])?)?;
        let values = part.values_from(|at| (at.element % 7) as f32 - 3.0)?;
        let conv = LocalLayer::new(part)?.activation(Activation::Relu).plan(&values, 0)?;
        let weights = &values[..side * side * per_unit];

        let mut tensors = Vec::new();
        for batch in [1, BATCH] {
            let mut input = TensorBuf::zeros([batch, pre * side, pre * side, inputs])?;
            input.data_mut().fill(0.5);
            tensors.push((TensorBuf::zeros(conv.output_shape(input.shape())?)?, input));
        }
        let mut context = Context::new();
        // Reading is the faster of a plain loop and a scan in the back end's own vectors.
        let [folded, scanned, one, several] = race(|form| {
            match form {
                0 => _ = black_box(weights.iter().fold(0, |all, value| all ^ value.to_bits())),
                1 => _ = black_box(codec.range(weights)),
                _ => {
                    let (output, input) = &mut tensors[form - 2];
                    conv.run_into(&*input, output, &mut context)?;
                }
            }
            Ok(())
        })?;
        let (bytes, read) = (size_of_val(weights) as f64, folded.min(scanned));
        println!(
            "{:34}{:6.0}{:10.1}{:8.1}{:6.0}%{:16.1}",
            format!("{name}, {0}x{0}", post * side),
            bytes / f64::from(1 << 20),
            bytes / read / 1e9,
            bytes / one / 1e9,
            100.0 * read / one,
            several / one,
        );
    }
    Ok(())
}
