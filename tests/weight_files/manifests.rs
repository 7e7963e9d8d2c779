//! Files that PetaVision wrote, which are not part of this repository.
//!
//! `ISOLANE_PVP_FILES` names a folder with `golden/` and `public/`, each of which has a
//! `manifest.json`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use isolane::pvp::{Error, LocalLayer, Options, Part, WeightFile};
use isolane::ranks::{self, OneProcess};
use isolane::{Backend, Tensor};
use serde_json::Value;

use crate::{filters, golden, local, sha256};

fn files(set: &str) -> Vec<(PathBuf, Value)> {
    let folder =
        Path::new(&env::var_os("ISOLANE_PVP_FILES").expect("ISOLANE_PVP_FILES is set")).join(set);
    let manifest: Value =
        serde_json::from_slice(&fs::read(folder.join("manifest.json")).unwrap()).unwrap();
    let files = manifest["files"].as_array().unwrap();
    assert!(!files.is_empty());
    files
        .iter()
        .map(|entry| (folder.join(entry["file"].as_str().unwrap()), entry.clone()))
        .collect()
}

fn check_frames(path: &Path, entry: &Value, backend: Backend) {
    let (file, frames) =
        (Options::new().backend(backend).open(path).unwrap(), entry["frames"].as_array().unwrap());
    assert_eq!((file.frame_count(), file.torn_tail()), (frames.len(), None), "{path:?}");
    for (frame, expected) in file.frames().map(Result::unwrap).zip(frames) {
        let values = file.decode(frame.index().cast_signed()).unwrap();
        let bytes: Vec<_> = values.into_iter().flat_map(f32::to_le_bytes).collect();
        assert_eq!(expected["decoded_sha256"], sha256(&bytes), "{path:?} on {backend}");
        assert_eq!(expected["timestamp"], frame.timestamp());
        let range =
            ["header_min", "header_max"].map(|field| expected[field].as_f64().unwrap() as f32);
        assert_eq!(range, [frame.range().min(), frame.range().max()]);
        assert_eq!(entry["shared"], frame.is_shared());
        assert_eq!(entry["compressed"], frame.is_compressed());
        assert_eq!(entry["arbors"], frame.arbors());
    }
}

#[test]
#[ignore = "needs ISOLANE_PVP_FILES"]
fn every_file_decodes_to_its_hashes_or_is_refused_for_its_reason() {
    for (path, entry) in files("golden").into_iter().chain(files("public")) {
        match (entry["error"].as_str(), WeightFile::open(&path)) {
            (None, _) => {
                crate::backends::tested().for_each(|backend| check_frames(&path, &entry, backend))
            }
            (Some("truncated"), Err(Error::Truncated { .. }))
            | (Some("not_a_weight_file"), Err(Error::NotWeights { .. })) => {}
            (Some(reason), outcome) => panic!("{path:?} is {reason}, but gave {outcome:?}"),
        }
    }
}

#[test]
#[ignore = "needs ISOLANE_PVP_FILES"]
fn the_recipes_cover_the_golden_files_and_their_plans_deliver() {
    let mut delivered = 0;
    for (path, entry) in files("golden") {
        let recipe =
            golden::RECIPES.iter().find(|recipe| path.file_stem().unwrap() == recipe.name).unwrap();
        assert_eq!(recipe.sha256, sha256(&fs::read(&path).unwrap()));
        let (geometry, Some(expected)) = (recipe.geometry(), entry["delivery"].as_array()) else {
            continue;
        };
        let filter = WeightFile::open(&path).unwrap().read_filter(0, geometry, 0).unwrap();
        let post = filters::deliver(&filter);
        assert_eq!(post.len(), expected.len());
        for (got, expected) in post.into_iter().zip(expected) {
            assert!((f64::from(got) - expected.as_f64().unwrap()).abs() <= 1e-3, "{path:?}");
        }
        delivered += 1;
    }
    assert_eq!(delivered, 3);
}

#[test]
#[ignore = "needs ISOLANE_PVP_FILES"]
fn the_non_shared_files_run_as_the_format_says() {
    let mut non_shared = files("golden");
    non_shared.retain(|(_, entry)| entry["shared"] == false);
    assert_eq!(non_shared.len(), 9);
    for (path, _) in &non_shared {
        let recipe =
            golden::RECIPES.iter().find(|recipe| path.file_stem().unwrap() == recipe.name).unwrap();
        for backend in crate::backends::tested() {
            local::check_file(&OneProcess, [1, 1, 1], backend, path, recipe.geometry());
        }
        for grid in golden::GRIDS {
            ranks::on_threads(grid.iter().product(), |ranks| {
                local::check_file(ranks, grid, Backend::fastest(), path, recipe.geometry());
            });
        }
    }
}

/// PetaVision recorded its results only for shared weights, so those are spread over the neurons.
#[test]
#[ignore = "needs ISOLANE_PVP_FILES"]
fn a_locally_connected_layer_delivers_what_petavision_did() {
    let mut delivered = 0;
    for (path, entry) in files("golden") {
        let Some(expected) = entry["delivery"].as_array() else { continue };
        let recipe =
            golden::RECIPES.iter().find(|recipe| path.file_stem().unwrap() == recipe.name).unwrap();
        let layer = LocalLayer::new(Part::whole(local::unshared(recipe.geometry())).unwrap());
        let conv = WeightFile::open(&path).unwrap().read_local(0, &layer.unwrap(), 0).unwrap();
        let pre @ [nx, ny, nf] = recipe.geometry().pre();
        let post =
            conv.run(Tensor::nhwc(&filters::activity(pre), [1, ny, nx, nf]).unwrap()).unwrap();
        assert_eq!(post.data().len(), expected.len());
        for (&got, expected) in post.data().iter().zip(expected) {
            assert!((f64::from(got) - expected.as_f64().unwrap()).abs() <= 1e-3, "{path:?}");
        }
        delivered += 1;
    }
    assert_eq!(delivered, 3);
}

#[test]
#[ignore = "needs ISOLANE_PVP_FILES"]
fn old_files_load_into_their_geometries() {
    let layers = [
        ("nonshared_shrunken_prefixes", 16, 16),
        ("nonshared_no_margin", 2, 8),
        ("tutorial_dictionary", 16, 32),
    ];
    for (name, pre, post) in layers {
        let (path, _) = files("public")
            .into_iter()
            .find(|(path, _)| path.file_stem().unwrap() == name)
            .unwrap();
        let file = WeightFile::open(path).unwrap();
        let part =
            Part::whole(file.frame(0).unwrap().geometry([pre; 2], [post; 2]).unwrap()).unwrap();
        let mut values = part.zeros().unwrap();
        file.read(0, &part, &mut values).unwrap();
        assert_eq!(values, file.decode(0).unwrap());
    }
}
