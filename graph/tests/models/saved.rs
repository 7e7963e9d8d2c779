//! Saved models. `v1.model` was planned from `v1.txt`, and every release must load it and give its digest.

use std::collections::BTreeSet;
use std::fs;

use isolane_graph::ErrorKind::{Damaged, Unsupported};
use isolane_graph::{Model, Numerics, Options};

use crate::backends::tested;
use crate::checks::{fails, fingerprint, literal};
use crate::crossing;
use crate::notation::Onnx;

const V1: &[u8] = include_bytes!("v1.model");

/// Every primitive and control node of the first format.
const V1_NODES: &str = "Along Append Assign Attention Broadcast Cast Choose Combine Concat Conv CumulativeSum
    Dequantize Diagonal End Flatten Gather GatherElements GatherNd GridSample If Input IntegerConv
    IntegerProduct Layer Map NonZero Normalize Pad Permute Pick Pool Product Quantize Range Reduce Require
    Reshape Resize Scatter Select ShapeOf Slice Softmax Squeeze Stack Suppress TopIndices Uniform Unsqueeze
    Variable While";

fn v1_digest(model: &Model) -> String {
    let outputs = Onnx::new(include_str!("v1.txt")).run(&mut model.runner(), &[("n", 1), ("h", 3)]);
    fingerprint(&outputs.unwrap())
}

#[test]
fn the_first_format_keeps_its_digest() {
    for backend in tested() {
        let model = Model::from_bytes(V1, &Options::new().backend(backend)).unwrap();
        assert_eq!(v1_digest(&model), include_str!("v1.digest").trim(), "{backend:?}");
    }
}

#[test]
fn the_first_formats_file_has_every_kind_of_node() {
    let model = Model::from_bytes(V1, &Options::new().without_silent_rewrites()).unwrap();
    let kinds: BTreeSet<_> = model.steps().map(|step| step.operation).collect();
    assert_eq!(kinds, V1_NODES.split_whitespace().map(str::to_owned).collect());
}

#[test]
#[ignore = "writes v1.model and v1.digest, which must not change once released"]
fn record_the_first_format() {
    let model = Onnx::new(include_str!("v1.txt")).load(&Options::new()).unwrap();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/v1");
    fs::write(format!("{path}.model"), model.save().unwrap()).unwrap();
    fs::write(format!("{path}.digest"), v1_digest(&model) + "\n").unwrap();
}

#[test]
#[ignore = "for ci/targets.sh"]
fn leaves_files_for_other_targets() {
    let model = Onnx::new(include_str!("v1.txt")).load(&Options::new()).unwrap();
    fs::write(crossing::own("model"), model.save().unwrap()).unwrap();
}

#[test]
#[ignore = "for ci/targets.sh"]
fn takes_files_of_other_targets() {
    let own = Onnx::new(include_str!("v1.txt")).load(&Options::new()).unwrap();
    for path in crossing::all("model") {
        assert_eq!(v1_digest(&Model::open(path, &Options::new()).unwrap()), v1_digest(&own));
    }
}

/// With a constant, a plan and a loop.
fn small() -> (Onnx, Vec<u8>) {
    let onnx = Onnx::new(
        "c = Conv ?f32[n,1,3] f32[2,1,2]
        Loop 2 _ body={ input i; input on; s = Where bool[2]{0,1} c 1.0; output on s }",
    );
    let saved = onnx.load(&literal()).unwrap().save().unwrap();
    (onnx, saved)
}

fn with_right_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = crc32fast::hash(&bytes[16..]);
    bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

#[test]
fn a_file_keeps_its_ports_and_numerics_and_saves_again() {
    let ((onnx, saved), folder) = (small(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("small"), &saved).unwrap();
    let loaded = Model::open(folder.path().join("small"), &Options::new()).unwrap();
    let original = onnx.load(&literal()).unwrap();
    assert!(loaded.inputs().eq(original.inputs()) && loaded.outputs().eq(original.outputs()));
    assert!(loaded.was_saved() && !original.was_saved());
    assert_eq!(loaded.numerics(), Numerics::Literal);
    assert!(loaded.save().unwrap().len() < saved.len() + 64);
}

#[test]
fn damage_to_any_byte_and_any_other_length_are_refused() {
    let (_, saved) = small();
    for at in 0..saved.len() {
        let mut damaged = saved.clone();
        damaged[at] ^= 1 << (at % 8);
        assert!(Model::from_bytes(&damaged, &Options::new()).is_err(), "byte {at}");
        fails(Model::from_bytes(&saved[..at], &Options::new()), Damaged, &[]);
    }
    let longer = with_right_checksum([&saved[..], &[0]].concat());
    fails(Model::from_bytes(&longer, &Options::new()), Damaged, &["after its end"]);
}

#[test]
fn damage_under_a_right_checksum_is_refused_or_harmless() {
    let ((onnx, saved), options) = (small(), Options::new().trip_limit(9).memory_limit(1 << 20));
    let mut outcomes = BTreeSet::new();
    for at in 16..saved.len() {
        let mut damaged = saved.clone();
        damaged[at] = damaged[at].wrapping_add(1);
        let model = Model::from_bytes(&with_right_checksum(damaged), &options);
        outcomes.insert(model.ok().map(|model| onnx.run(&mut model.runner(), &[("n", 1)]).is_ok()));
    }
    assert_eq!(outcomes, [None, Some(false), Some(true)].into());
}

#[test]
fn a_bool_must_be_0_or_1() {
    let mut saved = Onnx::new("Identity bool[8]{1}").load(&literal()).unwrap().save().unwrap();
    *saved.last_mut().unwrap() = 2;
    fails(Model::from_bytes(&with_right_checksum(saved), &Options::new()), Damaged, &["bool"]);
}

#[test]
fn a_newer_format_is_refused() {
    let (_, mut saved) = small();
    saved[8] += 1;
    fails(Model::from_bytes(&saved, &Options::new()), Unsupported, &["format 2", "up to 1"]);
}
