//! `conv` with PetaVision's weights.

use crate::Folder;
use crate::arrays::{npy, npy_bytes};

const CONV: &str = "conv --input x.npy --output y.npy";

/// From 4x4 neurons with 2 features to 2x4 with 3, through patches of 1x3. `shared.pvp` has the
/// kernels, and `own.pvp` has them at every place.
pub(crate) fn samples() -> Folder {
    let (folder, values) = (Folder::new(), |len: usize| {
        Vec::from_iter((0..len).map(|index| (index * 7 % 23) as i8 - 11))
    });
    let kernels = values(2 * 2 * 3 * 3);
    folder.write("w.npy", npy(&[1, 1, 2, 2, 3, 1, 3], &kernels));
    folder.succeeds("pvp import w.npy --output shared.pvp");
    folder.write("w.npy", npy(&[1, 6, 4, 2, 3, 1, 3], &kernels.repeat(6 * 2)));
    folder.succeeds("pvp import w.npy --output own.pvp --pre 4,4 --post 2,4");
    folder.write("x.npy", npy(&[2, 4, 4, 2], &values(64)));
    folder.write("r.npy", npy(&[2, 4, 2, 3], &values(48)));
    folder.write("b.npy", npy(&[3], &values(3)));
    folder
}

#[test]
fn non_shared_weights_deliver() {
    let folder = Folder::new();
    folder.write("x.npy", npy(&[1, 2, 1], &[1, 10]));
    for (weights, option) in [([0; 8], ""), ([0, 0, 0, 0, 1, 2, 3, 4], "--append")] {
        folder.write("w.npy", npy(&[2, 1, 2, 1, 1, 2, 1], &weights));
        folder.succeeds(&format!("pvp import w.npy --output w.pvp --pre 2,1 --post 4,1 {option}"));
    }
    folder
        .succeeds(&format!("{CONV} --weights w.pvp --post 4,1 --frame -1 --arbor 1 --clamp=2,35"));
    let bytes = folder.read("y.npy");
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    assert_eq!(file.shape(), [1, 4, 1]);
    assert_eq!(file.into_vec::<f32>().unwrap(), [2.0, 2.0, 30.0, 35.0]);
}

#[test]
fn shared_weights_give_what_their_copies_do() {
    let folder = samples();
    folder.write("planes.npy", npy(&[2, 4, 4], &Vec::from_iter(0..32)));
    for options in [
        "--input x.npy --bias b.npy --residual r.npy --activation silu",
        "--input planes.npy --layout nchw",
    ] {
        for name in ["shared", "own"] {
            folder.succeeds(&format!(
                "conv {options} --weights {name}.pvp --post 2,4 --output {name}.npy"
            ));
        }
        assert_eq!(folder.read("own.npy"), folder.read("shared.npy"));
    }
}

#[test]
fn what_does_not_fit_the_weights_is_refused() {
    let folder = samples();
    for (options, status, message) in [
        ("own.pvp", 1, "--post is absent"),
        ("own.pvp --post 2,4 --stride 2", 2, "--stride"),
        ("w.npy --frame 1", 2, "--post"),
        ("w.npy --post 2,4", 1, "not a weight file"),
        ("own.pvp --post 2,2", 1, "numPatches"),
        ("own.pvp --post 3,4", 1, "power of two"),
        ("own.pvp --post 2,4 --arbor 1", 1, "the arbor is 1"),
        ("own.pvp --post 2,4 --frame 1", 1, "must be below 1"),
        ("own.pvp --post 2,4 --algorithm winograd", 1, "--algorithm"),
        ("own.pvp --post 2,4 --input-zero-point 1", 1, "no scale or zero point"),
        ("own.pvp --post 2,4 --residual x.npy", 1, "must have shape [2, 4, 2, 3]"),
    ] {
        folder.fails(&format!("{CONV} --weights {options}"), status, message);
    }
    folder.write("x.npy", npy(&[4, 4, 1], &[0; 16]));
    folder.fails(&format!("{CONV} --weights own.pvp --post 2,4"), 1, "the weights need 2");
    folder.write("x.npy", npy_bytes(1, "|u1", "False", &[4, 4, 2], &[0; 32]));
    folder.fails(&format!("{CONV} --weights shared.pvp --post 2,4"), 1, "float32 or float64");
}
