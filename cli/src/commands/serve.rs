//! `isolane bench --serve`: the line protocol of `benches/peers/README.md`.

use std::collections::hash_map::{Entry, HashMap};
use std::io::{BufRead, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use isolane::{Backend, TensorBuf};

use super::Dtype;
use crate::engine::{Threads, thread_count};
use crate::network::{Graph, Model, Network};
use crate::suite::Layer;
use crate::timing::{fastest, microseconds};

/// Answers each request with one line, until there are no more.
pub(super) fn serve(backend: Backend, requests: impl BufRead, out: &mut dyn Write) -> Result<()> {
    let mut server = Server { backend, threads: Threads::new(1)?, cases: HashMap::new() };
    for request in requests.lines() {
        let request = request.context("standard input")?;
        let answer = server.answer(&request).with_context(|| format!("request `{request}`"))?;
        writeln!(out, "{answer}")?;
        out.flush()?;
    }
    Ok(())
}

struct Server {
    backend: Backend,
    threads: Threads,
    /// Kept from round to round, as the peers keep theirs.
    cases: HashMap<String, Case>,
}

struct Case {
    network: Network,
    input: TensorBuf,
    status: &'static str,
}

impl Server {
    fn answer(&mut self, request: &str) -> Result<String> {
        let [kind, dtype, threads, budget, subject] = *request.splitn(5, ',').collect::<Vec<_>>()
        else {
            bail!("it must be KIND,DTYPE,THREADS,BUDGET_MS,SUBJECT");
        };
        let count = thread_count(threads).context("the thread count")?;
        let budget = Duration::from_millis(budget.parse().context("the budget")?);
        if Dtype::from_str(dtype, false).is_err() {
            return Ok("skip".to_owned());
        }
        if count != self.threads.count() {
            self.threads = Threads::new(count)?;
        }

        let case = match self.cases.entry(format!("{kind},{dtype},{count},{subject}")) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let Some(graph) = graph(kind, subject)? else { return Ok("skip".to_owned()) };
                entry.insert(Case::checked(&graph, self.backend, &self.threads)?)
            }
        };
        let input = case.input.view();
        let time =
            case.network.on(&self.threads, |runner| fastest(budget, || runner.run(input)))?;
        Ok(format!("{:.3},{},{}", microseconds(time), case.status, case.network.kernel_name()))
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
    fn checked(graph: &Graph, backend: Backend, threads: &Threads) -> Result<Self> {
        let (mut network, input) = (Network::plan(graph, backend)?, graph.seeded_input()?);
        let expected = graph.reference(input.view())?;
        let right = network.gives(threads, input.view(), expected.data())?;
        Ok(Self { network, input, status: if right { "ok" } else { "wrong" } })
    }
}
