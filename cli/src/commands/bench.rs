//! `isolane bench`: times layers or networks.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use isolane::{Backend, f16};

use super::{Dtype, serve};
use crate::engine::{EngineOptions, Threads};
use crate::network::{Graph, Model, Network, Precision};
use crate::timing::{fastest, gigaflops, microseconds};
use crate::{files, suite};

const LAYER_BUDGET_MS: u64 = 50;
const NET_BUDGET_MS: u64 = 1000;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A table of layers [default: the built-in suite]
    #[arg(value_name = "LAYERS.csv")]
    layers: Option<PathBuf>,

    /// Time the two sample networks instead of layers
    #[arg(long, conflicts_with = "layers")]
    net: bool,

    /// Keep only cases whose name, net or class contains one of these
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    filter: Vec<String>,

    /// The type of weights and activations
    #[arg(long, value_enum, default_value_t)]
    dtype: Dtype,

    /// How long to repeat each case [default: 50, or 1000 with --net]
    #[arg(long, value_name = "MS")]
    budget_ms: Option<u64>,

    /// Print each plan's route, kernel and blocking, and why no faster route was open
    #[arg(long)]
    explain: bool,

    /// Answer the requests of benches/peers on standard input
    #[arg(long, conflicts_with_all = ["layers", "net", "filter", "budget_ms", "explain"])]
    serve: bool,

    #[command(flatten)]
    engine: EngineOptions,
}

struct Case<'a> {
    name: &'a str,
    net: &'a str,
    class: &'a str,
    graph: Box<dyn Fn() -> Result<Graph> + 'a>,
}

impl Options {
    pub(super) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let backend = self.engine.backend()?;
        if self.serve {
            return serve::serve(backend, io::stdin().lock(), out);
        }
        let layers = match &self.layers {
            Some(path) => files::read(path, suite::parse_file)?,
            None => suite::built_in(),
        };
        let cases = self.cases(&layers)?;
        let threads = Threads::new(self.engine.threads.unwrap_or(1))?;

        let (dtype, count) = (self.dtype.name(), threads.count());
        writeln!(
            out,
            "back end {backend}, {dtype}, {count} thread(s); the fastest call of each\n"
        )?;
        let width = |cell: fn(&Case<'_>) -> usize| cases.iter().map(cell).fold(5, usize::max);
        let (names, classes) = (width(|case| case.name.len()), width(|case| case.class.len()));
        writeln!(out, "{:names$}  {:classes$}  microseconds  GFLOP/s  kernel", "name", "class")?;
        let measure = match self.dtype {
            Dtype::F32 => Self::measure::<f32>,
            Dtype::F16 => Self::measure::<f16>,
            Dtype::Int8 => Self::measure::<u8>,
        };
        let mut speeds: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        for case @ Case { name, class, .. } in &cases {
            let (time, speed, kernel) =
                measure(self, case, backend, &threads).with_context(|| format!("`{name}`"))?;
            writeln!(out, "{name:names$}  {class:classes$}  {time:12.1}  {speed:7.1}  {kernel}")?;
            speeds.entry(class).or_default().push(speed);
        }

        if speeds.len() < cases.len() && !self.net {
            writeln!(out, "\n{:classes$}  layers  GFLOP/s (geometric mean)", "class")?;
            for (class, speeds) in speeds {
                let count = speeds.len();
                let mean =
                    (speeds.iter().map(|speed| speed.ln()).sum::<f64>() / count as f64).exp();
                writeln!(out, "{class:classes$}  {count:6}  {mean:7.1}")?;
            }
        }
        Ok(())
    }

    fn cases<'a>(&self, layers: &'a [suite::Layer]) -> Result<Vec<Case<'a>>> {
        let of_model = |model: Model| Case {
            name: model.name(),
            net: model.peer_name(),
            class: "net",
            graph: Box::new(move || model.as_peers_run_it()),
        };
        let of_layer = |layer: &'a suite::Layer| Case {
            name: &layer.name,
            net: &layer.net,
            class: &layer.class,
            graph: Box::new(|| layer.graph()),
        };
        let mut cases: Vec<_> = if self.net {
            Model::ALL.map(of_model).into()
        } else {
            layers.iter().map(of_layer).collect()
        };
        if !self.filter.is_empty() {
            let matches = |label: &str| self.filter.iter().any(|text| label.contains(text));
            cases.retain(|case| [case.name, case.net, case.class].into_iter().any(matches));
        }
        ensure!(
            !cases.is_empty(),
            "no name, net or class contains `{}`",
            self.filter.join("` or `")
        );
        Ok(cases)
    }

    /// Microseconds, GFLOP/s, and the kernel's name, with any explanation on further lines.
    fn measure<T: Precision>(
        &self,
        case: &Case<'_>,
        backend: Backend,
        threads: &Threads,
    ) -> Result<(f64, f64, String)> {
        let budget =
            self.budget_ms.unwrap_or(if self.net { NET_BUDGET_MS } else { LAYER_BUDGET_MS });
        let (graph, input) = (case.graph)()?.seeded_as::<T>(backend)?;
        let mut network = Network::plan(&graph, backend)?;
        let time = threads.install(|mut context| {
            fastest(Duration::from_millis(budget), || network.run(&input, &mut context))
        })?;
        let mut kernel = network.kernel_name();
        if self.explain {
            kernel = format!("{kernel}\n{}", network.explain(threads.count())?);
        }
        Ok((microseconds(time), gigaflops(graph.flops(), time), kernel))
    }
}
