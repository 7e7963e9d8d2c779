//! The ways to run a layer. Planning chooses one, and a run only follows it.

mod chunk;
mod direct;
mod job;
mod patch;
mod pieces;
mod planar;
mod winograd;

use std::collections::HashSet;

pub(super) use chunk::Chunk;
pub(super) use direct::{Depthwise, Direct, Driver, Int16Depthwise, Phase};
pub(super) use job::{Job, Operands, Setup};
pub(super) use patch::{Bundling, Widening};
pub(super) use planar::Planar;
pub(super) use winograd::Winograd;

use crate::Backend;
use crate::base::exec::{Scratch, Split};
use crate::base::explanation::Explanation;
use crate::gemm;
use crate::tensor::OutputTile;
use crate::weights::{PackedWeights, WeightFormat};

/// Packed weights, and the loops that go with them.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a plan has one, and shares it")]
pub(super) enum Route {
    Direct(Direct),
    Planar(Planar),
    Winograd(Winograd),
}

impl Route {
    /// How to divide an output of this `[batch, height, width, channels]`.
    pub(super) fn split(&self, output: [usize; 4]) -> Split {
        match self {
            Self::Direct(direct) => direct.split(output),
            Self::Planar(planar) => planar.split(output),
            Self::Winograd(winograd) => winograd.split(output),
        }
    }

    /// Sets the blocking for the inputs of a 3-D layer that is not transposed.
    pub(super) fn expect_stacks(&mut self) {
        match self {
            Self::Direct(direct) => {
                if let Driver::Depthwise(depthwise) = &mut direct.phases[0].driver {
                    depthwise.expect_stacks();
                }
            }
            Self::Planar(_) => {}
            Self::Winograd(winograd) => winograd.expect_stacks(),
        }
    }

    /// The bytes that each worker needs for `job`, or for any job.
    pub(super) fn scratch_bytes(&self, setup: &Setup, job: Option<&Job<'_>>) -> usize {
        let is_input_planar = job.is_none_or(|job| job.input.input.is_planar());
        match self {
            Self::Direct(direct) => {
                let in_place = job.and_then(|job| direct.scratch_bytes_in_place(job));
                in_place.unwrap_or_else(|| direct.scratch_bytes_staged(setup, is_input_planar))
            }
            Self::Planar(planar) => planar.scratch_bytes(setup),
            Self::Winograd(winograd) => winograd.scratch_bytes(setup, is_input_planar),
        }
    }

    pub(super) fn compute(&self, job: &Job<'_>, tile: OutputTile<'_>, scratch: Scratch<'_>) {
        match self {
            Self::Direct(direct) => direct.compute(job, tile, scratch),
            Self::Planar(planar) => planar.compute(job, tile, scratch),
            Self::Winograd(winograd) => winograd.compute(job, tile, scratch),
        }
    }

    /// The weights of each phase, unless it decodes them as it runs.
    pub(super) fn weights(&self) -> impl Iterator<Item = &PackedWeights> {
        let (phases, plain, transformed) = match self {
            Self::Direct(direct) => (&direct.phases[..], &[][..], None),
            Self::Planar(planar) => (&[][..], &planar.phases[..], None),
            Self::Winograd(winograd) => (&[][..], &[][..], Some(&winograd.weights)),
        };
        let plain = plain.iter().map(|(_, weights)| weights);
        phases.iter().filter_map(|phase| phase.driver.weights()).chain(plain).chain(transformed)
    }

    pub(super) fn kernel_name(&self, setup: &Setup) -> String {
        match self {
            Self::Direct(direct) => direct.kernel_name(setup),
            Self::Planar(_) => Planar::kernel_name(setup.backend),
            Self::Winograd(winograd) => winograd.kernel_name(),
        }
    }

    pub(super) fn explain(&self, job: &Job<'_>, lines: &mut Explanation) {
        match self {
            Self::Direct(direct) => direct.explain(job, lines),
            Self::Planar(planar) => planar.explain(lines),
            Self::Winograd(winograd) => winograd.explain(lines),
        }
    }
}

impl Backend {
    /// The names of its convolution kernels, for people to read. They may change in any release.
    pub fn kernel_names(self) -> Vec<String> {
        let tables = self.kernels();
        let floats =
            [(&tables.gemm, (WeightFormat::F32, 1)), (&tables.f16_gemm, (WeightFormat::F16, 1))];
        let integers = tables
            .int8_gemms
            .iter()
            .map(|each| (&each.gemm, (WeightFormat::of(each.operands), each.operands.per_step())));
        let gemms = floats.into_iter().chain(integers).flat_map(|(kernels, format)| {
            kernels
                .widths()
                .flat_map(|each| each.main_tiles().map(move |tile| (each, tile)))
                .map(move |(each, tile)| gemm::kernel_name((self, each), format, None, tile))
        });
        let all = gemms.chain(Depthwise::all_kernel_names(self)).chain([Planar::kernel_name(self)]);
        // Kernels that differ only in the sign of their input share a name.
        let mut seen = HashSet::new();
        all.filter(|name| seen.insert(name.clone())).collect()
    }
}
