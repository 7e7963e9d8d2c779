//! Depthwise packing, against a literal reading of the layout.

use std::fmt::Debug;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut};
use isolane::pack::{DepthwiseLayout, Element};
use isolane::{Conv2d, Quantization, Tensor, Weights, f16, reference};

use crate::case::{Case, assert_same_bits};
use crate::errors::refused;
use crate::guarded::{Edge, Guarded};

fn distinct<T: Pod>(len: usize, salt: u8) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    for (index, byte) in cast_slice_mut::<T, u8>(&mut values).iter_mut().enumerate() {
        *byte = (index % 251) as u8 ^ salt;
    }
    values
}

fn little_endian<T: Pod>(value: &T) -> Vec<u8> {
    let mut bytes = bytes_of(value).to_vec();
    if cfg!(target_endian = "big") {
        bytes.reverse();
    }
    bytes
}

fn check<T: Element<Bias: PartialEq + Debug> + PartialEq + Debug>(
    kernel: [usize; 2],
    channels: usize,
    strides: [usize; 2],
    edge: Edge,
) {
    let taps: Vec<usize> = (0..kernel[0] * kernel[1])
        .map(|tap| tap / kernel[1] * strides[0] + tap % kernel[1] * strides[1])
        .collect();
    let weights = Guarded::new(&distinct::<T>(taps[taps.len() - 1] + channels, 0), edge);
    let bias = Guarded::new(&distinct::<T::Bias>(channels, 0x55), edge);
    let lane = 16 / size_of::<T>();
    let groups = (0..channels / lane).map(|group| group * lane..(group + 1) * lane);
    let records: Vec<_> = groups
        .chain((channels / lane * lane..channels).map(|channel| channel..channel + 1))
        .collect();

    for bias in [Some(&bias[..]), None] {
        let biases = bias.map_or(vec![Zeroable::zeroed(); channels], <[_]>::to_vec);
        let mut expected: Vec<u8> = Vec::new();
        for record in &records {
            expected.extend(biases[record.clone()].iter().flat_map(little_endian));
            for tap in &taps {
                expected.extend(weights[*tap..][record.clone()].iter().flat_map(little_endian));
            }
        }

        for backend in crate::backends::tested() {
            let layout = DepthwiseLayout::<T>::new(kernel, channels)
                .unwrap()
                .strides(strides[0], strides[1]);
            // The odd byte in front misaligns the destination when it starts at the page.
            let mut packed = Guarded::new(&vec![0xa5; 1 + layout.packed_len()], edge);
            layout.backend(backend).pack_into(&weights, bias, &mut packed[1..]).unwrap();
            assert!(
                packed[0] == 0xa5 && packed[1..] == expected,
                "{backend:?} {kernel:?} {channels} {strides:?}"
            );

            let (mut unpacked, mut unpacked_bias) =
                (vec![T::zeroed(); weights.len()], distinct(channels, 1));
            layout.unpack(&packed[1..], &mut unpacked, &mut unpacked_bias).unwrap();
            assert!(
                taps.iter().all(|&tap| unpacked[tap..][..channels] == weights[tap..][..channels])
            );
            assert_eq!(unpacked_bias, biases);
        }
    }
}

#[test]
fn every_channel_count_packs_and_unpacks() {
    for (kernel, channels) in
        [[3, 3], [5, 5], [2, 7]].into_iter().flat_map(|kernel| (1..=33).map(move |n| (kernel, n)))
    {
        let (dense, padded) =
            ([kernel[1] * channels, channels], [kernel[1] * (channels + 3) + 1, channels + 3]);
        for (strides, edge) in [
            (dense, Edge::End),
            (padded, Edge::Start),
            ([channels, kernel[0] * channels], Edge::End),
        ] {
            check::<u32>(kernel, channels, strides, edge);
            check::<u16>(kernel, channels, strides, edge);
            check::<i8>(kernel, channels, strides, edge);
        }
    }
}

#[test]
fn five_channels_lie_where_the_layout_says() {
    let weights: Vec<f32> = (0..45_u8).map(f32::from).collect();
    let packed = DepthwiseLayout::new([3, 3], 5)
        .unwrap()
        .pack(&weights, Some(&[-1.0, -2.0, -3.0, -4.0, -5.0]))
        .unwrap();
    let at = |byte: usize| f32::from_le_bytes(packed[byte..][..4].try_into().unwrap());
    assert_eq!(packed.len(), 200);
    assert_eq!(
        [0, 12, 16, 32, 156, 160, 164, 196].map(at),
        [-1.0, -4.0, 0.0, 5.0, 43.0, -5.0, 4.0, 44.0]
    );
}

#[test]
fn every_back_end_plans_from_packed_bytes() {
    for (size, inputs, outputs) in [(3, 13, 13), (5, 8, 8), (3, 3, 6), (3, 1, 1)] {
        let case = Case { outputs, ..Case::depthwise([1, 6, 6, inputs], [size; 2]).same() };
        let data = case.data();
        let packed = DepthwiseLayout::new(case.kernel, outputs)
            .unwrap()
            .pack(&data.weights, data.bias.as_deref())
            .unwrap();
        for backend in crate::backends::tested() {
            let conv = case.layer().backend(backend).plan_packed(&packed).unwrap();
            let output = conv.run(Tensor::nhwc(&data.input, case.input).unwrap()).unwrap();
            assert_same_bits(output.data(), case.reference(&data).data(), &(backend, case));
        }
    }
}

#[test]
fn f16_and_int8_layers_plan_from_packed_bytes() {
    let (shape, outputs) = ([1, 4, 5, 19], 38);
    let layer = Conv2d::builder([3, 3], 19, outputs).groups(19);
    let (bytes, weights) =
        (distinct::<u8>(shape.iter().product(), 7), distinct::<u8>(9 * outputs, 0));
    let bias: Vec<i32> = (0..outputs as i32).map(|channel| 70_001 * (channel - 9)).collect();
    let (input, quantization) = (Tensor::nhwc(&bytes, shape).unwrap(), Quantization::unscaled());
    let packed =
        DepthwiseLayout::new([3, 3], outputs).unwrap().pack(&weights, Some(&bias)).unwrap();
    assert_eq!(packed.len(), outputs * (4 + 9));

    let unsigned = layer.plan_packed_int8::<u8, i32, u8>(&packed, &quantization).unwrap();
    let signed = layer.plan_packed_int8::<u8, i32, i8>(&packed, &quantization).unwrap();
    let expected = [
        reference::conv2d_int8(
            &layer,
            Weights::hwio(&weights),
            Some(&bias),
            &quantization,
            input,
            None,
        ),
        reference::conv2d_int8(
            &layer,
            Weights::hwio(cast_slice::<u8, i8>(&weights)),
            Some(&bias),
            &quantization,
            input,
            None,
        ),
    ];
    for (conv, expected) in [unsigned, signed].iter().zip(expected) {
        let expected: isolane::TensorBuf<i32> = expected.unwrap();
        assert_eq!(conv.run(input).unwrap().data(), expected.data());
    }

    let halves = |bytes: &[u8]| {
        bytes.iter().map(|&byte| f16::from_f32(f32::from(byte) / 99.0 - 1.0)).collect::<Vec<_>>()
    };
    let (input, weights, bias) = (halves(&bytes), halves(&weights), halves(&bytes[..outputs]));
    let packed =
        DepthwiseLayout::new([3, 3], outputs).unwrap().pack(&weights, Some(&bias)).unwrap();
    let bias: Vec<f32> = bias.into_iter().map(f32::from).collect();
    let input = Tensor::nhwc(&input, shape).unwrap();
    let expected =
        reference::conv2d_f16(&layer, Weights::hwio(&weights), Some(&bias), input, None).unwrap();
    assert_eq!(
        layer.plan_packed_f16::<f16>(&packed).unwrap().run(input).unwrap().data(),
        expected.data()
    );
}

#[test]
fn bad_arguments_are_refused() {
    let layout = DepthwiseLayout::<f32>::new([3, 3], 4).unwrap();
    refused(DepthwiseLayout::<f32>::new([3, 3], 0), "the channel count is 0");
    refused(DepthwiseLayout::<f32>::new([3, 3], usize::MAX / 8), "the packed size overflows");
    refused(
        layout.pack(&[0.0; 37], None),
        "the weight array has length 37, but must have length 36",
    );
    refused(layout.pack(&[0.0; 36], Some(&[0.0; 3])), "the bias has length 3");
    refused(layout.strides(20, 5).pack(&[0.0; 53], None), "is 53, but must be at least 54");
    refused(layout.strides(usize::MAX, 5).pack(&[0.0; 53], None), "overflows");
    refused(
        layout.pack_into(&[0.0; 36], None, &mut [0; 159]),
        "has length 159, but must have length 160",
    );
    refused(
        layout.strides(11, 4).unpack(&[0; 160], &mut [0.0; 36], &mut [0.0; 4]),
        "row stride is 11, but must be at least 12",
    );

    let layer = Conv2d::builder([3, 3], 4, 4);
    refused(
        layer.plan_packed(&[0; 160]),
        "the group count of a depthwise layer is 1, but must be 4",
    );
    refused(layer.groups(4).plan_packed(&[0; 161]), "has length 161");
    refused(layer.groups(4).plan_packed_f16::<f16>(&[0; 160]), "must have length 80");
    refused(
        layer.groups(4).plan_packed_int8::<u8, i32, i8>(&[0; 40], &Quantization::unscaled()),
        "must have length 52",
    );
    refused(layer.groups(4).plan_packed(&[0xff; 160]), "weights[0] is NaN");
}
