//! Runs the `isolane` binary as a user's script would.

mod arrays;
mod local;
#[cfg(target_os = "linux")]
mod memory;
mod models;
#[cfg(feature = "mpi")]
mod mpirun;
mod onnx_files;
#[cfg(unix)]
mod outputs;
mod reports;
mod weight_files;
mod weight_orders;

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use tempfile::TempDir;

/// An empty working folder.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn contents(&self) -> Vec<(String, Vec<u8>)> {
        let entries = fs::read_dir(&self.0).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut contents: Vec<_> = names.map(|name| (name.clone(), self.read(&name))).collect();
        contents.sort();
        contents
    }

    /// Under the emulator that cargo runs these tests with, if there is one. It inherits
    /// `ISOLANE_BACKEND`, since every test must hold on whichever back end is selected.
    fn command(&self, arguments: &str) -> Command {
        let prefix = format!("CARGO_TARGET_{}", env::consts::ARCH.to_uppercase());
        let runner = env::vars()
            .find(|(name, _)| name.starts_with(&prefix) && name.ends_with("_RUNNER"))
            .filter(|_| cfg!(target_os = "linux"))
            .map_or(String::new(), |(_, runner)| runner);
        let mut words = runner.split_whitespace().chain([env!("CARGO_BIN_EXE_isolane")]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(arguments.split_whitespace()).current_dir(&self.0);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    fn succeeds(&self, arguments: &str) -> String {
        self.answers(arguments, "")
    }

    #[track_caller]
    fn answers(&self, arguments: &str, input: &str) -> String {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{arguments}: {:?}", complaints(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Fails with one line that has `message` in it, and changes no file.
    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, message: &str) {
        let before = self.contents();
        let output = self.command(arguments).output().unwrap();
        let lines = complaints(&output);
        assert!(matches!(&lines[..], [line] if line.contains(message)), "{arguments}: {lines:?}");
        assert_eq!(output.status.code(), Some(status), "{arguments}");
        assert!(self.contents() == before, "{arguments} changed the folder");
    }
}

/// The lines of standard error, but for an emulator's own.
fn complaints(output: &Output) -> Vec<String> {
    let text = String::from_utf8_lossy(&output.stderr);
    text.lines().filter(|line| !line.starts_with("qemu-")).map(String::from).collect()
}

#[test]
fn bad_usage_is_one_line_and_status_2() {
    let folder = Folder::new();
    folder.fails("benhc", 2, "'bench'");
    folder.fails("run --threads 0", 2, "from 1 to 1024");
    folder.fails("run --size 0", 2, "--size");
    folder.fails("run --model vgg", 2, "mobilenet-v2, resnet-18");
    folder.fails("conv --input x.npy", 2, "--weights");
    folder.fails("conv --input x --weights w --output y --stride 1,2,3", 2, "2 whole numbers");
}

#[test]
fn an_unknown_back_end_lists_the_usable_ones() {
    for command in ["info", "run", "bench", "check"] {
        Folder::new().fails(&format!("{command} --threads 1 --backend abacus"), 1, "portable");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Folder::new().command("info").stdout(writer).output().unwrap();
    assert!(output.status.success() && complaints(&output).is_empty(), "{output:?}");
}
