//! Every back end against each codec's definition and error bound.

use isolane::codec::{BlockLayout, ChannelAxis, Codec, Rounding, ValueRange};
use isolane::{bf16, f16};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{assert_refused, bits, seeded};

fn codecs() -> impl Iterator<Item = Codec> {
    crate::backends::tested().map(Codec::with_backend)
}

/// Values of one magnitude, from subnormal to nearly the greatest, and of every tail length.
fn values() -> impl Strategy<Value = Vec<f32>> {
    let scale = prop::sample::select(vec![1e-43, 1e-38, 1e-3, 1.0, 255.0, 1e38]);
    (vec(-1.0..1.0_f32, 1..100), scale, prop::sample::select(vec![0.0, 0.0, 1.5])).prop_map(
        |(values, scale, shift)| values.iter().map(|value| (value + shift) * scale).collect(),
    )
}

fn error(value: f32, decoded: f32) -> f64 {
    (f64::from(value) - f64::from(decoded)).abs()
}

fn check_range_codec(values: &[f32]) {
    let [min, max] =
        [f32::min, f32::max].map(|pick| values.iter().copied().fold(f32::NAN, pick) + 0.0);
    let slack =
        f64::from(min.abs().max(max.abs())) / f64::from(1 << 20) + f64::from(f32::from_bits(1));
    for (rounding, offset, steps) in
        [(Rounding::Floor, 0.0, 255.0), (Rounding::Nearest, 0.5, 510.0)]
    {
        let encode = |value: &f32| (255.0 * ((value - min) / (max - min)) + offset).floor() as u8;
        let expected: Vec<_> = values.iter().map(encode).collect();
        let decoded: Vec<_> =
            expected.iter().map(|&code| f32::from(code) / 255.0 * (max - min) + min).collect();
        for codec in codecs() {
            let (mut codes, mut back) = (vec![9; values.len()], vec![9.0; values.len()]);
            let range = codec.compress_u8(values, rounding, &mut codes).unwrap();
            codec.decode_u8(&codes, range, &mut back).unwrap();
            assert_eq!(bits(&[range.min(), range.max()]), bits(&[min, max]), "{codec:?}");
            assert_eq!((&codes, bits(&back)), (&expected, bits(&decoded)), "{codec:?}");
        }
        let bound = error(max, min) / steps + slack;
        assert!(values.iter().zip(decoded).all(|(&value, decoded)| error(value, decoded) <= bound));
    }
}

fn check_symmetric(values: &[f32], channels: usize, axis: ChannelAxis) {
    let len = values.len();
    let channel = |index: usize| {
        if axis == ChannelAxis::First { index / (len / channels) } else { index % channels }
    };
    let mut peaks = vec![0.0_f32; channels];
    (0..len)
        .for_each(|index| peaks[channel(index)] = peaks[channel(index)].max(values[index].abs()));
    let scale = |peak: f32| (peak / 127.0).clamp(f32::MIN_POSITIVE, (f32::MAX / 127.0).next_down());
    let expected: Vec<_> =
        peaks.iter().map(|&peak| if peak == 0.0 { 1.0 } else { scale(peak) }).collect();
    for codec in codecs() {
        let (mut codes, mut scales, mut back) = (vec![9; len], vec![9.0; channels], vec![9.0; len]);
        codec.encode_i8(values, axis, &mut codes, &mut scales).unwrap();
        codec.decode_i8(&codes, &scales, axis, &mut back).unwrap();
        assert_eq!(scales, expected, "{codec:?}");
        for (index, &value) in values.iter().enumerate() {
            let scale = scales[channel(index)];
            assert_eq!(codes[index], (value / scale).round_ties_even() as i8, "{codec:?}");
            assert_eq!(
                back[index].to_bits(),
                (f32::from(codes[index]) * scale).to_bits(),
                "{codec:?}"
            );
            assert!(error(value, back[index]) <= f64::from(scale) * (0.5 + 1.0 / 65536.0));
        }
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn the_range_codec_is_its_formula(values in values()) {
        check_range_codec(&values);
    }

    #[test]
    fn int8_is_its_formula(values in values(), channels in 1..20_usize) {
        let channels = channels.min(values.len());
        for axis in [ChannelAxis::First, ChannelAxis::Last] {
            check_symmetric(&values[..values.len() / channels * channels], channels, axis);
        }
    }
}

/// A reciprocal, a fused step or a wider type would each move some of these to another code.
#[test]
fn values_beside_every_step_get_the_formulas_code() {
    for (min, max) in [(0.0_f32, 1.0), (-4.123_711, 6.206_185_3), (0.1, 0.7), (-3e-39, 5e-39)] {
        let steps = (0..=510).map(|half| min + half as f32 / 510.0 * (max - min));
        let beside = steps.flat_map(|step| [step.next_down(), step, step.next_up()]);
        check_range_codec(&beside.map(|value| value.clamp(min, max)).collect::<Vec<_>>());
    }
    check_range_codec(&[0.75; 19]);
}

#[test]
fn int8_handles_ties_zeros_and_the_greatest_number() {
    let ties: Vec<_> = (-254..=254).map(|half| half as f32 / 2.0).collect();
    check_symmetric(&ties, 1, ChannelAxis::First);
    check_symmetric(&[0.0, f32::MAX, -0.0, f32::MIN].repeat(9), 4, ChannelAxis::Last);
}

#[test]
fn a_scan_ignores_nan_and_makes_zero_positive_in_every_lane() {
    let signalling = f32::from_bits(0x7f80_0001);
    for (codec, place) in codecs().flat_map(|codec| (0..75).map(move |place| (codec, place))) {
        let cases = [
            (0.0, -0.0, [0.0; 2]),
            (-0.0, 0.0, [0.0; 2]),
            (1.0, -0.0, [0.0, 1.0]),
            (-1.0, -0.0, [-1.0, 0.0]),
        ];
        for (usual, odd, extremes) in cases.into_iter().chain([(2.0, signalling, [2.0; 2])]) {
            let mut values = [usual; 75];
            values[place] = odd;
            let range = codec.range(&values);
            assert_eq!(bits(&[range.min(), range.max()]), bits(&extremes), "{codec:?} at {place}");
            assert_eq!(range.has_nan(), odd.is_nan());
            assert_eq!(codec.range(&values[..place]).union(codec.range(&values[place..])), range);
        }
    }
}

#[test]
fn f16_rounds_every_boundary_as_the_half_crate_does() {
    let every: Vec<_> = (0..=u16::MAX).map(f16::from_bits).collect();
    let widened: Vec<_> = every.iter().map(|half| half.to_f32_const()).collect();
    let ties = widened.windows(2).map(|pair| pair[0] / 2.0 + pair[1] / 2.0).chain([
        65520.0,
        f32::MAX,
        1e-45,
    ]);
    let beside = ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]);
    let values: Vec<_> =
        beside.chain(widened.iter().copied()).chain([f32::from_bits(0xff80_0001); 9]).collect();
    for codec in codecs() {
        let (mut codes, mut back) = (vec![f16::ONE; values.len()], vec![9.0; every.len()]);
        codec.encode_f16(&values, &mut codes).unwrap();
        codec.decode_f16(&every, &mut back).unwrap();
        assert!(bits(&back) == bits(&widened), "{codec:?}");
        for (value, code) in values.iter().zip(codes) {
            assert_eq!(
                code.to_bits(),
                f16::from_f32_const(*value).to_bits(),
                "{value:e} on {codec:?}"
            );
        }
    }
}

#[test]
fn what_cannot_be_encoded_is_refused() {
    for (codec, place) in codecs().flat_map(|codec| [0, 17, 40].map(|place| (codec, place))) {
        let (mut values, mut codes, mut signed) = ([1.0; 41], [9; 41], [9; 41]);
        for bad in [f32::INFINITY, f32::NEG_INFINITY, f32::NAN] {
            values[place] = bad;
            let message = format!("values[{place}] is {bad}");
            assert_refused(codec.compress_u8(&values, Rounding::Floor, &mut codes), &message);
            for (axis, scales) in [(ChannelAxis::First, 1), (ChannelAxis::Last, 41)] {
                let scales = &mut [9.0; 41][..scales];
                assert_refused(codec.encode_i8(&values, axis, &mut signed, scales), &message);
                assert!(scales.iter().all(|&scale| scale == 9.0));
            }
            assert_eq!((codes, signed), ([9; 41], [9; 41]));
        }
        assert_refused(
            codec.encode_u8(&values, ValueRange::new(0.0, 1.0), Rounding::Floor, &mut codes),
            "is NaN",
        );
    }
    let codec = Codec::new().unwrap();
    assert_refused(
        codec.compress_u8(&[f32::MIN, f32::MAX], Rounding::Floor, &mut [0; 2]),
        "the range is",
    );
    assert_refused(
        codec.decode_u8(&[0], ValueRange::new(1.0, 0.0), &mut [0.0]),
        "the range is [1.0, 0.0]",
    );
    assert_refused(
        codec.compress_u8(&[0.0; 3], Rounding::Floor, &mut [0; 2]),
        "length 2, but must have length 3",
    );
    assert_refused(codec.decode_f16(&[f16::ONE], &mut []), "length 0, but must have length 1");
    assert_refused(
        codec.decode_i8(&[0; 3], &[1.0; 2], ChannelAxis::Last, &mut [0.0; 3]),
        "a multiple of",
    );
    assert_refused(
        codec.decode_i8(&[0], &[], ChannelAxis::First, &mut [0.0]),
        "the number of scales is 0",
    );
}

#[test]
fn the_threads_float_controls_change_nothing() {
    let ramp = |step: f32| std::array::from_fn::<_, 43, _>(|index| (index as f32 - 9.0) * step);
    for (codec, values) in codecs().flat_map(|codec| [(codec, ramp(0.1)), (codec, ramp(1e-40))]) {
        let work = || {
            let (mut codes, mut signed, mut halves) = ([0; 43], [0; 43], [f16::ZERO; 43]);
            let (mut scale, mut back) = ([0.0], [0.0; 43]);
            let range = codec.compress_u8(&values, Rounding::Floor, &mut codes).unwrap();
            codec.decode_u8(&codes, range, &mut back).unwrap();
            codec.encode_i8(&values, ChannelAxis::First, &mut signed, &mut scale).unwrap();
            codec.encode_f16(&values, &mut halves).unwrap();
            (codes, bits(&back), signed, scale, halves)
        };
        assert_eq!(work(), crate::controls::with_odd_controls(work), "{codec:?}");
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn blocks_come_back_within_their_bound(values in values(), is_wide: bool, has_zero_points: bool) {
        let values: Vec<_> = values.iter().map(|value| value.clamp(-1e38, 1e38)).collect();
        let rows = if values.len().is_multiple_of(3) { 3 } else { 1 };
        let columns = values.len() / rows;
        let layout = BlockLayout::new(if is_wide { 8 } else { 4 }, [rows, columns], 16).unwrap();
        let (mut codes, mut scales) = (vec![0xa5; layout.code_bytes()], vec![0.0; layout.scale_count()]);
        let mut zero_points = has_zero_points.then(|| vec![0xa5; layout.zero_point_bytes()]);
        let (codec, mut back) = (Codec::new().unwrap(), vec![0.0; values.len()]);
        codec.encode_blocks(&values, layout, &mut codes, &mut scales, zero_points.as_deref_mut()).unwrap();
        codec.decode_blocks(&codes, &scales, zero_points.as_deref(), layout, &mut back).unwrap();
        let levels = if has_zero_points { 0.5 + 0.5_f64.powi(14) } else { 1.0 + 0.5_f64.powi(14) };
        for (index, (&value, &back)) in values.iter().zip(&back).enumerate() {
            let scale = scales[index / columns * columns.div_ceil(16) + index % columns / 16];
            prop_assert!(error(value, back) <= levels * f64::from(scale.abs()), "{value} came back as {back}");
        }
    }
}

#[test]
fn blocks_lie_as_in_onnx_runtime() {
    let (layout, mut values) = (BlockLayout::new(4, [2, 18], 8).unwrap(), [0.0; 36]);
    let (codes, scales) = ([0x21; 24], [1.0, 10.0, 100.0, -1.0, -10.0, -100.0]);
    Codec::new()
        .unwrap()
        .decode_blocks(&codes, &scales, Some(&[0x10, 0xf2, 0x43, 0xf5]), layout, &mut values)
        .unwrap();
    let starts = [0, 8, 16, 18, 26, 34].map(|start| [values[start], values[start + 1]]);
    assert_eq!(
        starts,
        [[1.0, 2.0], [0.0, 10.0], [-100.0, 0.0], [2.0, 1.0], [30.0, 20.0], [400.0, 300.0]]
    );
}

#[test]
fn bf16_rounds_to_nearest_even() {
    let values = [0x3f80_8000, 0x3f81_8000, 0x3f80_8001, 0x8000_0001, 0x7f7f_ffff, 0xff80_0001]
        .map(f32::from_bits);
    let mut codes = [bf16::ZERO; 6];
    Codec::new().unwrap().encode_bf16(&values, &mut codes).unwrap();
    assert_eq!(codes.map(bf16::to_bits), [0x3f80, 0x3f82, 0x3f81, 0x8000, 0x7f80, 0xffc0]);
}
