//! Bytes that are not what was saved.

use isolane::{Algorithm, Backend, Block, Conv2d, Error, Quantization, Tensor, Weights, f16};

use super::sample::{Sample, block, of_codes, of_f16, of_f32, of_int8};
use crate::backends::tested;
use crate::case::Case;
use crate::compressed::Form;
use crate::errors::refused;

/// Where fields lie in a saved f32 layer with one output.
const VERSION: usize = 8;
const LENGTH: usize = 12;
const TYPES: usize = 21;
const KERNEL: usize = 23;
const INPUTS: usize = 104;
const OUTPUTS: usize = 112;
const GROUPS: usize = 120;
const ACTIVATION: usize = 150;
const ALGORITHM: usize = 159;
const PACKING: usize = 181;
const WEIGHT_COUNT: usize = 210;
const SEGMENT_COUNT: usize = 218;
const SEGMENT: usize = 226;

fn small() -> Vec<u8> {
    Conv2d::builder([1, 1], 2, 1).plan(Weights::hwio(&[1.0, 2.0]), None).unwrap().save().unwrap()
}

/// With `field` at `offset`, and a checksum that is right.
fn altered(bytes: &[u8], offset: usize, field: &[u8]) -> Vec<u8> {
    let mut body = bytes[..bytes.len() - 4].to_vec();
    body[offset..][..field.len()].copy_from_slice(field);
    let checksum = crc32fast::hash(&body);
    [body, checksum.to_le_bytes().to_vec()].concat()
}

fn load(bytes: &[u8]) -> isolane::Result<Conv2d> {
    Conv2d::load(bytes)
}

#[test]
fn every_change_of_one_byte_is_refused() {
    let mut bytes = small();
    for index in 0..bytes.len() {
        for flips in 1..=255 {
            bytes[index] ^= flips;
            assert!(matches!(load(&bytes), Err(Error::Damaged { .. })), "{index} ^ {flips}");
            bytes[index] ^= flips;
        }
    }
    load(&bytes).unwrap();
    bytes[SEGMENT] ^= 1;
    refused(load(&bytes), "the saved plan is damaged: its checksum is 0x");
}

#[test]
fn every_other_length_is_refused() {
    let bytes = small();
    for len in 0..bytes.len() {
        refused(load(&bytes[..len]), &format!("damaged: its length is {len}, but must be"));
    }
    refused(load(&[&bytes[..], &[0]].concat()), &format!("the {} that it records", bytes.len()));
    refused(load(b"\x93NUMPY"), r"its start is `\x93NUMPY`, but must be `ISOLPLAN`");

    // Again, with a length and a checksum that agree.
    let longer = [&bytes[..], &[0; 3]].concat();
    for len in (24..=longer.len()).filter(|&len| len != bytes.len()) {
        let cut = altered(&longer[..len], LENGTH, &(len as u64).to_le_bytes());
        assert!(matches!(load(&cut), Err(Error::Damaged { .. })), "{len}");
    }
}

#[test]
fn a_newer_format_is_refused() {
    let newer = load(&altered(&small(), VERSION, &[3]));
    assert!(matches!(newer, Err(Error::NewerFormat { got: 3, newest: 2, .. })));
    refused(newer, "has format version 3, but this release reads only up to 2");
}

#[test]
fn another_type_is_refused() {
    let bytes = small();
    let message = "the saved plan is a layer of f32, but is being loaded as a ";
    refused(Conv2d::<f16>::load(&bytes), &format!("{message}layer of f16"));
    refused(Conv2d::<i8, i32>::load(&bytes), &format!("{message}layer from i8 to i32"));
    refused(Block::<f32>::load(&bytes), &format!("{message}block of f32"));
    refused(Conv2d::<f32, u8>::load(&altered(&bytes, TYPES, &[0, 2])), "one that can be planned");
    refused(Conv2d::<f16>::load(&altered(&bytes, TYPES, &[1, 1])), "the size of a weight is 4");
}

#[test]
fn a_buffer_of_another_length_is_left_untouched() {
    let conv = load(&small()).unwrap();
    for len in [0, conv.saved_len() - 1, conv.saved_len() + 1] {
        let mut buffer = vec![7; len];
        refused(conv.save_into(&mut buffer), &format!("must have length {}", conv.saved_len()));
        assert_eq!(buffer, vec![7; len]);
    }
}

#[test]
fn bytes_need_no_alignment() {
    let bytes = small();
    for offset in 0..4 {
        let shifted = [&vec![0; offset][..], &bytes].concat();
        assert_eq!(load(&shifted[offset..]).unwrap().save().unwrap(), bytes);
    }
}

/// The messages show that no allocation of such a size was tried.
#[test]
fn a_right_checksum_does_not_excuse_a_wrong_field() {
    let (bytes, huge) = (small(), &(1_u64 << 28).to_le_bytes()[..]);
    let large = &(1_u64 << 20).to_le_bytes()[..];
    for (offset, field, message) in [
        (VERSION, &[0][..], "its format version is 0"),
        (KERNEL, &[0], "the kernel height is 0"),
        (GROUPS, &[3], "must be a multiple of the group count, which is 3"),
        (ACTIVATION, &[12], "the activation is 12, but must be less than 12"),
        (ALGORITHM, &[0], "the algorithm is Auto"),
        (ALGORITHM, &[3], "the algorithm is Winograd4x4"),
        (PACKING + 1, &[2], "the weights' tile is 2, but must be 0"),
        (PACKING + 2, &[0], "bundle or block is 0"),
        (SEGMENT, &[1], "a segment of outputs is 1..2"),
        (SEGMENT + 16, huge, "the index of a segment's last weight"),
        (KERNEL, huge, "but must be at most 16777216"),
        (KERNEL, large, "but must be at least 2097152"),
        (INPUTS, large, "but must be at least 1048576"),
        (OUTPUTS, large, "the array of biases is 4194304 bytes long"),
        (WEIGHT_COUNT, huge, "the array of weights is 1073741824 bytes long"),
        (bytes.len() - 8, &[0xff; 4], "a weight is infinite or NaN, but must be finite"),
        (
            SEGMENT_COUNT,
            huge,
            if usize::BITS == 64 { "outputs is 8 bytes long" } else { "outputs overflows" },
        ),
    ] {
        refused(load(&altered(&bytes, offset, field)), message);
    }
}

/// The one weight of these layers is 77, so every other element of their buffers is a gap.
#[test]
fn a_weight_in_a_gap_is_refused() {
    for backend in tested() {
        let layer = Conv2d::builder([1, 1], 1, 1).backend(backend);
        let conv: Conv2d<u8, i32> =
            layer.plan_int8(Weights::hwio(&[77_i8]), None, &Quantization::unscaled()).unwrap();
        let bytes = conv.save().unwrap();
        let weight = (SEGMENT..bytes.len()).find(|&index| bytes[index] == 77).unwrap();
        let load = |index| Conv2d::<u8, i32>::load_on(&altered(&bytes, index, &[5]), backend);
        assert_eq!(
            load(weight).unwrap().run(Tensor::nhwc(&[3], [1; 4]).unwrap()).unwrap().data(),
            [15]
        );
        refused(load(weight + 2), "a gap or a repeat among the weights");
    }
}

/// The last vector of 17 outputs steps back, so the buffer has the last but one of them twice.
#[test]
fn a_repeat_that_differs_is_refused() {
    let weights: Vec<f32> = (1..=17).map(|weight| weight as f32 + 0.5).collect();
    let bytes =
        Conv2d::builder([1, 1], 1, 17).plan(Weights::hwio(&weights), None).unwrap().save().unwrap();
    let places: Vec<_> = (SEGMENT..bytes.len())
        .filter(|&at| bytes[at..].starts_with(&weights[15].to_le_bytes()))
        .collect();
    // A back end with one lane repeats nothing.
    assert!(places.len() == 2 || Backend::fastest().has_software_fma());
    for &place in &places[1..] {
        refused(load(&altered(&bytes, place, &[1])), "a gap or a repeat among the weights");
    }
}

/// Alters each byte under a right checksum. What still loads must also run and save.
fn never_panics(sample: Sample) {
    let (bytes, mut outcomes) = ((sample.plan)(Backend::fastest()).save(), [0; 2]);
    let backends: Vec<_> = tested().collect();
    // The weights come last, and any one of them is as good as another.
    for index in 0..(bytes.len() - 4).min(700) {
        let changes = [0, 0x7f, 0x80, 0xff, bytes[index] ^ 1, bytes[index].wrapping_add(2)];
        for (turn, byte) in (index..).zip(changes).filter(|&(_, byte)| byte != bytes[index]) {
            let backend = backends[turn % 2 * (backends.len() - 1)];
            let loaded = (sample.load)(&altered(&bytes, index, &[byte]), backend);
            outcomes[usize::from(loaded.is_ok())] += 1;
            let Ok(plan) = loaded else { continue };
            let shape = plan.output_shape(sample.operands.shape);
            if shape.is_ok_and(|shape| shape.iter().product::<usize>() < 1000) {
                plan.run(&sample.operands).unwrap();
            }
            (sample.load)(&plan.save(), backend).unwrap();
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}

#[test]
fn no_bytes_cause_a_panic() {
    let dense = Case::dense([1, 3, 3, 2], [3, 3], 2).same();
    let winograd = Case { algorithm: Algorithm::Winograd4x4, ..dense };
    let transposed = Case { kernel: [1, 2], stride: [1, 3], transposed: Some([0, 1]), ..dense };
    let depthwise = Case { groups: 2, kernel: [1, 2], ..dense };
    never_panics(of_f32(winograd).sample());
    never_panics(of_f16::<f16>(transposed).sample());
    never_panics(of_int8::<u8, u8, i8>(winograd).sample());
    never_panics(of_int8::<i8, i8, u8>(Case { seed: 5, ..transposed }).sample());
    never_panics(of_int8::<u8, i32, i8>(depthwise).sample());
    never_panics(of_codes(Form::Blocks(4, 8, true), dense.across_channels()).sample());
    never_panics(of_codes(Form::Range, transposed).sample());
    never_panics(block(of_f32, (Some(1), depthwise, 1)));
}
