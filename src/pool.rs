//! Max and average pooling.

use std::ops::Range;

use isolane_kernels::pool::Reduction;

use crate::error::{has_shape, product};
use crate::exec::Split;
use crate::geometry::{Axis, Geometry};
use crate::{Backend, Context, PadMode, Result, Tensor, TensorBuf, TensorMut, Window};

/// A pooling layer. It works on each channel alone, and needs no workspace.
///
/// ```
/// use isolane::{Pool2d, Tensor, Window};
///
/// let input = Tensor::nhwc(&[1.0, 5.0, 2.0, 4.0], [1, 2, 2, 1])?;
/// assert_eq!(Pool2d::max(Window::new([1, 2])).run(input)?.data(), [5.0, 4.0]);
/// assert_eq!(Pool2d::global_average().run(input)?.data(), [3.0]);
/// # Ok::<(), isolane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Pool2d {
    pub(crate) kind: PoolKind,
    /// `None` for the whole image.
    window: Option<Window>,
    backend: Option<Backend>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PoolKind {
    Max,
    Average,
    AverageWithPadding,
}

impl Pool2d {
    /// The largest value in each window, or NaN if it holds one. Padding is left out, so a window
    /// that holds nothing else gives `-inf`.
    pub fn max(window: Window) -> Self {
        Self { kind: PoolKind::Max, window: Some(window), backend: None }
    }

    /// The mean of each window. Padding is left out, as in TensorFlow and by default in ONNX, so a
    /// window that holds nothing else gives NaN.
    pub fn average(window: Window) -> Self {
        Self { kind: PoolKind::Average, ..Self::max(window) }
    }

    /// The mean of each window, with padding counted as zeros, as by default in PyTorch.
    pub fn average_with_padding(window: Window) -> Self {
        Self { kind: PoolKind::AverageWithPadding, ..Self::max(window) }
    }

    /// The mean of each whole image.
    pub fn global_average() -> Self {
        Self { kind: PoolKind::Average, window: None, backend: None }
    }

    /// Forces a back end. The default is [`Backend::selected`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// The `[batch, height, width, channels]` of the output, for an input of that shape.
    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        Ok(self.geometry(input)?.output_shape(input[3]))
    }

    /// Runs on the calling thread and returns a new tensor.
    pub fn run(&self, input: Tensor<'_>) -> Result<TensorBuf> {
        let mut output = TensorBuf::zeros(self.output_shape(input.shape())?)?;
        self.run_into(input, output.view_mut(), &mut Context::new())?;
        Ok(output)
    }

    /// Runs into `output`, which must have the [`Self::output_shape`].
    pub fn run_into(
        &self,
        input: Tensor<'_>,
        output: TensorMut<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let kernels = &Backend::or_selected(self.backend)?.kernels().pool;
        let geometry = self.geometry(input.shape())?;
        has_shape("the output", output.shape(), geometry.output_shape(input.shape()[3]))?;

        let Geometry { y: down, x: across, .. } = geometry;
        let taps = down.taps * across.taps;
        let steps = [
            down.dilation.unsigned_abs().saturating_mul(across.input),
            across.dilation.unsigned_abs(),
        ];
        let split = Split {
            granules: [1, 64],
            channels_first: false,
            work_per_output: taps.saturating_mul(2),
        };
        context.for_each_tile(output.pixels, split, 0, &|mut tile, _| {
            let pixels = input.pixels.pick_columns(tile.columns.clone());
            let mut index = 0;
            for rectangle in geometry.rectangles(tile.rows.clone()) {
                for y in rectangle.rows {
                    let (top, height) = clip(&down, y);
                    for x in rectangle.columns.clone() {
                        let (left, width) = clip(&across, x);
                        let reduction = match self.kind {
                            PoolKind::Max => Reduction::Maximum,
                            PoolKind::Average => Reduction::Average((height * width) as f32),
                            PoolKind::AverageWithPadding => Reduction::Average(taps as f32),
                        };
                        let first = (rectangle.image * down.input + top) * across.input + left;
                        let window = pixels.pick_rows(first, 1, pixels.rows() - first);
                        kernels.run(
                            reduction,
                            window,
                            [height, width],
                            steps,
                            tile.matrix.row(index),
                        );
                        index += 1;
                    }
                }
            }
        })
    }

    pub(crate) fn window(&self, input: [usize; 4]) -> Window {
        self.window.unwrap_or(Window::new([input[1], input[2]]))
    }

    fn geometry(&self, input: [usize; 4]) -> Result<Geometry> {
        crate::tensor::pixel_count(input)?;
        let geometry = self.window(input).over(input, PadMode::Constant)?;
        product("the output's size", &geometry.output_shape(input[3]))?;
        Ok(geometry)
    }
}

/// The first input in an output's window and how many it has, leaving out the padding.
#[inline]
fn clip(axis: &Axis, output: usize) -> (usize, usize) {
    let walk = axis.walk(axis.position(output, 0), axis.dilation.unsigned_abs(), axis.taps);
    let Range { start, end } = walk.inside;
    if start < end { (walk.position(start).unsigned_abs(), end - start) } else { (0, 0) }
}
