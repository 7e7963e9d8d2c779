//! Shared frames as convolutions, against PetaVision's scattering written out.

use isolane::codec::Rounding;
use isolane::pvp::{Encoding, Filter, Geometry, Part, WeightFile};
use isolane::{Algorithm, Tensor, Weights};

use crate::{F32, assert_refused};

/// `[y][x][f]`. Small integers, so that a sum is exact in any order.
pub(crate) fn activity([nx, ny, nf]: [usize; 3]) -> Vec<f32> {
    let value = |index| {
        ((3 * (index / nf % nx) + 5 * (index / nf / nx) + 7 * (index % nf)) % 11) as f32 - 5.0
    };
    (0..ny * nx * nf).map(value).collect()
}

fn small_integers(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index * 7 % 101) as f32 - 50.0).collect()
}

pub(crate) fn deliver(filter: &Filter) -> Vec<f32> {
    let [nx, ny, nf] = filter.geometry().pre();
    let input = activity([nx, ny, nf]);
    filter
        .plan()
        .unwrap()
        .run(Tensor::nhwc(&input, [1, ny, nx, nf]).unwrap())
        .unwrap()
        .data()
        .to_vec()
}

fn scatter(geometry: Geometry, kernels: &[f32]) -> Vec<f32> {
    let ([nx, ny, nf], [width, height, nfp]) = (geometry.pre(), geometry.post());
    let [_, ky, kx, _, nyp, nxp, _] = geometry.shape();
    let target = |i: usize, element: usize, sizes: [usize; 3]| {
        let (i, [pre, post, patch]) = (i.cast_signed(), sizes.map(usize::cast_signed));
        let start = match (pre / post, post / pre) {
            (0, spread) => i * spread - (patch - spread) / 2,
            (stride, _) => (i - (patch - 1) * stride / 2).div_euclid(stride),
        };
        element.checked_add_signed(start).filter(|&target| target < sizes[1])
    };
    let mut post = vec![0.0; height * width * nfp];
    for (index, value) in activity(geometry.pre()).into_iter().enumerate() {
        let (y, x, f) = (index / nf / nx, index / nf % nx, index % nf);
        let patch = kernels.chunks(nyp * nxp * nfp).nth((y % ky * kx + x % kx) * nf + f).unwrap();
        for (k, weight) in patch.iter().enumerate() {
            let (row, column) = (
                target(y, k / nfp / nxp, [ny, height, nyp]),
                target(x, k / nfp % nxp, [nx, width, nxp]),
            );
            if let (Some(row), Some(column)) = (row, column) {
                post[(row * width + column) * nfp + k % nfp] += value * weight;
            }
        }
    }
    post
}

#[test]
fn a_plan_delivers_as_petavision_does_and_its_filter_is_saved_unchanged() {
    let (folder, axes) =
        (tempfile::tempdir().unwrap(), [(1, 1), (1, 5), (2, 1), (2, 2), (2, 3), (4, 2), (8, 3)]);
    for ((sx, nxp), (sy, nyp)) in axes.into_iter().flat_map(|x| axes.map(|y| (x, y))) {
        let geometry = Geometry::shared([3 * sx, 4 * sy, 2], [3, 4, 3], [nxp, nyp]).unwrap();
        let part = Part::whole(geometry.with_arbors(2).unwrap()).unwrap();
        let kernels = small_integers(part.value_count());
        let mut file = WeightFile::create(folder.path().join("file")).unwrap();
        file.append(&part, &kernels, 0.0, F32).unwrap();

        let (filter, second) =
            (file.read_filter(0, geometry, 1).unwrap(), &kernels[kernels.len() / 2..]);
        assert_eq!(deliver(&filter), scatter(geometry, second), "{geometry:?}");
        assert_refused(file.read_filter(0, geometry, 2), "nBands is 2, but must be at least 3");

        let copy = Filter::new(filter.weights(), filter.kernel(), [sy, sx], 2, 3).unwrap();
        let mut saved = WeightFile::create(folder.path().join("saved")).unwrap();
        saved.append_filter(&copy, 0.0, F32).unwrap();
        assert_eq!(saved.decode(0).unwrap(), second);
    }
}

#[test]
fn a_filter_may_come_in_any_layout() {
    let oihw: Vec<_> = (0..12).map(|index| index as f32).collect();
    let filter = Filter::new(Weights::oihw(&oihw), [1, 3], [1, 1], 2, 2).unwrap();
    assert_eq!(filter.hwio(), [0.0, 6.0, 3.0, 9.0, 1.0, 7.0, 4.0, 10.0, 2.0, 8.0, 5.0, 11.0]);
}

#[test]
fn a_one_to_many_filter_delivers_as_a_transposed_layer() {
    let (folder, axes) =
        (tempfile::tempdir().unwrap(), [(1, 1), (1, 5), (2, 2), (2, 4), (2, 6), (4, 8), (8, 24)]);
    for ((tx, nxp), (ty, nyp)) in axes.into_iter().flat_map(|x| axes.map(|y| (x, y))) {
        let geometry = Geometry::shared([3, 4, 2], [3 * tx, 4 * ty, 3], [nxp, nyp]).unwrap();
        let part = Part::whole(geometry).unwrap();
        let kernels = small_integers(part.value_count());
        let mut file = WeightFile::create(folder.path().join("file")).unwrap();
        file.append(&part, &kernels, 0.0, F32).unwrap();

        let filter = file.read_filter(0, geometry, 0).unwrap();
        assert_eq!(deliver(&filter), scatter(geometry, &kernels), "{geometry:?}");
        assert_eq!(filter.to_kernels().unwrap(), kernels);
    }
}

#[test]
fn a_filter_that_shrinks_one_axis_and_enlarges_the_other_has_no_plan() {
    let (geometry, taps) =
        (Geometry::shared([2, 2, 1], [4, 1, 1], [2, 1]).unwrap(), [1.0, 2.0, 3.0, 4.0]);
    let filter = Filter::with_geometry(Weights::hwio(&taps), geometry).unwrap();
    assert_eq!(filter.to_kernels().unwrap(), taps);
    assert_refused(filter.plan(), "many-to-one along y and one-to-many along x");
}

#[test]
fn a_filter_that_the_format_cannot_hold_is_refused() {
    let new = |kernel, stride| Filter::new(Weights::hwio(&[0.0; 9]), kernel, stride, 1, 1);
    assert_refused(
        new([3, 3], [2, 1]),
        "the kernel height is 3, but must be a multiple of the vertical stride",
    );
    assert_refused(new([3, 3], [1, 3]), "the horizontal stride is 3, but must be a power of two");
    assert_refused(new([3, 2], [1, 1]), "the kernel width is 2, but must be odd");
    assert_refused(new([3, 1], [1, 1]), "length 9, but must have length 3");
    let non_shared = Geometry::non_shared([1; 3], [1; 3], [1; 2]).unwrap();
    assert_refused(Filter::with_geometry(Weights::hwio(&[0.0]), non_shared), "must be shared");
}

#[test]
fn an_8_bit_frame_runs_as_if_it_were_decoded() {
    let folder = tempfile::tempdir().unwrap();
    for (post, patch) in [([8, 8], [3, 5]), ([4, 2], [3, 2]), ([16, 32], [6, 8])] {
        let geometry = Geometry::shared([8, 8, 3], [post[0], post[1], 19], patch).unwrap();
        let part = Part::whole(geometry.with_arbors(2).unwrap()).unwrap();
        let (kernels, mut file) = (
            small_integers(part.value_count()),
            WeightFile::create(folder.path().join("file")).unwrap(),
        );
        file.append(&part, &kernels, 0.0, Encoding::U8(Rounding::Floor)).unwrap();

        let (decoded, input) = (file.read_filter(0, geometry, 1).unwrap(), activity([8, 8, 3]));
        let direct =
            decoded.builder().unwrap().algorithm(Algorithm::Direct).plan(decoded.weights(), None);
        let plans =
            [file.read_compressed_filter(0, geometry, 1).unwrap().plan().unwrap(), direct.unwrap()];
        let [got, needed] =
            plans.map(|conv| conv.run(Tensor::nhwc(&input, [1, 8, 8, 3]).unwrap()).unwrap());
        assert_eq!(got.data(), needed.data());
        assert!(file.read_compressed_filter(0, geometry, 2).is_err());

        let mut floats = WeightFile::create(folder.path().join("floats")).unwrap();
        floats.append(&part, &kernels, 0.0, F32).unwrap();
        assert_refused(floats.read_compressed_filter(0, geometry, 0), "encoding is f32");
    }
}
