//! Weight files between targets, which differ in byte order, pointer width and file system.

use std::fs;

use isolane::pvp::{Geometry, Part, WeightFile};

use crate::{F32, NEAREST, crossing};

fn weights() -> (Part, Vec<f32>) {
    let part = Part::whole(Geometry::non_shared([4, 4, 2], [2, 4, 3], [3, 3]).unwrap()).unwrap();
    let values = part.values_from(|at| (at.x * 100 + at.y * 10 + at.element) as f32 / 7.0);
    (part, values.unwrap())
}

#[test]
#[ignore = "for ci/targets.sh"]
fn leaves_files_for_other_targets() {
    let ((part, values), mut draft) =
        (weights(), WeightFile::create(crossing::own("pvp")).unwrap());
    draft.append(&part, &values, 0.5, F32).unwrap();
    draft.append(&part, &values, 1e9, NEAREST).unwrap();
    draft.commit().unwrap();
}

#[test]
#[ignore = "for ci/targets.sh"]
fn takes_files_of_other_targets() {
    let own = crossing::own("pvp");
    let frames = |file: WeightFile| [0, 1].map(|frame| file.decode(frame).unwrap());
    let expected = frames(WeightFile::open(&own).unwrap());
    assert!(expected[0].contains(&weights().1[500]));
    for path in crossing::all("pvp") {
        assert!(fs::read(&path).unwrap() == fs::read(&own).unwrap());
        assert_eq!(frames(WeightFile::open(path).unwrap()), expected);
    }
}
