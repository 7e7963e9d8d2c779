//! Several threads serve requests from one plan, whose weights are packed and held once.

use std::thread;

use isolane::{Context, Conv2d, Result, TensorBuf, Weights};

fn main() -> Result<()> {
    let conv = Conv2d::builder([3, 3], 8, 16).plan(Weights::hwio(&[0.25; 3 * 3 * 8 * 16]), None)?;

    // A run only reads the plan. What it writes is in the context, so each thread has its own.
    let serve = |requests: [f32; 2]| -> Result<()> {
        let mut context = Context::new();
        let mut input = TensorBuf::zeros([1, 20, 20, 8])?;
        let mut output = TensorBuf::zeros(conv.output_shape(input.shape())?)?;
        for value in requests {
            input.data_mut().fill(value);
            conv.run_into(&input, &mut output, &mut context)?;
            assert!(output.data().iter().all(|&sum| sum == 3.0 * 3.0 * 8.0 * 0.25 * value));
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads =
            [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]].map(|queue| scope.spawn(move || serve(queue)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("the sums are right"))
    })?;
    println!("3 threads shared one plan");
    Ok(())
}
