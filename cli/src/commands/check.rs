//! `isolane check`: tests the promise of equal bits on the user's own machine.

mod compressed;
mod dynamic;
mod int16;
mod local;
mod operators;
mod streams;
mod volumes;

use std::io::Write;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use isolane::{Activation, Algorithm, Backend, PadMode, Padding, TensorBuf, f16};

use self::dynamic::DynamicLayer;
use super::Dtype;
use crate::engine::{EngineOptions, Threads};
use crate::network::{ConvSpec, Graph, Model, Network, PoolSpec, Precision, digest};
use crate::seeded::Seeded;

const THREAD_COUNTS: [usize; 3] = [1, 2, 7];

/// What `isolane run --size 32` prints. A test holds these to the scalar reference.
const DIGEST_SIZE: usize = 32;
const DIGESTS: [(Dtype, Model, &str); 6] = [
    (
        Dtype::F32,
        Model::MobileNetV2,
        "e559d3aa6f9564ea9d65d804ef5b53e93b4d68d7828a4f1fa08265176fbd21e9",
    ),
    (
        Dtype::F32,
        Model::ResNet18,
        "c0b97734b3f5941b78e659a557c7b1c65a2c9fe2304b29b480cd8d587854844e",
    ),
    (
        Dtype::F16,
        Model::MobileNetV2,
        "afa4644507d22395080cf32b182f7ebc8014017e0558f99b8c677de0fa6081b2",
    ),
    (
        Dtype::F16,
        Model::ResNet18,
        "08ae912fb3a2d35c2db20a62b83ffda44097a5e3e1cd13e78d6aa5e4abfbee24",
    ),
    (
        Dtype::Int8,
        Model::MobileNetV2,
        "49ae5f859907d942b832301fe33dad76bc47ae0f8496079fce17e0e62748a53c",
    ),
    (
        Dtype::Int8,
        Model::ResNet18,
        "bd4dae1449d54a17799c08a9625fbe60a7b06d787fbbeb9484be2766cbb03707",
    ),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The types to check [default: all]
    #[arg(long, value_enum, value_name = "TYPE,...", value_delimiter = ',')]
    dtype: Vec<Dtype>,

    #[command(flatten)]
    engine: EngineOptions,
}

struct Case {
    name: String,
    subject: Box<dyn Subject>,
    expected: String,
}

/// A graph or an operator of any type, with its inputs.
trait Subject {
    /// The digest of its result on each pool.
    fn digests(&self, backend: Backend, pools: &[Threads]) -> Result<Vec<String>>;

    fn reference_digest(&self) -> Result<String>;
}

impl<T: Precision> Subject for (Graph<T>, TensorBuf<T>) {
    fn digests(&self, backend: Backend, pools: &[Threads]) -> Result<Vec<String>> {
        let (mut network, input) = (Network::plan(&self.0, backend)?, &self.1);
        pools.iter().map(|threads| Ok(digest(&network.run_afresh(threads, input)?))).collect()
    }

    fn reference_digest(&self) -> Result<String> {
        Ok(digest(&self.0.reference(self.1.view())?))
    }
}

impl Options {
    pub(super) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let only = self.engine.backend.as_deref().map(Backend::by_name).transpose()?;
        let counts = self.engine.threads.map_or(THREAD_COUNTS.into(), |count| vec![count]);
        let pools = counts.into_iter().map(Threads::new).collect::<Result<Vec<_>>>()?;
        let (mut cases, mut summary) = (Vec::new(), Vec::new());
        for &dtype in Dtype::value_variants() {
            if self.dtype.is_empty() || self.dtype.contains(&dtype) {
                let more = cases_of(dtype, only.unwrap_or_else(Backend::fastest))?;
                let (name, networks) = (dtype.name(), Model::ALL.len());
                let volumes = volumes::subjects(dtype);
                let layers = more.len() - networks + volumes.len();
                let mut subjects = operators::subjects(dtype)?;
                subjects.extend(streams::subjects(dtype));
                if dtype == Dtype::F32 {
                    subjects.extend(compressed::subjects()?);
                    subjects.extend(local::subjects());
                }
                if dtype == Dtype::Int8 {
                    let dynamic = Box::new(DynamicLayer::seeded());
                    subjects.push(("dynamically quantized layer".into(), dynamic));
                    subjects.extend(int16::subjects());
                }
                let operators = subjects.len();
                cases.extend(more);
                for (operator, subject) in subjects.into_iter().chain(volumes) {
                    let expected = subject.reference_digest()?;
                    cases.push(Case { name: format!("{name} {operator}"), subject, expected });
                }
                summary.push(format!("{name}: {layers} layers and {operators} operators against the reference, {networks} networks against recorded digests"));
            }
        }
        writeln!(out, "{}", summary.join("\n"))?;

        let (mut passed, mut failed, mut skipped) = (0, 0, 0);
        // A failure must reach the exit status even if nobody reads the report.
        let mut reported = Ok(());
        let mut report = |name: &str, verdict: &str| {
            if reported.is_ok() {
                reported = writeln!(out, "{name:32}{verdict}");
            }
        };
        for backend in Backend::variants() {
            if only.is_some_and(|only| only.name() != backend.name()) {
                continue;
            }
            for (threads, wrong) in pools.iter().zip(wrong_cases(&cases, backend, &pools)?) {
                let name = format!("{backend:?}, {} thread(s)", threads.count());
                if wrong.is_empty() {
                    passed += 1;
                    report(&name, " ok");
                } else {
                    failed += 1;
                    report(&name, &format!(" FAILED: {}", wrong.join("; ")));
                }
            }
        }
        for name in Backend::unavailable().filter(|_| only.is_none()) {
            skipped += 1;
            report(name, " skipped: this CPU cannot run it");
        }
        ensure!(failed == 0, "{failed} of {} configurations gave wrong bits", passed + failed);
        reported?;
        Ok(writeln!(out, "{passed} passed, {skipped} skipped")?)
    }
}

/// For each pool, the names of the cases that differ.
fn wrong_cases<'a>(
    cases: &'a [Case],
    backend: Backend,
    pools: &[Threads],
) -> Result<Vec<Vec<&'a str>>> {
    let mut wrong = vec![Vec::new(); pools.len()];
    for Case { name, subject, expected } in cases {
        for (digest, wrong) in subject.digests(backend, pools)?.iter().zip(&mut wrong) {
            if digest != expected {
                wrong.push(name.as_str());
            }
        }
    }
    Ok(wrong)
}

/// `backend` calibrates int8.
fn cases_of(dtype: Dtype, backend: Backend) -> Result<Vec<Case>> {
    let named = |name| format!("{} {name}", dtype.name());
    let mut cases = Vec::new();
    for (name, graph) in layers()? {
        let subject = subject(graph, dtype, backend)?;
        cases.push(Case { name: named(name), expected: subject.reference_digest()?, subject });
    }
    for (_, model, digest) in DIGESTS.into_iter().filter(|entry| entry.0 == dtype) {
        let subject = subject(model.seeded(DIGEST_SIZE)?, dtype, backend)?;
        cases.push(Case { name: named(model.name()), subject, expected: digest.to_owned() });
    }
    Ok(cases)
}

fn subject(graph: Graph, dtype: Dtype, backend: Backend) -> Result<Box<dyn Subject>> {
    Ok(match dtype {
        Dtype::F32 => Box::new(graph.seeded_as::<f32>(backend)?),
        Dtype::F16 => Box::new(graph.seeded_as::<f16>(backend)?),
        Dtype::Int8 => Box::new(graph.seeded_as::<u8>(backend)?),
    })
}

/// Each path through the library, at sizes that leave tails in every direction.
fn layers() -> Result<Vec<(&'static str, Graph)>> {
    const CHANNELS: usize = 42;
    const INPUT: [usize; 4] = [2, 19, 23, CHANNELS];
    let dense = |kernel, stride| ConvSpec::square(21, kernel, stride);
    let depthwise =
        |kernel, stride| ConvSpec { groups: CHANNELS, outputs: CHANNELS, ..dense(kernel, stride) };
    let (dilation, padding) = ([2, 3], Padding::Same);

    let mut layers = Vec::new();
    for (name, spec) in [
        ("depthwise 3x3", ConvSpec { activation: Activation::Relu6, ..depthwise(3, 1) }),
        ("depthwise 3x3, stride 2", depthwise(3, 2)),
        ("depthwise 5x5", depthwise(5, 1)),
        ("depthwise 5x5, stride 2", depthwise(5, 2)),
        ("depthwise 7x7", depthwise(7, 1)),
        ("depthwise 1x9", ConvSpec { kernel: [1, 9], padding, ..depthwise(1, 1) }),
        ("depthwise, dilated", ConvSpec { dilation, padding, ..depthwise(3, 1) }),
        ("depthwise, multiplied", ConvSpec { outputs: 3 * CHANNELS, ..depthwise(3, 1) }),
        ("depthwise, edge", ConvSpec { pad_mode: PadMode::Edge, ..depthwise(5, 1) }),
        ("pointwise", ConvSpec { outputs: 75, activation: Activation::Relu, ..dense(1, 1) }),
        ("pointwise, stride 2", dense(1, 2)),
        ("dense 3x3", ConvSpec { algorithm: Algorithm::Direct, ..dense(3, 1) }),
        ("Winograd 2x2", ConvSpec { algorithm: Algorithm::Winograd2x2, ..dense(3, 1) }),
        ("Winograd 4x4", ConvSpec { algorithm: Algorithm::Winograd4x4, ..dense(3, 1) }),
        ("Winograd 5x5, stride 2", ConvSpec { algorithm: Algorithm::Winograd4x4, ..dense(5, 2) }),
        ("one output", ConvSpec { outputs: 1, ..dense(5, 1) }),
        ("dense, SiLU", ConvSpec { activation: Activation::Silu, ..dense(2, 1) }),
        ("dense, dilated", ConvSpec { dilation, padding, ..dense(3, 2) }),
        ("dense, reflect", ConvSpec { pad_mode: PadMode::Reflect, ..dense(3, 2) }),
        ("dense, cropped", ConvSpec { padding: Padding::Explicit([-2, 1, 0, -3]), ..dense(2, 2) }),
        ("grouped", ConvSpec { groups: 3, ..dense(3, 1) }),
    ] {
        layers.push((name, Graph::of_layer(INPUT, spec)?));
    }
    layers.push(("first layer", Graph::of_layer([1, 37, 41, 3], dense(7, 2))?));
    layers
        .push(("fully connected", Graph::of_layer([1, 1, 1, 1500], ConvSpec::square(333, 1, 1))?));

    for (name, spec) in [
        ("depthwise with a residual", depthwise(3, 1)),
        ("pointwise with a residual", ConvSpec::square(CHANNELS, 1, 1)),
    ] {
        let mut graph = Graph::new(INPUT);
        let spec = ConvSpec { residual: Some(graph.input()), ..spec };
        graph.conv(graph.input(), spec, |shape| Seeded::new(0).parameters(&spec, shape))?;
        layers.push((name, graph));
    }

    for (name, pool) in [
        ("max pool", PoolSpec::Max(padding)),
        ("average pool", PoolSpec::Average(padding)),
        ("global average pool", PoolSpec::GlobalAverage),
    ] {
        let mut graph = Graph::new(INPUT);
        graph.pool(graph.input(), pool)?;
        layers.push((name, graph));
    }
    Ok(layers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recorded_digests_are_the_references() -> Result<()> {
        for (dtype, model, recorded) in DIGESTS {
            let subject = subject(model.seeded(DIGEST_SIZE)?, dtype, Backend::fastest())?;
            assert_eq!(subject.reference_digest()?, recorded, "{dtype:?}, {model:?}");
        }
        Ok(())
    }

    #[test]
    fn a_differing_result_is_caught() -> Result<()> {
        let case = |name: &str, dtype| -> Result<Case> {
            let layer = || Graph::of_layer([1, 4, 4, 2], ConvSpec::square(2, 3, 1));
            let of_type = |dtype| subject(layer()?, dtype, Backend::fastest());
            let expected = of_type(Dtype::F32)?.reference_digest()?;
            Ok(Case { name: name.to_owned(), subject: of_type(dtype)?, expected })
        };
        let cases = [case("right", Dtype::F32)?, case("wrong", Dtype::Int8)?];
        assert_eq!(wrong_cases(&cases, Backend::fastest(), &[Threads::new(1)?])?, [["wrong"]]);
        Ok(())
    }
}
