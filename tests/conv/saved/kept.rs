//! Plans that were saved on other machines, which every later release must load.
//!
//! Each file has [`samples`] or [`compressed_samples`] one after another. Once released it is never written again.

use isolane::{Activation, Algorithm, Backend, PadMode, Padding, f16};

use super::sample::{Sample, block, of_codes, of_f16, of_f32, of_int8};
use crate::backends::tested;
use crate::case::Case;
use crate::compressed::{FORMS, Form};
use crate::crossing;

const FILES: [(&str, &[u8]); 4] = [
    ("avx2", include_bytes!("v1-avx2.plans")),
    ("neon", include_bytes!("v1-neon.plans")),
    ("neon-dotprod", include_bytes!("v1-neon-dotprod.plans")),
    ("neon-i8mm", include_bytes!("v1-neon-i8mm.plans")),
];

fn samples() -> Vec<Sample> {
    use Activation::{Clamp, HardSwish, LeakyRelu, Relu, Relu6, Sigmoid, Silu};
    let dense = |inputs, outputs| Case::dense([1, 6, 7, inputs], [3, 3], outputs).same();
    let [two, four] = [Algorithm::Winograd2x2, Algorithm::Winograd4x4]
        .map(|algorithm| Case { algorithm, ..dense(3, 5) });
    let first = Case { stride: [2, 2], pad_value: 0.5, ..dense(3, 19) };
    let grouped = Case {
        groups: 2,
        kernel: [2, 3],
        dilation: [2, 1],
        padding: Padding::Explicit([1, 2, -1, 0]),
        pad_mode: PadMode::Reflect,
        ..dense(6, 10)
    };
    let transposed = Case { stride: [2, 4], transposed: Some([1, 0]), groups: 2, ..dense(4, 6) };
    let depthwise = Case { pad_mode: PadMode::Edge, groups: 5, ..dense(5, 10) };
    let with = |activation, seed, case| Case { activation, seed, residual: seed % 2 == 0, ..case };
    vec![
        of_f32(with(Relu, 1, Case::dense([1, 2, 3, 2], [1, 1], 32))).sample(),
        of_f32(with(Relu6, 2, first)).sample(),
        of_f32(with(Clamp(-0.5, 0.75), 1, grouped)).sample(),
        of_f32(with(LeakyRelu(0.1), 2, transposed)).sample(),
        of_f32(with(HardSwish, 1, two)).sample(),
        of_f32(with(Silu, 2, four)).sample(),
        of_f16::<f16>(with(Sigmoid, 1, first)).sample(),
        of_f16::<f32>(depthwise).sample(),
        of_int8::<u8, u8, i8>(with(Relu, 2, first)).sample(),
        of_int8::<i8, i8, u8>(with(Silu, 3, grouped)).sample(),
        of_int8::<u8, i8, i8>(with(Relu, 5, grouped)).sample(),
        of_int8::<u8, i32, i8>(transposed).sample(),
        of_int8::<i8, i32, u8>(Case { seed: 3, ..two }).sample(),
        of_int8::<u8, u8, i8>(four).sample(),
        of_int8::<u8, u8, i8>(Case { algorithm: Algorithm::Auto, ..dense(2, 3) }).sample(),
        of_int8::<u8, i32, u8>(Case { seed: 21, ..depthwise }).sample(),
        block(of_f32, (Some(3), with(Relu6, 2, depthwise), 4)),
        block(of_int8::<u8, u8, i8>, (None, depthwise, 7)),
    ]
}

/// Version 2, whose bytes are the same on every back end.
fn compressed_samples() -> Vec<Sample> {
    let dense = Case::dense([1, 4, 5, 5], [3, 3], 35).same();
    let transposed =
        Case { stride: [2, 3], transposed: Some([1, 0]), groups: 5, outputs: 10, ..dense };
    let (depthwise, narrow) =
        (Case { groups: 5, outputs: 5, ..dense }, Case { outputs: 1, ..dense });
    let mut samples = Vec::from(FORMS.map(|form| of_codes(form, dense).sample()));
    samples.extend(
        [transposed, depthwise, narrow].map(|it| of_codes(Form::Blocks(4, 8, true), it).sample()),
    );
    samples.push(block(|case| of_codes(Form::Int8, case), (Some(3), depthwise, 4)));
    samples
}

/// Cuts a file at the length that each plan records.
fn plans(mut file: &[u8]) -> Vec<&[u8]> {
    let next = || {
        let len = u64::from_le_bytes(*file.get(12..)?.first_chunk()?);
        file.split_off(..len as usize)
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn plans_of_every_architecture_give_the_reference() {
    let samples = samples();
    for (_, file) in FILES {
        assert_eq!(plans(file).len(), samples.len());
        for (sample, bytes) in samples.iter().zip(plans(file)) {
            tested().for_each(|backend| _ = sample.check(bytes, backend));
        }
    }
}

#[test]
fn compressed_plans_give_the_reference_and_are_never_repacked() {
    let (samples, plans) = (compressed_samples(), plans(include_bytes!("v2-any.plans")));
    assert_eq!(plans.len(), samples.len());
    for (sample, bytes) in samples.iter().zip(plans) {
        for backend in tested() {
            assert!(!sample.check(bytes, backend));
            assert!((sample.plan)(backend).save() == bytes);
        }
    }
}

#[test]
fn avx2_and_neon_share_whole_f32_panels() {
    let [avx2, neon @ ..] = FILES.map(|(_, file)| plans(file)[0]);
    assert!(neon.iter().all(|&neon| neon == avx2));
    let sample = &samples()[0];
    for backend in tested().filter(|backend| FILES.iter().any(|(name, _)| *name == backend.name()))
    {
        assert!(!sample.check(avx2, backend));
    }
}

#[test]
#[ignore = "writes the file of the selected back end"]
fn write() {
    let backend = Backend::selected().unwrap();
    let file: Vec<_> = samples().iter().flat_map(|sample| (sample.plan)(backend).save()).collect();
    let path =
        format!("{}/tests/conv/saved/v{}-{backend}.plans", env!("CARGO_MANIFEST_DIR"), file[8]);
    std::fs::write(path, file).unwrap();
}

#[test]
#[ignore = "writes the file of compressed plans"]
fn record_compressed() {
    let file: Vec<_> =
        compressed_samples().iter().flat_map(|it| (it.plan)(Backend::fastest()).save()).collect();
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conv/saved/v2-any.plans"), file)
        .unwrap();
}

fn all_samples() -> Vec<Sample> {
    samples().into_iter().chain(compressed_samples()).collect()
}

#[test]
#[ignore = "for ci/targets.sh"]
fn leaves_files_for_other_targets() {
    let saved = all_samples().into_iter().flat_map(|it| (it.plan)(Backend::fastest()).save());
    std::fs::write(crossing::own("plans"), saved.collect::<Vec<_>>()).unwrap();
}

#[test]
#[ignore = "for ci/targets.sh"]
fn takes_files_of_other_targets() {
    let samples = all_samples();
    for file in crossing::all("plans").map(|path| std::fs::read(path).unwrap()) {
        assert_eq!(plans(&file).len(), samples.len());
        for (sample, bytes) in samples.iter().zip(plans(&file)) {
            sample.check(bytes, Backend::fastest());
        }
    }
}
