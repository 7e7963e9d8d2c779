//! Layers of speech and audio models, on a whole signal and as streams of short chunks, in f32, int8
//! and int16. An argument keeps only the layers whose names have it.
//!
//! For each type, a line has the nanoseconds that a chunk's worth of samples takes in one run on the
//! whole signal, and how many times as long a stream takes.

#[path = "support/race.rs"]
mod race;

use std::hint::black_box;

use isolane::{
    Context, Conv1dBuilder, Conv2d, Element, Quantization, Result, Stream, TensorBuf, Weights,
};
use race::race;

const SAMPLES: usize = 4096;
const CHUNK: usize = 16;

#[derive(Clone, Copy)]
struct Layer {
    channels: [usize; 2],
    groups: usize,
    kernel: usize,
    stride: usize,
    dilation: usize,
    transposed: bool,
}

impl Layer {
    fn dense(channels: [usize; 2], kernel: usize) -> Self {
        Self { channels, groups: 1, kernel, stride: 1, dilation: 1, transposed: false }
    }

    fn depthwise(channels: usize, kernel: usize) -> Self {
        Self { groups: channels, ..Self::dense([channels; 2], kernel) }
    }

    fn name(&self) -> String {
        let Self { channels: [inputs, outputs], groups, kernel, stride, dilation, transposed } =
            *self;
        let kind = match (transposed, groups) {
            (true, _) => "transposed",
            (false, 1) => "dense",
            (false, _) => "depthwise",
        };
        format!("{kind}_{inputs}_to_{outputs}_k{kernel}_s{stride}_d{dilation}")
    }

    /// With causal padding.
    fn builder(&self) -> Conv1dBuilder {
        let Self { channels: [inputs, outputs], groups, kernel, stride, dilation, transposed } =
            *self;
        let layer = Conv2d::builder_1d(kernel, inputs, outputs);
        let layer = layer.groups(groups).stride(stride).dilation(dilation);
        let pad = ((kernel - 1) * dilation + 1 - stride).cast_signed();
        if transposed { layer.transposed(0).padding(0, pad) } else { layer.padding(pad, 0) }
    }
}

fn layers() -> Vec<Layer> {
    let dilated = |layer: Layer, dilations: &[usize]| -> Vec<Layer> {
        dilations.iter().map(|&dilation| Layer { dilation, ..layer }).collect()
    };
    let mut all = dilated(Layer::dense([64, 128], 3), &[1, 8, 512]);
    all.extend(dilated(Layer::dense([128, 128], 7), &[3]));
    all.extend([
        Layer { stride: 2, ..Layer::dense([64, 128], 4) },
        Layer { stride: 4, ..Layer::dense([128, 256], 8) },
        Layer { stride: 2, transposed: true, ..Layer::dense([64, 32], 4) },
        Layer { stride: 4, transposed: true, ..Layer::dense([128, 64], 8) },
        Layer::dense([1, 32], 7),
        Layer::dense([32, 1], 7),
    ]);
    all.extend(dilated(Layer::depthwise(512, 3), &[1, 2, 8, 64, 512]));
    all.extend(dilated(Layer::depthwise(128, 5), &[1, 16]));
    all.extend([Layer::depthwise(256, 31), Layer { stride: 2, ..Layer::depthwise(256, 9) }]);
    all
}

/// A layer in one type, with its signal.
struct Subject<T> {
    conv: Conv2d<T>,
    stream: Stream<T>,
    input: TensorBuf<T>,
    output: TensorBuf<T>,
}

impl<T: Element> Subject<T> {
    fn new(conv: Conv2d<T>, channels: usize, value: fn(i8) -> T) -> Result<Self> {
        let mut input = TensorBuf::zeros([1, 1, SAMPLES, channels])?;
        input.data_mut().iter_mut().zip(values()).for_each(|(to, each)| *to = value(each));
        let output = TensorBuf::zeros(conv.output_shape(input.shape())?)?;
        Ok(Self { stream: conv.stream(1)?, conv, input, output })
    }

    /// Both forms read all the signal and write all the output. The stream never ends.
    fn run(&mut self, is_streamed: bool, context: &mut Context<'_>) -> Result<()> {
        if !is_streamed {
            return self.conv.run_into(black_box(&self.input), &mut self.output, context);
        }
        let ([.., inputs], [.., outputs]) = (self.input.shape(), self.output.shape());
        let mut written = 0;
        for chunk in black_box(self.input.data()).chunks(CHUNK * inputs) {
            let output = &mut self.output.data_mut()[written..];
            written += self.stream.push(chunk, output, context)? * outputs;
        }
        Ok(())
    }
}

fn values() -> impl Iterator<Item = i8> {
    (0..).map(|index: u32| (index.wrapping_mul(2_654_435_761) >> 24) as i8)
}

fn time(layer: &Layer) -> Result<()> {
    let (builder, [inputs, outputs]) = (layer.builder(), layer.channels);
    let bytes: Vec<_> = values().take(layer.kernel * inputs / layer.groups * outputs).collect();
    let floats: Vec<_> = bytes.iter().map(|&byte| f32::from(byte)).collect();
    let (weights, scales) = (Weights::hwio(&bytes), [1e-4]);
    let mut f32 = Subject::new(builder.plan(Weights::hwio(&floats), None)?, inputs, f32::from)?;
    let int8 = builder.plan_int8(weights, None, &Quantization::scaled(&scales))?;
    let mut int8 = Subject::new(int8, inputs, i8::cast_unsigned)?;
    let int16 =
        builder.plan_int16(weights, None, &Quantization::tensorflow_lite(1.0, &scales, 1.0))?;
    let mut int16 = Subject::new(int16, inputs, |byte| i16::from(byte) * 255)?;

    let context = &mut Context::new();
    let seconds: [f64; 6] = race(|form| match (form / 2, form % 2 == 1) {
        (0, is_streamed) => f32.run(is_streamed, context),
        (1, is_streamed) => int8.run(is_streamed, context),
        (_, is_streamed) => int16.run(is_streamed, context),
    })?;
    print!("{:36}", layer.name());
    for &[whole, streamed] in seconds.as_chunks().0 {
        print!("{:10.0}{:6.2}", whole * 1e9 / (SAMPLES / CHUNK) as f64, streamed / whole);
    }
    println!();
    Ok(())
}

fn main() -> Result<()> {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    println!("{:36}{:>16}{:>16}{:>16}", "", "f32", "int8", "int16");
    let is_wanted = |layer: &&Layer| filter.as_ref().is_none_or(|word| layer.name().contains(word));
    layers().iter().filter(is_wanted).try_for_each(time)
}
