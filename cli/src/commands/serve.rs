//! `isolane bench --serve`: the line protocol of `benches/peers/README.md`.

use std::collections::hash_map::{Entry, HashMap};
use std::io::{BufRead, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use isolane::{Backend, f16};

use super::Dtype;
use crate::engine::{Threads, thread_count};
use crate::network::{Graph, Model, Network, Precision};
use crate::suite::Layer;
use crate::timing::{fastest, microseconds};

/// In bytes. A layer takes about a hundred.
const LONGEST_REQUEST: usize = 1 << 16;

/// Answers each request with one line, until there are no more.
pub(super) fn serve(
    backend: Backend,
    mut requests: impl BufRead,
    out: &mut dyn Write,
) -> Result<()> {
    let mut server = Server { backend, threads: Threads::new(1)?, cases: HashMap::new() };
    while let Some(request) = next_line(&mut requests).context("standard input")? {
        let answer = server.answer(&request).with_context(|| format!("request `{request}`"))?;
        writeln!(out, "{answer}")?;
        out.flush()?;
    }
    Ok(())
}

fn next_line(requests: impl BufRead) -> Result<Option<String>> {
    let mut requests = Read::take(requests, LONGEST_REQUEST as u64);
    let line = requests.by_ref().lines().next().transpose()?;
    ensure!(requests.limit() > 0, "a request must have fewer than {LONGEST_REQUEST} bytes");
    Ok(line)
}

struct Server {
    backend: Backend,
    threads: Threads,
    /// Kept from round to round, as the peers keep theirs.
    cases: HashMap<String, Case>,
}

/// Finds the fastest run within a budget.
type Timer = dyn FnMut(&Threads, Duration) -> Result<Duration>;

struct Case {
    timer: Box<Timer>,
    status: &'static str,
    kernel: String,
}

impl Server {
    fn answer(&mut self, request: &str) -> Result<String> {
        let [kind, dtype, threads, budget, subject] = *request.splitn(5, ',').collect::<Vec<_>>()
        else {
            bail!("it must be KIND,DTYPE,THREADS,BUDGET_MS,SUBJECT");
        };
        let count = thread_count(threads).context("the thread count")?;
        let budget = Duration::from_millis(budget.parse().context("the budget")?);
        let checked = match Dtype::from_str(dtype, false) {
            Ok(Dtype::F32) => Case::checked::<f32>,
            Ok(Dtype::F16) => Case::checked::<f16>,
            Ok(Dtype::Int8) => Case::checked::<u8>,
            Err(_) => return Ok("skip".to_owned()),
        };
        if count != self.threads.count() {
            self.threads = Threads::new(count)?;
        }

        let case = match self.cases.entry(format!("{kind},{dtype},{count},{subject}")) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let Some(graph) = graph(kind, subject)? else { return Ok("skip".to_owned()) };
                entry.insert(checked(graph, self.backend, &self.threads)?)
            }
        };
        let time = (case.timer)(&self.threads, budget)?;
        Ok(format!("{:.3},{},{}", microseconds(time), case.status, case.kernel))
    }
}

/// `None` for a network that is not one of the samples.
fn graph(kind: &str, subject: &str) -> Result<Option<Graph>> {
    match kind {
        "layer" => Layer::from_row(subject)?.graph().map(Some),
        "net" => {
            let model = Model::ALL.into_iter().find(|model| model.peer_name() == subject);
            model.map(Model::as_peers_run_it).transpose()
        }
        _ => bail!("the kind is `{kind}`, but must be layer or net"),
    }
}

impl Case {
    fn checked<T: Precision>(graph: Graph, backend: Backend, threads: &Threads) -> Result<Self> {
        let (graph, input) = graph.seeded_as::<T>(backend)?;
        let mut network = Network::plan(&graph, backend)?;
        let right = network.gives(threads, &input, &graph.reference(input.view())?)?;
        let (status, kernel) = (if right { "ok" } else { "wrong" }, network.kernel_name());
        let timer = Box::new(move |threads: &Threads, budget| {
            threads.install(|mut context| fastest(budget, || network.run(&input, &mut context)))
        });
        Ok(Self { timer, status, kernel })
    }
}
