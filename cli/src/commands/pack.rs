//! `isolane pack`: writes depthwise parameters in the 16-byte-lane layout.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use isolane::pack::{DepthwiseLayout, Element};
use isolane_graph::Type;

use super::weight_order::WeightOrder;
use crate::engine::EngineOptions;
use crate::files::clash::keep_apart;
use crate::files::npy::Npy;
use crate::files::output::Staged;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// [height, width, channels] of float32 or float16
    #[arg(long, value_name = "W.npy")]
    weights: PathBuf,

    /// The order of weights that have four dimensions: hwio, hwcm or 1hwo, as for `conv`
    #[arg(long, value_enum, default_value_t, hide_possible_values = true)]
    weight_layout: WeightOrder,

    /// [channels] of the same type [default: zeros]
    #[arg(long, value_name = "B.npy")]
    bias: Option<PathBuf>,

    /// Where to write the packed bytes, which have no header
    #[arg(long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    engine: EngineOptions,
}

impl Options {
    pub(super) fn execute(&self) -> Result<()> {
        let inputs = [("--weights", Some(&*self.weights)), ("--bias", self.bias.as_deref())];
        keep_apart(&inputs, &[("--output", Some(&self.output))])?;
        let weights = Npy::read(&self.weights)?;
        let packed = match weights.scalar {
            Type::F16 => self.pack(&weights, |array| array.elements(|bits| bits as u16))?,
            _ => self.pack(&weights, Npy::to_f32)?,
        };
        Staged::new(&self.output, |file| Ok(file.write_all(&packed)?))?.commit()
    }

    fn pack<T: Element<Bias = T>>(
        &self,
        weights: &Npy,
        values: impl Fn(&Npy) -> Result<Vec<T>>,
    ) -> Result<Vec<u8>> {
        // These are all the same values in the same order.
        let order = self.weight_layout;
        ensure!(
            order == WeightOrder::Hwio || order.is_depthwise(),
            "--weight-layout is {}, but must be hwio, hwcm or 1hwo",
            order.name()
        );
        let [height, width, _, channels] = match *weights.shape {
            [height, width, channels] => [height, width, 1, channels],
            _ if order.is_depthwise() => order.sizes(weights)?,
            [height, width, 1, channels] => [height, width, 1, channels],
            _ => {
                return Err(
                    weights.misshapen("[height, width, channels], or that of --weight-layout")
                );
            }
        };
        let layout =
            DepthwiseLayout::new([height, width], channels).map_err(|e| weights.fault(e))?;
        let bias = self.bias.as_ref().map(|path| {
            let bias = Npy::read(path)?.shaped(&[channels])?;
            if (bias.scalar == Type::F16) != (weights.scalar == Type::F16) {
                let (got, needed) = (bias.scalar, weights.scalar);
                return Err(
                    bias.fault(format_args!("it holds {got:?}, but the weights {needed:?}"))
                );
            }
            values(&bias)
        });
        let layout = layout.backend(self.engine.backend()?);
        Ok(layout.pack(&values(weights)?, bias.transpose()?.as_deref())?)
    }
}
