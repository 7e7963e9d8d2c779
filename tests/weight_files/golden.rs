//! The recipes of the files that PetaVision wrote from known weights, with their SHA-256 sums.

use std::fs;
use std::path::{Path, PathBuf};

use isolane::Backend;
use isolane::pvp::{Encoding, Geometry, Grid, Options, Part, Position};
use isolane::ranks::{self, Communicator, OneProcess};

use crate::{F32, FLOOR, NEAREST, sha256};

/// The rows, columns and batch copies on which PetaVision gave the same bytes.
pub(crate) const GRIDS: [[usize; 3]; 4] = [[1, 2, 1], [2, 1, 1], [2, 2, 1], [1, 2, 2]];

/// The frame with this id is written over an earlier one.
const REWRITTEN: usize = 7;

/// The name tells whether the weights are shared, and whether they are constant.
pub(crate) struct Recipe {
    pub(crate) name: &'static str,
    pre: [usize; 3],
    post: [usize; 3],
    patch: [usize; 2],
    arbors: usize,
    halo: [usize; 2],
    encoding: Encoding,
    frame_ids: &'static [usize],
    pub(crate) sha256: &'static str,
}

macro_rules! recipes {
    ($(($($field:expr),+)),+ $(,)?) => { [$(recipes!(@one $($field),+)),+] };
    (@one $name:expr, $pre:expr, $post:expr, $patch:expr, $arbors:expr, $halo:expr, $encoding:expr, $ids:expr, $sha256:expr) => {
        Recipe {
            name: $name, pre: $pre, post: $post, patch: $patch, arbors: $arbors, halo: $halo,
            encoding: $encoding, frame_ids: $ids, sha256: $sha256,
        }
    };
}

pub(crate) const RECIPES: [Recipe; 16] = recipes! {
    ("shared_1to1_f32", [8, 8, 2], [8, 8, 3], [3, 3], 1, [1, 1], F32, &[0],
        "4ecbe231442038b3fd39c8f937b1ebb0f94ad6d45292da84d0200c1e3b556407"),
    ("shared_1to1_u8_arbors_frames", [8, 4, 3], [8, 4, 2], [5, 3], 3, [2, 1], FLOOR, &[0, 1, 2],
        "a74a066201c542c345de9c8332856cb2af68950778874e14a91f1f0342449f74"),
    ("shared_manyto1_f32_frames", [8, 8, 2], [4, 4, 2], [3, 2], 2, [2, 1], F32, &[0, 1],
        "f46cc18a79bbf82663c60296189081e1fc51351de311ac2e7f8d78bea7e2be26"),
    ("shared_manyto1_u8", [16, 8, 1], [4, 4, 3], [2, 3], 1, [2, 2], FLOOR, &[0],
        "30e945a7371d11806ff3e2cb48d008104818b8f242e8dc79acaea71f637b46e0"),
    ("shared_1tomany_f32", [4, 4, 3], [8, 8, 2], [6, 4], 1, [1, 1], F32, &[0],
        "290f4ed006d374bc68ea2d1e57016fa2c853e62a4acd14a9a082ad38e5ea5d29"),
    ("shared_constant_u8", [4, 4, 2], [4, 4, 2], [3, 3], 1, [1, 1], FLOOR, &[0],
        "08374922ebb17f77d198b115998e239ad8867d35d61aabf5aaaf70639ddc9a48"),
    ("shared_u8_nearest", [8, 4, 3], [8, 4, 2], [5, 3], 2, [2, 1], NEAREST, &[0, 1],
        "077f63595969314196e7ed5e28a181f78837b57c2de62e4d52fe9865d0b1b151"),
    ("nonshared_1to1_f32", [4, 4, 1], [4, 4, 1], [3, 3], 1, [1, 1], F32, &[0],
        "c4f31673d3ffa7e54d2bd3e6223848281ba41c381a9be6a9b6628401e268940a"),
    ("nonshared_1to1_f32_arbors_frames", [4, 4, 2], [4, 4, 2], [5, 3], 2, [2, 1], F32, &[0, 1],
        "91324eafc0ec86ce812364c6c03a03466931f93cf48701058f7b90c78b06549c"),
    ("nonshared_1to1_u8_bighalo", [8, 4, 2], [8, 4, 3], [3, 5], 2, [3, 3], FLOOR, &[0, 1],
        "19ea1af75e16e1a61b1bca604bfb494f6ec237cc97ab909bc7daac606a4ba69c"),
    ("nonshared_manyto1_f32_bighalo", [8, 8, 2], [4, 4, 2], [3, 2], 1, [3, 4], F32, &[0, 1],
        "60b9cc579fa613f48b6f09e833d3f1e286aee90593c6a4e2f78abfe879981c24"),
    ("nonshared_manyto1_u8", [16, 8, 1], [4, 4, 3], [2, 3], 2, [2, 2], FLOOR, &[0],
        "2b164e2318f1400b2816b1a997a3492dbdb25a9498657f438861fa7f3b7ac4fb"),
    ("nonshared_1tomany_f32", [4, 4, 2], [8, 8, 2], [6, 4], 1, [1, 1], F32, &[0],
        "27b8d469904d0e9afb227430543581cfee9ec82a032f6d90bb747a2deb471035"),
    ("nonshared_1tomany_u8_frames", [4, 6, 1], [16, 12, 2], [8, 6], 1, [1, 1], FLOOR, &[0, 1, 2],
        "33583985d7844cb899422c451c6116d48a0b85c0aeaa3237ac2de499c9395d49"),
    ("nonshared_constant_u8", [4, 4, 1], [4, 4, 2], [3, 3], 1, [1, 1], FLOOR, &[0],
        "35c7ade6e349a7cd0c3eeadd64cf146979667c095c4690fb836beb5879523832"),
    ("nonshared_f32_overwritten", [4, 6, 1], [4, 6, 2], [3, 3], 2, [1, 1], F32, &[0, 7, 2],
        "3d4b37969c26d803170d23555a55b051dce07c080b73bb86f64593772809efc9"),
};

impl Recipe {
    pub(crate) fn geometry(&self) -> Geometry {
        let new =
            if self.name.starts_with("shared") { Geometry::shared } else { Geometry::non_shared };
        new(self.pre, self.post, self.patch).unwrap().with_arbors(self.arbors).unwrap()
    }

    fn weight(&self, id: usize, at: Position) -> f32 {
        if self.name.contains("constant") {
            return 0.75;
        }
        let n =
            101 * id + 211 * at.arbor + 37 * at.x + 71 * at.y + 149 * at.feature + 17 * at.element;
        ((n % 1009 + 50 * id) as f32 - 400.0) / 97.0
    }

    pub(crate) fn part(&self, grid: Grid, rank: usize) -> Part {
        let [x, y] = self.halo;
        Part::new(self.geometry(), grid, rank).unwrap().with_halo([x, x, y, y]).unwrap()
    }

    pub(crate) fn write(
        &self,
        options: Options<&dyn Communicator>,
        part: &Part,
        folder: &Path,
    ) -> PathBuf {
        let path = folder.join(self.name).with_extension("pvp");
        let frame =
            |id| (part.values_from(|at| self.weight(id, at)).unwrap(), 0.5 + 10.25 * id as f64);
        let mut draft = options.create(&path).unwrap();
        for (values, timestamp) in (0..self.frame_ids.len()).map(frame) {
            draft.append(part, &values, timestamp, self.encoding).unwrap();
        }
        draft.commit().unwrap();
        if let Some(index) = self.frame_ids.iter().position(|&id| id == REWRITTEN) {
            let ((values, timestamp), index) = (frame(REWRITTEN), index.cast_signed());
            options
                .edit(&path)
                .unwrap()
                .rewrite(index, part, &values, timestamp, self.encoding)
                .unwrap();
        }
        path
    }
}

/// Writes every file, checks its sum, and checks that each rank reads its share of the whole.
pub(crate) fn reproduce(
    ranks: &dyn Communicator,
    grid: [usize; 3],
    backend: Backend,
    folder: &Path,
) {
    let options = Options::new().ranks(ranks).backend(backend);
    for recipe in &RECIPES {
        let part = recipe.part(Grid::new(grid[0], grid[1], grid[2]).unwrap(), ranks.rank());
        let path = recipe.write(options, &part, folder);
        assert_eq!(sha256(&fs::read(&path).unwrap()), recipe.sha256, "{} on {grid:?}", recipe.name);

        let (file, mut values) = (options.open(&path).unwrap(), part.zeros().unwrap());
        let frame = file.read(-1, &part, &mut values).unwrap();
        crate::model::assert_holds_its_share(&part, &values, &frame, &file.decode(-1).unwrap());
    }
}

#[test]
fn one_process_reproduces_them_on_every_back_end() {
    for backend in crate::backends::tested() {
        reproduce(&OneProcess, [1, 1, 1], backend, tempfile::tempdir().unwrap().path());
    }
}

#[test]
fn every_grid_of_threads_reproduces_them() {
    for grid in GRIDS {
        let folder = tempfile::tempdir().unwrap();
        ranks::on_threads(grid.iter().product(), |ranks| {
            reproduce(ranks, grid, Backend::fastest(), folder.path());
        });
    }
}
