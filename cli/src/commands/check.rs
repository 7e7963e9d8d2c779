//! `isolane check`: tests the promise of equal bits on the user's own machine.

use std::io::Write;

use anyhow::{Result, ensure};
use isolane::{Activation, Backend, PadMode, Padding, Pool2d, Window};

use crate::engine::{EngineOptions, Threads};
use crate::network::{ConvSpec, Graph, Model, Network, digest};
use crate::seeded::Seeded;

const THREAD_COUNTS: [usize; 3] = [1, 2, 7];

/// What `isolane run --size 32` prints. A test holds these to the scalar reference.
const DIGEST_SIZE: usize = 32;
const DIGESTS: [(Model, &str); 2] = [
    (Model::MobileNetV2, "e559d3aa6f9564ea9d65d804ef5b53e93b4d68d7828a4f1fa08265176fbd21e9"),
    (Model::ResNet18, "8ac0ce4b2f6387771c2d7b65ccc563fa357ec0810bff73de1498378db0ad959e"),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    engine: EngineOptions,
}

struct Case {
    name: &'static str,
    graph: Graph,
    expected: String,
}

impl Options {
    pub(super) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let only = self.engine.backend.as_deref().map(Backend::by_name).transpose()?;
        let counts = self.engine.threads.map_or(THREAD_COUNTS.into(), |count| vec![count]);
        let pools = counts.into_iter().map(Threads::new).collect::<Result<Vec<_>>>()?;
        let cases = cases()?;
        let layers = cases.len() - DIGESTS.len();
        writeln!(
            out,
            "{layers} layers against the reference, 2 networks against recorded digests"
        )?;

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
fn wrong_cases(
    cases: &[Case],
    backend: Backend,
    pools: &[Threads],
) -> Result<Vec<Vec<&'static str>>> {
    let mut wrong = vec![Vec::new(); pools.len()];
    for Case { name, graph, expected } in cases {
        let (mut network, input) = (Network::plan(graph, backend)?, graph.seeded_input()?);
        for (threads, wrong) in pools.iter().zip(&mut wrong) {
            if digest(network.run_afresh(threads, input.view())?) != *expected {
                wrong.push(*name);
            }
        }
    }
    Ok(wrong)
}

fn cases() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (name, graph) in layers()? {
        cases.push(Case { name, expected: reference_digest(&graph)?, graph });
    }
    for (model, digest) in DIGESTS {
        let graph = model.seeded(DIGEST_SIZE)?;
        cases.push(Case { name: model.name(), graph, expected: digest.to_owned() });
    }
    Ok(cases)
}

fn reference_digest(graph: &Graph) -> Result<String> {
    Ok(digest(graph.reference(graph.seeded_input()?.view())?.data()))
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
        ("dense 3x3", dense(3, 1)),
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

    let window = Window::new([3, 3]).stride([2, 2]).padding(padding);
    for (name, pool) in [
        ("max pool", Pool2d::max(window)),
        ("average pool", Pool2d::average(window)),
        ("global average pool", Pool2d::global_average()),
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
        for (model, recorded) in DIGESTS {
            assert_eq!(reference_digest(&model.seeded(DIGEST_SIZE)?)?, recorded, "{model:?}");
        }
        Ok(())
    }

    #[test]
    fn a_differing_result_is_caught() -> Result<()> {
        let case = |name, expected: fn(&Graph) -> Result<String>| -> Result<Case> {
            let graph = Graph::of_layer([1, 4, 4, 2], ConvSpec::square(2, 3, 1))?;
            Ok(Case { name, expected: expected(&graph)?, graph })
        };
        let cases = [case("right", reference_digest)?, case("wrong", |_| Ok(digest(&[0.0; 32])))?];
        assert_eq!(wrong_cases(&cases, Backend::fastest(), &[Threads::new(1)?])?, [["wrong"]]);
        Ok(())
    }
}
