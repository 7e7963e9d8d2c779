//! Softmax and the norms.

use isolane::DataType::F32;
use isolane::{Norm, Operator};

use crate::case::{check, check_as, kinds_of_floats, tails};
use crate::data::{Data, assert_near};

fn in_f64(data: &Data) -> Vec<f64> {
    data.values::<f32>().iter().map(|&value| value.into()).collect()
}

#[test]
fn every_tail() {
    for len in tails() {
        let (input, row) = (Data::floats(&[5, len], 1), Data::floats(&[len], 2));
        check(if len % 3 == 0 { Operator::LogSoftmax(1) } else { Operator::Softmax(1) }, &[&input]);
        check(Operator::Normalize(Norm::Layer(1), 1e-5), &[&input, &row, &row]);
    }
}

#[test]
fn every_axis_and_type() {
    let per_channel = [1, 2].map(|seed| Data::floats(&[6], seed));
    for (axis, input) in kinds_of_floats(&[2, 6, 3, 7], 1).iter().enumerate() {
        check_as(Operator::Softmax(axis), &[input], F32);
        check(Operator::LogSoftmax(axis), &[input]);
        let [_, scale, ..] = kinds_of_floats(&input.shape[axis..], 2);
        check(
            Operator::Normalize(Norm::Layer(axis), 1e-5),
            &[input, &scale, &Data::floats(&[6, 1, 1], 3)],
        );
        check(Operator::Normalize(Norm::Rms(axis), 0.0), &[input, &scale]);
        check(
            Operator::Normalize(Norm::Instance, 1e-5),
            &[input, &per_channel[0], &per_channel[1]][..1 + axis % 3],
        );
        check(
            Operator::Normalize(Norm::Group([1, 2, 3, 6][axis]), 1e-5),
            &[input, &per_channel[0], &per_channel[1]],
        );
    }
}

#[test]
fn long_lines_are_near_f64_and_their_bits_never_change() {
    let (input, scale) = (Data::floats(&[1, 9001], 1), Data::floats(&[9001], 2));
    let (x, count) = (in_f64(&input), 9001.0);
    let sum: f64 = x.iter().map(|x| x.exp()).sum();
    let mean = x.iter().sum::<f64>() / count;
    let deviation = (x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt();
    let root = (x.iter().map(|x| x * x).sum::<f64>() / count).sqrt();
    let scaled = |value: &dyn Fn(f64) -> f64| {
        x.iter().zip(in_f64(&scale)).map(|(&x, scale)| value(x) * scale).collect()
    };
    let cases: [(_, &[&Data], Vec<_>, _); 4] = [
        (Operator::Softmax(1), &[&input], x.iter().map(|x| x.exp() / sum).collect(), 3e-10),
        (Operator::LogSoftmax(1), &[&input], x.iter().map(|x| x - sum.ln()).collect(), 2e-6),
        (
            Operator::Normalize(Norm::Layer(1), 0.0),
            &[&input, &scale],
            scaled(&|x| (x - mean) / deviation),
            2e-6,
        ),
        (Operator::Normalize(Norm::Rms(1), 0.0), &[&input, &scale], scaled(&|x| x / root), 2e-6),
    ];
    let digests = cases.map(|(operator, inputs, exact, tolerance)| {
        let results = check(operator, inputs);
        assert_near(&results, &exact, tolerance);
        results.digest()
    });
    assert_eq!(digests, ["ced119cc2436", "3007f767f4ba", "35d596d88d45", "539a7b4e9386"]);
}

#[test]
fn groups_are_neighbouring_channels() {
    let input = Data::of(&[1.0_f32, 3.0, 10.0, 30.0], &[1, 4, 1]);
    let (scale, bias) =
        (Data::line(&[1.0_f32, 2.0, 3.0, 4.0]), Data::line(&[0.0_f32, 0.0, 0.0, 100.0]));
    assert_near(
        &check(Operator::Normalize(Norm::Group(2), 0.0), &[&input, &scale, &bias]),
        &[-1.0, 2.0, -3.0, 104.0],
        1e-6,
    );
}

#[test]
fn a_variance_does_not_cancel() {
    let input = Data::line(&[40000.0_f32, 40001.0, 40002.0, 40003.0]);
    assert_near(
        &check(Operator::Normalize(Norm::Layer(0), 1e-5), &[&input]),
        &[-1.3416, -0.4472, 0.4472, 1.3416],
        1e-4,
    );
}

#[test]
fn masked_and_large_scores() {
    let softmax = |scores: &[f32]| check(Operator::Softmax(0), &[&Data::line(scores)]).bits();
    let (masked, bits) = (f32::NEG_INFINITY, |values: &[f32]| Data::line(values).bits());
    assert_eq!(softmax(&[masked, 0.0, masked]), bits(&[0.0, 1.0, 0.0]));
    assert_eq!(softmax(&[1e4, 1e4]), bits(&[0.5, 0.5]));
    assert_eq!(softmax(&[f32::MIN, f32::MAX]), bits(&[0.0, 1.0]));
    for undefined in [[masked, masked], [0.0, f32::NAN], [f32::NAN, 0.0], [f32::INFINITY, 0.0]] {
        assert_eq!(softmax(&undefined), bits(&[f32::NAN; 2]));
    }
    let far: Vec<_> = (0..100).map(|step| step as f32 * -0.93).chain([-0.0, masked]).collect();
    softmax(&far);
    check(Operator::LogSoftmax(0), &[&Data::line(&far)]);
}

#[test]
fn many_channels_that_alternate_in_memory() {
    for shape in [[2, 8, 5], [3, 37, 131], [1, 70, 4100], [1, 530, 9]] {
        let input = Data::floats(&shape, 1);
        let [scale, bias] = [2, 3].map(|seed| Data::floats(&[shape[1]], seed));
        check(Operator::Normalize(Norm::Instance, 1e-5), &[&input, &scale, &bias]);
        check(Operator::Normalize(Norm::Group(shape[1]), 1e-5), &[&input, &scale]);
        check(Operator::Normalize(Norm::Rms(2), 1e-5), &[&input]);
    }
}
