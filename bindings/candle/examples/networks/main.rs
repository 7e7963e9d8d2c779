//! Runs MobileNetV2 and ResNet-18 with candle's layers and with isolane's, compares the logits, and
//! times both in turns on the same threads.
//!
//! ```sh
//! RAYON_NUM_THREADS=1 cargo run --release --example networks [RESNET18.safetensors]
//! ```
//!
//! Weights are seeded, unless a file gives ResNet-18's. Without `RAYON_NUM_THREADS` candle counts
//! the cores in every matrix product, which makes it look slower than it is.

mod layers;
mod models;
mod values;

use std::time::Instant;

use candle_core::{DType, Device, Module, Result, Tensor, bail};
use candle_nn::VarBuilder;

use layers::{Candle, Isolane};
use models::Network;
use values::{TOLERANCE, relative_error, seeded_parameters, uniform};

const ROUNDS: usize = 11;

fn main() -> Result<()> {
    let seeded = seeded_parameters();
    let resnet = match std::env::args_os().nth(1) {
        Some(path) => {
            let tensors = candle_core::safetensors::load(&path, &Device::Cpu);
            VarBuilder::from_tensors(
                tensors.map_err(|e| e.with_path(path))?,
                DType::F32,
                &Device::Cpu,
            )
        }
        None => seeded.clone(),
    };
    println!(
        "224x224, f32, threads: {}, median of {ROUNDS}",
        candle_core::utils::get_num_threads()
    );
    println!("network        candle ms  isolane ms  speed-up  difference");
    Device::Cpu.with_context(|| {
        compare("MobileNetV2", Network::mobilenet_v2(&seeded)?, Network::mobilenet_v2(&seeded)?)?;
        compare("ResNet-18", Network::resnet_18(&resnet)?, Network::resnet_18(&resnet)?)
    })
}

fn compare(name: &str, theirs: Network<Candle>, ours: Network<Isolane>) -> Result<()> {
    let image = uniform(1, (1, 3, 224, 224), -2.0, 2.0)?;
    // This also warms both up, and packs the weights.
    let error = relative_error(&ours.forward(&image)?, &theirs.forward(&image)?)?;
    if error.is_nan() || error > TOLERANCE {
        bail!("the logits of {name} differ by {error:.1e} of the largest, above {TOLERANCE:.0e}");
    }

    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        times[0].push(milliseconds(&theirs, &image)?);
        times[1].push(milliseconds(&ours, &image)?);
    }
    let [theirs, ours] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("{name:14} {theirs:9.1} {ours:11.1} {:8.1}x {error:11.1e}", theirs / ours);
    Ok(())
}

fn milliseconds(network: &impl Module, image: &Tensor) -> Result<f64> {
    let start = Instant::now();
    network.forward(image)?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}
