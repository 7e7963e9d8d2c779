//! Two-dimensional convolution: the plan, and its drivers.

mod builder;
mod depthwise;
mod gemm;

use std::ops::Range;

use isolane_kernels::{Epilogue, MatrixMut};

pub(crate) use builder::Filter;
pub use builder::{Algorithm, Conv2dBuilder};

use crate::convolver::Convolver;
use crate::error::has_shape;
use crate::exec::{self, Scratch, Split};
use crate::geometry::{Geometry, Source};
use crate::{Backend, Context, Result, Tensor, TensorBuf, TensorMut};
use depthwise::Depthwise;
use gemm::Gemm;

/// A planned convolution. It owns its packed weights, and runs on any batch and image size.
///
/// A fully connected layer is a 1x1 convolution of a `[batch, 1, 1, features]` tensor.
#[derive(Clone, Debug)]
pub struct Conv2d {
    layer: Conv2dBuilder,
    backend: Backend,
    clamp: Option<[f32; 2]>,
    convolver: Convolver,
    driver: Driver,
}

#[derive(Clone, Debug)]
enum Driver {
    Gemm(Gemm),
    Depthwise(Depthwise),
}

/// One tile of a layer's output, with all that is needed to compute it.
struct Task<'a> {
    geometry: &'a Geometry,
    input: Tensor<'a>,
    source: Source<'a, f32>,
    pixels: Range<usize>,
    channels: Range<usize>,
    /// Just those pixels and channels, as is the epilogue's residual.
    output: MatrixMut<'a, f32>,
    epilogue: Epilogue<'a>,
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

    fn new(layer: &Conv2dBuilder, filter: Filter<'_>) -> Result<Self> {
        let backend = Backend::or_selected(layer.backend)?;
        let driver = if layer.groups > 1 && layer.groups == layer.inputs {
            Driver::Depthwise(Depthwise::new(layer, filter, backend)?)
        } else {
            Driver::Gemm(Gemm::new(layer, filter, backend)?)
        };
        let convolver = Convolver::new(layer.window, layer.inputs, layer.pad_value)?;
        Ok(Self { layer: *layer, backend, clamp: layer.activation.bounds()?, convolver, driver })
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
        match &self.driver {
            Driver::Gemm(gemm) => gemm.kernel_name(),
            Driver::Depthwise(depthwise) => depthwise.kernel_name(),
        }
    }

    /// The `[batch, height, width, channels]` of the output, for an input of that shape.
    pub fn output_shape(&self, input: [usize; 4]) -> Result<[usize; 4]> {
        Ok(self.layer.geometry(input)?.output_shape(self.layer.outputs))
    }

    /// The bytes of workspace that are enough for `threads` threads and any input.
    pub fn workspace_size(&self, threads: usize) -> usize {
        exec::workspace_size(self.driver.scratch_bytes(), threads)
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
        self.execute(input, None, output, context)
    }

    /// As [`Self::run_into`], adding `residual` to the sums before the activation.
    pub fn run_with_residual(
        &self,
        input: Tensor<'_>,
        residual: Tensor<'_>,
        output: TensorMut<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.execute(input, Some(residual), output, context)
    }

    fn execute(
        &self,
        input: Tensor<'_>,
        residual: Option<Tensor<'_>>,
        output: TensorMut<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let geometry = &self.layer.geometry(input.shape())?;
        let shape = geometry.output_shape(self.layer.outputs);
        has_shape("the output", output.shape(), shape)?;
        if let Some(residual) = residual {
            has_shape("the residual", residual.shape(), shape)?;
        }
        let source = self.convolver.source(input);
        let epilogue =
            Epilogue { residual: residual.map(|residual| residual.pixels), clamp: self.clamp };
        let (split, scratch) = (self.driver.split(geometry), self.driver.scratch_bytes());
        context.for_each_tile(output.pixels, split, scratch, &|tile, scratch| {
            let epilogue = epilogue.block(tile.rows.clone(), tile.columns.clone());
            let (pixels, channels, output) = (tile.rows, tile.columns, tile.matrix);
            let task = Task { geometry, input, source, pixels, channels, output, epilogue };
            self.driver.compute(task, scratch);
        })
    }
}

impl Driver {
    fn scratch_bytes(&self) -> usize {
        match self {
            Self::Gemm(gemm) => gemm.scratch_bytes(),
            Self::Depthwise(depthwise) => depthwise.scratch_bytes(),
        }
    }

    fn split(&self, geometry: &Geometry) -> Split {
        match self {
            Self::Gemm(gemm) => gemm.split(geometry),
            Self::Depthwise(depthwise) => depthwise.split(geometry),
        }
    }

    fn compute(&self, task: Task<'_>, scratch: Scratch<'_>) {
        match self {
            Self::Gemm(gemm) => gemm.compute(task, scratch),
            Self::Depthwise(depthwise) => depthwise.compute(task, scratch),
        }
    }
}
