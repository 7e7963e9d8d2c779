//! Real tensors of more than 4 GiB. Each test needs 9 GB of memory, so run them one at a time.

use isolane::{
    Algorithm, Context, Conv2d, Element, Padding, Quantization, Result, Tensor, TensorBuf, Weights,
    WorkerPool, reference,
};

/// The rows after which the input repeats. It holds whole Winograd tiles, and with the odd width no
/// offset that wraps around lands on an equal value.
const PERIOD: usize = 28;
const WIDTH: usize = 257;
const CHANNELS: usize = 16;
const ROW: usize = WIDTH * CHANNELS;

fn noise(index: usize) -> u8 {
    ((index as u32).wrapping_mul(0x9e37_79b9) >> 24) as u8
}

fn repeating<T: Element + From<u8>>(periods: usize) -> TensorBuf<T> {
    let period: Vec<_> = (0..PERIOD * ROW).map(|index| noise(index).into()).collect();
    let mut tensor = TensorBuf::zeros([1, periods * PERIOD, WIDTH, CHANNELS]).unwrap();
    tensor.data_mut().chunks_mut(period.len()).for_each(|rows| rows.copy_from_slice(&period));
    tensor
}

/// Compares every output with the `reference` of three periods: the first, any inner one, the last.
fn check<T: Element + From<u8>>(
    conv: Conv2d<T>,
    reference: impl Fn(Tensor<'_, T>) -> Result<TensorBuf<T>>,
) {
    let period_bytes = PERIOD * ROW * size_of::<T>();
    let periods = ((1_u64 << 32) / period_bytes as u64) as usize + 3;
    let (input, pool) = (repeating::<T>(periods), WorkerPool::new(2).unwrap());
    let mut output = TensorBuf::zeros(input.shape()).unwrap();
    conv.run_into(&input, &mut output, &mut Context::new().threads(&pool)).unwrap();

    let expected = reference(repeating(3).view()).unwrap();
    let expected: Vec<&[u8]> = bytemuck::cast_slice(expected.data()).chunks(period_bytes).collect();
    for (number, got) in bytemuck::cast_slice(output.data()).chunks(period_bytes).enumerate() {
        let model = usize::from(number > 0) + usize::from(number == periods - 1);
        assert!(expected[model] == got, "period {number} of {periods}");
    }
}

#[test]
#[ignore = "needs 9 GB of memory"]
fn more_than_four_gibibytes_of_floats() {
    let layer = Conv2d::builder([3, 3], CHANNELS, CHANNELS).padding(Padding::Same);
    let values: Vec<_> = (0..9 * CHANNELS * CHANNELS).map(|i| f32::from(noise(i)) / 7.0).collect();
    for algorithm in [Algorithm::Direct, Algorithm::Winograd4x4] {
        let (layer, weights) = (layer.algorithm(algorithm), Weights::hwio(&values));
        let conv = layer.plan(weights, None).unwrap();
        check(conv, |input| reference::conv2d(&layer, weights, None, input, None));
    }
}

#[test]
#[ignore = "needs 9 GB of memory"]
fn more_elements_than_32_bits_can_count() {
    let layer = Conv2d::builder([3, 3], CHANNELS, CHANNELS).groups(CHANNELS).padding(Padding::Same);
    let values: Vec<_> = (0..9 * CHANNELS).map(noise).collect();
    let (weights, rule) = (Weights::hwio(&values), &Quantization::scaled(&[0.0008]));
    let conv = layer.plan_int8::<u8, u8>(weights, None, rule).unwrap();
    check(conv, |input| reference::conv2d_int8(&layer, weights, None, rule, input, None));
}
