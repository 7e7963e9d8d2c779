//! How a job starts and ends, and ranks that were given different things.

use std::process::{Command, Output};
use std::{env, thread};

use isolane::ranks::Communicator;
use isolane_cli::job;

use crate::Folder;
use crate::arrays::{npy, npy_bytes};

const MPIRUN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../ci/mpirun.sh");

/// Starts the calling test again on two ranks, where this calls `work` and returns `None`.
fn on_two_ranks(work: impl FnOnce(&dyn Communicator) -> anyhow::Result<()>) -> Option<Output> {
    if env::var_os("OMPI_COMM_WORLD_SIZE").is_some() {
        job::on_ranks("the test", work).unwrap();
        return None;
    }
    let mut mpirun = Command::new(MPIRUN);
    mpirun.arg("2").arg(env::current_exe().unwrap());
    mpirun.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    Some(mpirun.output().unwrap())
}

#[test]
fn a_job_may_have_threads() {
    let output = on_two_ranks(|_| {
        assert!(mpi::environment::threading_support() >= mpi::Threading::Funneled);
        Ok(())
    });
    output.inspect(|output| assert!(output.status.success(), "{output:?}"));
}

#[test]
fn a_panic_on_one_rank_ends_the_job() {
    let output = on_two_ranks(|ranks| {
        assert_eq!(ranks.rank(), 0, "rank 1 panics");
        Ok(ranks.all_reduce_min(&mut [0])?)
    });
    output.inspect(|output| assert_eq!(output.status.code(), Some(101), "{output:?}"));
}

/// Gives each of two ranks its own options for `conv --split-rows`.
fn split_with(folder: &Folder, options: [&str; 2]) -> Output {
    let rank = |options: &'_ str| {
        let words = format!("conv --split-rows --weights w.npy --output y.npy {options}");
        let words = [env!("CARGO_BIN_EXE_isolane")].into_iter().chain(words.split_whitespace());
        words.map(String::from).collect::<Vec<_>>()
    };
    let mut mpirun = Command::new(MPIRUN);
    mpirun.arg("1").args(rank(options[0])).args([":", "-np", "1"]).args(rank(options[1]));
    mpirun.current_dir(&folder.0).output().unwrap()
}

#[test]
fn ranks_with_different_images_are_refused() {
    let folder = Folder::new();
    folder.write("w.npy", npy(&[1, 1, 1, 1], &[1]));
    folder.write("x.npy", npy(&[2, 3, 1], &[1, 2, 3, 4, 5, 6]));
    folder.write("swapped.npy", npy(&[2, 3, 1], &[1, 2, 3, 4, 6, 5]));
    let (plain, added) = ("--input x.npy", "--input x.npy --residual x.npy");
    for (options, message) in [
        ([plain, "--input swapped.npy"], "the digest of --input is"),
        ([added, "--input x.npy --residual swapped.npy"], "the digest of --residual is"),
        ([plain, added], "the count of --residual files is 0 on one rank and 1"),
    ] {
        let output = split_with(&folder, options);
        let told = String::from_utf8_lossy(&output.stderr).matches(message).count();
        assert_eq!((output.status.code(), told), (Some(1), 1), "{output:?}");
        assert_eq!(folder.contents().len(), 3);
    }

    let columns = [1_f64, 4.0, 2.0, 5.0, 3.0, 6.0].map(f64::to_be_bytes).concat();
    folder.write("same.npy", npy_bytes(1, ">f8", "True", &[2, 3, 1], &columns));
    let output = split_with(&folder, [plain, "--input same.npy"]);
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_locally_connected_layer_has_the_bits_of_one_process() {
    let folder = crate::local::samples();
    let options = "conv --input x.npy --weights own.pvp --post 2,4 --bias b.npy --residual r.npy";
    folder.succeeds(&format!("{options} --output alone.npy"));
    let on = |ranks: &str| {
        let mut mpirun = Command::new(MPIRUN);
        mpirun.args([ranks, env!("CARGO_BIN_EXE_isolane")]).args(options.split(' '));
        mpirun.args(["--split-rows", "--output", "y.npy"]).current_dir(&folder.0).output().unwrap()
    };
    for ranks in ["2", "4"] {
        let output = on(ranks);
        assert!(output.status.success(), "{output:?}");
        assert_eq!(folder.read("y.npy"), folder.read("alone.npy"));
    }
    let output = on("3");
    let told =
        String::from_utf8_lossy(&output.stderr).matches("ny is 4, but must be a multiple").count();
    assert_eq!((output.status.code(), told), (Some(1), 1), "{output:?}");
}
