//! Padding, partitions, sliced rows and NCHW, each against a literal model of its rules.

mod transpose;
