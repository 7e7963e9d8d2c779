//! Each large allocation of each entry point is refused in turn. One that cannot fail aborts.

use std::fmt::Display;
use std::fs;

use isolane::bands::BandedConv;
use isolane::codec::Rounding;
use isolane::pack::DepthwiseLayout;
use isolane::pad::{Partition, Placement, View};
use isolane::pvp::{
    Conversion, Encoding, Filter, Geometry, Grid, LocalLayer, Options, Part, WeightFile,
};
use isolane::ranks::{self, Communicator, ThreadRank};
use isolane::sliced::{Layout, Sliced};
use isolane::{
    Algorithm, Backend, BatchNorm, Block, Context, Conv2d, Nchw, PadMode, Padding, Pool2d,
    Quantization, Tensor, TensorBuf, Weights, Window, f16, reference,
};

use crate::allocator::{exempt, refusing};

/// With this many channels, even a byte for each is a large allocation.
const WIDE: usize = 32 << 10;

const U8: Encoding = Encoding::U8(Rounding::Nearest);

/// `attempt` refuses the allocation of that number, and gives each rank's error and whether it did.
#[track_caller]
fn each_refusal_is_reported(mut attempt: impl FnMut(usize) -> (Vec<Option<String>>, bool)) {
    for number in 0.. {
        let (errors, was_refused) = attempt(number);
        assert!(errors.iter().all(|error| *error == errors[0]), "{errors:?}");
        if !was_refused {
            assert!(number > 0, "nothing large is allocated");
            return assert_eq!(errors[0], None);
        }
        assert!(errors[0].as_ref().is_some_and(|e| e.contains("out of memory")), "{errors:?}");
    }
}

#[track_caller]
fn survives<T, E: Display>(mut work: impl FnMut() -> Result<T, E>) {
    each_refusal_is_reported(|number| {
        let (result, was_refused) = refusing(number, &mut work);
        (vec![result.err().map(|error| error.to_string())], was_refused)
    });
}

/// Its messages need no memory, as under MPI.
struct Transport<'a>(&'a ThreadRank);

impl Communicator for Transport<'_> {
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
    ) -> Result<(), ranks::Error> {
        exempt(|| self.0.exchange(sends, receives))
    }
}

/// Memory runs out on one of two ranks, and both must get the same error.
#[track_caller]
fn ranks_survive<E: Display>(work: impl Fn(&Transport<'_>) -> Result<(), E> + Sync) {
    for poor in 0..2 {
        each_refusal_is_reported(|number| {
            let outcomes = ranks::on_threads(2, |ranks| {
                let number = if ranks.rank() == poor { number } else { usize::MAX };
                refusing(number, || work(&Transport(ranks)).err().map(|error| error.to_string()))
            });
            let was_refused = outcomes[poor].1;
            (outcomes.into_iter().map(|(error, _)| error).collect(), was_refused)
        });
    }
}

#[test]
fn planning_and_running() {
    let (floats, halves) = (vec![0.5; 9 * WIDE], vec![f16::ONE; 9 * WIDE]);
    let (bytes, levels, zero_points) = (vec![1_i8; 9 * WIDE], vec![1_u8; WIDE], vec![0; WIDE]);
    let winograd = Conv2d::builder([3, 3], 64, 64).algorithm(Algorithm::Winograd4x4);
    let layers = [
        (Conv2d::builder([1, 1], 1, WIDE), WIDE, [1, WIDE]),
        (Conv2d::builder([1, 2], WIDE, WIDE).groups(WIDE), 2 * WIDE, [WIDE, WIDE]),
        (Conv2d::builder([1, 1], 1, WIDE).stride([1, 2]).transposed([0, 0]), WIDE, [1, WIDE]),
        (winograd, 9 * 64 * 64, [64, 64]),
    ];
    for (layer, len, [inputs, outputs]) in layers {
        let (layer, shape) = (layer.padding(Padding::Same), [1, 1, 1, inputs]);
        let (weights, bias) = (Weights::hwio(&floats[..len]), Some(&floats[..outputs]));
        let input = Tensor::nhwc(&floats[..inputs], shape).unwrap();
        survives(|| layer.plan(weights, bias)?.run(input));
        survives(|| reference::conv2d(&layer, weights, bias, input, None));
        let portable = Backend::by_name("portable").unwrap();
        let conv = layer.plan(weights, bias).unwrap();
        survives(|| Conv2d::<f32>::load_on(&conv.save()?, portable));

        let weights = Weights::hwio(&halves[..len]);
        let input = Tensor::nhwc(&halves[..inputs], shape).unwrap();
        survives(|| layer.plan_f16::<f16>(weights, bias)?.run(input));
        survives(|| reference::conv2d_f16(&layer, weights, bias, input, None));

        let (weights, scales) = (Weights::hwio(&bytes[..len]), &floats[..outputs]);
        let input = Tensor::nhwc(&levels[..inputs], shape).unwrap();
        for rule in [Quantization::scaled(scales), Quantization::tensorflow_lite(1.0, scales, 1.0)]
        {
            let rule = &rule.weight_zero_points(&zero_points[..outputs]);
            survives(|| layer.plan_int8::<u8, u8>(weights, None, rule)?.run(input));
        }
    }
    let (layer, rule) = (layers[0].0, &Quantization::unscaled());
    let (weights, input) = (Weights::hwio(&bytes[..WIDE]), Tensor::nhwc(&[1_u8], [1; 4]).unwrap());
    survives(|| reference::conv2d_int8::<_, i32>(&layer, weights, None, rule, input, None));
}

#[test]
fn a_transposed_layer_with_many_phases() {
    let layer = Conv2d::builder([32, 32], 1, 1).stride([32, 32]).transposed([0, 0]);
    survives(|| Conv2d::<f32>::load(&layer.plan(Weights::hwio(&[1.0; 32 * 32]), None)?.save()?));
    let (weights, rule) = (Weights::hwio(&[1_i8; 32 * 32]), &Quantization::unscaled());
    survives(|| Conv2d::<u8, i32>::load(&layer.plan_int8::<u8, i32>(weights, None, rule)?.save()?));
}

#[test]
fn blocks_and_pools() {
    let (weights, input) = (vec![0.5; 128 * 128], TensorBuf::zeros([1, 9, 9, 128]).unwrap());
    survives(|| {
        let depthwise = Conv2d::builder([1, 1], 128, 128).groups(128);
        let project = Conv2d::builder([1, 1], 128, 128).plan(Weights::hwio(&weights), None)?;
        Block::separable(depthwise.plan(Weights::hwio(&weights[..128]), None)?, project)?
            .run(&input)
    });
    let pool = Pool2d::max(Window::new([1, 1]));
    survives(|| pool.run(input.view()));
    survives(|| reference::pool2d(&pool, input.view()));
}

#[test]
fn parameters() {
    let (ones, layout) = (vec![1.0; WIDE], DepthwiseLayout::new([1, 1], WIDE).unwrap());
    let layer = Conv2d::builder([1, 1], WIDE, WIDE).groups(WIDE);
    survives(|| layer.plan_packed(&layout.pack(&ones, None)?));
    survives(|| {
        BatchNorm::new(&ones, &ones, &ones, &ones, 0.0).fold(&layer, Weights::hwio(&ones), None)
    });
}

#[test]
fn layouts() {
    let (values, ones) = (vec![1.0_f32; WIDE], vec![1; 4096]);
    survives(|| Nchw::new(&values, [1, 2, 1, WIDE / 2])?.to_nhwc());
    survives(|| View::new(&values, &[WIDE])?.pad(PadMode::Edge, &[[1, 1]])?.to_vec());
    survives(|| Partition::even(WIDE, WIDE)?.pad([1, 1], Placement::Edge));
    survives(|| Sliced::new(&values[..8191], &Layout::new(1, &ones, &ones)?)?.tensors([1; 3]));
}

#[test]
fn bands() {
    let (layer, width) = (Conv2d::builder([3, 3], 1, 1).padding(Padding::Same), WIDE / 4);
    let conv =
        layer.algorithm(Algorithm::Winograd2x2).plan(Weights::hwio(&[1.0; 9]), None).unwrap();
    let input = vec![1.0; 3 * width];
    ranks_survive(|ranks| {
        let banded = BandedConv::new(ranks, &conv, [1, 6, width, 1], &Partition::even(6, 2)?)?;
        banded.run_with_residual(&input, &input, &mut exempt(|| input.clone()), &mut Context::new())
    });
}

#[test]
fn locally_connected_layers() {
    let (layer, ones) = (Conv2d::builder([1, 1], WIDE, 1), vec![1.0; 2 * WIDE]);
    survives(|| {
        layer
            .plan_local([1, 2], Weights::hwio(&ones), None)?
            .run(Tensor::nhwc(&ones, [1, 1, 2, WIDE])?)
    });

    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("weights.pvp");
    let geometry = Geometry::non_shared([2, 1, WIDE / 4], [2, 1, 1], [3, 1]).unwrap();
    let (whole, mut draft) = (Part::whole(geometry).unwrap(), WeightFile::create(path).unwrap());
    draft.append(&whole, &whole.zeros().unwrap(), 0.0, U8).unwrap();
    draft.commit().unwrap();
    ranks_survive(|ranks| {
        let part = Part::new(geometry, Grid::new(1, 2, 1)?, ranks.rank())?;
        let layer = LocalLayer::new(part)?.with_margin();
        Options::new().ranks(ranks).open(path)?.read_local(0, &layer, 0)?;
        layer.gather_margin(ranks, Tensor::nhwc(&ones[..WIDE / 4], [1, 1, 1, WIDE / 4])?).map(drop)
    });
}

#[test]
fn weight_files() {
    let folder = tempfile::tempdir().unwrap();
    let (path, weights) = (&folder.path().join("weights.pvp"), vec![0.5; WIDE]);
    survives(|| {
        let filter = Filter::new(Weights::hwio(&weights), [1, 1], [1, 1], WIDE, 1)?;
        let mut draft = WeightFile::create(path)?;
        draft.append_filter(&filter, 0.0, U8)?;
        draft.decode(0)?;
        draft.read_filter(0, filter.geometry(), 0)?;
        let spread = Part::whole(Geometry::non_shared([1, 1, WIDE], [1, 1, 1], [1, 1])?)?;
        draft.read(0, &spread, &mut spread.zeros()?)
    });
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn weight_files_on_ranks() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("weights.pvp");
    // Tall layers cut into columns make many runs.
    let (layer, grid) = ([2, 2048], Grid::new(1, 2, 1).unwrap());
    let geometry = Geometry::non_shared([2, 2048, 1], [2, 2048, 3], [3, 1]).unwrap();
    ranks_survive(|ranks| {
        let part = Part::new(geometry, grid, ranks.rank())?;
        let (options, mut values) = (|| Options::new().ranks(ranks), exempt(|| part.zeros())?);
        let mut draft = options().create(path)?;
        draft.append(&part, &values, 0.0, U8)?;
        draft.read(0, &part, &mut values)?;
        draft.commit()?;
        let conversion = Conversion::to(Encoding::F32).layers(layer, layer).grid(grid);
        options().convert(path, path, conversion, |_| {})
    });
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
