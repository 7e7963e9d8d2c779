//! Loading the layers of ResNet-18, beside planning them and beside checksumming and copying their
//! saved bytes.
//!
//! The ways take turns, and each figure is the median of the rounds. All the results of a round stay
//! alive until it ends, as a network's plans do.

use std::hint::black_box;
use std::time::Instant;

use isolane::{Backend, Conv2d, Conv2dBuilder, Element, Padding, Quantization, Result, Weights};

const ROUNDS: usize = 5;

/// Each layer, and the number of its weights.
fn layers() -> Vec<(Conv2dBuilder, usize)> {
    let layer = |kernel, stride, size, inputs, outputs| {
        let layer = Conv2d::builder([kernel; 2], inputs, outputs).stride([stride; 2]);
        (layer.padding(Padding::Same).size_hint([size; 2]), kernel * kernel * inputs * outputs)
    };
    let mut layers = vec![layer(7, 2, 224, 3, 64), layer(1, 1, 1, 512, 1000)];
    layers.extend([layer(3, 1, 56, 64, 64); 4]);
    for (size, channels) in [(28, 128), (14, 256), (7, 512)] {
        layers.extend([1, 3].map(|kernel| layer(kernel, 2, 2 * size, channels / 2, channels)));
        layers.extend([layer(3, 1, size, channels, channels); 3]);
    }
    layers
}

/// Milliseconds to apply `work` to all of `items`.
fn time<T, R>(items: &[T], work: impl Fn(&T) -> Result<R>) -> Result<f64> {
    let start = Instant::now();
    let _kept = black_box(items.iter().map(work).collect::<Result<Vec<_>>>()?);
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

fn compare<T: Element>(
    name: &str,
    plan: impl Fn(Conv2dBuilder, usize) -> Result<Conv2d<T>>,
) -> Result<()> {
    let layers = layers();
    let saved_on = |backend| {
        let save =
            |&(layer, len): &(Conv2dBuilder, usize)| plan(layer.backend(backend), len)?.save();
        layers.iter().map(save).collect::<Result<Vec<_>>>()
    };
    // Plain scalar code, whose layouts no other back end shares.
    let other = Backend::variants().last().expect("it runs everywhere");
    let (own, foreign) = (saved_on(Backend::selected()?)?, saved_on(other)?);
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            time(&layers, |&(layer, len)| plan(layer, len))?,
            time(&own, |bytes| Ok((crc32fast::hash(bytes), bytes.clone())))?,
            time(&own, |bytes| Conv2d::<T>::load(bytes))?,
            time(&foreign, |bytes| Conv2d::<T>::load(bytes))?,
        ]);
    }
    print!("| {name} | {:.1} MB |", own.iter().map(Vec::len).sum::<usize>() as f64 / 1e6);
    for way in 0..4 {
        rounds.sort_by(|a, b| a[way].total_cmp(&b[way]));
        print!(" {:.1} ms |", rounds[ROUNDS / 2][way]);
    }
    println!();
    Ok(())
}

fn main() -> Result<()> {
    let most = layers().iter().map(|&(_, len)| len as u32).max().unwrap_or(0);
    // A bell curve, as trained weights have. Their size decides which int8 methods are exact.
    let bell = |index: u32| {
        let mixed = index.wrapping_mul(0x9e37_79b9);
        let parts = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b).to_le_bytes();
        parts.map(|part| part.cast_signed() >> 3).iter().sum::<i8>() + 2
    };
    let bytes: Vec<i8> = (0..most).map(bell).collect();
    let floats: Vec<f32> = bytes.iter().map(|&byte| f32::from(byte) / 1000.0).collect();
    let quantization = Quantization::scaled(&[0.001]).input_zero_point(3);

    println!("{}", Backend::selected()?);
    println!("| type | saved | plan | checksum and copy | load | load and repack |");
    compare("f32", |layer, len| layer.plan(Weights::oihw(&floats[..len]), None))?;
    compare::<u8>("int8", |layer, len| {
        layer.plan_int8(Weights::oihw(&bytes[..len]), None, &quantization)
    })
}
