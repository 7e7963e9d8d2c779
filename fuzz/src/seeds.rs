//! The inputs that the fuzzer starts from.

use std::path::PathBuf;
use std::{env, fs};

use isolane::codec::Rounding;
use isolane::pvp::{self, Encoding, Geometry, Part, WeightFile};
use isolane_graph::{Model, Options};

use crate::notation::Onnx;
use crate::random_graph::RandomGraph;
use crate::values::noise;
use crate::{packed, saved_plan, weight_file};

/// Writes `seeds` into the folder that `ISOLANE_FUZZ_CORPUS` names, if it is set.
pub fn plant(seeds: fn() -> Vec<Vec<u8>>) {
    let Some(folder) = env::var_os("ISOLANE_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (number, seed) in seeds().into_iter().enumerate() {
        fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Random choices, none of them a rare one.
pub fn choices() -> Vec<Vec<u8>> {
    let seed = |number| noise(number).take(160).map(|noise| (noise % 240) as u8).collect();
    (0..512).map(seed).collect()
}

/// Parameters that are small numbers in every type.
pub fn packed_parameters() -> Vec<Vec<u8>> {
    let mut seeds = choices();
    seeds.iter_mut().flat_map(|seed| &mut seed[packed::CHOICES..]).for_each(|byte| *byte %= 64);
    seeds
}

/// Small valid plans of every type.
pub fn saved_plans() -> Vec<Vec<u8>> {
    let plans = choices().into_iter().filter_map(|choices| saved_plan::seed(&choices));
    plans.filter(|plan| plan.len() <= 4096).collect()
}

/// A model for each operator, and random ones.
pub fn onnx_models() -> Vec<Vec<u8>> {
    let lines = include_str!("../../graph/tests/models/operators.txt").lines();
    let operators = lines.map(|line| Onnx::new(line.split_once(' ').unwrap().1));
    let random = (0..200).map(|seed| Onnx::new(&RandomGraph::new(seed, None).text));
    operators.chain(random).map(|onnx| onnx.bytes).filter(|bytes| bytes.len() <= 4096).collect()
}

/// The same, saved.
pub fn saved_models() -> Vec<Vec<u8>> {
    let save = |onnx: Vec<u8>| Model::from_bytes(&onnx, &Options::new()).unwrap().save().unwrap();
    onnx_models().into_iter().map(save).filter(|bytes| bytes.len() <= 4096).collect()
}

/// Valid files of every kind, each after the choices that give its layers' sizes.
pub fn weight_files() -> Vec<Vec<u8>> {
    let connections =
        [([2, 2], [2, 2], [3, 1]), ([4, 2], [2, 2], [2, 1]), ([2, 1], [4, 2], [2, 4])];
    let mut seeds = Vec::new();
    for (pre, post, patch) in connections {
        for shared in [true, false] {
            let new = if shared { Geometry::shared } else { Geometry::non_shared };
            let geometry = new([pre[0], pre[1], 1], [post[0], post[1], 2], patch).unwrap();
            for encoding in [Encoding::F32, Encoding::U8(Rounding::Floor)] {
                let mut seed: Vec<_> = [pre, post].concat().iter().map(|&n| n as u8 - 1).collect();
                seed.resize(weight_file::CHOICES, 0);
                seed.extend(two_frames(geometry, encoding).unwrap());
                seeds.push(seed);
            }
        }
    }
    seeds
}

fn two_frames(geometry: Geometry, encoding: Encoding) -> pvp::Result<Vec<u8>> {
    let (folder, part) = (tempfile::tempdir().unwrap(), Part::whole(geometry)?);
    let path = folder.path().join("seed.pvp");
    let mut draft = WeightFile::create(&path)?;
    for time in [0.0, 1.0] {
        draft.append(&part, &part.values_from(|at| (at.x + at.element) as f32)?, time, encoding)?;
    }
    draft.commit()?;
    Ok(fs::read(path).unwrap())
}
