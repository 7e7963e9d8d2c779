//! Which outputs the samples so far decide, and which of those samples are still needed.

use crate::base::error::product;
use crate::base::limits;
use crate::ops::conv::layer::{Conv2dBuilder, Placement};
use crate::tensor::geometry::{Axis, Geometry};
use crate::{Error, PadMode, Padding, Result};

/// What follows from a layer for any signal.
#[derive(Clone, Debug)]
pub(super) struct Schedule {
    /// The layer, with one channel.
    layer: Conv2dBuilder,
    /// It on a signal of `ample` samples.
    placement: Placement,
    /// The layer takes any signal that is at least this long.
    ample: usize,
    stride: isize,
    extent: isize,
    /// The first [`Progress::next`].
    start: isize,
    /// How far a signal's last window may reach past its last sample. If the layer is transposed,
    /// the outputs past that sample's stride. Where it is negative, outputs are held back.
    beyond: isize,
    /// The samples that the padding before a signal is made from, and that after it. At least one.
    head: usize,
    tail: usize,
}

/// How far a signal has come. Positions count from the oldest kept sample, so they never overflow.
#[derive(Clone, Copy, Debug)]
pub(super) struct Progress {
    /// All samples so far, or `usize::MAX` if there were more.
    received: usize,
    /// The latest of them, which are kept.
    pub(super) kept: usize,
    /// Where the next window starts. If the layer is transposed, which output comes next, counted
    /// before any are cropped.
    next: isize,
}

impl Progress {
    /// With so many more samples.
    pub(super) fn after(self, samples: usize) -> Self {
        let (received, kept) = (self.received.saturating_add(samples), self.kept + samples);
        Self { received, kept, ..self }
    }
}

impl Schedule {
    /// For a valid layer.
    pub(super) fn new(layer: &Conv2dBuilder) -> Result<Self> {
        check_one_dimensional(layer)?;
        let (window, output_padding) = (layer.window, layer.output_padding[1]);
        let (stride, extent) = (window.stride[1], window.extent(1));
        // `Same` pads a signal of one sample the most, and one of a whole stride the least.
        let [before, after] = window.pads_of(1, 1);
        if !layer.transposed && window.pads_of(1, stride)[0] != before {
            let needed =
                "given as amounts in a stream, since at this stride it depends on the length";
            return Err(Error::unsupported("the padding", "Same", needed));
        }
        let pads = [before, after].map(isize::unsigned_abs);
        for size in [
            ("the stride of a stream", stride),
            ("the dilated kernel of a stream", extent),
            ("the padding of a stream", pads[0].max(pads[1]).max(output_padding)),
        ] {
            limits::STREAMED.check(size)?;
        }

        let layer = Conv2dBuilder { inputs: 1, outputs: 1, groups: 1, ..*layer };
        let ample = extent + pads[0] + pads[1] + 1;
        let placement = Placement::new(&layer, [1, 1, ample, 1])?;
        let [start, beyond] = match placement {
            Placement::Forward(_) => [-before, after],
            Placement::Transposed { axes: [_, x], .. } => {
                let start = x.before as isize;
                [start, start + x.output.cast_signed() - (ample * stride).cast_signed()]
            }
        };
        let [head, tail] = [before, after].map(|pad| match layer.pad_mode {
            PadMode::Reflect => pad.max(0).unsigned_abs() + 1,
            PadMode::Constant | PadMode::Edge => 1,
        });
        let [stride, extent] = [stride, extent].map(usize::cast_signed);
        Ok(Self { layer, placement, ample, stride, extent, start, beyond, head, tail })
    }

    /// Before the first sample.
    pub(super) fn start(&self) -> Progress {
        Progress { received: 0, kept: 0, next: self.start }
    }

    /// The most samples that are kept between two pushes.
    pub(super) fn most_kept(&self) -> usize {
        let reach = self.extent - 1 - self.beyond.min(0);
        let samples = if self.layer.transposed { reach / self.stride } else { reach };
        samples.unsigned_abs().max(self.head).max(self.tail)
    }

    /// Checks that the positions in a chunk of this length fit in `isize`, with room to spare.
    #[inline]
    pub(super) fn check_chunk(&self, samples: usize) -> Result<()> {
        let spread = if self.layer.transposed { self.stride.unsigned_abs() } else { 1 };
        product("the chunk's extent", &[samples, spread, 2]).map(drop)
    }

    /// The outputs that are due, however the signal goes on.
    pub(super) fn decided(&self, progress: Progress) -> usize {
        if progress.received < self.head { 0 } else { self.outputs(progress, self.beyond.min(0)) }
    }

    /// The outputs that are due if the signal ends here. It must be empty, or suit the layer.
    pub(super) fn remaining(&self, progress: Progress) -> Result<usize> {
        if progress.received == 0 {
            return Ok(0);
        }
        Placement::new(&self.layer, [1, 1, progress.received.min(self.ample), 1])?;
        Ok(self.outputs(progress, self.beyond))
    }

    fn outputs(&self, Progress { kept, next, .. }: Progress, beyond: isize) -> usize {
        let count = match self.layer.transposed {
            true => kept.cast_signed() * self.stride + beyond - next,
            false => (kept.cast_signed() + beyond - self.extent - next).div_euclid(self.stride) + 1,
        };
        count.max(0).unsigned_abs()
    }

    /// The oldest sample that the next output can read, which is negative if that is padding.
    fn oldest_read(&self, next: isize) -> isize {
        match self.layer.transposed {
            true => (next - self.extent).div_euclid(self.stride) + 1,
            false => next,
        }
    }

    /// Once so many outputs have been given, and all samples forgotten that can be.
    pub(super) fn advance(&self, progress: Progress, outputs: usize) -> Progress {
        let [per_output, per_sample] =
            if self.layer.transposed { [1, self.stride] } else { [self.stride, 1] };
        let next = progress.next + outputs.cast_signed() * per_output;
        let spare = progress.kept.saturating_sub(self.tail).cast_signed();
        let forgotten = self.oldest_read(next).clamp(0, spare);
        let kept = progress.kept - forgotten.unsigned_abs();
        Progress { kept, next: next - forgotten * per_sample, ..progress }
    }

    /// The next `outputs` of each signal, on its kept samples.
    #[inline]
    pub(super) fn place(&self, progress: Progress, batch: usize, outputs: usize) -> Placement {
        let Progress { kept, next, .. } = progress;
        match self.placement {
            Placement::Forward(Geometry { y, x, .. }) => {
                let x = Axis { input: kept, output: outputs, origin: next, ..x };
                Placement::Forward(Geometry { batch, y, x })
            }
            Placement::Transposed { axes: [y, mut x], .. } => {
                (x.input, x.output, x.before) = (kept, outputs, next as i128);
                Placement::Transposed { batch, axes: [y, x] }
            }
        }
    }
}

fn check_one_dimensional(layer: &Conv2dBuilder) -> Result<()> {
    let window = layer.window;
    let pads_rows =
        matches!(window.padding, Padding::Explicit([top, _, bottom, _]) if [top, bottom] != [0, 0]);
    let (name, got) = if window.kernel[0] != 1 {
        ("the kernel height", window.kernel[0].to_string())
    } else if window.stride[0] != 1 {
        ("the vertical stride", window.stride[0].to_string())
    } else if pads_rows || layer.output_padding[0] != 0 {
        ("the vertical padding", "given".to_owned())
    } else {
        return Ok(());
    };
    Err(Error::unsupported(name, got, "that of a one-dimensional layer in a stream"))
}
