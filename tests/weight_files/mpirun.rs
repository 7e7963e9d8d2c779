//! Each test starts itself again on several real ranks, with a time limit.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use isolane::Backend;
use isolane::pvp::{Geometry, Options, Part};
use isolane::ranks::{Communicator, Mpi};
use mpi::topology::{Color, Communicator as _, SimpleCommunicator};

use crate::child::{FOLDER, limit_file_size, run_again};
use crate::{F32, assert_refused, golden, local, scenarios};

/// Calls `work` on every rank of a new job. It must be all that the calling test does.
fn on_ranks(count: usize, work: impl FnOnce(&SimpleCommunicator, &Path)) {
    let Some(folder) = env::var_os(FOLDER) else {
        let mut mpirun = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/ci/mpirun.sh"));
        mpirun.arg(count.to_string()).arg(env::current_exe().unwrap());
        return run_again(mpirun, count);
    };
    // A rank that panics must not finalize, as that would wait for the others.
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    let universe = std::mem::ManuallyDrop::new(universe);
    assert_eq!(universe.world().size() as usize, count);
    work(&universe.world(), folder.as_ref());
    drop(std::mem::ManuallyDrop::into_inner(universe));
}

fn reproduce_on_grids_of(count: usize) {
    on_ranks(count, |world, folder| {
        for grid in golden::GRIDS.into_iter().filter(|grid| grid.iter().product::<usize>() == count)
        {
            golden::reproduce(&Mpi::new(world), grid, Backend::fastest(), folder);
        }
    });
}

fn run_locally_connected_layers_on(count: usize) {
    on_ranks(count, |world, folder| {
        for grid in golden::GRIDS.into_iter().filter(|grid| grid.iter().product::<usize>() == count)
        {
            local::check_recipes(&Mpi::new(world), grid, folder);
        }
    });
}

#[test]
fn locally_connected_layers_run_on_2_ranks() {
    run_locally_connected_layers_on(2);
}

#[test]
fn locally_connected_layers_run_on_4_ranks() {
    run_locally_connected_layers_on(4);
}

#[test]
fn the_golden_files_come_out_of_1x2_and_2x1() {
    reproduce_on_grids_of(2);
}

#[test]
fn the_golden_files_come_out_of_2x2_and_1x2x2() {
    reproduce_on_grids_of(4);
}

#[test]
fn the_callers_communicator_may_be_any() {
    on_ranks(4, |world, folder| {
        let (team, rank) = (world.rank() % 2, world.rank());
        let reversed_half = world.split_by_color_with_key(Color::with_value(team), -rank).unwrap();
        let folder = folder.join(team.to_string());
        fs::create_dir_all(&folder).unwrap();
        golden::reproduce(&Mpi::new(&reversed_half), [2, 1, 1], Backend::fastest(), &folder);
    });
}

#[test]
fn the_scenarios_hold() {
    on_ranks(4, |world, folder| {
        let ranks = Mpi::new(world);
        scenarios::ALL.into_iter().for_each(|scenario| scenario(&ranks, folder));
    });
}

#[test]
fn a_full_disk_fails_everywhere() {
    on_ranks(4, |world, folder| {
        let ranks = Mpi::new(world);
        let (options, path) = (Options::new().ranks(&ranks), folder.join("full.pvp"));
        let ((part, values), mut draft) =
            (scenarios::quarter(scenarios::geometry(), &ranks), options.create(&path).unwrap());
        draft.append(&part, &values, 0.0, F32).unwrap();
        draft.commit().unwrap();

        let len = fs::metadata(&path).unwrap().len();
        limit_file_size(len + len / 2);
        assert_refused(
            options.edit(&path).unwrap().append(&part, &values, 1.0, F32),
            "cannot write",
        );
        let file = options.open(&path).unwrap();
        assert_eq!((file.frame_count(), file.torn_tail()), (1, None));
    });
}

#[test]
#[ignore = "needs 5 GiB of memory and 3 GiB of disk"]
fn huge_messages_are_split() {
    on_ranks(2, |world, folder| {
        let ranks = Mpi::new(world);
        let part =
            Part::whole(Geometry::shared([1, 1, 8200], [1, 1, 1 << 16], [1, 1]).unwrap()).unwrap();
        let weight = |index: usize| (index % 16_777_213) as f32;
        let mut values: Vec<_> = (0..part.value_count()).map(weight).collect();
        let is_intact = |values: &[f32]| {
            values.iter().enumerate().all(|(index, &value)| value == weight(index))
        };
        let mut file = Options::new().ranks(&ranks).create(folder.join("huge.pvp")).unwrap();
        file.append(&part, &values, 0.0, F32).unwrap();
        values.fill(0.0);
        file.read(0, &part, &mut values).unwrap();
        assert!(size_of_val(&values[..]) > 1 << 31 && is_intact(&values));

        if ranks.rank() == 0 {
            values.fill(0.0);
            ranks.exchange(&[], &mut [(1, bytemuck::cast_slice_mut(&mut values))]).unwrap();
            assert!(is_intact(&values));
        } else {
            ranks.exchange(&[(0, bytemuck::cast_slice(&values))], &mut []).unwrap();
        }
    });
}
