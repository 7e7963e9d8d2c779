//! One workspace and one pool serve a whole network, so that running it allocates nothing.

use isolane::{Activation, Context, Conv2d, Padding, Result, TensorBuf, Weights, WorkerPool};

const THREADS: usize = 2;

fn main() -> Result<()> {
    let ramp = |len: usize| (0..len).map(|i| (i % 13) as f32 / 16.0 - 0.3).collect::<Vec<_>>();
    let layers = [
        Conv2d::builder([1, 1], 16, 96)
            .activation(Activation::Relu6)
            .plan(Weights::hwio(&ramp(16 * 96)), None)?,
        Conv2d::builder([3, 3], 96, 96)
            .groups(96)
            .padding(Padding::Same)
            .plan(Weights::hwio(&ramp(3 * 3 * 96)), None)?,
        Conv2d::builder([1, 1], 96, 24).plan(Weights::hwio(&ramp(96 * 24)), None)?,
    ];

    // Layers run one at a time, so the largest need is enough for all.
    let bytes = layers.iter().map(|layer| layer.workspace_size(THREADS)).max();
    let mut workspace = vec![0; bytes.unwrap_or(0)];
    let pool = WorkerPool::new(THREADS)?;
    let mut context = Context::new().threads(&pool).workspace(&mut workspace);

    let mut tensors = vec![TensorBuf::zeros([1, 28, 28, 16])?];
    for (index, layer) in layers.iter().enumerate() {
        tensors.push(TensorBuf::zeros(layer.output_shape(tensors[index].shape())?)?);
    }

    // The workers wake up while the input is filled in.
    let warm = pool.keep_warm();
    tensors[0].data_mut().copy_from_slice(&ramp(28 * 28 * 16));
    for (index, layer) in layers.iter().enumerate() {
        let (inputs, outputs) = tensors.split_at_mut(index + 1);
        layer.run_into(&inputs[index], &mut outputs[0], &mut context)?;
    }
    drop(warm);

    for (layer, pair) in layers.iter().zip(tensors.windows(2)) {
        assert_eq!(pair[1].data(), layer.run(&pair[0])?.data());
    }
    println!("{} layers ran in one workspace of {} bytes", layers.len(), workspace.len());
    Ok(())
}
