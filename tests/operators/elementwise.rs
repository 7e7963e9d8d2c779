//! Arithmetic, comparisons, casts and chains.

use isolane::DataType::{F16, F32, I8, I32, I64, U8};
use isolane::Value::{Input, Output, Step as Earlier};
use isolane::{Activation, Binary, DataType, Operator, Step, Unary, f16};

use crate::case::{check, check_as, check_into, kinds_of_floats};
use crate::data::{Data, SPECIALS};

const TYPES: [DataType; 6] = [F32, F16, U8, I8, I32, I64];

const COMPARISONS: [Binary; 6] = [
    Binary::Equal,
    Binary::NotEqual,
    Binary::Less,
    Binary::LessOrEqual,
    Binary::Greater,
    Binary::GreaterOrEqual,
];

fn cast(data: &Data, to: DataType) -> Data {
    check_as(Operator::Copy, &[data], to)
}

/// The values as a column and as a row, so that broadcasting pairs them all.
fn column_and_row(mut data: Data) -> [Data; 2] {
    let row = data.clone();
    data.shape.push(1);
    [data, row]
}

#[test]
fn every_pair_of_special_floats() {
    use Binary::*;
    for data_type in [F32, F16] {
        let [a, b] = column_and_row(cast(&Data::line(&SPECIALS), data_type));
        for operation in [Add, Subtract, Multiply, Divide, Min, Max, Pow, PRelu] {
            check(Operator::Binary(operation), &[&a, &b]);
        }
        for operation in COMPARISONS {
            check_as(Operator::Binary(operation), &[&a, &b], U8);
        }
    }
    let (a, b) = (Data::line(&[0.0_f32, f32::NAN, 1.0]), Data::line(&[-0.0_f32, 1.0, f32::NAN]));
    for (operation, zero) in [(Min, -0.0_f32), (Max, 0.0)] {
        assert_eq!(
            check(Operator::Binary(operation), &[&a, &b]).bits(),
            Data::line(&[zero, f32::NAN, f32::NAN]).bits()
        );
    }
}

#[test]
fn every_pair_of_extreme_integers() {
    use Binary::*;
    let extremes = Data::line(&[
        1,
        -1,
        7,
        -3,
        127,
        -128,
        255,
        i32::MAX.into(),
        i64::from(i32::MIN) + 1,
        i64::MAX,
    ]);
    for data_type in [U8, I8, I32, I64] {
        let [a, b] = column_and_row(cast(&extremes, data_type));
        for operation in
            [Add, Subtract, Multiply, Divide, Remainder, Modulo, Min, Max, And, Or, Xor]
        {
            check(Operator::Binary(operation), &[&a, &b]);
        }
        for operation in COMPARISONS {
            check_as(Operator::Binary(operation), &[&a, &b], U8);
        }
        for function in [Unary::Negate, Unary::Abs, Unary::Sign] {
            check(Operator::Unary(function), &[&a]);
        }
    }
    let (a, b) = (Data::line(&[-7, 7, i64::MIN]), Data::line(&[2_i64, -2, -1]));
    for (operation, results) in
        [(Divide, [-3, -3, i64::MIN]), (Remainder, [-1, 1, 0]), (Modulo, [1, -1, 0])]
    {
        assert_eq!(check(Operator::Binary(operation), &[&a, &b]).values::<i64>(), results);
    }
}

#[test]
fn casts_saturate_from_floats_and_wrap_between_integers() {
    let floats = Data::line(&[f32::NAN, -1.9, 300.7, 3e9, f32::NEG_INFINITY]);
    assert_eq!(cast(&floats, U8).values::<u8>(), [0, 0, 255, 255, 0]);
    assert_eq!(cast(&floats, I32).values::<i32>(), [0, -1, 300, i32::MAX, i32::MIN]);
    assert_eq!(cast(&Data::line(&[300_i32, -129]), I8).values::<i8>(), [44, 127]);
    assert_eq!(cast(&Data::line(&[-1e-9_f32]), F16).values::<f16>()[0].to_bits(), 0x8000);
    for from in TYPES {
        let noise = Data::noise(from, &[3, 5, 7], 1);
        TYPES.into_iter().for_each(|to| drop(cast(&noise, to)));
        check_into(Operator::Copy, &[&noise], &Data::zeros(I8, &[2, 3, 5, 7]).quantized(0.3, 5));
    }
}

#[test]
fn shapes_broadcast_as_in_numpy() {
    let pairs: [[&[usize]; 2]; 10] = [
        [&[], &[]],
        [&[3, 70], &[]],
        [&[2, 5, 9], &[9]],
        [&[2, 5, 1], &[1, 9]],
        [&[2, 3, 4, 5], &[3, 1, 1]],
        [&[2, 1, 4, 1, 3], &[5, 1, 2, 3]],
        [&[700, 3], &[3]],
        [&[2, 1, 3, 1], &[4, 3, 37]],
        [&[2, 4100], &[2, 1]],
        [&[3, 0, 2], &[1, 2]],
    ];
    for shapes in pairs {
        let [a, b] = [0, 1].map(|side| Data::floats(shapes[side], side as u64));
        check(Operator::Binary(Binary::Subtract), &[&a, &b]);
        check_as(
            Operator::Select,
            &[&check_as(Operator::Binary(Binary::Less), &[&a, &b], U8), &b, &a],
            F32,
        );
    }
    let sums = check(
        Operator::Binary(Binary::Add),
        &[&Data::of(&[10, 20], &[2, 1]), &Data::line(&[1, 2, 3])],
    );
    assert_eq!((&sums.shape[..], sums.values()), (&[2, 3][..], &[11, 12, 13, 21, 22, 23][..]));
}

#[test]
fn a_chain_has_the_bits_of_its_steps() {
    let gelu = Unary::Activation(Activation::Gelu);
    let steps = [
        Step::Binary(Binary::Multiply, Input(0), Input(1)),
        Step::Binary(Binary::Add, Earlier(0), Output),
        Step::Unary(gelu, Earlier(1)),
        Step::Binary(Binary::Greater, Earlier(2), Input(0)),
        Step::Select(Earlier(3), Earlier(0), Earlier(2)),
    ];
    for data_type in [F32, F16] {
        let [x, scale, old] = [&[3, 11, 70][..], &[11, 1], &[3, 11, 70]]
            .map(|shape| Data::noise(data_type, shape, shape[0] as u64));
        let product = check(Operator::Binary(Binary::Multiply), &[&x, &scale]);
        let activated = check(
            Operator::Unary(gelu),
            &[&check(Operator::Binary(Binary::Add), &[&product, &old])],
        );
        let condition = check_as(Operator::Binary(Binary::Greater), &[&activated, &x], U8);
        let apart = check_as(Operator::Select, &[&condition, &product, &activated], data_type);
        assert_eq!(check_into(Operator::Chain(&steps), &[&x, &scale], &old).bits(), apart.bits());
    }
    let halved = [Step::Binary(Binary::Add, Input(0), Input(0)), Step::Cast(F32, Earlier(0))];
    assert_eq!(
        check_as(Operator::Chain(&halved), &[&Data::line(&[200_u8])], F32).values::<f32>(),
        [144.0]
    );
}

#[test]
fn an_activation_that_underflows_f16_is_plus_zero() {
    let (gelu, input) = (Unary::Activation(Activation::Gelu), Data::line(&[f16::from_f32(-6.0)]));
    assert_eq!(check(Operator::Unary(gelu), &[&input]).bits(), [0]);
    let steps = [Step::Unary(gelu, Input(0)), Step::Unary(Unary::Reciprocal, Earlier(0))];
    assert_eq!(check(Operator::Chain(&steps), &[&input]).values::<f16>(), [f16::INFINITY]);
}

#[test]
fn quantized_arrays_stand_for_their_real_values() {
    let [_, _, a, b] = kinds_of_floats(&[4, 67], 1);
    for operation in [Binary::Add, Binary::Multiply] {
        check(Operator::Binary(operation), &[&a, &b]);
    }
    check(Operator::Unary(Unary::Activation(Activation::Silu)), &[&b]);
    let (a, b) = (
        Data::line(&[12_u8, 250]).quantized(0.5, 10),
        Data::line(&[-4_i8, 127]).quantized(0.125, 0),
    );
    let sums = check_into(
        Operator::Binary(Binary::Add),
        &[&a, &b],
        &Data::zeros(I8, &[2]).quantized(0.25, 3),
    );
    assert_eq!(sums.values::<i8>(), [5, 127]);
}

#[test]
fn lone_steps_between_quantized_bytes() {
    use Activation::{Gelu, HardSwish, LeakyRelu, Sigmoid, Silu};
    use Binary::{Add, Divide, Max, Multiply, PRelu, Subtract};
    // With the second scales many results are ties. With the last two, values overflow.
    let scales = [[0.021, 0.043, 0.037], [0.5, 0.25, 1.0], [1e30, 1e30, 1e-30], [3e37, 3e37, 1e37]];
    let shapes = [[1, 1], [1, 31], [4, 8], [3, 43], [600, 16], [2, 8200]];
    for (index, shape) in shapes.into_iter().enumerate() {
        for (turn, scales) in scales.into_iter().enumerate() {
            let bytes = |which: usize, shape: &[usize]| {
                let sign = ((index + turn) >> which) & 1;
                let zero_point = [117, 0, 255][(index + which) % 3] - 128 * sign as i32;
                Data::noise([U8, I8][sign], shape, which as u64)
                    .quantized(scales[which], zero_point)
            };
            let (a, output) = (bytes(0, &shape), bytes(2, &shape));
            for binary in [Add, Multiply, [Subtract, Divide, Max, PRelu][(index + turn) % 4]] {
                let b = bytes(1, &shape[(index + turn) % 3..]);
                check_into(Operator::Binary(binary), &[&a, &b], &output);
            }
            for curve in [HardSwish, [Sigmoid, Silu, Gelu, LeakyRelu(0.1)][(index + turn) % 4]] {
                check_into(Operator::Unary(Unary::Activation(curve)), &[&a], &output);
            }
        }
    }
}

#[test]
fn sums_of_products_on_rows_of_every_length() {
    let product = Step::Binary(Binary::Multiply, Input(1), Input(0));
    let sum = |term| Step::Binary(Binary::Add, term, Earlier(0));
    let chains: [&[Step]; 5] = [
        &[product],
        &[product, sum(Input(2))],
        &[product, sum(Input(0)), Step::Unary(Unary::Abs, Earlier(1))],
        &[product, sum(Earlier(0))],
        &[product, Step::Binary(Binary::Multiply, Input(2), Input(2)), sum(Earlier(1))],
    ];
    for [rows, columns] in [[3, 5], [301, 3], [137, 16], [43, 128], [5, 1030]] {
        let mut x = Data::floats(&[2, rows, columns], 1);
        x.values_mut::<f32>()[..SPECIALS.len()].copy_from_slice(&SPECIALS);
        let shapes: [&[usize]; 4] = [&[], &[columns], &[2, 1, columns], &[rows, 1]];
        for (index, shape) in shapes.into_iter().enumerate() {
            let (factor, term) = (Data::floats(shape, 2), Data::floats(shapes[index / 2], 3));
            for steps in chains {
                check(Operator::Chain(steps), &[&x, &factor, &term]);
            }
        }
    }
}
