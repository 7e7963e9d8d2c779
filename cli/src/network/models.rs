//! The sample networks.

use anyhow::Result;
use isolane::Activation::{Relu, Relu6};
use isolane::Padding;

use super::{ConvSpec, Graph, Parameters, PoolSpec, Value};
use crate::files::checkpoint::Checkpoint;
use crate::seeded::Seeded;

const CLASSES: usize = 1000;

/// Expansion factor, output channels, blocks, and the first block's stride.
const MOBILENET_V2_STAGES: [(usize, usize, usize, usize); 7] = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
];

/// `[top, left, bottom, right]` of ResNet's max pool. The peers' copy pads as TensorFlow does.
const TIMM_POOL_PADS: [isize; 4] = [1, 1, 1, 1];
const PEER_POOL_PADS: [isize; 4] = [0, 0, 1, 1];

/// An ImageNet classifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[allow(missing_docs, reason = "they would repeat the names in --help")]
pub enum Model {
    #[value(name = "mobilenet-v2")]
    MobileNetV2,
    #[value(name = "resnet-18")]
    ResNet18,
}

impl Model {
    /// Every model.
    pub const ALL: [Self; 2] = [Self::MobileNetV2, Self::ResNet18];

    /// The height and width that the models were designed for.
    pub(crate) const USUAL_SIZE: usize = 224;

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::MobileNetV2 => "mobilenet-v2",
            Self::ResNet18 => "resnet-18",
        }
    }

    /// Its name in `benches/peers`.
    pub(crate) fn peer_name(self) -> &'static str {
        match self {
            Self::MobileNetV2 => "mobilenet_v2",
            Self::ResNet18 => "resnet18",
        }
    }

    /// With seeded parameters, for images of `size` by `size` pixels.
    pub(crate) fn seeded(self, size: usize) -> Result<Graph> {
        self.seeded_with(size, TIMM_POOL_PADS)
    }

    /// With seeded parameters, and exactly the structure that `benches/peers` gives other
    /// libraries.
    pub fn as_peers_run_it(self) -> Result<Graph> {
        self.seeded_with(Self::USUAL_SIZE, PEER_POOL_PADS)
    }

    fn seeded_with(self, size: usize, pool_pads: [isize; 4]) -> Result<Graph> {
        let mut builder = Builder::new(size, Source::Seeded(Seeded::new(0)));
        match self {
            Self::MobileNetV2 => builder.mobilenet_v2()?,
            Self::ResNet18 => builder.resnet_18(pool_pads, CLASSES)?,
        };
        Ok(builder.graph)
    }

    /// ResNet-18 with the parameters of a timm or torchvision checkpoint, of any number of classes.
    pub(crate) fn trained_resnet_18(size: usize, checkpoint: &Checkpoint<'_>) -> Result<Graph> {
        let mut builder = Builder::new(size, Source::Trained(checkpoint));
        builder.resnet_18(TIMM_POOL_PADS, checkpoint.outputs_of("fc")?)?;
        checkpoint.ensure_all_read()?;
        Ok(builder.graph)
    }
}

enum Source<'a> {
    Seeded(Seeded),
    Trained(&'a Checkpoint<'a>),
}

struct Builder<'a> {
    graph: Graph,
    source: Source<'a>,
}

impl<'a> Builder<'a> {
    fn new(size: usize, source: Source<'a>) -> Self {
        Self { graph: Graph::new([1, size, size, 3]), source }
    }

    fn mobilenet_v2(&mut self) -> Result<Value> {
        let relu6 = |spec| ConvSpec { activation: Relu6, ..spec };
        let mut x = self.conv(self.graph.input(), relu6(ConvSpec::square(32, 3, 2)), None)?;
        for (expansion, outputs, blocks, first_stride) in MOBILENET_V2_STAGES {
            for block in 0..blocks {
                let (stride, residual) =
                    if block == 0 { (first_stride, None) } else { (1, Some(x)) };
                let wide = x.shape[3] * expansion;
                if expansion > 1 {
                    x = self.conv(x, relu6(ConvSpec::square(wide, 1, 1)), None)?;
                }
                let depthwise = ConvSpec { groups: wide, ..ConvSpec::square(wide, 3, stride) };
                x = self.conv(x, relu6(depthwise), None)?;
                x = self.conv(x, ConvSpec { residual, ..ConvSpec::square(outputs, 1, 1) }, None)?;
            }
        }
        x = self.conv(x, relu6(ConvSpec::square(1280, 1, 1)), None)?;
        self.classifier(x, CLASSES)
    }

    fn resnet_18(&mut self, pool_pads: [isize; 4], classes: usize) -> Result<Value> {
        let relu = |spec| ConvSpec { activation: Relu, ..spec };
        let stem = relu(ConvSpec::square(64, 7, 2));
        let mut x =
            self.conv(self.graph.input(), stem, Some(["conv1", "bn1"].map(String::from)))?;
        x = self.graph.pool(x, PoolSpec::Max(Padding::Explicit(pool_pads)))?;
        for (block, outputs) in [64, 64, 128, 128, 256, 256, 512, 512].into_iter().enumerate() {
            let names = |parts: [&str; 2]| {
                Some(parts.map(|part| format!("layer{}.{}.{part}", block / 2 + 1, block % 2)))
            };
            let stride = outputs / x.shape[3];
            let first = relu(ConvSpec::square(outputs, 3, stride));
            let y = self.conv(x, first, names(["conv1", "bn1"]))?;
            if stride > 1 {
                let shortcut = ConvSpec::square(outputs, 1, stride);
                x = self.conv(x, shortcut, names(["downsample.0", "downsample.1"]))?;
            }
            let second = ConvSpec { residual: Some(x), ..relu(ConvSpec::square(outputs, 3, 1)) };
            x = self.conv(y, second, names(["conv2", "bn2"]))?;
        }
        self.classifier(x, classes)
    }

    /// `names` are those of the convolution and its batch norm in a checkpoint.
    fn conv(&mut self, x: Value, spec: ConvSpec, names: Option<[String; 2]>) -> Result<Value> {
        self.layer(x, spec, |checkpoint, shape| {
            let [conv, norm] = names.expect("a model that takes a checkpoint names its layers");
            checkpoint.folded(&conv, &norm, shape)
        })
    }

    fn classifier(&mut self, x: Value, classes: usize) -> Result<Value> {
        let x = self.graph.pool(x, PoolSpec::GlobalAverage)?;
        self.layer(x, ConvSpec::square(classes, 1, 1), |checkpoint, [outputs, inputs, ..]| {
            checkpoint.linear("fc", [outputs, inputs])
        })
    }

    fn layer(
        &mut self,
        x: Value,
        spec: ConvSpec,
        load: impl FnOnce(&Checkpoint<'_>, [usize; 4]) -> Result<Parameters>,
    ) -> Result<Value> {
        self.graph.conv(x, spec, |shape| match &mut self.source {
            Source::Seeded(seeded) => seeded.parameters(&spec, shape),
            Source::Trained(checkpoint) => load(checkpoint, shape),
        })
    }
}

#[cfg(test)]
mod tests {
    use isolane::{Backend, f16};

    use super::*;
    use crate::engine::Threads;
    use crate::network::{Network, Precision};

    /// A digest would test little if the activations died or saturated on the way.
    #[test]
    fn seeded_activations_stay_alive() -> Result<()> {
        for model in Model::ALL {
            let graph = model.seeded(32)?;
            let mut input = graph.seeded_input()?;
            let trace = graph.reference_trace(input.view())?;
            for (layer, output) in trace.iter().enumerate() {
                let values = output.data();
                let alive = values.iter().filter(|x| (0.01..20.0).contains(&x.abs()) && **x != 6.0);
                let share = alive.count() as f64 / values.len() as f64;
                assert!(share > 0.3, "{model:?}, layer {layer}: {share}");
            }

            input.data_mut()[(16 * 32 + 16) * 3] += 1.0;
            let (before, after) = (trace.last().unwrap(), graph.reference(input.view())?);
            let changed = before.data().iter().zip(&after).filter(|(a, b)| a != b).count();
            assert!(changed > 900, "{model:?}: one input value reaches {changed} logits");
        }
        Ok(())
    }

    #[test]
    fn narrow_types_stay_close_to_f32() -> Result<()> {
        fn logits<T: Precision>() -> Result<Vec<f32>> {
            let backend = Backend::fastest();
            let (graph, input) = Model::MobileNetV2.seeded(32)?.seeded_as::<T>(backend)?;
            Network::plan(&graph, backend)?.run_afresh(&Threads::new(1)?, &input)
        }
        let exact = logits::<f32>()?;
        let power: f32 = exact.iter().map(|logit| logit * logit).sum();
        for (narrow, tolerance) in [(logits::<f16>()?, 0.01), (logits::<u8>()?, 0.15)] {
            let noise: f32 = narrow.iter().zip(&exact).map(|(a, b)| (a - b) * (a - b)).sum();
            let error = (noise / power).sqrt();
            assert!(0.0 < error && error < tolerance, "{error}");
        }
        Ok(())
    }

    #[test]
    fn models_have_their_known_multiply_add_counts() -> Result<()> {
        assert_eq!(Model::MobileNetV2.as_peers_run_it()?.flops(), 2.0 * 300_774_272.0);
        assert_eq!(Model::ResNet18.as_peers_run_it()?.flops(), 2.0 * 1_814_073_344.0);
        Ok(())
    }
}
