//! A layer with its packed weights, and the size of its strips.

use isolane_kernels::local::Across;
use isolane_kernels::tuning::Local;

use super::Layer;
use super::packing::{Banks, Biases, Packing};
use super::patch::Patch;
use crate::base::error::{Error, product};
use crate::base::exec::{Scratch, Split};
use crate::ops::epilogue::Epilogue;
use crate::{Backend, Result};

#[derive(Debug)]
pub(crate) struct Plan {
    pub(super) layer: Layer,
    pub(super) backend: Backend,
    pub(super) packing: Packing,
    pub(super) weights: Banks,
    pub(super) biases: Biases,
    pub(super) epilogue: Epilogue,
    pub(super) patch: Patch,
    pub(super) row_offsets: Vec<usize>,
    /// The most images that share a pass over the weights.
    pub(super) images: usize,
}

impl Layer {
    /// Checks that every size of a plan can be addressed, and that `bias` fits.
    pub(super) fn check(&self, bias: Option<&[f32]>) -> Result<()> {
        let [y, x] = self.axes;
        let of_filter =
            [y.windows.taps, x.windows.taps, self.inputs, self.outputs, size_of::<f32>()];
        let filter = product("the size of a pixel's filter", &of_filter)?;
        product("the size of the weights", &[y.pixels, x.windows.output, x.cell, filter])?;
        let fits = |len| len == self.outputs || len == y.pixels * x.pixels * self.outputs;
        match bias.map(<[f32]>::len) {
            Some(len) if !fits(len) => {
                Err(Error::Length { name: "the bias", got: len, needed: self.outputs })
            }
            _ => Ok(()),
        }
    }
}

impl Plan {
    /// A plan whose weights are 0 until they are [set](Self::set).
    pub(crate) fn new(layer: Layer, bias: Option<&[f32]>) -> Result<Self> {
        layer.check(bias)?;
        let (epilogue, backend) =
            (Epilogue::float(layer.activation)?, Backend::or_selected(layer.backend)?);
        let mut packing = Packing::new(&layer, &backend.kernels().local);
        let weights = Banks::zeros(&packing)?;

        let Local { strips_per_budget, images_per_pass, .. } = backend.tuning().local;
        let budget = backend.caches().l2_budget() / strips_per_budget / size_of::<f32>();
        let words = |cells| Patch::new(&layer, cells).len() + cells * layer.sums_per_cell();
        while let Some(narrower) = packing.narrower().filter(|_| words(packing.strip) > budget) {
            packing = narrower;
        }
        let patch = Patch::new(&layer, packing.strip);
        Ok(Self {
            layer,
            backend,
            packing,
            weights,
            biases: Biases::new(&layer, &packing, bias)?,
            epilogue,
            patch,
            row_offsets: patch.row_offsets(&layer)?,
            images: (images_per_pass * budget / words(packing.strip)).clamp(1, images_per_pass),
        })
    }

    /// Sets the weights from one input channel under one tap of a pixel to all its output channels.
    #[inline]
    pub(crate) fn set(
        &mut self,
        [y, x]: [usize; 2],
        tap: [usize; 2],
        input: usize,
        values: &[f32],
    ) {
        let ((cell, member), step) = (self.layer.axes[1].locate(x), self.layer.step(tap, input));
        self.weights.store(&self.packing, [y, cell, member * self.layer.outputs], step, values);
    }

    /// How the pixels and channels of an image are divided.
    pub(super) fn split(&self, batch: usize) -> Split {
        let ([y, x], [cells, sums]) = (self.layer.axes, self.packing.granules());
        let work_per_weight = self.backend.tuning().local.work_per_weight.saturating_add(batch);
        let are_channels_apart = self.packing.across == Across::Channels && x.cell == 1;
        Split {
            granules: [
                if y.pixels >= 4 { x.pixels } else { x.pixels.min(cells * x.cell) },
                if are_channels_apart { sums } else { self.layer.outputs },
            ],
            channels_first: false,
            work_per_output: self.layer.depth().saturating_mul(work_per_weight),
            costs: &self.backend.tuning().threads,
        }
    }

    /// The words between the patches of two images.
    pub(super) fn patch_pitch(&self) -> usize {
        self.patch.len() + self.backend.kernels().local.slack()
    }

    /// The words for the patches, for the sums of a row in each image, and for one of those by pixels.
    pub(super) fn buffer_lens(&self) -> [usize; 3] {
        let row = self.packing.strip * self.layer.sums_per_cell();
        [self.images * self.patch_pitch(), self.images * row, row]
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let buffers @ [.., row] = self.buffer_lens().map(Scratch::bytes::<f32>);
        // Finishing takes a row of the residual and of the result in NHWC.
        let passing = self.patch.scratch_bytes().max(2 * row);
        Scratch::bytes::<usize>(self.layer.depth()) + buffers.iter().sum::<usize>() + passing
    }
}
