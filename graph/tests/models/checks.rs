//! Loading, running and comparing.

use isolane::Context;
use isolane_graph::{
    ArrayBuf, ArrayView, Error, ErrorKind, Model, Numerics, Options, Result, Runner, digest,
};

use crate::arrays::{Bindings, array, numbers};
use crate::notation::Onnx;

pub(crate) fn literal() -> Options {
    Options::new().numerics(Numerics::Literal)
}

pub(crate) fn views<'a>(inputs: &'a [(&str, ArrayBuf)]) -> Vec<(&'a str, ArrayView<'a>)> {
    inputs.iter().map(|(name, array)| (*name, array.view())).collect()
}

impl Onnx {
    pub(crate) fn load(&self, options: &Options) -> Result<Model> {
        Model::from_bytes(&self.bytes, options)
    }

    pub(crate) fn run(&self, runner: &mut Runner, with: &Bindings<'_>) -> Result<Vec<ArrayBuf>> {
        runner.run(&views(&self.inputs(with)), &mut Context::new())
    }

    pub(crate) fn outputs(&self, options: &Options, with: &Bindings<'_>) -> Result<Vec<ArrayBuf>> {
        self.run(&mut self.load(options)?.runner(), with)
    }
}

/// A digest of the arrays' types, shapes and bits.
pub(crate) fn fingerprint(arrays: &[ArrayBuf]) -> String {
    let forms = format!("{arrays:?}");
    let forms = ArrayView::new(forms.as_bytes(), &[forms.len()]).unwrap();
    digest(arrays.iter().map(ArrayBuf::view).chain([forms]))[..16].to_owned()
}

/// The tolerance is relative to the needed value, or to 1 if that is larger.
#[track_caller]
pub(crate) fn assert_near(got: &ArrayBuf, needed: &ArrayBuf, tolerance: f64, place: &str) {
    assert_eq!(format!("{got:?}"), format!("{needed:?}"), "{place}");
    for (index, (a, b)) in numbers(got).into_iter().zip(numbers(needed)).enumerate() {
        let is_near = a == b || (a - b).abs() <= tolerance * b.abs().max(1.0);
        assert!(is_near, "element {index} is {a}, not {b}, in {place}");
    }
}

/// In both numerics, the model's outputs are these arrays, to four digits.
#[track_caller]
pub(crate) fn gives(text: &str, needed: &str) {
    for options in [Options::new(), literal()] {
        let outputs = Onnx::new(text).outputs(&options, &[]);
        let outputs = outputs.unwrap_or_else(|error| panic!("{error}, in {text}"));
        assert_eq!(outputs.len(), needed.split(' ').count(), "{text}");
        for (got, needed) in outputs.iter().zip(needed.split(' ')) {
            assert_near(got, &array(needed, &[], 0), 1e-4, text);
        }
    }
}

/// It is an error of that kind, whose one line has all these parts.
#[track_caller]
pub(crate) fn fails<T: std::fmt::Debug>(outcome: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error: Error = outcome.expect_err(&format!("{parts:?}"));
    let message = error.to_string();
    assert_eq!(error.kind(), kind, "{message}");
    assert!(!message.contains(char::is_control) && message.len() < 2000, "{message:?}");
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// Loading fails so.
#[track_caller]
pub(crate) fn is_refused(text: &str, kind: ErrorKind, parts: &[&str]) {
    fails(Onnx::new(text).load(&Options::new()), kind, parts);
}

/// What a run computes, each as its operation and detail.
pub(crate) fn work(model: &Model) -> Vec<String> {
    let steps = model.steps().filter(|step| step.operation != "Input" && !step.follows_from_shapes);
    steps.map(|step| format!("{} {}", step.operation, step.detail).trim().to_owned()).collect()
}
