//! Finds the tables that this CPU can run.

use core::mem::replace;

use super::portable;
use super::table::Kernels;
use super::target::{TABLES, cpu};

impl Kernels {
    /// The best table of each back end that this CPU can run, the fastest first and `portable` last.
    pub fn usable() -> impl Iterator<Item = &'static Self> {
        let mut last = "";
        Self::runnable().filter(move |table| replace(&mut last, table.backend) != table.backend)
    }

    /// The same, and then the forms of `portable` that lesser CPUs and other architectures get. Only a
    /// program that calls this links the last of those.
    pub fn variants() -> impl Iterator<Item = &'static Self> {
        let is_listed = TABLES.iter().any(|table| table.features.is_empty());
        Self::runnable().chain((!is_listed).then_some(&portable::KERNELS))
    }

    /// The back end and features of each table that is built in but that this CPU cannot run.
    pub fn unusable() -> impl Iterator<Item = (&'static str, &'static str)> {
        let unusable = TABLES.iter().filter(|table| !table.is_usable());
        unusable.map(|table| (table.backend, table.features))
    }

    fn runnable() -> impl Iterator<Item = &'static Self> {
        TABLES.iter().copied().filter(|table| table.is_usable())
    }

    fn is_usable(&self) -> bool {
        self.features.split_terminator(',').all(cpu::has)
    }
}
