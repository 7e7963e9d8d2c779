//! Reading and writing good files, old ones included.

use std::fs;

use isolane::pvp::{Conversion, Geometry, Options, Part, WeightFile};

use crate::faults::Sample;
use crate::{F32, FLOOR, NEAREST, bits};

#[test]
fn any_frame_is_found_even_among_unequal_ones() {
    let (sample, small) = (Sample::new(3, F32), Sample::new(2, FLOOR));
    let file = sample.open_as(&[&small.bytes[..], &sample.bytes].concat()).unwrap();
    let timestamps: Vec<_> = file.frames().map(|frame| frame.unwrap().timestamp()).collect();
    assert_eq!(timestamps, [0.0, 1.0, 0.0, 1.0, 2.0]);
    for (index, frame) in [(4, 2), (2, 0), (3, 1), (-1, 2), (-3, 0), (-7, 1)] {
        assert_eq!(file.decode(index).unwrap(), sample.values(frame));
    }
}

#[test]
fn any_range_of_values_is_decoded_for_any_record_length() {
    for len in (1..20).chain([63, 64, 65]) {
        let (folder, part) =
            (tempfile::tempdir().unwrap(), Part::kernels([2, 1, 1, 21, 1, 1, len]).unwrap());
        let values: Vec<_> = (0..42 * len).map(|index| (255 - index * 85 % 256) as f32).collect();
        for encoding in [F32, NEAREST] {
            let mut file = WeightFile::create(folder.path().join("file")).unwrap();
            file.append(&part, &values, 0.0, encoding).unwrap();
            let whole = file.decode(0).unwrap();
            assert!(whole.iter().zip(&values).all(|(got, value)| (got - value).abs() < 0.51));
            for start in 0..2 * len {
                let mut piece = vec![-1.0; 40 * len - start % 3];
                file.decode_into(0, start as u64, &mut piece).unwrap();
                assert_eq!(piece, whole[start..][..piece.len()]);
            }
        }
    }
}

#[test]
fn f32_keeps_every_bit_and_its_range_ignores_nan() {
    let (folder, part) =
        (tempfile::tempdir().unwrap(), Part::kernels([1, 1, 1, 1, 1, 1, 3]).unwrap());
    let mut file = WeightFile::create(folder.path().join("file")).unwrap();
    let nan = f32::from_bits(0xff80_0001);
    let cases =
        [([nan, -0.0, f32::INFINITY], [0.0, f32::INFINITY]), ([nan; 3], [f32::MAX, f32::MIN])];
    for (values, extremes) in cases {
        file.append(&part, &values, 0.0, F32).unwrap();
        let range = file.frame(-1).unwrap().range();
        assert_eq!(bits(&file.decode(-1).unwrap()), bits(&values));
        assert_eq!(bits(&[range.min(), range.max()]), bits(&extremes));
    }
}

#[test]
fn what_old_writers_put_in_other_fields_is_ignored() {
    let sample = Sample::new(2, F32);
    let file = sample
        .open_with(&[(20, 7), (24, 9), (28, 12345), (40, 2), (48, 16), (64, 4), (104, 1)])
        .unwrap();
    let mut values = sample.values(9);
    assert_eq!(file.read(0, &sample.part, &mut values).unwrap().grid(), None);
    assert_eq!((values, file.decode(1).unwrap()), (sample.values(0), sample.values(1)));

    let sample = Sample::of(Geometry::non_shared([4, 4, 1], [4, 4, 1], [3, 3]).unwrap(), 1, F32);
    let (expected, mut values) =
        (sample.open_with(&[]).unwrap().decode(0).unwrap(), sample.values(9));
    let file = sample.open_with(&[(12, 6), (16, 6), (48, 4), (52, 4)]).unwrap();
    assert_eq!(file.read(0, &sample.part, &mut values).unwrap().shape(), [1, 1, 1, 36, 3, 3, 1]);
    assert_eq!(values, expected);
}

#[test]
fn a_shared_frame_gives_each_neuron_the_kernel_of_its_first_arbors() {
    let (folder, pre, post) = (tempfile::tempdir().unwrap(), [8, 4, 2], [2, 2, 3]);
    let kernel = |arbor, x, y, feature, element| {
        (arbor * 10_000 + x * 1000 + y * 200 + feature * 50 + element) as f32
    };
    let shared =
        Part::whole(Geometry::shared(pre, post, [2, 4]).unwrap().with_arbors(3).unwrap()).unwrap();
    let kernels =
        shared.values_from(|at| kernel(at.arbor, at.x, at.y, at.feature, at.element)).unwrap();
    let mut file = WeightFile::create(folder.path().join("file")).unwrap();
    file.append(&shared, &kernels, 0.0, F32).unwrap();

    let geometry = Geometry::non_shared(pre, post, [2, 4]).unwrap().with_arbors(2).unwrap();
    let part = Part::whole(geometry).unwrap().with_halo([3, 2, 3, 5]).unwrap();
    let mut values = vec![-1.0; part.value_count()];
    file.read(0, &part, &mut values).unwrap();
    assert_eq!(geometry.margin(), [2, 3]);
    let expected = part
        .values_from(|at| kernel(at.arbor, (at.x + 2) % 4, (at.y + 1) % 2, at.feature, at.element));
    assert_eq!(values, expected.unwrap());
}

#[test]
fn rewriting_clears_what_was_in_inactive_elements() {
    let sample = Sample::of(Geometry::non_shared([4, 4, 1], [4, 4, 1], [3, 3]).unwrap(), 2, F32);
    sample.open_with(&[(112, -1), (116, -1)]).unwrap();
    WeightFile::edit(&sample.path)
        .unwrap()
        .rewrite(0, &sample.part, &sample.values(0), 0.0, F32)
        .unwrap();
    sample.assert_untouched();
}

#[test]
fn a_file_converts_onto_itself_and_reports_its_progress() {
    let (sample, mut reports) = (Sample::new(3, F32), Vec::new());
    Options::new()
        .convert(&sample.path, &sample.path, Conversion::to(FLOOR), |done| reports.push(done))
        .unwrap();
    assert_eq!(fs::read(&sample.path).unwrap(), Sample::new(3, FLOOR).bytes);
    assert!(reports.is_sorted() && (reports[reports.len() - 1] - 1.0).abs() < 1e-9, "{reports:?}");
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_its_permissions_and_the_link_to_it() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let sample = Sample::new(1, F32);
    let link = sample.folder.path().join("link");
    symlink(&sample.path, &link).unwrap();
    fs::set_permissions(&sample.path, fs::Permissions::from_mode(0o640)).unwrap();
    Options::new().convert(&link, &link, Conversion::to(FLOOR), |_| {}).unwrap();
    assert!(
        link.is_symlink()
            && WeightFile::open(&sample.path).unwrap().frame(0).unwrap().is_compressed()
    );
    assert_eq!(fs::metadata(&sample.path).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
#[ignore = "needs 3 GiB of memory and of disk"]
fn huge_arbors_make_a_round_trip() {
    let geometry = Geometry::non_shared([1024, 1024, 1], [1024, 1024, 64], [3, 3]).unwrap();
    let (folder, part) = (tempfile::tempdir().unwrap(), Part::whole(geometry).unwrap());
    let weight = |neuron: usize, element: usize| ((neuron * 577 + element) % 16_777_213 + 1) as f32;
    let mut values = part.values_from(|at| weight(at.y * 1026 + at.x, at.element)).unwrap();
    let mut file = WeightFile::create(folder.path().join("huge.pvp")).unwrap();
    file.append(&part, &values, 0.0, F32).unwrap();
    values.fill(-1.0);
    assert!(file.read(0, &part, &mut values).unwrap().bytes() > 1 << 31);
    for (neuron, patch) in values.chunks(9 * 64).enumerate() {
        let [across, down] = geometry.active([neuron % 1026, neuron / 1026]);
        for (element, &value) in patch.iter().enumerate() {
            let active = across.contains(&(element / 64 % 3)) && down.contains(&(element / 192));
            assert_eq!(value, if active { weight(neuron, element) } else { 0.0 });
        }
    }
}
