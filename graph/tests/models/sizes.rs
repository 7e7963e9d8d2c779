//! Sizes that do not fit in 32 bits, or nearly. Each gives the right answer or an error.

use isolane_graph::ErrorKind::{Invalid, Limit};

use crate::checks::{gives, is_refused};

const HAS_32_BITS: bool = usize::BITS == 32;

#[test]
fn automatic_padding_is_never_cut_short() {
    // The middle tap meets the input, and all the others lie in the padding.
    let pool = |taps: u64, dilation: u64| {
        format!(
            "MaxPool ?f32[1,1,4]{{1,2,3,4}} kernel_shape=[{taps}] dilations=[{dilation}] auto_pad=SAME_LOWER"
        )
    };
    // Just over 2^30 and 2^40 in all.
    gives(&pool(11, 107_374_183), "f32[1,1,4]{1,2,3,4}");
    let vast = pool((1 << 20) + 3, (1 << 20) - 1);
    if HAS_32_BITS {
        is_refused(&vast, Limit, &["(MaxPool)", "padding of 1099512676350", "at most 2147483647"]);
    } else {
        gives(&vast, "f32[1,1,4]{1,2,3,4}");
        is_refused(&pool(1 << 32, 1 << 32), Limit, &["(MaxPool)", "padding of"]);
    }
}

#[test]
fn an_axis_is_not_taken_for_its_low_bits() {
    let norm = |axis: i64| {
        format!(
            "input x f32[1,2]{{3,4}}; s = Mul x x; v = ReduceMean s [{axis}]; e = Add v 12.5; r = Sqrt e; Div x r"
        )
    };
    gives(&norm(-1), "f32[1,2]{0.6,0.8}");
    is_refused(&norm(-1 - (1 << 32)), Invalid, &["no axis -4294967297"]);
}

#[test]
#[cfg(unix)] // Elsewhere the file's hole would be written out.
fn a_saved_model_past_4_gib_is_refused_before_it_is_read() {
    use isolane_graph::{ErrorKind::OutOfMemory, Model, Options};

    use crate::{allocator::measured, checks::fails};

    let (file, model) = (tempfile::NamedTempFile::new().unwrap(), include_bytes!("v1.model"));
    std::fs::write(&file, model).unwrap();
    file.as_file().set_len((1 << 32) + model.len() as u64).unwrap();
    let (outcome, usage) = measured(|| Model::open(&file, &Options::new()));
    fails(outcome, OutOfMemory, &[]);
    assert!(!HAS_32_BITS || usage.peak < 1 << 20, "{usage:?}");
}
