//! Collective calls in which one rank is the odd one out. They run on threads and under `mpirun`.

use std::fs;
use std::path::Path;

use isolane::pvp::{Conversion, Geometry, Grid, Options, Part};
use isolane::ranks::{self, Communicator};

use crate::{F32, FLOOR, NEAREST, assert_refused};

/// Each needs four ranks.
pub(crate) const ALL: [fn(&dyn Communicator, &Path); 8] = [
    a_missing_or_damaged_file_fails_everywhere,
    a_nan_on_any_rank_fails_everywhere,
    differing_arguments_fail_everywhere,
    the_last_copy_wins_and_the_range_covers_all,
    rank_0_gives_shared_weights_to_all,
    a_file_that_shrinks_while_it_is_read_fails_everywhere,
    all_pairs_exchange_at_once,
    crate::local::a_fault_on_one_rank_fails_everywhere,
];

/// Several pieces long, so that a failure can come in the middle.
pub(crate) fn geometry() -> Geometry {
    Geometry::non_shared([32, 32, 2], [32, 32, 8], [3, 3]).unwrap()
}

pub(crate) fn quarter(geometry: Geometry, ranks: &dyn Communicator) -> (Part, Vec<f32>) {
    let part = Part::new(geometry, Grid::new(2, 2, 1).unwrap(), ranks.rank()).unwrap();
    (part, part.values_from(|at| at.element as f32).unwrap())
}

/// Runs `work` on rank 0 while the others wait.
fn on_rank_0(ranks: &dyn Communicator, work: impl FnOnce()) {
    ranks.all_reduce_min(&mut [0]).unwrap();
    if ranks.rank() == 0 {
        work();
    }
    ranks.all_reduce_min(&mut [0]).unwrap();
}

fn a_missing_or_damaged_file_fails_everywhere(ranks: &dyn Communicator, folder: &Path) {
    let (options, path) = (Options::new().ranks(ranks), folder.join("missing.pvp"));
    assert_refused(options.open(&path), &format!("rank 0: {}: cannot open", path.display()));
    assert_refused(options.create(path.join("inside")), "cannot create");
    on_rank_0(ranks, || fs::write(&path, "not weights").unwrap());
    assert_refused(options.open(&path), "not a weight file");
    assert_refused(options.convert(&path, &path, Conversion::to(F32), |_| {}), "not a weight file");
}

fn a_nan_on_any_rank_fails_everywhere(ranks: &dyn Communicator, folder: &Path) {
    let shared = Geometry::shared([4, 4, 1], [4, 4, 1], [1, 1]).unwrap();
    for (geometry, culprit) in [(geometry(), 0), (geometry(), 3), (shared, 2)] {
        let (part, mut values) = quarter(geometry, ranks);
        let mut draft = Options::new().ranks(ranks).create(folder.join("nan.pvp")).unwrap();
        draft.append(&part, &values, 0.0, NEAREST).unwrap();
        if ranks.rank() == culprit {
            values.fill(f32::NAN);
        }
        let error = draft.append(&part, &values, 1.0, NEAREST).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("rank {culprit}: ")) && error.contains("is NaN"),
            "{error}"
        );
        assert_eq!(draft.frame_count(), 1);
    }
}

fn differing_arguments_fail_everywhere(ranks: &dyn Communicator, folder: &Path) {
    let (odd, (part, mut values)) = (ranks.rank() == 2, quarter(geometry(), ranks));
    let mut file = Options::new().ranks(ranks).create(folder.join("differing.pvp")).unwrap();
    file.append(&part, &values, 0.0, F32).unwrap();
    file.append(&part, &values, 1.0, F32).unwrap();

    let other =
        Geometry::non_shared([32, 32, 2], [32, 32, 8], [if odd { 5 } else { 3 }, 3]).unwrap();
    let (other, mut others) = quarter(other, ranks);
    assert_refused(file.append(&other, &others, 2.0, F32), "nxp is 3 on one rank and 5 on another");
    assert_refused(file.read(0, &other, &mut others), "nxp is 3 on one rank and 5 on another");
    assert_refused(file.append(&part, &values, 2.0, if odd { FLOOR } else { F32 }), "the encoding");
    assert_refused(
        file.read(odd.into(), &part, &mut values),
        "the frame number is 0 on one rank and 1",
    );
    assert_refused(
        file.append(&part, &values[odd.into()..], 2.0, F32),
        "rank 2: the weight array has length",
    );

    let rows = if odd { 4 } else { 2 };
    let other = Part::new(geometry(), Grid::new(rows, 4 / rows, 1).unwrap(), ranks.rank()).unwrap();
    assert_refused(file.read(0, &other, &mut other.zeros().unwrap()), "the grid's row count");
    let other = Part::new(geometry(), Grid::new(2, 2, 1).unwrap(), 0).unwrap();
    assert_refused(
        file.read(0, &other, &mut values),
        "rank 1: the part's rank is 0, but must be 1",
    );
    let other = Part::whole(geometry()).unwrap();
    assert_refused(file.read(0, &other, &mut values), "the number of ranks is 4, but must be 1");
    let (other, mut others) = quarter(geometry().with_arbors(2).unwrap(), ranks);
    assert_refused(file.read(0, &other, &mut others), "nBands is 1, but must be at least 2");

    assert_eq!(file.read(-1, &part, &mut values).unwrap().timestamp(), 1.0);
}

fn the_last_copy_wins_and_the_range_covers_all(ranks: &dyn Communicator, folder: &Path) {
    let geometry = Geometry::non_shared([2, 1, 1], [2, 1, 1], [1, 1]).unwrap();
    let part = Part::new(geometry, Grid::new(1, 2, 2).unwrap(), ranks.rank()).unwrap();
    let mut file = Options::new().ranks(ranks).create(folder.join("copies.pvp")).unwrap();
    file.append(&part, &[[-0.0, 9.0, 2.0, 3.0][ranks.rank()]], 0.0, F32).unwrap();
    let range = file.frame(0).unwrap().range();
    assert_eq!(
        (file.decode(0).unwrap(), range.min().to_bits(), range.max()),
        (vec![2.0, 3.0], 0, 9.0)
    );
}

fn rank_0_gives_shared_weights_to_all(ranks: &dyn Communicator, folder: &Path) {
    let mut file = Options::new().ranks(ranks).create(folder.join("shared.pvp")).unwrap();
    file.append(&Part::kernels([1; 7]).unwrap(), &[ranks.rank() as f32 + 1.0], 0.0, F32).unwrap();
    assert_eq!(file.frame(0).unwrap().range().max(), 1.0);
    let (part, mut values) =
        quarter(Geometry::non_shared([4, 4, 1], [4, 4, 1], [1, 1]).unwrap(), ranks);
    file.read(0, &part, &mut values).unwrap();
    assert_eq!(values, [1.0; 4]);
    let geometry = Geometry::shared([4, 4, 1], [4, 4, 1], [1, 1]).unwrap();
    assert_eq!(file.read_filter(0, geometry, 0).unwrap().hwio(), [1.0]);
}

fn a_file_that_shrinks_while_it_is_read_fails_everywhere(ranks: &dyn Communicator, folder: &Path) {
    let (options, path) = (Options::new().ranks(ranks), folder.join("shrinking.pvp"));
    let ((part, mut values), mut draft) =
        (quarter(geometry(), ranks), options.create(&path).unwrap());
    draft.append(&part, &values, 0.0, F32).unwrap();
    draft.commit().unwrap();
    let file = options.open(&path).unwrap();
    on_rank_0(ranks, || {
        fs::File::options().write(true).open(&path).unwrap().set_len(400_000).unwrap()
    });
    assert_refused(file.read(0, &part, &mut values), "cannot read");
}

/// The messages are too long to be buffered, so blocking sends would deadlock.
fn all_pairs_exchange_at_once(ranks: &dyn Communicator, _: &Path) {
    let peers: Vec<_> = (0..ranks.size()).filter(|&peer| peer != ranks.rank()).collect();
    let (ours, mut theirs) =
        (vec![ranks.rank() as u8; 1 << 20], vec![vec![9; 1 << 20]; peers.len()]);
    let sends: Vec<_> =
        peers.iter().flat_map(|&peer| [(peer, &[][..]), (peer, &ours[..])]).collect();
    let mut receives: Vec<_> =
        peers.iter().copied().zip(theirs.iter_mut().map(Vec::as_mut_slice)).collect();
    ranks.exchange(&sends, &mut receives).unwrap();
    assert!(
        receives.iter().all(|(peer, bytes)| bytes.iter().all(|&byte| usize::from(byte) == *peer))
    );
    assert_refused(ranks.exchange(&[(4, &[0])], &mut []), "the peer is rank 4");
}

#[test]
fn they_hold_on_threads() {
    let folder = tempfile::tempdir().unwrap();
    for scenario in ALL {
        ranks::on_threads(4, |ranks| scenario(ranks, folder.path()));
    }
}
