//! `isolane info`: what this CPU can run.

use std::env::consts::ARCH;
use std::io::Write;

use anyhow::Result;
use isolane::Backend;
use serde_json::json;

use crate::engine::EngineOptions;

/// Measured as `docs/performance.md` tells.
const SOFTWARE_FMA: &str = "This back end computes fused multiply-adds in software. \
    The bits are the same,\nbut a network takes tens of times as long as on a CPU that has the instruction.";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineOptions,
}

impl Options {
    pub(super) fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let selected = self.engine.backend()?;
        let (version, threads) = (env!("CARGO_PKG_VERSION"), self.engine.threads_or_all());
        let features: Vec<_> = Backend::cpu_features().collect();
        let backends: Vec<_> = Backend::available().map(Backend::name).collect();
        let unavailable: Vec<_> = Backend::unavailable().collect();
        let uses: Vec<_> = selected.features().collect();
        let kernels = selected.kernel_names();

        if self.json {
            let report = json!({
                "version": version,
                "architecture": ARCH,
                "features": features,
                "threads": threads,
                "backends": backends,
                "unavailable": unavailable,
                "selected": selected.name(),
                "selected_features": uses,
                "software_fma": selected.has_software_fma(),
                "kernels": kernels,
            });
            return Ok(writeln!(out, "{report}")?);
        }

        let list = |names: &[&str]| if names.is_empty() { "none".into() } else { names.join(", ") };
        writeln!(out, "isolane {version} on {ARCH}")?;
        writeln!(out, "CPU features  {}", list(&features))?;
        writeln!(out, "threads       {threads}")?;
        writeln!(out, "back ends     {}", list(&backends))?;
        writeln!(out, "unavailable   {}", list(&unavailable))?;
        writeln!(out, "selected      {selected} (features used: {})", list(&uses))?;
        writeln!(out, "kernels       {}", kernels.join("\n              "))?;
        if selected.has_software_fma() {
            writeln!(out, "\n{SOFTWARE_FMA}")?;
        }
        Ok(())
    }
}
