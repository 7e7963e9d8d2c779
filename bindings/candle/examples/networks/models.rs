//! MobileNetV2 and ResNet-18, with torchvision's names for their parameters.

use candle_core::{Module, Result, Tensor};
use candle_nn::{Conv2dConfig, Linear, VarBuilder};

use super::layers::{Activation, Conv};

const CLASSES: usize = 1000;

pub(crate) struct Network<C> {
    stem: C,
    pools_stem: bool,
    blocks: Vec<Block<C>>,
    classifier: Linear,
}

/// Layers in a row. The last adds the shortcut before its activation.
struct Block<C> {
    body: Vec<C>,
    last: C,
    shortcut: Shortcut<C>,
}

enum Shortcut<C> {
    None,
    Identity,
    Projection(C),
}

impl<C: Conv> Network<C> {
    pub(crate) fn mobilenet_v2(vb: &VarBuilder) -> Result<Self> {
        use Activation::{None, Relu6};
        // Expansion, output channels, repeats, first stride.
        const STAGES: [[usize; 4]; 7] = [
            [1, 16, 1, 1],
            [6, 24, 2, 2],
            [6, 32, 3, 2],
            [6, 64, 4, 2],
            [6, 96, 3, 1],
            [6, 160, 3, 2],
            [6, 320, 1, 1],
        ];
        let pair = |vb: VarBuilder<'_>, shape| load(vb.pp(0), vb.pp(1), shape, Relu6);
        let features = vb.pp("features");
        let (mut blocks, mut inputs) = (Vec::new(), 32);
        for [expansion, outputs, repeats, first_stride] in STAGES {
            for repeat in 0..repeats {
                let vb = features.pp(blocks.len() + 1).pp("conv");
                let (wide, stride) =
                    (inputs * expansion, if repeat == 0 { first_stride } else { 1 });
                let mut body = Vec::new();
                if expansion > 1 {
                    body.push(pair(vb.pp(0), dense(inputs, wide, 1, 1))?);
                }
                let depthwise = Shape { groups: wide, ..dense(wide, wide, 3, stride) };
                body.push(pair(vb.pp(body.len()), depthwise)?);
                let project = dense(wide, outputs, 1, 1);
                let last = load(vb.pp(body.len()), vb.pp(body.len() + 1), project, None)?;
                let shortcut = if repeat == 0 { Shortcut::None } else { Shortcut::Identity };
                blocks.push(Block { body, last, shortcut });
                inputs = outputs;
            }
        }
        let last = pair(features.pp(blocks.len() + 1), dense(inputs, 1280, 1, 1))?;
        blocks.push(Block { body: Vec::new(), last, shortcut: Shortcut::None });
        Ok(Self {
            stem: pair(features.pp(0), dense(3, 32, 3, 2))?,
            pools_stem: false,
            blocks,
            classifier: candle_nn::linear(1280, CLASSES, vb.pp("classifier.1"))?,
        })
    }

    pub(crate) fn resnet_18(vb: &VarBuilder) -> Result<Self> {
        use Activation::{None, Relu};
        let (mut blocks, mut inputs) = (Vec::new(), 64);
        for (stage, outputs) in (1..).zip([64, 128, 256, 512]) {
            for repeat in 0..2 {
                let vb = vb.pp(format!("layer{stage}.{repeat}"));
                let stride = if inputs == outputs { 1 } else { 2 };
                let (first, second) =
                    (dense(inputs, outputs, 3, stride), dense(outputs, outputs, 3, 1));
                let shortcut = if stride == 1 {
                    Shortcut::Identity
                } else {
                    let (vb, shape) = (vb.pp("downsample"), dense(inputs, outputs, 1, stride));
                    Shortcut::Projection(load(vb.pp(0), vb.pp(1), shape, None)?)
                };
                blocks.push(Block {
                    body: vec![load(vb.pp("conv1"), vb.pp("bn1"), first, Relu)?],
                    last: load(vb.pp("conv2"), vb.pp("bn2"), second, Relu)?,
                    shortcut,
                });
                inputs = outputs;
            }
        }
        Ok(Self {
            stem: load(vb.pp("conv1"), vb.pp("bn1"), dense(3, 64, 7, 2), Relu)?,
            pools_stem: true,
            blocks,
            classifier: candle_nn::linear(512, CLASSES, vb.pp("fc"))?,
        })
    }
}

impl<C: Conv> Module for Network<C> {
    fn forward(&self, image: &Tensor) -> Result<Tensor> {
        let mut x = self.stem.run(image, None)?;
        if self.pools_stem {
            x = C::max_pool(&x)?;
        }
        for Block { body, last, shortcut } in &self.blocks {
            let residual = match shortcut {
                Shortcut::None => None,
                Shortcut::Identity => Some(x.clone()),
                Shortcut::Projection(conv) => Some(conv.run(&x, None)?),
            };
            let y = body.iter().try_fold(x, |y, conv| conv.run(&y, None))?;
            x = last.run(&y, residual.as_ref())?;
        }
        self.classifier.forward(&C::global_average(&x)?)
    }
}

struct Shape {
    inputs: usize,
    outputs: usize,
    kernel: usize,
    stride: usize,
    groups: usize,
}

fn dense(inputs: usize, outputs: usize, kernel: usize, stride: usize) -> Shape {
    Shape { inputs, outputs, kernel, stride, groups: 1 }
}

fn load<C: Conv>(
    conv: VarBuilder,
    norm: VarBuilder,
    Shape { inputs, outputs, kernel, stride, groups }: Shape,
    activation: Activation,
) -> Result<C> {
    let config = Conv2dConfig { padding: kernel / 2, stride, groups, ..Default::default() };
    let conv = candle_nn::conv2d_no_bias(inputs, outputs, kernel, config, conv)?;
    C::new(conv, &candle_nn::batch_norm(outputs, 1e-5, norm)?, activation)
}
