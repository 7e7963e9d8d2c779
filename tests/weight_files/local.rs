//! Non-shared weights as locally connected layers, against PetaVision's scattering written out.

use std::ops::Range;
use std::path::Path;

use isolane::pvp::{Geometry, Grid, LocalLayer, Options, Part, WeightFile};
use isolane::ranks::{self, Communicator, OneProcess};
use isolane::{Activation, Algorithm, Backend, Context, Tensor, TensorBuf, WorkerPool};
use proptest::prelude::*;

use crate::{F32, NEAREST, assert_refused, bits, golden, scenarios, seeded};

const BATCH: usize = 3;

/// Values with full mantissas, so that the order of a sum shows.
fn noise(len: usize, seed: usize) -> Vec<f32> {
    (seed as u64..(seed + len) as u64)
        .map(|index| ((index * 7919 + index * index % 211) % 2003) as f32 / 997.0 - 1.0)
        .collect()
}

pub(crate) fn unshared(geometry: Geometry) -> Geometry {
    let [nxp, nyp, _] = geometry.patch();
    Geometry::non_shared(geometry.pre(), geometry.post(), [nxp, nyp]).unwrap()
}

/// What each neuron of one image adds through one arbor of a frame to the `post` layer. The `pre`
/// layer has its margin. Its neurons take turns in file order or, if an axis is one-to-many, in the
/// opposite one.
fn scatter(geometry: Geometry, arbor: &[f32], pre: &[f32], post: &mut [f32]) {
    let ([_, ny, nx, nf, nyp, nxp, nfp], sizes) = (geometry.shape(), geometry.post());
    let target = |axis: usize, patch: usize, element: usize| {
        let [n_pre, n_post, p] =
            [geometry.pre(), sizes, geometry.patch()].map(|sizes| sizes[axis].cast_signed());
        let start = if n_post > n_pre {
            let t = n_post / n_pre;
            (patch.cast_signed() - p / (2 * t)) * t - (p - t) / 2
        } else {
            let (s, m) = (n_pre / n_post, (p - 1) * (n_pre / n_post) / 2);
            (patch.cast_signed() - m - m).div_euclid(s)
        };
        element.checked_add_signed(start).filter(|&target| target < sizes[axis])
    };
    let is_one_to_many = (0..2).any(|axis| sizes[axis] > geometry.pre()[axis]);
    for turn in 0..ny * nx {
        let neuron = if is_one_to_many { ny * nx - 1 - turn } else { turn };
        for record in neuron * nf..(neuron + 1) * nf {
            for (k, weight) in
                arbor[record * nyp * nxp * nfp..][..nyp * nxp * nfp].iter().enumerate()
            {
                let (x, y) =
                    (target(0, neuron % nx, k / nfp % nxp), target(1, neuron / nx, k / nfp / nxp));
                if let (Some(x), Some(y)) = (x, y) {
                    let sum = &mut post[(y * sizes[0] + x) * nfp + k % nfp];
                    *sum = libm::fmaf(pre[record], *weight, *sum);
                }
            }
        }
    }
}

/// Some columns and rows of each of `images`, which have this `[nx, ny, nf]`.
fn crop(images: &[f32], [nx, ny, nf]: [usize; 3], [x, y]: &[Range<usize>; 2]) -> Vec<f32> {
    let rows = images.chunks(nx * nf).enumerate().filter(|(row, _)| y.contains(&(row % ny)));
    rows.flat_map(|(_, row)| row[x.start * nf..x.end * nf].to_vec()).collect()
}

/// The two layers of a connection, with a bias for each post neuron.
struct Delivery {
    geometry: Geometry,
    /// With its margin.
    extended: Vec<f32>,
    /// Without it.
    pre: Vec<f32>,
    bias: Vec<f32>,
}

impl Delivery {
    /// The margin holds zeros, unless `has_halo`.
    fn new(geometry: Geometry, seed: usize, has_halo: bool) -> Self {
        let ([_, ny, nx, nf, ..], [mx, my]) = (geometry.shape(), geometry.margin());
        let (mut extended, inner) = (noise(BATCH * ny * nx * nf, seed), [mx..nx - mx, my..ny - my]);
        for (neuron, features) in extended.chunks_mut(nf).enumerate() {
            let is_inside =
                inner[0].contains(&(neuron % nx)) && inner[1].contains(&(neuron / nx % ny));
            if !is_inside && !has_halo {
                features.fill(0.0);
            }
        }
        let (pre, bias) =
            (crop(&extended, [nx, ny, nf], &inner), noise(geometry.post().iter().product(), 5));
        Self { geometry, extended, pre, bias }
    }

    fn post(&self, arbor: &[f32]) -> Vec<f32> {
        let mut post = self.bias.repeat(BATCH);
        let images = self.extended.chunks(self.extended.len() / BATCH);
        for (pre, post) in images.zip(post.chunks_mut(self.bias.len())) {
            scatter(self.geometry, arbor, pre, post);
        }
        post.into_iter().map(|sum| sum + 0.0).collect()
    }
}

/// Checks this rank's post neurons for every arbor of every frame, both read into a plan and planned
/// from a part with a larger halo. Batch copies have different inputs.
pub(crate) fn check_file(
    ranks: &dyn Communicator,
    [rows, columns, copies]: [usize; 3],
    backend: Backend,
    path: &Path,
    geometry: Geometry,
) {
    let ([mx, my], grid) = (geometry.margin(), Grid::new(rows, columns, copies).unwrap());
    let part = Part::new(geometry, grid, ranks.rank()).unwrap();
    let part = part.with_halo([mx + 1, mx, my + 2, my + 1]).unwrap();
    let layer = LocalLayer::new(part).unwrap().with_margin().backend(backend);
    let delivery = Delivery::new(geometry, ranks.rank() / (rows * columns), false);
    let (own, [x, y]) = (crop(&delivery.pre, geometry.pre(), &layer.pre()), layer.pre());
    let own = Tensor::nhwc(&own, [BATCH, y.len(), x.len(), geometry.pre()[2]]).unwrap();
    let input = layer.gather_margin(ranks, own).unwrap();
    let bias = crop(&delivery.bias, geometry.post(), &layer.post());
    let layer = layer.bias(&bias);

    let (file, mut values) =
        (Options::new().ranks(ranks).open(path).unwrap(), part.zeros().unwrap());
    for frame in 0..file.frame_count().cast_signed() {
        file.read(frame, &part, &mut values).unwrap();
        let all = file.decode(frame).unwrap();
        for (arbor, weights) in all.chunks(all.len() / geometry.arbors()).enumerate() {
            let expected = crop(&delivery.post(weights), geometry.post(), &layer.post());
            for conv in [file.read_local(frame, &layer, arbor), layer.plan(&values, arbor)] {
                let post = conv.unwrap().run(&input).unwrap();
                assert!(
                    bits(post.data()) == bits(&expected),
                    "{part:?}, frame {frame}, arbor {arbor}"
                );
            }
        }
    }
}

/// Writes the non-shared golden files from their recipes, and runs them.
pub(crate) fn check_recipes(ranks: &dyn Communicator, grid: [usize; 3], folder: &Path) {
    for recipe in golden::RECIPES.iter().filter(|recipe| !recipe.geometry().is_shared()) {
        let part = recipe.part(Grid::new(grid[0], grid[1], grid[2]).unwrap(), ranks.rank());
        let path = recipe.write(Options::new().ranks(ranks), &part, folder);
        check_file(ranks, grid, Backend::fastest(), &path, recipe.geometry());
    }
}

fn check_on_grid(geometry: Geometry, grid: [usize; 3]) {
    let folder = tempfile::tempdir().unwrap();
    let (path, part) = (folder.path().join("weights.pvp"), Part::whole(geometry).unwrap());
    let mut draft = WeightFile::create(&path).unwrap();
    draft.append(&part, &noise(part.value_count(), 9), 0.0, F32).unwrap();
    draft.commit().unwrap();
    ranks::on_threads(grid.iter().product(), |ranks| {
        check_file(ranks, grid, Backend::fastest(), &path, geometry);
    });
}

#[test]
fn the_golden_files_have_the_same_bits_on_1_2_and_4_ranks() {
    check_recipes(&OneProcess, [1, 1, 1], tempfile::tempdir().unwrap().path());
    for grid in golden::GRIDS {
        let folder = tempfile::tempdir().unwrap();
        ranks::on_threads(grid.iter().product(), |ranks| check_recipes(ranks, grid, folder.path()));
    }
}

/// The pre size, post size and patch size of an axis, and the number of ranks along it. The last
/// kind is from a broadcast layer.
fn axis() -> impl Strategy<Value = [usize; 4]> {
    (0..6_usize, 1..4_usize, 1..5_usize, 1..4_usize).prop_map(|(kind, each, patch, ranks)| {
        let small = each * ranks;
        match kind {
            0 => [small, small, patch | 1, ranks],
            1 | 2 => [small << kind, small, patch, ranks],
            3 | 4 => [small, small << (kind - 2), patch << (kind - 2), ranks],
            _ => [1, small, small, ranks],
        }
    })
}

fn connection(x: [usize; 4], y: [usize; 4], [inputs, outputs]: [usize; 2]) -> Geometry {
    Geometry::non_shared([x[0], y[0], inputs], [x[1], y[1], outputs], [x[2], y[2]]).unwrap()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn any_grid_delivers_as_the_format_says(x in axis(), y in axis(), features in [1..3_usize, 1..4]) {
        check_on_grid(connection(x, y, features), [y[3], x[3], 1]);
    }

    #[test]
    fn the_same_kernel_everywhere_has_the_bits_of_the_filter(
        x in axis(),
        y in axis(),
        features in [1..3_usize, 1..4],
    ) {
        let (geometry, folder) = (connection(x, y, features), tempfile::tempdir().unwrap());
        let shared = Geometry::shared(geometry.pre(), geometry.post(), [x[2], y[2]]).unwrap();
        let kernels = Part::whole(shared.with_arbors(2).unwrap()).unwrap();
        let mut file = WeightFile::create(folder.path().join("weights.pvp")).unwrap();
        file.append(&kernels, &noise(kernels.value_count(), 1), 0.0, NEAREST).unwrap();
        let (filter, bias) = (file.read_filter(0, shared, 1).unwrap(), noise(features[1], 2));
        prop_assume!(filter.builder().is_ok());
        let direct = filter.builder().unwrap().algorithm(Algorithm::Direct);
        let conv = direct.activation(Activation::Tanh).plan(filter.weights(), Some(&bias)).unwrap();

        let pre = Delivery::new(geometry, 3, false).pre;
        let input = Tensor::nhwc(&pre, [BATCH, y[0], x[0], features[0]]).unwrap();
        let layer = LocalLayer::new(Part::whole(unshared(shared)).unwrap()).unwrap();
        for backend in crate::backends::tested() {
            let layer = layer.clone().bias(&bias).activation(Activation::Tanh).backend(backend);
            let post = file.read_local(0, &layer, 1).unwrap().run(input).unwrap();
            prop_assert_eq!(bits(post.data()), bits(conv.run(input).unwrap().data()));
        }
    }
}

#[test]
fn long_frames_and_broadcast_layers_deliver_too() {
    let cases = [
        (([8, 8, 3], [4, 8, 50], [3, 3]), [2, 2, 1]),
        (([2, 1, 1], [2, 1, 23_003], [3, 1]), [1, 2, 1]),
        (([7, 5, 3], [1, 1, 10], [1, 1]), [1, 1, 2]),
        (([7, 4, 2], [1, 4, 3], [1, 5]), [4, 1, 1]),
    ];
    for ((pre, post, patch), grid) in cases {
        check_on_grid(Geometry::non_shared(pre, post, patch).unwrap(), grid);
    }
}

/// Threads and strips cut through the post neurons that have the same inputs.
#[test]
fn the_margin_may_hold_a_halo_on_any_number_of_threads() {
    for (pre, post, patch) in [
        ([70, 2, 150], [140, 2, 1], [4, 3]),
        ([150, 1, 24], [600, 1, 1], [8, 1]),
        ([3, 5, 4], [6, 20, 40], [4, 8]),
    ] {
        let geometry = Geometry::non_shared(pre, post, patch).unwrap();
        let (part, delivery) = (Part::whole(geometry).unwrap(), Delivery::new(geometry, 0, true));
        let (weights, [_, ny, nx, nf, ..]) = (noise(part.value_count(), 1), geometry.shape());
        let layer = LocalLayer::new(part).unwrap().with_margin().bias(&delivery.bias);
        let (conv, expected) = (layer.plan(&weights, 0).unwrap(), bits(&delivery.post(&weights)));
        let input = Tensor::nhwc(&delivery.extended, [BATCH, ny, nx, nf]).unwrap();
        for threads in [1, 3] {
            let pool = WorkerPool::new(threads).unwrap();
            let (_warm, shape) = (pool.keep_warm(), conv.output_shape(input.shape()).unwrap());
            let mut output = TensorBuf::zeros(shape).unwrap();
            conv.run_into(input, &mut output, &mut Context::new().threads(&pool)).unwrap();
            assert!(bits(output.data()) == expected, "{geometry:?} on {threads} thread(s)");
        }
    }
}

#[test]
fn only_active_weights_must_be_finite() {
    let part = Part::whole(Geometry::non_shared([1, 1, 1], [1, 1, 1], [3, 1]).unwrap()).unwrap();
    let (layer, mut values) = (LocalLayer::new(part).unwrap(), [f32::NAN; 9]);
    [values[2], values[4]] = [2.0, 3.0];
    assert_refused(layer.plan(&values, 0), "the arbor's weights[6] is NaN");
    values[6] = 4.0;
    let input = Tensor::nhwc(&[10.0], [1; 4]).unwrap();
    assert_eq!(layer.plan(&values, 0).unwrap().run(input).unwrap().data(), [30.0]);
    assert_refused(layer.plan(&values, 1), "the arbor is 1");
    assert_refused(layer.plan(&values[1..], 0), "length 8, but must have length 9");
    assert_refused(layer.bias(&[0.0; 2]).plan(&values, 0), "the bias has length 2");
}

#[test]
fn what_cannot_be_a_layer_is_refused() {
    let shared = Geometry::shared([2, 2, 1], [2, 2, 1], [1, 1]).unwrap();
    assert_refused(LocalLayer::new(Part::whole(shared).unwrap()), "must be non-shared");
    let half = |geometry| Part::new(geometry, Grid::new(2, 1, 1).unwrap(), 0).unwrap();
    let to_broadcast = Geometry::non_shared([6, 6, 1], [1, 1, 1], [1, 1]).unwrap();
    assert_refused(LocalLayer::new(half(to_broadcast)), "the number of ranks along y is 2");
    assert_refused(
        LocalLayer::new(half(unshared(shared))).unwrap().plan(&[0.0; 2], 0),
        "with_margin",
    );
}

/// A scenario for four ranks.
pub(crate) fn a_fault_on_one_rank_fails_everywhere(ranks: &dyn Communicator, folder: &Path) {
    let (odd, (part, mut values)) =
        (ranks.rank() == 2, scenarios::quarter(scenarios::geometry(), ranks));
    let mut file = Options::new().ranks(ranks).create(folder.join("local.pvp")).unwrap();
    file.append(&part, &values, 0.0, F32).unwrap();
    if odd {
        values.fill(f32::INFINITY);
    }
    file.append(&part, &values, 1.0, F32).unwrap();

    let layer = LocalLayer::new(part).unwrap().with_margin();
    assert_refused(file.read_local(1, &layer, 0), "rank 2: the arbor's weights[");
    assert_refused(file.read_local(0, &layer, odd.into()), "the arbor is 0 on one rank and 1");
    assert_refused(file.read_local(0, &layer, 1), "the arbor is 1, but must be below 1");
    let biased = layer.clone().bias(&[0.0; 8][odd.into()..]);
    assert_refused(file.read_local(0, &biased, 0), "rank 2: the bias has length 7");

    let gather = |shape| layer.gather_margin(ranks, TensorBuf::zeros(shape).unwrap().view());
    assert_refused(gather([1, 16, 16, if odd { 1 } else { 2 }]), "rank 2: the input has shape");
    assert_refused(gather([if odd { 2 } else { 1 }, 16, 16, 2]), "the batch size is 1 on one rank");
    file.read_local(0, &layer, 0).unwrap().run(&gather([1, 16, 16, 2]).unwrap()).unwrap();
}
