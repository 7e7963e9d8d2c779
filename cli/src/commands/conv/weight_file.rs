//! `isolane conv` with PetaVision's weights. The file and `--post` describe the layer.

use anyhow::{Result, ensure};
use isolane::Activation;
use isolane::pvp::{self, Geometry, WeightFile};
use isolane::ranks::{Communicator, OneProcess};
use isolane::untyped::{AnyConv2d, ElementType};
use isolane_graph::Type;

use super::Options;
use crate::files::npy::{Header, Npy};

/// The geometry settles these.
const OF_WINDOWS: [&str; 8] = [
    "stride",
    "dilation",
    "pads",
    "pad_mode",
    "pad_value",
    "groups",
    "transposed",
    "weight_layout",
];

#[derive(clap::Args)]
#[command(next_help_heading = "For PetaVision weights")]
pub(super) struct WeightFileOptions {
    /// The post layer's size, which makes --weights a .pvp file; the input is the pre layer
    #[arg(long, value_name = "NX,NY", value_parser = crate::pvp::pair)]
    #[arg(conflicts_with_all = OF_WINDOWS)]
    pub(super) post: Option<[usize; 2]>,

    /// The frame, from 0; -1 is the last
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    #[arg(requires = "post")]
    pub(super) frame: isize,

    /// The arbor, from 0
    #[arg(long, value_name = "N", default_value_t = 0, requires = "post")]
    pub(super) arbor: usize,
}

impl Options {
    pub(super) fn open_weight_file<R: Communicator>(&self, ranks: R) -> Result<WeightFile<R>> {
        let backend = crate::job::agree(&ranks, self.engine.backend())?;
        Ok(pvp::Options::new().backend(backend).ranks(ranks).open(&self.weights)?)
    }

    /// The connection from `input` to a layer of the size `post`, and the input's NHWC shape.
    pub(super) fn geometry(
        &self,
        frame: &pvp::Frame,
        input: &Header,
        post: [usize; 2],
    ) -> Result<(Geometry, [usize; 4])> {
        if !matches!(input.scalar, Type::F32 | Type::F64) {
            return Err(input.mistyped("float32 or float64 for PetaVision's weights"));
        }
        ensure!(self.integers == Default::default(), "--post takes no scale or zero point");
        let shape @ [_, height, width, channels] = self.layout.input_shape(input)?;
        let geometry = frame.geometry([width, height], post)?;
        let features = geometry.pre()[2];
        if channels != features {
            let cause =
                format_args!("the channel count is {channels}, but the weights need {features}");
            return Err(input.fault(cause));
        }
        Ok((geometry, shape))
    }

    /// The bias, if there is one, and the activation.
    pub(super) fn float_epilogue(&self, outputs: usize) -> Result<(Option<Vec<f32>>, Activation)> {
        let bias = self.bias.as_deref().map(|path| Npy::read(path)?.shaped(&[outputs])?.to_f32());
        let clamp = self.clamp.map(|[low, high]| Activation::Clamp(low, high));
        Ok((bias.transpose()?, clamp.or(self.activation).unwrap_or_default()))
    }

    /// As [`Self::plan`], for a shared frame.
    pub(super) fn plan_filter(
        &self,
        input: &Header,
        post: [usize; 2],
    ) -> Result<(AnyConv2d, [usize; 4])> {
        let WeightFileOptions { frame, arbor, .. } = self.weight_file;
        let file = self.open_weight_file(OneProcess)?;
        let (geometry, shape) = self.geometry(&file.frame(frame)?, input, post)?;
        let filter = file.read_filter(frame, geometry, arbor)?;
        let (bias, activation) = self.float_epilogue(geometry.post()[2])?;
        let layer = (filter.builder()?.activation(activation))
            .algorithm(self.algorithm)
            .size_hint([shape[1], shape[2]])
            .backend(self.engine.backend()?);
        let plan =
            AnyConv2d::float(&layer, ElementType::F32, filter.weights().into(), bias.as_deref());
        Ok((plan?, shape))
    }
}
