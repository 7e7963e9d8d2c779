//! A layer with data, and the check that every test of a kernel goes through.

use isolane::reference::{self, canonical_bits};
use isolane::{
    Activation, Algorithm, Backend, Context, Conv2d, Conv2dBuilder, PadMode, Padding, Tensor,
    TensorBuf, TensorMut, ThreadPool, WeightLayout, Weights,
};
use proptest::test_runner::{Config, RngSeed};
use sha2::{Digest, Sha256};

use crate::guarded::{Edge, Guarded};

/// Fills what a kernel must not write, and what it must overwrite.
pub(crate) const MARKER: f32 = -12345.5;

pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap()),
        max_local_rejects: u32::MAX,
        rng_seed: RngSeed::Fixed(0x150_1a7e),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Values with full mantissas and mixed magnitudes, so that any reordering of a sum shows.
pub(crate) fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut next = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let bits = (state >> 32) as u32;
        f32::from_bits(bits & 0x807f_ffff | (124 + (bits >> 23 & 3)) << 23)
    };
    (0..len).map(|_| next()).collect()
}

#[track_caller]
pub(crate) fn assert_same_bits(got: &[f32], expected: &[f32], what: &dyn std::fmt::Debug) {
    assert_eq!(got.len(), expected.len(), "{what:?}");
    let differs = |&i: &usize| canonical_bits(got[i]) != canonical_bits(expected[i]);
    if let Some(i) = (0..got.len()).find(differs) {
        panic!("element {i} is {:e}, but should be {:e}: {what:?}", got[i], expected[i]);
    }
}

/// The start of the SHA-256 of `values`.
pub(crate) fn digest(values: &[f32]) -> String {
    let bytes: Vec<_> =
        values.iter().flat_map(|&value| canonical_bits(value).to_le_bytes()).collect();
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Pixels `gap` elements apart, with markers between them and none after the last.
pub(crate) fn spread(values: &[f32], channels: usize, gap: usize) -> Vec<f32> {
    let mut spread = vec![MARKER; values.len() / channels * (channels + gap) - gap];
    for (target, pixel) in spread.chunks_mut(channels + gap).zip(values.chunks(channels)) {
        target[..channels].copy_from_slice(pixel);
    }
    spread
}

/// Claims this many threads, and runs their work in turn. Real threads are in `threads.rs`.
pub(crate) struct InTurn(pub(crate) usize);

impl ThreadPool for InTurn {
    fn threads(&self) -> usize {
        self.0
    }

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..workers).rev().for_each(work);
    }
}

/// A layer and how it is run. Printing it gives all that is needed to replay a failure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub(crate) input: [usize; 4],
    pub(crate) outputs: usize,
    pub(crate) groups: usize,
    pub(crate) kernel: [usize; 2],
    pub(crate) stride: [usize; 2],
    pub(crate) dilation: [usize; 2],
    pub(crate) padding: Padding,
    pub(crate) pad_mode: PadMode,
    pub(crate) pad_value: f32,
    /// The output padding of a transposed layer.
    pub(crate) transposed: Option<[usize; 2]>,
    pub(crate) layout: WeightLayout,
    pub(crate) activation: Activation,
    pub(crate) algorithm: Algorithm,
    pub(crate) size_hint: Option<[usize; 2]>,
    pub(crate) bias: bool,
    pub(crate) residual: bool,
    /// Unused elements between the pixels of the input, the residual and the output.
    pub(crate) gaps: [usize; 3],
    pub(crate) threads: usize,
    pub(crate) seed: u64,
}

/// The values of a case.
pub(crate) struct Data {
    pub(crate) input: Vec<f32>,
    pub(crate) weights: Vec<f32>,
    pub(crate) bias: Option<Vec<f32>>,
    pub(crate) residual: Option<Vec<f32>>,
}

impl Case {
    pub(crate) fn dense(input: [usize; 4], kernel: [usize; 2], outputs: usize) -> Self {
        Self {
            input,
            outputs,
            groups: 1,
            kernel,
            stride: [1, 1],
            dilation: [1, 1],
            padding: Padding::Valid,
            pad_mode: PadMode::Constant,
            pad_value: 0.0,
            transposed: None,
            layout: WeightLayout::Hwio,
            activation: Activation::None,
            algorithm: Algorithm::Direct,
            size_hint: None,
            bias: true,
            residual: false,
            gaps: [0; 3],
            threads: 1,
            seed: 1,
        }
    }

    pub(crate) fn depthwise(input: [usize; 4], kernel: [usize; 2]) -> Self {
        Self { groups: input[3], ..Self::dense(input, kernel, input[3]) }
    }

    pub(crate) fn same(self) -> Self {
        Self { padding: Padding::Same, ..self }
    }

    /// With a hint that keeps it from the planar route, however few its channels are.
    pub(crate) fn across_channels(self) -> Self {
        Self { size_hint: Some([1, 2]), ..self }
    }

    pub(crate) fn layer(&self) -> Conv2dBuilder {
        let layer = Conv2d::builder(self.kernel, self.input[3], self.outputs)
            .groups(self.groups)
            .stride(self.stride)
            .dilation(self.dilation)
            .padding(self.padding)
            .pad_mode(self.pad_mode)
            .pad_value(self.pad_value)
            .activation(self.activation)
            .algorithm(self.algorithm);
        let layer = self.size_hint.map_or(layer, |size| layer.size_hint(size));
        self.transposed.map_or(layer, |output_padding| layer.transposed(output_padding))
    }

    pub(crate) fn plan(&self, data: &Data, backend: Backend) -> Conv2d {
        self.layer()
            .backend(backend)
            .plan(Weights::new(&data.weights, self.layout), data.bias.as_deref())
            .unwrap()
    }

    /// An error if the window does not fit the input.
    pub(crate) fn output_shape(&self) -> isolane::Result<[usize; 4]> {
        let narrow = Self { input: [1, 1, 1, 1], outputs: 1, groups: 1, ..*self };
        let weights = vec![0.0; self.kernel[0] * self.kernel[1]];
        let [batch, height, width, _] = self.input;
        let shape = narrow
            .layer()
            .plan(Weights::hwio(&weights), None)?
            .output_shape([batch, height, width, 1])?;
        Ok([shape[0], shape[1], shape[2], self.outputs])
    }

    pub(crate) fn data(&self) -> Data {
        let weights = self.kernel[0] * self.kernel[1] * self.input[3] / self.groups * self.outputs;
        let outputs = || self.output_shape().unwrap().iter().product();
        Data {
            input: noise(self.input.iter().product(), self.seed),
            weights: noise(weights, self.seed + 1),
            bias: self.bias.then(|| noise(self.outputs, self.seed + 2)),
            residual: self.residual.then(|| noise(outputs(), self.seed + 3)),
        }
    }

    pub(crate) fn reference(&self, data: &Data) -> TensorBuf {
        let input = Tensor::nhwc(&data.input, self.input).unwrap();
        let residual = data
            .residual
            .as_ref()
            .map(|values| Tensor::nhwc(values, self.output_shape().unwrap()).unwrap());
        let weights = Weights::new(&data.weights, self.layout);
        reference::conv2d(&self.layer(), weights, data.bias.as_deref(), input, residual).unwrap()
    }

    /// Checks every back end against the reference, on seeded data.
    #[track_caller]
    pub(crate) fn check(&self) {
        self.check_with(&self.data());
    }

    /// The same for a test of a shortcut, which every back end must say in these words that it takes.
    #[track_caller]
    pub(crate) fn check_route(&self, words: &str) {
        let (data, channels) = (self.data(), self.input[3]);
        let input = spread(&data.input, channels, self.gaps[0]);
        let input = Tensor::nhwc_strided(&input, self.input, channels + self.gaps[0]).unwrap();
        for backend in crate::backends::tested() {
            let explanation = self.plan(&data, backend).explain(input).unwrap();
            assert!(
                explanation.contains(words),
                "{self:?} on {backend} lacks `{words}`:\n{explanation}"
            );
        }
        self.check_with(&data);
    }

    /// Checks every back end against the reference, and returns what they all gave.
    #[track_caller]
    pub(crate) fn check_with(&self, data: &Data) -> Vec<f32> {
        let expected = self.reference(data);
        crate::backends::tested().for_each(|backend| self.check_on(backend, data, &expected));
        expected.data().to_vec()
    }

    /// Runs with every buffer against an inaccessible page: at its end for odd seeds, else its
    /// start.
    #[track_caller]
    pub(crate) fn check_on(&self, backend: Backend, data: &Data, expected: &TensorBuf) {
        let edge = self.edge();
        let (weights, bias) = (
            Guarded::new(&data.weights, edge),
            data.bias.as_ref().map(|bias| Guarded::new(bias, edge)),
        );
        let conv = self
            .layer()
            .backend(backend)
            .plan(Weights::new(&weights, self.layout), bias.as_deref())
            .unwrap();
        self.check_plan(&conv, data, expected);
    }

    fn edge(&self) -> Edge {
        if self.seed % 2 == 1 { Edge::End } else { Edge::Start }
    }

    /// The same for a plan that has been made.
    #[track_caller]
    pub(crate) fn check_plan(&self, conv: &Conv2d, data: &Data, expected: &TensorBuf) {
        let edge = self.edge();
        let (shape, [input_gap, residual_gap, output_gap]) = (expected.shape(), self.gaps);
        let guard =
            |values: &[f32], channels, gap| Guarded::new(&spread(values, channels, gap), edge);
        let input = guard(&data.input, self.input[3], input_gap);
        let input = Tensor::nhwc_strided(&input, self.input, self.input[3] + input_gap).unwrap();
        let residual =
            data.residual.as_ref().map(|values| guard(values, self.outputs, residual_gap));
        let mut values = guard(&vec![MARKER; expected.data().len()], self.outputs, output_gap);
        let output =
            TensorMut::nhwc_strided(&mut values, shape, self.outputs + output_gap).unwrap();

        let pool = InTurn(self.threads);
        let context = &mut Context::new().threads(&pool);
        match &residual {
            None => conv.run_into(input, output, context).unwrap(),
            Some(residual) => {
                let residual =
                    Tensor::nhwc_strided(residual, shape, self.outputs + residual_gap).unwrap();
                conv.run_with_residual(input, residual, output, context).unwrap();
            }
        }
        assert_same_bits(
            &values,
            &spread(expected.data(), self.outputs, output_gap),
            &(conv.kernel_name(), self),
        );
    }
}
