//! A few small arguments that stand for something vast get a quick answer.

use std::fmt::Display;
use std::iter;

use isolane::bands::BandedConv;
use isolane::convolver::Convolver;
use isolane::pad::Partition;
use isolane::pvp::{Encoding, Filter, Geometry, Part, WeightFile};
use isolane::ranks::{self, Communicator};
use isolane::sliced::{Layout, Sliced};
use isolane::{
    Context, Conv2d, Conv2dBuilder, Padding, Pool2d, Tensor, Weights, Window, reference,
};

use crate::allocator::refusing;

/// It must be refused before anything large is allocated.
#[track_caller]
fn refused<T, E: Display>(work: impl FnOnce() -> Result<T, E>, message: &str) {
    let Err(error) = refusing(0, work).0 else { panic!("accepted, but should say: {message}") };
    assert!(error.to_string().contains(message), "says `{error}`, but should say `{message}`");
}

#[test]
fn layers() {
    let plan = |layer: Conv2dBuilder| move || layer.plan(Weights::hwio(&[1.0]), None);
    let (most, too_many) = (1 << 24, "is 16777217, but must be at most 16777216");
    refused(plan(Conv2d::builder([1, 1], most + 1, 1)), too_many);
    refused(plan(Conv2d::builder([1, 1], 1, most + 1)), too_many);
    refused(plan(Conv2d::builder([1, most + 1], 1, 1)), too_many);
    refused(|| Convolver::new(Window::new([1, 1]), most + 1, 0_u8), too_many);
    let upscale = |size| Conv2d::builder(size, 1, 1).stride(size).transposed([0, 0]);
    refused(plan(upscale([256, 257])), "is 65792, but must be at most 65536");

    // At the limits only the weights are missing.
    let outputs = if usize::BITS == 64 { most } else { 1 };
    for layer in [Conv2d::builder([1, 1], most, outputs), Conv2d::builder([4096; 2], 1, 1)] {
        refused(plan(layer), "the weight array has length 1");
    }
    refused(plan(upscale([256, 256])), "the weight array has length 1");
}

#[test]
fn layouts() {
    refused(|| Partition::even(1 << 30, 1 << 29), "is 536870912, but must be at most 16777216");

    let widths = vec![1; 65537];
    assert!(Layout::new(1, &widths[1..], &[65536]).is_ok());
    refused(|| Layout::new(1, &widths, &[65537]), "slices is 65537, but must be at most 65536");
    let layout = Layout::new(1, &[1], &[1]).unwrap();
    assert!(Sliced::from_regions(iter::repeat(&[0][..]), &layout).is_err());
}

#[test]
fn a_vast_pooling_window_costs_only_its_input() {
    let window = Window::new([1 << 15; 2]).dilation([1, 2]).padding(Padding::Same);
    let input = Tensor::nhwc(&[1.0, 2.0, 4.0, 8.0], [1, 2, 2, 1]).unwrap();
    let pools = [
        (Pool2d::max(window), [8.0, 4.0]),
        (Pool2d::average(window), [5.0, 2.5]),
        (Pool2d::average_with_padding(window), [10.0, 5.0].map(|sum| sum / (1 << 30) as f32)),
    ];
    for (pool, row) in pools {
        assert_eq!(pool.run(input).unwrap().data(), row.repeat(2));
        assert_eq!(reference::pool2d(&pool, input).unwrap().data(), row.repeat(2));
    }
}

#[test]
fn a_filter_is_checked_before_it_is_allocated() {
    let folder = tempfile::tempdir().unwrap();
    let mut file = WeightFile::create(folder.path().join("filter.pvp")).unwrap();
    file.append(&Part::kernels([1; 7]).unwrap(), &[1.0], 0.0, Encoding::F32).unwrap();
    let vast = Geometry::shared([1 << 15, 1 << 15, 1], [1, 1, 1], [1, 1]).unwrap();
    refused(|| file.read_filter(0, vast, 0), "numPatches is 1, but must be 1073741824");
    refused(|| Filter::with_geometry(Weights::hwio(&[1.0]), vast), "the weight array has length 1");
}

#[test]
fn a_margin_too_wide_for_the_machine_saturates() {
    let geometry = Geometry::shared([1 << 30, 1, 1], [1, 1, 1], [9, 1]).unwrap();
    assert_eq!(geometry.margin(), [usize::try_from(1_u64 << 32).unwrap_or(usize::MAX), 0]);
}

#[test]
fn a_band_that_only_claims_its_rows_holds_up_no_other() {
    let layer = Conv2d::builder([3, 1], 1, 1).padding(Padding::Same);
    let (conv, claimed) = (layer.plan(Weights::hwio(&[1.0; 3]), None).unwrap(), usize::MAX / 8);
    let rows = Partition::from_lens(&[1, claimed]).unwrap();
    ranks::on_threads(2, |ranks| {
        let banded = BandedConv::new(ranks, &conv, [1, 1 + claimed, 1, 1], &rows).unwrap();
        let run = || banded.run(&[1.0], &mut [0.0], &mut Context::new());
        refused(run, "rank 1: the input's band has length 1");
    });
}

/// Every message that it receives is garbage.
struct Babbler;

impl Communicator for Babbler {
    fn rank(&self) -> usize {
        1
    }

    fn size(&self) -> usize {
        2
    }

    fn exchange(
        &self,
        _: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<(), ranks::Error> {
        receives.iter_mut().for_each(|(_, bytes)| bytes.fill(0x7f));
        Ok(())
    }
}

#[test]
fn a_garbled_length_is_an_error() {
    let cause =
        if usize::BITS == 64 { "out of memory" } else { "more than this machine can address" };
    refused(|| ranks::agree(&Babbler, Ok::<_, ranks::Error>(())), cause);
}

#[test]
#[should_panic = "the number of ranks is 1025, but must be at most 1024"]
fn too_many_ranks_on_threads() {
    ranks::on_threads(1025, |_| ());
}
