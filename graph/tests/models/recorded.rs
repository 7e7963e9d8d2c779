//! The results of literal numerics, which no release may change.
//!
//! Each line of `operators.txt` is a digest and a model. For a new model, write `-` as its digest and run
//! `cargo test --test models -- --ignored record_new_digests`.

use std::fs;

use isolane_graph::{Model, Options, onnx};

use crate::backends::tested;
use crate::checks::{fingerprint, literal};
use crate::notation::Onnx;

pub(crate) fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("operators.txt").lines().map(|line| line.split_once(' ').unwrap())
}

fn digest_of(text: &str, options: &Options) -> String {
    let outputs = Onnx::new(text).outputs(options, &[]);
    fingerprint(&outputs.unwrap_or_else(|error| panic!("{error}, in {text}")))
}

#[test]
fn every_back_end_gives_the_recorded_digests() {
    for backend in tested() {
        let options = literal().backend(backend);
        let changed: Vec<_> =
            cases().filter(|(digest, text)| digest_of(text, &options) != *digest).collect();
        assert!(changed.is_empty(), "on {backend:?}, these have changed: {changed:#?}");
    }
}

#[test]
fn saving_keeps_the_recorded_digests() {
    for (digest, text) in cases() {
        let onnx = Onnx::new(text);
        let saved = onnx.load(&literal().without_silent_rewrites()).unwrap().save().unwrap();
        let mut runner = Model::from_bytes(&saved, &Options::new()).unwrap().runner();
        assert_eq!(fingerprint(&onnx.run(&mut runner, &[]).unwrap()), digest, "{text}");
    }
}

#[test]
fn open_shapes_keep_the_recorded_digests() {
    // These need to know their operands' ranks.
    let needs_ranks = |text: &str| {
        ["Attention", "Einsum", "RotaryEmbedding", "antialias"].iter().any(|it| text.contains(it))
    };
    for (digest, text) in cases().filter(|(_, text)| !needs_ranks(text)) {
        let open = text.replacen("?f32[", "?f32[*", 1);
        assert_eq!(digest_of(&open, &literal()), digest, "{open}");
    }
}

#[test]
fn fast_numerics_give_the_same_types_and_shapes() {
    for (_, text) in cases() {
        let [fast, exact] = [Options::new(), literal()]
            .map(|it| format!("{:?}", Onnx::new(text).outputs(&it, &[])));
        assert_eq!(fast, exact, "{text}");
    }
}

#[test]
fn every_operator_has_a_digest() {
    let is_used = |name: &str| cases().any(|(_, text)| text.split(' ').any(|word| word == name));
    let missing: Vec<_> =
        onnx::operators().map(|(name, ..)| name).filter(|name| !is_used(name)).collect();
    assert!(missing.is_empty(), "operators.txt lacks {missing:?}");
}

#[test]
#[ignore = "writes operators.txt"]
fn record_new_digests() {
    let lines = cases().map(|(digest, text)| match digest {
        "-" => format!("{} {text}\n", digest_of(text, &literal())),
        _ => format!("{digest} {text}\n"),
    });
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/operators.txt");
    fs::write(path, lines.collect::<String>()).unwrap();
}
