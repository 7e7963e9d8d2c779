//! The direct algorithm: one multiply-add for each tap and input channel.
//!
//! A run is *in place* if the kernels read the input and write the output where they lie. Any other
//! is *staged* through the workspace, a piece at a time.

mod carried;
mod depthwise;
mod driver;
mod int16_depthwise;
mod staged;

pub(crate) use depthwise::Depthwise;
use depthwise::Planes;
pub(crate) use driver::{Driver, Phase};
pub(crate) use int16_depthwise::Int16Depthwise;
use isolane_kernels::curve::Curve;
use isolane_kernels::{Cuts, ElementType, Epilogue};

use super::job::{Job, Setup};
use super::patch;
use super::pieces::PieceSize;
use crate::Result;
use crate::base::exec::{Scratch, Split};
use crate::base::explanation::Explanation;
use crate::base::memory::from_fn;
use crate::ops::conv::layer::Placement;
use crate::tensor::{OutputTile, Target, WindowedInput};

#[derive(Debug)]
pub(crate) struct Direct {
    /// One, unless the layer is transposed. The first has the most taps.
    pub(super) phases: Vec<Phase>,
    /// Why no run is in place, whatever its operands.
    always_staged: Option<&'static str>,
    piece: PieceSize,
    /// The biases as sums, if a transposed layer has outputs that no tap reaches.
    gap_biases: Option<Vec<f32>>,
}

impl Direct {
    /// `biases` are the layer's own, as sums.
    pub(crate) fn new(setup: &Setup, phases: Vec<Phase>, biases: &[f32]) -> Result<Self> {
        let of_epilogue = setup.epilogue.in_tiles(0..0, None).err();
        let gap_biases = || from_fn("the bias", biases.len(), |channel| biases[channel]);
        Ok(Self {
            always_staged: of_epilogue.or(phases[0].cannot_run_in_place(setup)),
            piece: PieceSize::new(setup, &phases[0].widening),
            phases,
            gap_biases: setup.layer.has_gaps().then(gap_biases).transpose()?,
        })
    }

    /// The driver that does most of the work.
    fn driver(&self) -> &Driver {
        &self.phases[0].driver
    }

    /// What the kernels read, if `job` runs in place, or else why it does not.
    #[inline(always)]
    fn in_place<'a>(&self, job: &'a Job<'_>) -> Result<WindowedInput<'a>, &'static str> {
        let Placement::Forward(geometry) = *job.placement else {
            return Err("the layer is transposed");
        };
        self.always_staged.map_or(Ok(()), Err)?;
        let input = job.windowed(geometry).filter(|_| !job.is_output_planar);
        let mut input = input.ok_or("the input or the output is NCHW")?;
        if job.residual.as_ref().is_some_and(|residual| residual.input.single().is_none()) {
            return Err("the residual is NCHW or has parts");
        }
        if let Driver::Gemm(gemm) = self.driver() {
            input = input.in_words().ok_or("its bytes have parts, or do not start on a word")?;
            if gemm.wants_a_copy_of(&input) {
                return Err("with so few channels, a kernel row is best read from a padded copy");
            }
        }
        if job.setup.output != ElementType::F32
            && self.driver().leftover_curve(job.setup, &input).is_some()
        {
            return Err(
                "the activation needs the sums in f32, and more registers than a tile has left",
            );
        }
        Ok(input)
    }

    /// Its driver, if that is a depthwise one that can read and write the layer's own types.
    #[inline]
    pub(super) fn depthwise_in_place(&self) -> Option<&Depthwise> {
        match self.driver() {
            Driver::Depthwise(depthwise) if self.always_staged.is_none() => Some(depthwise),
            _ => None,
        }
    }

    /// `job` as the kernels for NCHW see it, if they take it.
    #[inline]
    fn planes<'a>(&'a self, job: &'a Job<'_>) -> Option<Planes<'a>> {
        match self.driver() {
            Driver::Depthwise(depthwise) if job.is_output_planar => depthwise.planes(job),
            _ => None,
        }
    }

    pub(super) fn split(&self, output: [usize; 4]) -> Split {
        self.driver().split(output)
    }

    /// The scratch for `job`, if that runs in place.
    pub(super) fn scratch_bytes_in_place(&self, job: &Job<'_>) -> Option<usize> {
        (self.in_place(job).is_ok() || self.planes(job).is_some())
            .then(|| self.driver().scratch_bytes())
    }

    pub(super) fn scratch_bytes_staged(&self, setup: &Setup, is_input_planar: bool) -> usize {
        let summing = self.phases.iter().map(|Phase { driver, widening, .. }| {
            let is_copied = is_input_planar || driver.joins_taps();
            let patch = patch::scratch_bytes(setup, widening, self.piece.inputs, is_copied);
            let windows = patch::gathered_bytes(&setup.layer, widening, self.piece.outputs);
            patch.saturating_add(windows).saturating_add(driver.scratch_bytes())
        });
        let finishing = self.piece.finishing_bytes(setup.output, setup.layer.outputs);
        let totals =
            setup.epilogue.carried().map_or(0, |_| self.piece.cut_len(setup.layer.outputs));
        (finishing + Scratch::bytes::<i64>(totals)).saturating_add(summing.fold(0, usize::max))
    }

    pub(super) fn compute(&self, job: &Job<'_>, tile: OutputTile<'_>, scratch: Scratch<'_>) {
        let residual = job.residual_in_place(&tile);
        let (Ok(input), Ok(epilogue)) =
            (self.in_place(job), job.setup.epilogue.in_tiles(tile.channels.clone(), residual))
        else {
            return match self.planes(job) {
                Some(planes) => planes.compute(tile, scratch),
                None => self.compute_staged(job, tile, scratch),
            };
        };
        let OutputTile { pixels, channels, matrix: output, .. } = tile;
        let target = Target { pixels, channels, output, epilogue };
        match self.driver().leftover_curve(job.setup, &input) {
            Some(curve) => {
                let target = Target { epilogue: Epilogue { curve: None, ..epilogue }, ..target };
                self.compute_with_curve(job, (&input, curve), target, scratch)
            }
            None => self.driver().compute(&input, target, scratch),
        }
    }

    /// Applies a curve to a few rows of f32 at a time, just after the tiles have stored them.
    fn compute_with_curve(
        &self,
        job: &Job<'_>,
        (input, curve): (&WindowedInput<'_>, Curve),
        mut target: Target<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let (Setup { backend, layer, .. }, start) = (job.setup, target.pixels.start);
        let (shape @ [_, _, width, _], tuning) =
            (job.placement.output_shape(layer.outputs), backend.tuning().staging);
        let most = tuning.curve_bytes / size_of::<f32>() / target.channels.len();
        let granule = match self.driver() {
            // Blocks of whole rows share a table.
            Driver::Gemm(gemm) if gemm.joins_taps && width <= most => width,
            // Depthwise tiles have two rows.
            _ => 2 * self.split(shape).granules[0],
        };
        let cuts = Cuts::at_most(target.pixels.len(), granule, most.max(tuning.pixels_per_pass));
        for pixels in cuts.iter().map(|cut| start + cut.start..start + cut.end) {
            let channels = target.channels.clone();
            self.driver().compute(
                input,
                target.part(pixels.clone(), channels.clone()),
                scratch.reborrow(),
            );
            backend
                .kernels()
                .convert
                .apply_curve(curve, target.part(pixels, channels).output.cast());
        }
    }

    pub(super) fn kernel_name(&self, setup: &Setup) -> String {
        let is_staged = self.always_staged.is_some() || setup.layer.transposed;
        match self.driver() {
            Driver::Gemm(gemm) => gemm.kernel_name(),
            Driver::Depthwise(depthwise) if is_staged => depthwise.kernel_name(ElementType::F32),
            Driver::Depthwise(depthwise) => depthwise.kernel_name(setup.input),
            Driver::Int16Depthwise(depthwise) => depthwise.kernel_name(),
        }
    }

    pub(super) fn explain(&self, job: &Job<'_>, lines: &mut Explanation) {
        let (kind, in_place) = (self.driver().name(), self.in_place(job));
        match in_place {
            Ok(_) => lines.add("route", format_args!("{kind} in place")),
            Err(reason) => {
                let (pixels, phases) = (self.piece.outputs, self.phases.len());
                lines.add("route", format_args!("{kind} staged"));
                lines.add("not in place", reason);
                lines.add("staging", format_args!("pieces of {pixels} pixels, {phases} phase(s)"));
                if self.phases[0].widening.gathered_words(&job.setup.layer) > 0 {
                    lines.add("windows", "gathered, so that their short rows need no padding");
                }
            }
        }
        if job.setup.epilogue.carried().is_some() {
            lines.add("sums", "carried into 64 bits, since they can leave 32");
        }
        let input = in_place.as_ref().ok();
        match self.driver() {
            Driver::Gemm(gemm) => gemm.explain(input, lines),
            Driver::Depthwise(depthwise) => depthwise.explain(input, lines),
            Driver::Int16Depthwise(_) => {}
        }
    }
}
