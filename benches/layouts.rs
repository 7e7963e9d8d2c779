//! Padded and sliced copies and layout transposes, as a share of `memcpy`'s speed.
//!
//! Each case alternates with a `memcpy` of as many bytes as it writes, between the same two
//! buffers, and the medians are compared. An argument keeps only the cases whose names contain it.

use std::any::type_name;
use std::hint::black_box;
use std::time::Instant;

use bytemuck::Pod;
use isolane::pad::View;
use isolane::sliced::{Layout, Sliced, SlicedMut};
use isolane::{Backend, Nchw, NchwMut, PadMode, Result, Tensor, TensorBuf, TensorMut};

const COPY_TARGET: f64 = 80.0;
const TRANSPOSE_TARGET: f64 = 50.0;

const SAMPLES: usize = 31;
const BYTES_PER_SAMPLE: usize = 16 << 20;

/// The side and channels of activations in ResNet and MobileNet.
const IMAGES: [[usize; 2]; 7] =
    [[224, 3], [112, 32], [56, 24], [56, 64], [28, 128], [14, 256], [7, 512]];

/// The side of an image and the channels of each part, as in U-Net, Inception, DenseNet and RGB-D.
const CONCATENATIONS: [(usize, &[usize]); 6] = [
    (224, &[3, 1]),
    (112, &[16, 16]),
    (56, &[64, 64]),
    (28, &[64, 128, 32, 32]),
    (14, &[256, 32, 32, 32, 32]),
    (7, &[384, 384, 128, 128]),
];

type Work<'a, T> = &'a dyn Fn(&[T], &mut [T]) -> Result<()>;

/// Times `work`, which gets a source and a target of `len` elements each.
fn compare<T: Pod + Default>(
    name: &str,
    target_share: f64,
    len: usize,
    work: impl Fn(&[T], &mut [T]) -> Result<()>,
) -> Result<()> {
    let mut filters = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    if !filters.all(|filter| name.contains(&filter)) {
        return Ok(());
    }
    let mut source = TensorBuf::<T>::zeros([1, 1, 1, len])?;
    let mut target = source.clone();
    // Pages that were never written could all be the same page.
    bytemuck::cast_slice_mut(source.data_mut()).fill(1_u8);
    let bytes = size_of_val(source.data());
    let calls = BYTES_PER_SAMPLE.div_ceil(bytes);
    let mut speed = |work: Work<'_, T>| {
        let start = Instant::now();
        (0..calls)
            .try_for_each(|_| work(black_box(source.data()), black_box(target.data_mut())))?;
        Ok((calls * bytes) as f64 / start.elapsed().as_secs_f64() / 1e9)
    };
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..SAMPLES {
        samples[0].push(speed(&work)?);
        samples[1].push(speed(&|source, target| {
            target.copy_from_slice(source);
            Ok(())
        })?);
    }
    let [ours, memcpy] = samples.map(|mut speeds| {
        speeds.sort_by(f64::total_cmp);
        speeds[SAMPLES / 2]
    });
    let share = 100.0 * ours / memcpy;
    let verdict = if share >= target_share { "met" } else { "MISSED" };
    println!("{name:<48}{ours:>6.1}{memcpy:>8.1}{share:>6.0}%{target_share:>7}% {verdict}");
    Ok(())
}

fn padding([side, channels]: [usize; 2]) -> Result<()> {
    let (none, one) = ([0, 0], [1, 1]);
    for (layout, shape, amounts) in [
        ("nhwc", [1, side, side, channels], [none, one, one, none]),
        ("nchw", [1, channels, side, side], [none, none, one, one]),
    ] {
        for mode in [PadMode::Constant, PadMode::Edge, PadMode::Reflect] {
            let name = format!("pad {layout} {side}x{side}x{channels} {mode:?}");
            compare::<f32>(&name, COPY_TARGET, (side + 2).pow(2) * channels, |source, target| {
                let image = View::new(&source[..side * side * channels], &shape)?;
                image.pad(mode, &amounts)?.copy_to(target)
            })?;
        }
    }
    Ok(())
}

fn slices((side, widths): (usize, &[usize])) -> Result<()> {
    let layout = Layout::new(side * side, widths, &[widths.len()])?;
    let name = |direction| format!("sliced {direction} {side}x{side}x{widths:?}");
    compare::<f32>(&name("to dense"), COPY_TARGET, layout.buffer_len(), |source, target| {
        Sliced::new(source, &layout)?.copy_to_dense(target)
    })?;
    compare::<f32>(&name("from dense"), COPY_TARGET, layout.buffer_len(), |source, target| {
        SlicedMut::new(target, &layout)?.copy_from_dense(source)
    })
}

fn transposes<T: Pod + Default>([side, channels]: [usize; 2]) -> Result<()> {
    let (nhwc, nchw) = ([1, side, side, channels], [1, channels, side, side]);
    let name = |to| format!("transpose {} to {to} {side}x{side}x{channels}", type_name::<T>());
    let len = side * side * channels;
    compare::<T>(&name("nchw"), TRANSPOSE_TARGET, len, |source, target| {
        Tensor::nhwc(source, nhwc)?.copy_to_nchw(NchwMut::new(target, nchw)?)
    })?;
    compare::<T>(&name("nhwc"), TRANSPOSE_TARGET, len, |source, target| {
        Nchw::new(source, nchw)?.copy_to_nhwc(TensorMut::nhwc(target, nhwc)?)
    })
}

fn main() -> Result<()> {
    println!("{:<48}  GB/s  memcpy  share  target", Backend::selected()?);
    IMAGES.into_iter().try_for_each(padding)?;
    CONCATENATIONS.into_iter().try_for_each(slices)?;
    IMAGES.into_iter().try_for_each(transposes::<f32>)?;
    IMAGES.into_iter().try_for_each(transposes::<u16>)?;
    IMAGES.into_iter().try_for_each(transposes::<u8>)
}
