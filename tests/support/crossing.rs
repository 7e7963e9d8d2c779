//! The folder `ISOLANE_CROSSING`, in which `ci/targets.sh` lets each target leave files for the others.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;
use std::{env, fs};

fn folder() -> PathBuf {
    env::var_os("ISOLANE_CROSSING").expect("ISOLANE_CROSSING must name a folder").into()
}

/// Where this target leaves its file of that kind.
pub(crate) fn own(extension: &str) -> PathBuf {
    folder().join(format!("{ARCH}-{OS}.{extension}"))
}

/// Every target's file of that kind. Each is named as it is taken, for a failure to show.
pub(crate) fn all(extension: &str) -> impl Iterator<Item = PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder()).unwrap().map(|it| it.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    assert!(paths.iter().any(|path| *path != own(extension)), "no other target has left a file");
    paths.into_iter().inspect(|path| println!("{}", path.display()))
}
