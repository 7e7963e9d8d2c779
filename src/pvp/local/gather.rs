//! Turns the patches that scatter from each pre neuron into the filters that gather for each post
//! neuron.

use super::LocalLayer;
use crate::ops::local::{CellAxis, Layer, Plan};
use crate::pvp::Result;
use crate::pvp::error::require;
use crate::pvp::part::Span;
use crate::pvp::shape::Shape;
use crate::tensor::geometry::Axis;
use crate::{Error, LocalConv2d, PadMode};

/// A plan that is given its weights a patch at a time, in any order.
pub(super) struct Gatherer<'a> {
    /// Across and then down, as are the axes.
    spans: &'a [Span; 2],
    axes: [CellAxis; 2],
    shape: Shape,
    plan: Plan,
}

impl<'a> Gatherer<'a> {
    pub(super) fn new(layer: &'a LocalLayer<'_>) -> Result<Self> {
        let LocalLayer { part, ref spans, bias, activation, backend, has_margin } = *layer;
        let needed = "given `with_margin`, since the layer is divided among ranks";
        require(has_margin || part.grid.cells() == 1, "the input", "without its margin", needed)?;
        let axes @ [x, y] = spans.each_ref().map(|span| windows(span, has_margin));
        let layer = Layer {
            axes: [y, x],
            inputs: part.shape.grid[2],
            outputs: part.shape.patch[2],
            is_reversed: spans.iter().any(|span| span.axis.spread > 1),
            pad_value: 0.0,
            activation,
            backend,
        };
        Ok(Self { spans, axes, shape: part.shape, plan: Plan::new(layer, bias)? })
    }

    /// Takes the patch of one feature of the neuron at `[x, y]` of the frame.
    pub(super) fn put(&mut self, [x, y]: [u64; 2], feature: usize, patch: &[f32]) -> Result<()> {
        let ([nx, _, features], [nxp, _, outputs]) = (self.shape.grid, self.shape.patch);
        let across = targets(&self.spans[0], self.axes[0], x);
        for (py, row, ky) in targets(&self.spans[1], self.axes[1], y) {
            for (px, column, kx) in across.clone() {
                let first = (py * nxp + px) * outputs;
                let values = &patch[first..][..outputs];
                if let Some(output) = values.iter().position(|value| !value.is_finite()) {
                    let record = (y as usize * nx + x as usize) * features + feature;
                    let index = record.saturating_mul(patch.len()).saturating_add(first + output);
                    let (name, got) = ("the arbor's weights", values[output]);
                    return Err(Error::NotFinite { name, index, got }.into());
                }
                self.plan.set([row, column], [ky, kx], feature, values);
            }
        }
        Ok(())
    }

    /// Takes every patch that the part holds. `neuron` tells whose patches in `values` are those at
    /// `[x, y]` of the frame.
    pub(super) fn put_all(
        &mut self,
        values: &[f32],
        neuron: impl Fn([u64; 2]) -> usize,
    ) -> Result<()> {
        let (features, patch_len) = (self.shape.grid[2], self.shape.patch_len() as usize);
        let [columns, rows] = self.spans.each_ref().map(|span| span.held.clone());
        for at in rows.flat_map(|y| columns.clone().map(move |x| [x, y])) {
            let patches = values[neuron(at) * features * patch_len..].chunks_exact(patch_len);
            for (feature, patch) in patches.take(features).enumerate() {
                self.put(at, feature, patch)?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> LocalConv2d {
        LocalConv2d::new(self.plan)
    }
}

/// The windows of a rank's post neurons. The first starts with the margin.
fn windows(span: &Span, has_margin: bool) -> CellAxis {
    let (axis, pre, post) = (span.axis, span.pre(), &span.post);
    let [pre, post] = [pre.end - pre.start, post.end - post.start];
    // This is the spread, unless ranks share the post neurons of a broadcast layer.
    let cell = (post / pre).max(1) as usize;
    let cropped = ((axis.patch - axis.spread) / 2 % axis.spread) as usize;
    let windows = Axis {
        input: (if has_margin { pre + 2 * axis.margin } else { pre }) as usize,
        output: (post as usize + cropped).div_ceil(cell),
        taps: (axis.patch * axis.stride / axis.spread) as usize,
        origin: if has_margin { 0 } else { -axis.margin as isize },
        stride: axis.stride as usize,
        dilation: 1,
        mode: PadMode::Constant,
    };
    CellAxis { windows, cell, cropped, pixels: post as usize }
}

/// For each active element of the frame's patch number `patch`: that element, the rank's post
/// neuron that it feeds, and the tap of that neuron's window.
fn targets(
    span: &Span,
    axis: CellAxis,
    patch: u64,
) -> impl Iterator<Item = (usize, usize, usize)> + Clone + use<> {
    let start = span.axis.start(patch.cast_signed() - span.axis.margin) - span.post.start;
    let position = (patch - span.held.start) as usize;
    span.active(patch).map(move |element| {
        let pixel = (start + element.cast_signed()) as usize;
        (element as usize, pixel, position - axis.locate(pixel).0 * axis.windows.stride)
    })
}
