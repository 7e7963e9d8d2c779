//! Weight files between targets, which differ in byte order, pointer width and file system.

use std::fs;

use isolane::pvp::{Encoding, Geometry, Part, WeightFile};

use crate::{F32, NEAREST, crossing};

/// Each file's extension, and how far off its values may be.
const KINDS: [(&str, Encoding, f32); 2] = [("pvp", F32, 0.0), ("pvp8", NEAREST, 0.01)];

fn weights() -> (Part, Vec<f32>) {
    let part = Part::whole(Geometry::shared([4, 4, 2], [2, 4, 3], [3, 3]).unwrap()).unwrap();
    let values = part.values_from(|at| (at.x + at.feature + at.element) as f32 / 7.0);
    (part, values.unwrap())
}

#[test]
#[ignore = "for ci/targets.sh"]
fn leaves_files_for_other_targets() {
    let (part, values) = weights();
    for (extension, encoding, _) in KINDS {
        let mut draft = WeightFile::create(crossing::own(extension)).unwrap();
        draft.append(&part, &values, 0.5, encoding).unwrap();
        draft.append(&part, &values, 1e9, encoding).unwrap();
        draft.commit().unwrap();
    }
}

#[test]
#[ignore = "for ci/targets.sh"]
fn takes_files_of_other_targets() {
    let (_, expected) = weights();
    for (extension, _, tolerance) in KINDS {
        for path in crossing::all(extension) {
            assert!(fs::read(&path).unwrap() == fs::read(crossing::own(extension)).unwrap());
            let values = WeightFile::open(path).unwrap().decode(1).unwrap();
            assert_eq!(values.len(), expected.len());
            assert!(values.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance));
        }
    }
}
