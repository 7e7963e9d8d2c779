//! Weight files over MPI.

fn main() {}
