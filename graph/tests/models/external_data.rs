//! Weights in other files, which must lie within the model's folder.

use std::fs;
use std::path::PathBuf;

use isolane_graph::ErrorKind::{Damaged, Invalid, Io, Limit, Unsupported};
use isolane_graph::{Model, Options, Result};
use tempfile::TempDir;

use crate::arrays::numbers;
use crate::checks::{fails, is_refused};
use crate::notation::Onnx;

/// Each of `outside`, `model/inside` and `model/below/deep` holds the bytes from 1 to 8.
struct Folders(TempDir);

impl Folders {
    fn new() -> Self {
        let folders = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(folders.path("model/below")).unwrap();
        for name in ["outside", "model/inside", "model/below/deep"] {
            fs::write(folders.path(name), [1, 2, 3, 4, 5, 6, 7, 8]).unwrap();
        }
        folders
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, text: &str) -> Result<Vec<f64>> {
        let (onnx, path) = (Onnx::new(text), self.path("model/model.onnx"));
        fs::write(&path, &onnx.bytes).unwrap();
        Ok(numbers(&onnx.run(&mut Model::open(path, &Options::new())?.runner(), &[])?[0]))
    }

    /// Two bytes with these entries.
    fn read(&self, entries: &str) -> Result<Vec<f64>> {
        self.run(&format!("constant w u8[2] {entries}; output w"))
    }
}

#[test]
fn data_within_the_folder_is_read() {
    let folders = Folders::new();
    assert_eq!(folders.read("location=inside"), Ok(vec![1.0, 2.0]));
    assert_eq!(folders.read("location=./inside offset=3 length=2"), Ok(vec![4.0, 5.0]));
    assert_eq!(folders.read("location=below/deep offset=6"), Ok(vec![7.0, 8.0]));
}

#[test]
fn paths_that_leave_the_folder_are_refused() {
    let folders = Folders::new();
    let absolute = folders.path("outside").display().to_string();
    for location in ["../outside", "below/../../outside", &absolute] {
        fails(folders.read(&format!("location={location}")), Invalid, &["`w`", "model's folder"]);
    }
}

#[test]
#[cfg(unix)]
fn links_must_stay_within_the_folder() {
    let folders = Folders::new();
    for (link, target) in [("near", "inside"), ("far", "../outside"), ("up", "..")] {
        std::os::unix::fs::symlink(target, folders.path("model").join(link)).unwrap();
    }
    assert_eq!(folders.read("location=near"), Ok(vec![1.0, 2.0]));
    fails(folders.read("location=far"), Invalid, &["`far`", "model's folder"]);
    fails(folders.read("location=up/outside"), Invalid, &["model's folder"]);
}

#[test]
fn data_that_is_not_there_is_refused() {
    let folders = Folders::new();
    fails(folders.read("location=absent"), Io, &["`w`", "`absent`"]);
    fails(folders.read("location=below"), Invalid, &["regular file"]);
    fails(folders.read("location=inside offset=7"), Damaged, &["ends before"]);
    fails(folders.read(&format!("location=inside offset={}", u64::MAX)), Damaged, &["ends before"]);
    fails(folders.read("location=inside offset=-1"), Damaged, &["offset"]);
    fails(folders.read("location=inside length=3"), Damaged, &["3 bytes"]);
    fails(
        folders.run("constant w u8[99999999] location=inside; output w"),
        Damaged,
        &["ends before"],
    );
    is_refused("constant w u8[2] location=inside; output w", Unsupported, &["opened as a file"]);
}

#[test]
fn one_file_is_not_read_over_and_over() {
    let constants: String =
        (0..99).map(|at| format!("constant w{at} u8[8] location=inside\n")).collect();
    fails(Folders::new().run(&format!("{constants} output w0")), Limit, &["times over"]);
}
