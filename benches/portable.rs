//! Each form of `portable` that this CPU can run, beside its fastest back end.

#[path = "support/race.rs"]
mod race;

use isolane::{Algorithm, Backend, Context, Conv2d, Padding, Result, TensorBuf, Weights};

use race::race;

const SIDE: usize = 28;
const CHANNELS: usize = 128;

fn main() -> Result<()> {
    let layer = |kernel| Conv2d::builder(kernel, CHANNELS, CHANNELS).padding(Padding::Same);
    let layers =
        [("pointwise", layer([1, 1]), CHANNELS), ("depthwise", layer([3, 3]).groups(CHANNELS), 9)];
    let input = TensorBuf::<f32>::zeros([1, SIDE, SIDE, CHANNELS])?;
    let (mut output, mut context) = (input.clone(), Context::new());

    println!("{:24}{:12}{:>8}{:>20}", "form", "layer", "GFLOP/s", "times the fastest's");
    for form in Backend::variants().filter(|backend| backend.name() == "portable") {
        for (name, layer, depth) in &layers {
            let weights = vec![0.5; depth * CHANNELS];
            let plan = |backend| {
                let layer = layer.algorithm(Algorithm::Direct).backend(backend);
                layer.plan(Weights::hwio(&weights), None)
            };
            let plans = [plan(form)?, plan(Backend::fastest())?];
            let [own, fastest] =
                race(|which| plans[which].run_into(input.view(), &mut output, &mut context))?;
            let speed = (2 * SIDE * SIDE * weights.len()) as f64 / own / 1e9;
            println!("{:24}{name:12}{speed:8.2}{:20.1}", format!("{form:?}"), own / fastest);
        }
    }
    Ok(())
}
