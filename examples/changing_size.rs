//! One plan and one workspace take inputs of any batch and image size.

use isolane::{Context, Conv2d, Result, Tensor, TensorMut, Weights};

fn main() -> Result<()> {
    let conv = Conv2d::builder([3, 3], 3, 8)
        .stride([2, 2])
        .plan(Weights::hwio(&[0.5; 3 * 3 * 3 * 8]), None)?;
    // The workspace does not depend on the image, so only the output has to grow.
    let mut workspace = vec![0; conv.workspace_size(1)];
    let mut context = Context::new().workspace(&mut workspace);
    let mut output = Vec::new();

    for (shape, value) in [([1, 33, 33, 3], 1.0), ([1, 120, 161, 3], 2.0), ([4, 3, 9, 3], 3.0)] {
        let input = vec![value; shape.iter().product()];
        let output_shape = conv.output_shape(shape)?;
        output.resize(output_shape.iter().product(), 0.0);
        let target = TensorMut::nhwc(&mut output, output_shape)?;
        conv.run_into(Tensor::nhwc(&input, shape)?, target, &mut context)?;

        assert!(output.iter().all(|&sum| sum == 3.0 * 3.0 * 3.0 * 0.5 * value));
        println!("{shape:?} gives {output_shape:?}");
    }

    let too_small = conv.output_shape([1, 2, 2, 3]).expect_err("no window fits");
    println!("[1, 2, 2, 3] is refused: {too_small}");
    Ok(())
}
