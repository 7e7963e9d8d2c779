//! `isolane run` without a file: runs one of the two sample networks.

use std::collections::BTreeMap;
use std::io::Write;
use std::iter;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use isolane::{Backend, f16};
use serde_json::json;

use super::guesses::Guesses;
use super::{BUDGET, Options};
use crate::commands::Dtype;
use crate::engine::Threads;
use crate::files::checkpoint::Checkpoint;
use crate::files::clash::keep_apart;
use crate::files::picture::Picture;
use crate::files::{self, npy};
use crate::network::{Graph, Kind, Model, Network, Precision, digest, prepare};
use crate::timing::{fastest_of, gigaflops, milliseconds};

const QUANTIZATION: &str = "quantized per channel, with ranges calibrated on this input";

struct Report {
    backend: Backend,
    threads: usize,
    kinds: BTreeMap<Kind, Cost>,
    total: Cost,
    /// The same with its blocks fused, if it has any.
    fused: Option<Cost>,
    digest: String,
    best: Guesses,
}

#[derive(Clone, Copy, Default)]
struct Cost {
    layers: usize,
    time: Duration,
    flops: f64,
}

impl Options {
    pub(super) fn run_sample(&self, out: &mut dyn Write) -> Result<()> {
        keep_apart(
            &[
                ("--weights", self.weights.as_deref()),
                ("--image", self.image.as_deref()),
                ("--labels", self.labels.as_deref()),
                ("standard output", Some(Path::new("/dev/stdout"))),
            ],
            &[
                ("--save-input", self.save_input.as_deref()),
                ("--save-logits", self.save_logits.as_deref()),
            ],
        )?;
        match self.dtype {
            Dtype::F32 => self.run::<f32>(out),
            Dtype::F16 => self.run::<f16>(out),
            Dtype::Int8 => self.run::<u8>(out),
        }
    }

    fn run<T: Precision>(&self, out: &mut dyn Write) -> Result<()> {
        let backend = self.engine.backend()?;
        let threads = Threads::new(self.engine.threads_or_all())?;
        let graph = self.graph()?;
        let input = match &self.image {
            Some(path) => prepare(&Picture::read(path)?, [self.sample_size(); 2])?,
            None => graph.seeded_input()?,
        };
        let (graph, converted) = T::convert(graph, &input, backend)?;
        let mut network = Network::plan(&graph, backend)?;
        let (times, fused) = threads.install(|mut context| -> Result<_> {
            let times = network.layer_times(&converted, BUDGET, &mut context)?;
            let has_blocks = network.has_blocks();
            let fused =
                has_blocks.then(|| fastest_of(1, BUDGET, || network.run(&converted, &mut context)));
            Ok((times, fused.transpose()?))
        })?;
        let logits = &network.output()?;
        let best = Guesses::of_logits(logits, self.labels.as_deref())?;
        let staged = [
            self.save_input.as_ref().map(|path| npy::stage(path, &input.shape(), input.data())),
            self.save_logits.as_ref().map(|path| npy::stage(path, &[1, logits.len()], logits)),
        ];
        for file in staged.into_iter().flatten().collect::<Result<Vec<_>>>()? {
            file.commit()?;
        }

        let (mut kinds, mut total) = (BTreeMap::<Kind, Cost>::new(), Cost::default());
        for ((kind, flops), time) in graph.costs().zip(times) {
            kinds.entry(kind).or_default().add_layer(time, flops);
            total.add_layer(time, flops);
        }
        let fused = fused.map(|time| Cost { time, ..total });
        let digest = digest(logits);
        let report =
            Report { backend, threads: threads.count(), kinds, total, fused, digest, best };
        if self.json { self.print_json(&report, out) } else { self.print_table(&report, out) }
    }

    fn sample_size(&self) -> usize {
        self.size.map_or(Model::USUAL_SIZE, usize::from)
    }

    fn model(&self) -> Model {
        let implied = if self.weights.is_some() { Model::ResNet18 } else { Model::MobileNetV2 };
        self.model.unwrap_or(implied)
    }

    fn graph(&self) -> Result<Graph> {
        let (model, size) = (self.model(), self.sample_size());
        let Some(path) = &self.weights else { return model.seeded(size) };
        let name = model.name();
        ensure!(
            model == Model::ResNet18,
            "--model is {name}, but must be resnet-18 with --weights"
        );
        files::read(path, |bytes| Model::trained_resnet_18(size, &Checkpoint::parse(bytes)?))
    }

    fn print_json(&self, report: &Report, out: &mut dyn Write) -> Result<()> {
        let kinds = report.kinds.iter().map(|(kind, cost)| {
            json!({
                "kind": kind.name(),
                "layers": cost.layers,
                "milliseconds": milliseconds(cost.time),
                "gflops": gigaflops(cost.flops, cost.time),
            })
        });
        let report = json!({
            "model": self.model().name(),
            "dtype": self.dtype.name(),
            "quantization": (self.dtype == Dtype::Int8).then_some(QUANTIZATION),
            "size": self.sample_size(),
            "backend": report.backend.name(),
            "threads": report.threads,
            "milliseconds": milliseconds(report.fused.unwrap_or(report.total).time),
            "kinds": kinds.collect::<Vec<_>>(),
            "digest": report.digest,
            "top5": report.best.to_json(),
        });
        Ok(writeln!(out, "{report}")?)
    }

    fn print_table(&self, report: &Report, out: &mut dyn Write) -> Result<()> {
        let (model, dtype, size) = (self.model().name(), self.dtype.name(), self.sample_size());
        let weights = if self.weights.is_some() { "trained" } else { "seeded" };
        writeln!(out, "{model}, {dtype}, {size}x{size}, {weights} weights")?;
        if self.dtype == Dtype::Int8 {
            writeln!(out, "{QUANTIZATION}")?;
        }
        writeln!(out, "back end {}, {} thread(s)\n", report.backend, report.threads)?;

        writeln!(out, "kind        layers        ms  GFLOP/s")?;
        let rows = report.kinds.iter().map(|(kind, cost)| (kind.name(), cost));
        let totals = iter::once(("total", &report.total))
            .chain(report.fused.iter().map(|cost| ("fused", cost)));
        for (name, &Cost { layers, time, flops }) in rows.chain(totals) {
            let speed =
                if flops > 0.0 { format!("{:.1}", gigaflops(flops, time)) } else { "-".into() };
            writeln!(out, "{name:10}  {layers:6}  {:8.3}  {speed:>7}", milliseconds(time))?;
        }

        if self.weights.is_some() || self.image.is_some() || self.labels.is_some() {
            report.best.print(out)?;
        }
        Ok(writeln!(out, "\ndigest {}", report.digest)?)
    }
}

impl Cost {
    fn add_layer(&mut self, time: Duration, flops: f64) {
        *self = Self { layers: self.layers + 1, time: self.time + time, flops: self.flops + flops };
    }
}
