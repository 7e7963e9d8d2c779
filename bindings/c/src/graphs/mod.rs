//! Building a model, a node at a time.

pub(crate) mod builder;
pub(crate) mod layers;
pub(crate) mod movement;
pub(crate) mod operator;
