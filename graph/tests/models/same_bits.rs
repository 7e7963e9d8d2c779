//! What must not change the bits of a random model. `ISOLANE_TEST_GRAPHS` sets how many each test tries.

use std::env;

use isolane::{Context, WorkerPool};
use isolane_graph::{ArrayBuf, ArrayView, ErrorKind, Model, Options, digest};

use crate::allocator::measured;
use crate::arrays::{Bindings, numbers};
use crate::backends::tested;
use crate::checks::{fails, fingerprint, literal, views};
use crate::notation::Onnx;
use crate::random_graph::{Family, RandomGraph};

struct Case {
    graph: RandomGraph,
    onnx: Onnx,
    seed: u64,
    is_open: bool,
}

/// Each test has models of its own.
fn cases(test: u64, count: u64) -> impl Iterator<Item = Case> {
    let count = env::var("ISOLANE_TEST_GRAPHS").map_or(count, |count| count.parse().unwrap());
    (test << 32..).take(count as usize).map(|seed| {
        let is_open = !seed.is_multiple_of(3);
        let graph = RandomGraph::new(seed, (!is_open).then_some([9, 12]));
        Case { onnx: Onnx::new(&graph.text), graph, seed, is_open }
    })
}

impl Case {
    fn bindings(&self, [n, h, w]: [usize; 3], turn: usize) -> [(&'static str, usize); 6] {
        let ([h, w], turn) =
            (if self.is_open { [h, w] } else { [9, 12] }, turn + self.seed as usize % 6);
        [
            ("index", turn % 3),
            ("n", n),
            ("h", h),
            ("w", w),
            ("flag", turn % 2),
            ("trips", (turn + 1) % 3),
        ]
    }

    #[track_caller]
    fn load(&self, options: &Options) -> Model {
        self.onnx.load(options).unwrap_or_else(|error| panic!("{error}, in {self}"))
    }

    #[track_caller]
    fn outputs(&self, model: &Model, bindings: &Bindings<'_>) -> Vec<ArrayBuf> {
        let outputs = self.onnx.run(&mut model.runner(), bindings);
        outputs.unwrap_or_else(|error| panic!("{error}, with {bindings:?} in {self}"))
    }

    #[track_caller]
    fn bits(&self, model: &Model) -> String {
        fingerprint(&self.outputs(model, &self.bindings([2, 7, 10], 0)))
    }

    /// Mostly fast.
    fn options(&self) -> Options {
        if self.seed.is_multiple_of(5) { literal() } else { Options::new() }
    }
}

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the model of seed {:#x}:\n{}", self.seed, self.graph.text)
    }
}

#[test]
fn silent_rewrites() {
    for case in cases(0, 32) {
        for options in [Options::new(), literal()] {
            let plain = case.load(&options.clone().without_silent_rewrites());
            assert_eq!(case.bits(&case.load(&options)), case.bits(&plain), "{options:?}, {case}");
        }
    }
}

#[test]
fn back_ends_and_saving() {
    let backends: Vec<_> = tested().collect();
    for case in cases(1, 8) {
        let needed = case.bits(&case.load(&case.options()));
        for (&from, &to) in backends.iter().zip(backends.iter().cycle().skip(1)) {
            let model = case.load(&case.options().backend(from));
            assert_eq!(case.bits(&model), needed, "on {from:?}, {case}");
            let loaded = Model::from_bytes(&model.save().unwrap(), &Options::new().backend(to));
            assert_eq!(case.bits(&loaded.unwrap()), needed, "from {from:?} to {to:?}, {case}");
        }
    }
}

#[test]
fn threads() {
    let pools = [1, 2, 7].map(|threads| WorkerPool::new(threads).unwrap());
    for case in cases(2, 8) {
        let (model, inputs) =
            (case.load(&case.options()), case.onnx.inputs(&case.bindings([2, 33, 40], 0)));
        let all = pools.each_ref().map(|pool| {
            fingerprint(
                &model.runner().run(&views(&inputs), &mut Context::new().threads(pool)).unwrap(),
            )
        });
        assert!(all.iter().all(|bits| *bits == all[0]), "{all:?} for {case}");
    }
}

#[test]
fn earlier_runs_even_failed_ones() {
    let shapes = [[1, 6, 5], [2, 9, 11], [2, 9, 11], [1, 1, 1], [0, 3, 3], [1, 5, 6], [1, 6, 5]];
    for case in cases(3, 12) {
        let model = case.load(&case.options());
        let mut runner = model.runner();
        for (turn, shape) in shapes.into_iter().enumerate() {
            let mut bindings = case.bindings(shape, turn);
            let fresh = case.onnx.run(&mut model.runner(), &bindings).map(|it| fingerprint(&it));
            let reused = case.onnx.run(&mut runner, &bindings).map(|it| fingerprint(&it));
            assert_eq!(reused, fresh, "with {bindings:?} in {case}");
            assert!(fresh.is_ok() || shape[0] == 0, "{fresh:?} with {bindings:?} in {case}");
            if turn == 5 {
                bindings[0].1 = 3;
                fails(case.onnx.run(&mut runner, &bindings), ErrorKind::Invalid, &["(Gather)"]);
            }
        }
    }
}

#[test]
fn the_other_samples_of_a_batch() {
    fn sample(array: &ArrayBuf, index: usize) -> ArrayView<'_> {
        let (len, shape) = (array.bytes().len() / 3, [&[1], &array.shape()[1..]].concat());
        ArrayView::from_bytes(&array.bytes()[index * len..][..len], array.element_type(), &shape)
            .unwrap()
    }
    for case in cases(4, 12) {
        let [alone, together] = [1, 64].map(|batch| {
            case.load(&case.options().usual_shape("x", &[batch, case.graph.channels, 9, 12]))
        });
        let bindings = case.bindings([3, 6, 7], 0);
        let (inputs, outputs) = (case.onnx.inputs(&bindings), case.outputs(&together, &bindings));
        for index in [0, 2] {
            let mut one = views(&inputs);
            one[0].1 = sample(&inputs[0].1, index);
            let own = alone.runner().run(&one, &mut Context::new()).unwrap();
            let needed = digest(outputs.iter().map(|output| sample(output, index)));
            assert_eq!(digest(&own), needed, "sample {index} in {case}");
        }
    }
}

#[test]
fn fast_is_close_to_literal() {
    for case in cases(5, 24) {
        let tolerance = match case.graph.family {
            Family::F32 => 1e-4,
            Family::F16 => 1e-2,
            // A value near a tie moves by a whole step.
            Family::Int8 => 3e-2,
        };
        let [fast, exact] = [Options::new(), literal()]
            .map(|options| case.outputs(&case.load(&options), &case.bindings([2, 7, 10], 0)));
        for (fast, exact) in fast.iter().zip(&exact) {
            assert_eq!(fast.shape(), exact.shape(), "{case}");
            let (fast, exact) = (numbers(fast), numbers(exact));
            let error: f64 = fast.iter().zip(&exact).map(|(a, b)| (a - b).abs()).sum();
            let size: f64 = exact.iter().map(|value| value.abs().max(1.0)).sum();
            assert!(error <= tolerance * size, "an error of {} in {case}", error / size);
        }
    }
}

#[test]
fn repeated_shapes_allocate_nothing() {
    // With a stride, that padding depends on the size, and any but the usual one packs the weights anew.
    for case in cases(6, 24).filter(|case| !case.graph.text.contains("SAME_LOWER")) {
        let (mut runner, mut context) = (case.load(&case.options()).runner(), Context::new());
        let inputs = case.onnx.inputs(&case.bindings([2, 7, 10], 0));
        let inputs = views(&inputs);
        let mut outputs = runner.run(&inputs, &mut context).unwrap();
        let needed = fingerprint(&outputs);
        outputs.iter_mut().for_each(|output| output.bytes_mut().fill(0));
        let mut targets: Vec<_> = outputs.iter_mut().map(ArrayBuf::view_mut).collect();
        for run in 2..5 {
            let (_, usage) =
                measured(|| runner.run_into(&inputs, &mut targets, &mut context).unwrap());
            assert_eq!(usage.allocations, 0, "in run {run} of {case}");
        }
        assert_eq!(fingerprint(&outputs), needed, "{case}");
        let (_, usage) = measured(|| runner.run(&inputs, &mut context).unwrap());
        assert_eq!(usage.allocations, outputs.len() + 1, "{case}");
    }
}
