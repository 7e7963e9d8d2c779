//! Sliced rows.
