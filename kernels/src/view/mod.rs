//! The checked views and row tables that make a call safe.

mod any_matrix;
mod element;
mod matrix;
mod row_table;
mod stack;
mod tiles;
pub mod unfolded;

pub use any_matrix::{AnyMatrix, AnyMatrixMut};
pub(crate) use element::Storage;
pub use element::{Code, ElementType};
pub use matrix::{Matrix, MatrixMut};
pub use row_table::{Line, RowTable};
pub use stack::Stack;
pub use tiles::{Cuts, Divisible, MOST_TILES, Tile, TileOf, Tiles};
