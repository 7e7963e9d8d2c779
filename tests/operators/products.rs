//! Matrix products and attention.

use isolane::DataType::{F16, F32, I8, I32, U8};
use isolane::{
    Activation, Array, ArrayMut, Binary, Conv2d, MatMul, Operator, PackedMatrix, Tensor, Weights,
    f16,
};

use crate::backends::tested;
use crate::case::{check, check_as, check_into, check_on, kinds_of_floats, output_for};
use crate::data::{Data, SPECIALS};

const PLAIN: Operator<'_> = Operator::MatMul(MatMul::new());

/// Checks it with the right operand as it is, and packed.
#[track_caller]
fn check_both(options: MatMul<'_>, [left, right]: [&Data; 2], before: &Data) -> Data {
    let expected = check_into(Operator::MatMul(options), &[left, right], before);
    for backend in tested() {
        let packed = PackedMatrix::for_backend(backend, right.view()).unwrap();
        check_on(backend, Operator::PackedMatMul(options, &packed), &[left], [before, &expected]);
    }
    expected
}

/// Rows, steps and columns around every tile, panel, slab, pass and block.
fn sizes() -> impl Iterator<Item = [usize; 3]> {
    let columns = [1, 2, 3, 7, 8, 9, 15, 16, 17, 24, 31, 33, 48, 63, 64, 65, 72, 97, 129];
    let small = columns
        .into_iter()
        .enumerate()
        .map(|(index, columns)| [1 + index * 5 % 14, 1 + index * 7 % 19, columns]);
    small.chain([[1, 30, 200], [2, 2401, 5], [2, 3, 1100], [401, 2, 9]])
}

#[test]
fn floats_of_every_size() {
    for (index, [rows, depth, columns]) in sizes().enumerate() {
        let [left, right, output] = [[F32; 3], [F32, F16, F32], [F16; 3], [F32; 3]][index % 4];
        let (left, right) =
            (Data::noise(left, &[rows, depth], 1), Data::noise(right, &[depth, columns], 2));
        let bias = Data::floats(&[columns], 3);
        let options = MatMul::new()
            .activation([Activation::None, Activation::Relu, Activation::Gelu][index % 3]);
        let options = if index % 2 == 0 { options.bias(bias.values()) } else { options };
        check_both(options, [&left, &right], &Data::noise(output, &[rows, columns], 4));
    }
}

#[test]
fn bytes_of_every_size() {
    for (index, [rows, depth, columns]) in sizes().enumerate() {
        let [(left, left_zero), (right, right_zero)] = [index % 2, index / 2 % 2]
            .map(|sign| ([U8, I8][sign], [128, 0, 255, 3][index / 4 % 4] - 128 * sign as i32));
        let left = Data::noise(left, &[rows, depth], 1).quantized(0.03, left_zero);
        let right = Data::noise(right, &[depth, columns], 2).quantized(0.002, right_zero);
        check_both(MatMul::new(), [&left, &right], &Data::zeros(I32, &[rows, columns]));

        let (bias, scales) = (
            Data::floats(&[columns], 3),
            (0..columns).map(|column| column as f32 / 999.0).collect::<Vec<_>>(),
        );
        let zero_points: Vec<_> = (0..columns as i32).map(|column| column % 128).collect();
        let options = MatMul::new().bias(bias.values()).column_scales(&scales);
        let options = [
            options.column_zero_points(&zero_points),
            options.activation(Activation::Silu),
            options.activation(Activation::Relu6),
        ];
        check_both(
            options[index % 3],
            [&left, &right],
            &kinds_of_floats(&[rows, columns], 4)[index % 4],
        );
    }
}

#[test]
fn extreme_bytes_are_exact() {
    for (left, right, sum) in [
        (Data::of(&[255_u8; 300], &[1, 300]), Data::of(&[-128_i8; 300], &[300, 1]), -9_792_000),
        (Data::of(&[-128_i8; 300], &[1, 300]), Data::of(&[-128_i8; 300], &[300, 1]), 4_915_200),
        (
            Data::of(&[0_u8; 300], &[1, 300]).quantized(1.0, 255),
            Data::of(&[0_u8; 300], &[300, 1]).quantized(1.0, 255),
            19_507_500,
        ),
    ] {
        assert_eq!(
            check_both(MatMul::new(), [&left, &right], &Data::zeros(I32, &[1, 1])).values::<i32>(),
            [sum]
        );
    }
}

#[test]
fn batches_broadcast_and_may_be_empty() {
    let pairs: [[&[usize]; 2]; 8] = [
        [&[3, 5, 4], &[3, 4, 9]],
        [&[2, 3, 5, 4], &[4, 9]],
        [&[5, 4], &[2, 3, 4, 9]],
        [&[2, 1, 7, 4], &[3, 4, 2]],
        [&[2, 3, 1, 4], &[2, 1, 4, 9]],
        [&[0, 5, 4], &[4, 9]],
        [&[2, 5, 0], &[0, 9]],
        [&[5, 4], &[4, 0]],
    ];
    for [left, right] in pairs {
        check(PLAIN, &[&Data::floats(left, 1), &Data::floats(right, 2)]);
        check_as(
            PLAIN,
            &[
                &Data::noise(U8, left, 1).quantized(0.5, 9),
                &Data::noise(I8, right, 2).quantized(0.25, 1),
            ],
            F32,
        );
    }
    let (left, right) = (Data::zeros(F32, &[1, 0]), Data::zeros(F32, &[0, 2]));
    assert_eq!(
        check(Operator::MatMul(MatMul::new().bias(&[1.0, 2.0])), &[&left, &right]).values::<f32>(),
        [1.0, 2.0]
    );
}

#[test]
fn a_product_has_the_bits_of_a_pointwise_layer() {
    let (left, right, bias) =
        (Data::floats(&[7, 50], 1), Data::floats(&[50, 19], 2), Data::floats(&[19], 3));
    let layer = Conv2d::builder([1, 1], 50, 19).activation(Activation::Tanh);
    let conv = layer.plan(Weights::hwio(right.values()), Some(bias.values())).unwrap();
    let expected = conv.run(Tensor::nhwc(left.values(), [1, 1, 7, 50]).unwrap()).unwrap();
    let options = MatMul::new().bias(bias.values()).activation(Activation::Tanh);
    assert_eq!(
        check(Operator::MatMul(options), &[&left, &right]).bits(),
        Data::line(expected.data()).bits()
    );
}

#[test]
fn an_f16_that_underflows_is_plus_zero() {
    let [left, right] = [1e-4, -1e-4].map(|value| Data::of(&[f16::from_f32(value)], &[1, 1]));
    assert_eq!(check(PLAIN, &[&left, &right]).bits(), [0]);
}

#[test]
fn either_operand_may_hold_special_values() {
    let len = SPECIALS.len();
    check(PLAIN, &[&Data::of(&SPECIALS, &[len, 1]), &Data::of(&SPECIALS, &[1, len])]);
}

#[test]
fn attention_has_the_bits_of_the_separate_operators() {
    for [queries, keys, depth, width] in
        [[1, 1, 1, 1], [7, 19, 5, 9], [103, 66, 3, 17], [3, 4200, 2, 3]]
    {
        let [q, k, v] = [[queries, depth], [keys, depth], [keys, width]]
            .map(|shape| Data::floats(&shape, shape[1] as u64));
        let causal = (0..queries * keys)
            .map(|at| if at % keys > at / keys + keys / 2 { f32::NEG_INFINITY } else { 0.25 });
        let mask = Data::of(&causal.collect::<Vec<_>>(), &[queries, keys]);
        let by_columns =
            (0..depth * keys).map(|at| k.values::<f32>()[at % keys * depth + at / keys]);
        let scores =
            check(PLAIN, &[&q, &Data::of(&by_columns.collect::<Vec<_>>(), &[depth, keys])]);
        let apart = |operator, inputs: &[&Data]| {
            crate::case::expected(operator, inputs, &output_for(operator, inputs, F32))
        };
        let scores = apart(Operator::Binary(Binary::Multiply), &[&scores, &Data::line(&[0.3_f32])]);
        let weights = apart(
            Operator::Softmax(1),
            &[&apart(Operator::Binary(Binary::Add), &[&scores, &mask])],
        );
        assert_eq!(
            check(Operator::Attention(0.3), &[&q, &k, &v, &mask]).bits(),
            apart(PLAIN, &[&weights, &v]).bits()
        );
    }
}

#[test]
fn attention_takes_shared_heads_any_floats_and_empty_axes() {
    let shapes: [&[usize]; 4] = [&[2, 3, 5, 8], &[2, 1, 11, 8], &[2, 1, 11, 6], &[2, 1, 1, 11]];
    for kind in 0..4 {
        let [q, k, v, mask] =
            shapes.map(|shape| kinds_of_floats(shape, shape[3] as u64)[kind].clone());
        check(Operator::Attention(0.5), &[&q, &k, &v, &mask][..3 + kind % 2]);
    }
    for [queries, keys, depth] in [[0, 3, 2], [3, 0, 2], [3, 2, 0]] {
        let [q, k, v] = [[2, queries, depth], [1, keys, depth], [2, keys, 4]]
            .map(|shape| Data::floats(&shape, 1));
        check(Operator::Attention(1.0), &[&q, &k, &v]);
    }
}

#[test]
fn unpacking_gives_the_matrix_back() {
    for backend in tested() {
        for [_, rows, columns] in sizes().chain([[0, 3, 0]]) {
            for data_type in [F32, F16, U8, I8] {
                let (shape, len) = ([rows, columns], rows * columns * data_type.size());
                let noise = |index: usize| (index as u32 + 1).wrapping_mul(0x9e37_79b9);
                let words: Vec<_> = (0..len.div_ceil(4)).map(noise).collect();
                for strides in [[columns, 1], [1, rows]] {
                    let (bytes, strides) = (bytemuck::cast_slice(&words), Some(&strides[..]));
                    let matrix = Array::from_bytes(bytes, data_type, &shape, strides).unwrap();
                    let matrix = matrix.quantized(0.5, 3).unwrap_or(matrix);
                    let packed = PackedMatrix::for_backend(backend, matrix).unwrap();
                    let mut room = vec![0_u32; words.len()];
                    let back = bytemuck::cast_slice_mut(&mut room);
                    let output = ArrayMut::from_bytes(back, data_type, &shape, strides).unwrap();
                    packed.unpack_into(output).unwrap();
                    assert!(back[..len] == bytes[..len], "{backend:?}, {data_type}, {shape:?}");
                }
            }
        }
    }
}

#[test]
fn unpacking_refuses_another_shape_or_type() {
    let packed = PackedMatrix::new(Array::new(&[1_i8; 6], &[2, 3]).unwrap()).unwrap();
    let shape = packed.unpack_into(ArrayMut::new(&mut [0_i8; 6], &[3, 2]).unwrap());
    assert!(shape.unwrap_err().to_string().contains("have shape [2, 3]"));
    let data_type = packed.unpack_into(ArrayMut::new(&mut [0_u8; 6], &[2, 3]).unwrap());
    assert!(data_type.unwrap_err().to_string().contains("of u8 for a matrix of i8"));
}
