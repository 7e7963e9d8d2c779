//! Reductions over any axes.

use isolane::DataType::{F32, I8, I32, I64, U8};
use isolane::Reduction::{ArgMax, ArgMin, Max, Mean, Min, Product, Sum};
use isolane::{Array, ArrayMut, Context, Operator, Reduction, WorkerPool};

use crate::case::{check, check_as, kinds_of_floats, tails};
use crate::data::Data;

const ALL: [Reduction; 7] = [Sum, Mean, Product, Min, Max, ArgMin, ArgMax];

#[track_caller]
fn reduce(reduction: Reduction, input: &Data, axes: &[usize]) -> Data {
    match reduction {
        ArgMin | ArgMax => check_as(Operator::Reduce(reduction, axes), &[input], I64),
        _ => check(Operator::Reduce(reduction, axes), &[input]),
    }
}

#[test]
fn every_set_of_axes() {
    let shape = [3, 9, 2, 5];
    let inputs = kinds_of_floats(&shape, 1)
        .into_iter()
        .chain([U8, I8, I32, I64].map(|each| Data::noise(each, &shape, 2)));
    for (index, input) in inputs.enumerate() {
        for set in 0..16 {
            let axes: Vec<_> = (0..4).rev().filter(|axis| set >> axis & 1 == 1).collect();
            reduce(ALL[(index + set) % ALL.len()], &input, &axes);
        }
    }
}

#[test]
fn every_tail_along_and_across() {
    for len in tails().skip(1) {
        let input = Data::floats(&[len, 21], len as u64);
        for axis in [0, 1] {
            reduce(ALL[len % 5], &input, &[axis]);
        }
        reduce(Sum, &Data::floats(&[5, len], 1), &[1]);
    }
}

#[test]
fn lines_of_several_runs() {
    for (shape, axis) in [([2, 4097], 1), ([8192, 3], 0), ([1, 17 * 4096 + 5], 1)] {
        let input = Data::floats(&shape, 3);
        for reduction in [Sum, ArgMin] {
            reduce(reduction, &input, &[axis]);
        }
    }
    reduce(ArgMax, &Data::noise(I32, &[3, 5000], 1), &[1]);
    assert_eq!(reduce(Sum, &Data::floats(&[2, 9000], 1), &[1]).digest(), "466656d9e834");
}

#[test]
fn nan_wins_and_minus_zero_is_below_zero_and_the_first_of_equals_is_taken() {
    let mut rows = [[-1.0_f32; 40]; 3];
    (rows[0][7], rows[0][20], rows[0][38]) = (-0.0, 0.0, 0.0);
    (rows[1][3], rows[1][33], rows[1][35]) = (9.0, f32::NAN, -f32::NAN);
    let input = Data::of(rows.as_flattened(), &[3, 40]);
    assert_eq!(reduce(Max, &input, &[1]).bits(), Data::line(&[0.0, f32::NAN, -1.0]).bits());
    assert_eq!(reduce(ArgMax, &input, &[1]).values::<i64>(), [20, 33, 0]);
    assert_eq!(reduce(ArgMin, &input, &[1]).values::<i64>(), [0, 33, 0]);
    assert_eq!(reduce(Min, &Data::line(&[0.0_f32, -0.0, 0.0]), &[0]).bits(), [0x8000_0000]);
}

#[test]
fn no_values_give_the_identity() {
    let (floats, integers) = (Data::zeros(F32, &[2, 0]), Data::zeros(I8, &[2, 0]));
    let identities = [
        (Sum, 0.0),
        (Mean, f32::NAN),
        (Product, 1.0),
        (Min, f32::INFINITY),
        (Max, f32::NEG_INFINITY),
    ];
    for (reduction, identity) in identities {
        assert_eq!(reduce(reduction, &floats, &[1]).bits(), Data::line(&[identity; 2]).bits());
        assert_eq!(reduce(reduction, &floats, &[0]).count(), 0);
    }
    assert_eq!(reduce(Max, &integers, &[1]).values::<i8>(), [-128; 2]);
}

/// 10^8 values are two levels of runs, and one f32 would stop growing at a fifth of their sum.
#[test]
fn a_hundred_million_values_add_up() {
    let (row, pool) = (vec![0.7_f32; 10_000], WorkerPool::new(2).unwrap());
    let input = Array::new(&row, &[10_000]).unwrap().broadcast(&[10_000, 10_000]).unwrap();
    let (mut sum, mut context) = ([0.0_f32], Context::new().threads(&pool));
    let output = ArrayMut::new(&mut sum, &[1, 1]).unwrap();
    Operator::Reduce(Sum, &[0, 1]).run_into(&[input], output, &mut context).unwrap();
    assert!((f64::from(sum[0]) / 7e7 - 1.0).abs() < 1e-5, "{sum:?}");

    // The tree of the contract, in which all runs but the last are alike.
    let sum_of = |values: &[f32]| {
        crate::case::expected(
            Operator::Reduce(Sum, &[0]),
            &[&Data::line(values)],
            &Data::zeros(F32, &[1]),
        )
        .values::<f32>()[0]
    };
    let mut totals = vec![sum_of(&row[..4096]); 100_000_000 / 4096];
    totals.push(sum_of(&row[..100_000_000 % 4096]));
    assert_eq!(sum[0], sum_of(&totals));
}

#[test]
fn columns_of_every_height_and_width() {
    let shapes = [[13, 17], [49, 300], [128, 16], [129, 256], [277, 24], [4100, 70], [16500, 16]];
    for (index, shape) in shapes.into_iter().enumerate() {
        reduce([Sum, ArgMax, Min][index % 3], &Data::floats(&shape, 1), &[0]);
        reduce(Mean, &Data::floats(&shape, 2), &[0]);
        reduce(Mean, &Data::noise([U8, I8][index % 2], &shape, 3).quantized(0.021, 9), &[0]);
    }
}
