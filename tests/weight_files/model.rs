//! Random connections on random grids, against the format written out one element at a time.

use std::fs;
use std::ops::Range;

use isolane::pvp::{Conversion, Encoding, Frame, Geometry, Grid, Options, Part, Position};
use isolane::ranks::{self, Communicator};
use proptest::prelude::*;

use crate::{F32, FLOOR, NEAREST, bits, seeded};

/// Whether the weight at `at` feeds a post neuron in the columns and rows `post`.
fn feeds(geometry: &Geometry, at: Position, post: &[Range<usize>; 2]) -> bool {
    let [nxp, _, nfp] = geometry.patch();
    let (patch, element) = ([at.x, at.y], [at.element / nfp % nxp, at.element / nfp / nxp]);
    (0..2).all(|axis| {
        let sizes = [
            geometry.pre()[axis],
            geometry.post()[axis],
            geometry.patch()[axis],
            geometry.margin()[axis],
        ];
        let [pre, all, p, m] = sizes.map(usize::cast_signed);
        let i = patch[axis].cast_signed() - m;
        let start = if all > pre {
            i * (all / pre) - (p - all / pre) / 2
        } else {
            (i - m).div_euclid(pre / all)
        };
        usize::try_from(start + element[axis].cast_signed())
            .is_ok_and(|target| post[axis].contains(&target))
    })
}

fn weight(at: Position) -> f32 {
    ((at.arbor * 131 + at.x * 37 + at.y * 71 + at.feature * 149 + at.element * 17) % 1009) as f32
        / 7.0
        + 1.0
}

/// A non-shared frame's records.
fn expected_records(geometry: Geometry, encoding: Encoding) -> (Vec<u8>, [f32; 2]) {
    let (post, [nxp, nyp, nfp]) = (geometry.post(), geometry.patch());
    let active =
        |at| if feeds(&geometry, at, &[0..post[0], 0..post[1]]) { weight(at) } else { f32::NAN };
    let values = Part::whole(geometry).unwrap().values_from(active).unwrap();
    let [min, max] = [f32::min, f32::max].map(|pick| values.iter().copied().fold(f32::NAN, pick));
    let mut bytes = Vec::new();
    for patch in values.chunks(nxp * nyp * nfp) {
        bytes.extend([nxp as u16, nyp as u16, 0, 0].into_iter().flat_map(u16::to_le_bytes));
        for &value in patch {
            let level = 255.0 * ((value - min) / (max - min));
            match encoding {
                F32 => bytes.extend((if value.is_nan() { 0.0 } else { value }).to_le_bytes()),
                FLOOR => bytes.push(level as u8),
                _ => bytes.push((level + 0.5) as u8),
            }
        }
    }
    (bytes, [min, max])
}

/// Checks the `values` that a rank read against the `whole` decoded frame.
pub(crate) fn assert_holds_its_share(part: &Part, values: &[f32], frame: &Frame, whole: &[f32]) {
    let [_, ny, nx, nf, nyp, nxp, nfp] = frame.shape();
    let index = |at: Position| {
        (((at.arbor * ny + at.y) * nx + at.x) * nf + at.feature) * nyp * nxp * nfp + at.element
    };
    let (share, stored) = (part.values_from(|at| whole[index(at)]), part.values_from(|_| 1.0));
    let blank = if frame.is_compressed() { frame.range().min() } else { 0.0 };
    let pairs = share.unwrap().into_iter().zip(stored.unwrap());
    let expected: Vec<_> =
        pairs.map(|(value, stored)| if stored == 1.0 { value } else { blank }).collect();
    assert!(bits(values) == bits(&expected), "the share of {part:?}");
}

/// Each rank has NaN wherever a value must not matter, and a halo of its own.
fn check(
    geometry: Geometry,
    [rows, columns, batch]: [usize; 3],
    extra: [usize; 4],
    encoding: Encoding,
) {
    let folder = tempfile::tempdir().unwrap();
    let [path, exact, converted] =
        ["written", "exact", "converted"].map(|name| folder.path().join(name));
    let (grid, pre, post) =
        (Grid::new(rows, columns, batch).unwrap(), geometry.pre(), geometry.post());
    ranks::on_threads(grid.size(), |ranks| {
        let rank = ranks.rank();
        let halo =
            std::array::from_fn(|side| geometry.margin()[side / 2] + extra[(side + rank) % 4]);
        let part = Part::new(geometry, grid, rank).unwrap().with_halo(halo).unwrap();
        let share = |cell: usize, len: usize| cell * len..(cell + 1) * len;
        let own = [
            share(rank % columns, post[0] / columns),
            share(rank / columns % rows, post[1] / rows),
        ];
        let mut values = part
            .values_from(|at| if feeds(&geometry, at, &own) { weight(at) } else { 0.0 })
            .unwrap();
        values.iter_mut().filter(|value| **value == 0.0).for_each(|value| *value = f32::NAN);

        let options = Options::new().ranks(ranks);
        for (path, encoding) in [(&path, encoding), (&exact, F32)] {
            let mut draft = options.create(path).unwrap();
            draft.append(&part, &values, 1.0, encoding).unwrap();
            draft.commit().unwrap();
        }
        let conversion =
            Conversion::to(encoding).layers([pre[0], pre[1]], [post[0], post[1]]).grid(grid);
        options.convert(&exact, &converted, conversion, |_| {}).unwrap();

        let file = options.open(&path).unwrap();
        let frame = file.read(0, &part, &mut values).unwrap();
        assert_holds_its_share(&part, &values, &frame, &file.decode(0).unwrap());
    });
    let (bytes, (records, range)) =
        (fs::read(&path).unwrap(), expected_records(geometry, encoding));
    assert_eq!(bytes[92..100], *range.map(f32::to_le_bytes).as_flattened());
    assert!(bytes[104..] == records, "the records differ");
    assert!(bytes == fs::read(&converted).unwrap(), "converting gives other bytes than writing");
}

/// The pre size, post size and patch size of an axis, and the number of ranks along it.
fn axis() -> impl Strategy<Value = [usize; 4]> {
    (0..5_usize, 1..3_usize, 1..5_usize, 1..4_usize).prop_map(|(kind, each, patch, ranks)| {
        let small = each * ranks;
        match kind {
            0 => [small, small, patch | 1, ranks],
            1 | 2 => [small << kind, small, patch, ranks],
            _ => [small, small << (kind - 2), patch << (kind - 2), ranks],
        }
    })
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_grid_writes_reads_and_converts_as_the_format_says(
        x in axis(),
        y in axis(),
        [features, outputs, arbors, batch] in [1..3_usize, 1..4, 1..3, 1..3],
        extra in [0..3_usize, 0..3, 0..3, 0..3],
        encoding in prop::sample::select(vec![F32, FLOOR, NEAREST]),
    ) {
        let geometry = Geometry::non_shared([x[0], y[0], features], [x[1], y[1], outputs], [x[2], y[2]]);
        check(geometry.unwrap().with_arbors(arbors).unwrap(), [y[3], x[3], batch], extra, encoding);
    }
}

#[test]
fn frames_of_many_pieces_do_too() {
    let many_rows =
        Geometry::non_shared([24, 20, 3], [12, 20, 7], [3, 5]).unwrap().with_arbors(2).unwrap();
    let patches_longer_than_a_piece =
        Geometry::non_shared([2, 1, 1], [2, 1, 23_003], [3, 1]).unwrap();
    for encoding in [F32, NEAREST] {
        check(many_rows, [1, 1, 1], [0; 4], encoding);
        check(many_rows, [2, 3, 1], [0, 1, 2, 0], encoding);
        check(patches_longer_than_a_piece, [1, 2, 2], [0, 1, 0, 0], encoding);
    }
}
