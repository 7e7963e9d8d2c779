//! Each form of `portable` that this CPU can run, beside its fastest back end.

#[path = "support/race.rs"]
mod race;

use isolane::{
    Algorithm, Backend, Context, Conv2d, Conv2dBuilder, Element, Padding, Quantization, Result,
    TensorBuf, Weights,
};

use race::race;

const SIDE: usize = 28;
const CHANNELS: usize = 128;

/// `plan` gets a layer and the number of its weights.
fn measure<T: Element>(
    element: &str,
    plan: impl Fn(Conv2dBuilder, usize) -> Result<Conv2d<T>>,
) -> Result<()> {
    let layer = |kernel| Conv2d::builder(kernel, CHANNELS, CHANNELS).padding(Padding::Same);
    let layers =
        [("pointwise", layer([1, 1]), CHANNELS), ("depthwise", layer([3, 3]).groups(CHANNELS), 9)];
    let input = TensorBuf::<T>::zeros([1, SIDE, SIDE, CHANNELS])?;
    let (mut output, mut context) = (input.clone(), Context::new());

    for form in Backend::variants().filter(|backend| backend.name() == "portable") {
        for (name, layer, depth) in &layers {
            let plan = |backend| {
                plan(layer.algorithm(Algorithm::Direct).backend(backend), depth * CHANNELS)
            };
            let plans = [plan(form)?, plan(Backend::fastest())?];
            let [own, fastest] =
                race(|which| plans[which].run_into(input.view(), &mut output, &mut context))?;
            let speed = (2 * SIDE * SIDE * depth * CHANNELS) as f64 / own / 1e9;
            let form = format!("{form:?}");
            println!("{form:24}{element:6}{name:12}{speed:8.2}{:20.1}", own / fastest);
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    println!("{:24}{:6}{:12}{:>8}{:>20}", "form", "type", "layer", "GOP/s", "times the fastest's");
    measure("f32", |layer, len| layer.plan(Weights::hwio(&vec![0.5; len]), None))?;
    measure::<u8>("int8", |layer, len| {
        layer.plan_int8(Weights::hwio(&vec![3_i8; len]), None, &Quantization::scaled(&[0.01]))
    })
}
