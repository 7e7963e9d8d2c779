//! The f16 codec away from ties, which the emulator of AVX-512 rounds wrongly.

use isolane::codec::Codec;
use isolane::f16;

#[test]
fn every_number_is_widened_and_gets_its_neighbours_back() {
    let every: Vec<_> = (0..=u16::MAX).map(f16::from_bits).filter(|half| !half.is_nan()).collect();
    let widened: Vec<_> = every.iter().map(|half| half.to_f32_const()).collect();
    for codec in crate::backends::tested().map(Codec::with_backend) {
        let (mut codes, mut back) = (vec![f16::NAN; every.len()], vec![f32::NAN; every.len()]);
        codec.decode_f16(&every, &mut back).unwrap();
        assert!(crate::bits(&back) == crate::bits(&widened), "{codec:?}");
        for factor in [1.0, 0.9999, 1.0001] {
            let values: Vec<_> = widened.iter().map(|value| value * factor).collect();
            codec.encode_f16(&values, &mut codes).unwrap();
            for (code, half) in codes.iter().zip(&every) {
                assert_eq!(code.to_bits(), half.to_bits(), "{half} * {factor} on {codec:?}");
            }
        }
    }
}
