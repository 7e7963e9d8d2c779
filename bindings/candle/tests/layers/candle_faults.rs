//! candle 0.11.1 multiplies a dense batch of transposed matrices by a broadcast one wrongly: it
//! stacks them as if they were row-major.

use candle_core::{Module, Result};
use candle_nn::Linear;
use isolane_candle::{Conv1d, ConvTranspose1d};

use crate::values::relative_error;
use crate::{assert_close, elements, seeded};

#[test]
fn its_conv_transpose1d_is_wrong_for_batches_and_ours_is_right() -> Result<()> {
    let (weight, input) = (seeded(1, (4, 6, 3)), seeded(2, (2, 4, 9)));
    let expected = isolane::reference::conv2d(
        &isolane::Conv2d::builder([1, 3], 4, 6).transposed([0, 0]),
        isolane::Weights::iohw(&elements(&weight)),
        None,
        isolane::Tensor::nwc(&elements(&input.t()?), [2, 9, 4]).unwrap(),
        None,
    );
    let theirs = candle_nn::ConvTranspose1d::new(weight, None, Default::default());
    let ours = ConvTranspose1d::from(theirs.clone()).forward(&input)?;
    assert_eq!(elements(&ours.t()?), expected.unwrap().data());
    assert!(relative_error(&theirs.forward(&input)?, &ours)? > 0.1, "candle has mended it");
    Ok(())
}

#[test]
fn a_linear_layer_is_right_on_our_sequences() -> Result<()> {
    for (batch, channels, length) in [(1, 6, 7), (2, 6, 7), (3, 32, 7), (2, 1, 7), (2, 6, 1)] {
        let conv = Conv1d::new(seeded(1, (channels, 4, 1)), None, Default::default());
        let output = conv.forward(&seeded(2, (batch, 4, length)))?;
        for output in [output.t()?, output] {
            let linear = Linear::new(seeded(3, (5, output.dim(2)?)), None);
            assert_close(&linear.forward(&output)?, &linear.forward(&output.contiguous()?)?);
        }
    }
    Ok(())
}
