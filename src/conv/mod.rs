//! Two-dimensional convolution: the plan, and how a run reaches its drivers.

mod builder;
mod depthwise;
mod driver;
mod filter;
mod gemm;
mod one_dimension;
mod placement;
mod staged;

use isolane_kernels::Epilogue;

pub use builder::{Algorithm, Conv2dBuilder};
pub(crate) use filter::Filter;
pub use one_dimension::Conv1dBuilder;
pub(crate) use placement::Placement;

use crate::convolver::Convolver;
use crate::error::has_shape;
use crate::exec;
use crate::geometry::PhaseTaps;
use crate::memory::filled;
use crate::operand::{OutputLayout, OutputTile};
use crate::{Backend, Context, Input, Output, Result, TensorBuf, Window};
use driver::{Driver, Task};
use staged::{Staged, Staging};

/// A planned convolution. It owns its packed weights, and runs on any batch and image size, in any
/// layout that [`Input`] and [`Output`] have.
///
/// A fully connected layer is a 1x1 convolution of a `[batch, 1, 1, features]` tensor.
#[derive(Clone, Debug)]
pub struct Conv2d {
    layer: Conv2dBuilder,
    backend: Backend,
    clamp: Option<[f32; 2]>,
    convolver: Convolver,
    /// One, unless the layer is transposed. The first has the most taps.
    phases: Vec<Phase>,
    /// The biases, if a transposed layer has outputs that no tap reaches.
    bias_of_gaps: Option<Vec<f32>>,
    staging: Staging,
}

/// Some taps of the kernel, and the driver that has their weights.
#[derive(Clone, Debug)]
struct Phase {
    taps: [PhaseTaps; 2],
    driver: Driver,
}

impl Conv2d {
    /// Starts to describe a layer with a kernel of `[height, width]`.
    pub fn builder(
        kernel: [usize; 2],
        input_channels: usize,
        output_channels: usize,
    ) -> Conv2dBuilder {
        Conv2dBuilder::new(kernel, input_channels, output_channels)
    }

    /// Starts to describe a one-dimensional layer, which is a layer of height 1.
    pub fn builder_1d(
        kernel: usize,
        input_channels: usize,
        output_channels: usize,
    ) -> Conv1dBuilder {
        Conv1dBuilder(Self::builder([1, kernel], input_channels, output_channels))
    }

    fn new(layer: &Conv2dBuilder, filter: Filter<'_>) -> Result<Self> {
        let backend = Backend::or_selected(layer.backend)?;
        // At stride 1 a window has a single phase, with all its taps.
        let spread = if layer.transposed { layer.window } else { layer.window.stride([1, 1]) };
        let (rows, columns) = (spread.phase_taps(0), spread.phase_taps(1));
        let has_gaps = [rows.len(), columns.len()] != spread.stride;

        let phases =
            rows.flat_map(|row| columns.clone().map(move |column| [row, column])).map(|taps| {
                let of_phase = Window::new(taps.map(|taps| taps.count))
                    .dilation(taps.map(|taps| taps.dilation));
                let window = if layer.transposed { of_phase } else { layer.window };
                Ok(Phase {
                    taps,
                    driver: Driver::new(
                        &Conv2dBuilder { window, ..*layer },
                        filter.phase(taps),
                        backend,
                    )?,
                })
            });
        let biases = || -> Result<_> {
            let mut biases = filled("the bias", 0.0, layer.outputs)?;
            biases.iter_mut().enumerate().for_each(|(channel, bias)| *bias = filter.bias(channel));
            Ok(biases)
        };
        Ok(Self {
            layer: *layer,
            backend,
            clamp: layer.activation.bounds()?,
            convolver: Convolver::new(layer.window, layer.inputs, layer.pad_value)?,
            phases: phases.collect::<Result<_>>()?,
            bias_of_gaps: has_gaps.then(biases).transpose()?,
            staging: Staging::new(layer),
        })
    }

    /// The back end that it runs on.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The algorithm that it uses, which is never [`Algorithm::Auto`].
    pub fn algorithm(&self) -> Algorithm {
        match self.layer.algorithm {
            Algorithm::Auto | Algorithm::Direct => Algorithm::Direct,
        }
    }

    /// The name of the kernel that does most of its work. It may change in any release.
    pub fn kernel_name(&self) -> String {
        self.phases[0].driver.kernel_name()
    }

    /// The `[batch, height, width, channels]` of the output, for an input of that shape.
    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        Ok(Placement::new(&self.layer, input)?.output_shape(self.layer.outputs))
    }

    /// The bytes of workspace that are enough for `threads` threads, any input and any layout.
    /// Most of them are for NCHW, and other runs never touch those.
    pub fn workspace_size(&self, threads: usize) -> usize {
        exec::workspace_size(self.staged_scratch_bytes(true), threads)
    }

    /// Runs on the calling thread and returns a new NHWC tensor.
    pub fn run<'a>(&self, input: impl Into<Input<'a>>) -> Result<TensorBuf> {
        let input = input.into();
        let mut output = TensorBuf::zeros(self.output_shape(input.shape())?)?;
        self.run_into(input, &mut output, &mut Context::new())?;
        Ok(output)
    }

    /// Runs into `output`, which must have the [`Self::output_shape`].
    pub fn run_into<'a>(
        &self,
        input: impl Into<Input<'a>>,
        output: impl Into<Output<'a>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let input = input.into();
        self.execute(
            Placement::new(&self.layer, input.shape())?,
            input,
            None,
            output.into(),
            context,
        )
    }

    /// As [`Self::run_into`], adding `residual` to the sums before the activation.
    pub fn run_with_residual<'a>(
        &self,
        input: impl Into<Input<'a>>,
        residual: impl Into<Input<'a>>,
        output: impl Into<Output<'a>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (input, residual) = (input.into(), Some(residual.into()));
        self.execute(
            Placement::new(&self.layer, input.shape())?,
            input,
            residual,
            output.into(),
            context,
        )
    }

    /// Runs the layer as `placement` lays it on `input`.
    pub(crate) fn execute(
        &self,
        placement: Placement,
        input: Input<'_>,
        residual: Option<Input<'_>>,
        output: Output<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let shape = placement.output_shape(self.layer.outputs);
        has_shape("the output", output.shape(), shape)?;
        has_shape("the residual", residual.map_or(shape, |residual| residual.shape()), shape)?;
        let driver = &self.phases[0].driver;
        let split = driver.split(shape);

        // `None` if there is a residual that the kernels cannot read where it lies.
        let plain_residual =
            residual.map_or(Some(None), |residual| residual.parts()?.single().map(Some));
        let staged = Staged { conv: self, placement, input, residual };
        let scratch = self.staged_scratch_bytes(input.parts().is_none());
        match (&placement, input.parts(), plain_residual, output.layout) {
            (
                Placement::Forward(geometry),
                Some(input),
                Some(residual),
                OutputLayout::Pixels(output),
            ) => {
                let epilogue = Epilogue {
                    residual: residual.map(|residual| residual.pixels),
                    clamp: self.clamp,
                };
                let padding = self.convolver.padding();
                context.for_each_tile(output, split, driver.scratch_bytes(), &|tile, scratch| {
                    let epilogue = epilogue.block(tile.rows.clone(), tile.columns.clone());
                    let (pixels, channels, output) = (tile.rows, tile.columns, tile.matrix);
                    driver.compute(
                        Task { geometry, input, padding, pixels, channels, output, epilogue },
                        scratch,
                    );
                })
            }
            (.., OutputLayout::Pixels(output)) => {
                context.for_each_tile(output, split, scratch, &|tile, scratch| {
                    let (pixels, channels, matrix) = (tile.rows, tile.columns, tile.matrix);
                    staged.compute(OutputTile { pixels, channels, planar: false, matrix }, scratch);
                })
            }
            (.., OutputLayout::Planes(mut output)) => (0..shape[0]).try_for_each(|image| {
                let first = image * shape[1] * shape[2];
                context.for_each_tile(
                    output.planes(image),
                    split.transposed(),
                    scratch,
                    &|tile, scratch| {
                        let pixels = first + tile.columns.start..first + tile.columns.end;
                        staged.compute(
                            OutputTile {
                                pixels,
                                channels: tile.rows,
                                planar: true,
                                matrix: tile.matrix,
                            },
                            scratch,
                        );
                    },
                )
            }),
        }
    }

    fn staged_scratch_bytes(&self, planar_input: bool) -> usize {
        let drivers =
            self.phases.iter().fold(0, |most, phase| phase.driver.scratch_bytes().max(most));
        self.staging.scratch_bytes(&self.layer, planar_input).saturating_add(drivers)
    }
}
