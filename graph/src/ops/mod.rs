//! The primitives that graphs are made of. Each gives one value, and its rules lie with its execution.
//!
//! A value's axes are in the order that the model gives them. Which of them is innermost in memory is a
//! matter of strides, which each primitive chooses for its result: a layer puts its channels last, and
//! most others follow their operands. Permuting, slicing and reshaping only make views.

mod chain;
mod conv;
mod decode;
mod elementwise;
mod engine;
mod generate;
mod grid_sample;
mod indexing;
mod integer_conv;
mod join;
mod layer;
mod lines;
mod mirrors;
mod normalize;
mod outline;
mod pool;
mod product;
mod quantize;
mod resize;
mod scalar;
mod slice;
mod spatial;
mod suppress;
mod usual;
mod views;
mod window;

use std::ops::Range as Positions;

pub(crate) use chain::Chain;
pub use conv::Conv;
pub(crate) use conv::Described;
pub(crate) use decode::Decode;
pub(crate) use elementwise::{Cast, Combine, Map, Select};
pub(crate) use engine::{Engine, Host};
pub(crate) use generate::{NonZero, Range, ShapeOf, Uniform, draw};
pub(crate) use grid_sample::{GridPadding, GridSample, Sampling};
pub(crate) use indexing::{Gather, GatherElements, GatherNd, Scatter};
pub(crate) use integer_conv::{DynamicLayer, IntegerConv};
pub(crate) use join::{Concat, Fill, Pad};
pub(crate) use layer::Layer;
pub(crate) use lines::{CumulativeSum, Reduce, TopIndices};
pub(crate) use normalize::{Normalize, Softmax};
pub(crate) use outline::Outline;
pub use pool::Pool;
pub(crate) use pool::Pooling;
pub(crate) use product::{Attention, IntegerProduct, Product};
pub(crate) use quantize::{Dequantize, Levels, Quantize};
pub(crate) use resize::{Aspect, Resize};
use serde::{Deserialize, Serialize};
pub(crate) use slice::Slice;
pub(crate) use suppress::Suppress;
pub(crate) use usual::UsualLayer;
pub(crate) use views::{
    Along, Broadcast, Diagonal, Flatten, Permute, Pick, Require, Reshape, Squeeze, Unsqueeze,
};
pub(crate) use window::{Pads, Window};

use crate::array::{Layout, Operand, Target};
use crate::error::{ensure, error};
use crate::{Result, Type};

/// Where a primitive's result lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// In memory of its own, without gaps.
    New(Layout),
    /// Among the elements of the first input, from this one on.
    View(Layout, usize),
}

impl Place {
    pub(crate) fn layout(&self) -> &Layout {
        let (Self::New(layout) | Self::View(layout, _)) = self;
        layout
    }
}

pub(crate) trait Primitive {
    /// Checks the number and the types of the inputs, which the other methods rely on.
    fn result_type(&self, inputs: &[Type]) -> Result<Type>;

    /// The result's number of axes, if these outlines decide it.
    fn rank(&self, inputs: &[&Outline]) -> Option<usize> {
        inputs[0].rank()
    }

    /// The inputs whose values [`Self::place`] reads.
    fn shape_operands(&self) -> Positions<usize> {
        0..0
    }

    /// Checks the shapes, which [`Self::run`] relies on.
    fn place(&self, inputs: &[Operand<'_>]) -> Result<Place>;

    /// Computes a result that is new and not empty. By default that is the first input's elements, for
    /// a reshaping that could not be a view.
    fn run(
        &self,
        inputs: &[Operand<'_>],
        output: Target<'_>,
        host: &mut Host<'_, '_>,
    ) -> Result<()> {
        host.engine.copy(&inputs[0], output.with(Layout::dense(inputs[0].shape())?))
    }

    /// What a report says of it besides its name.
    fn detail(&self) -> String {
        String::new()
    }
}

macro_rules! ops {
    ($($(#[$attribute:meta])* $name:ident,)+) => {
        /// The names of the variants and of their fields are part of the saved format.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub(crate) enum Op {
            $($(#[$attribute])* $name($name),)+
        }

        $(impl From<$name> for Op {
            fn from(primitive: $name) -> Self {
                Self::$name(primitive)
            }
        })+

        impl Op {
            pub(crate) fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)+
                }
            }
        }

        impl std::ops::Deref for Op {
            type Target = dyn Primitive;

            #[inline]
            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$name(primitive) => primitive,)+
                }
            }
        }
    };
}

ops! {
    Map, Combine, Select, Cast, Quantize, Dequantize, Decode,
    Reshape, Flatten, Squeeze, Unsqueeze, Permute, Slice, Pick, Broadcast, Along, Diagonal, Require,
    Concat, Pad, Gather, GatherElements, GatherNd, Scatter,
    ShapeOf, Range, Uniform, NonZero,
    Reduce, CumulativeSum, TopIndices, Softmax, Normalize,
    Product, IntegerProduct, Attention, Conv, IntegerConv, Pool, Resize, GridSample, Suppress,
    // Rewrites make these. A layer is saved as its plan, and the others are made anew on loading.
    #[serde(skip)] Layer,
    #[serde(skip)] DynamicLayer,
    #[serde(skip)] UsualLayer,
    #[serde(skip)] Chain,
}

impl Op {
    /// Whether it needs the elements of this input, and not just its shape.
    pub(crate) fn reads(&self, input: usize) -> bool {
        match self {
            Self::ShapeOf(_) => false,
            Self::Along(_)
            | Self::DynamicLayer(_)
            | Self::IntegerProduct(IntegerProduct { packed: Some(_), .. }) => input != 1,
            _ => true,
        }
    }
}

/// Exactly so many inputs.
fn exactly<const N: usize>(inputs: &[Type]) -> Result<[Type; N]> {
    inputs.try_into().map_err(|_| error!(Invalid, "it takes {N} inputs, not {}", inputs.len()))
}

/// The one type of all these inputs.
fn same(inputs: &[Type]) -> Result<Type> {
    let &first = inputs.first().ok_or_else(|| error!(Invalid, "it needs an input"))?;
    match inputs.iter().find(|&&other| other != first) {
        Some(other) => Err(error!(Invalid, "operands of {first} and {other} must have one type")),
        None => Ok(first),
    }
}

fn are_integers(inputs: &[Type]) -> Result<()> {
    match inputs.iter().find(|element| !element.is_integer()) {
        Some(other) => {
            Err(error!(Invalid, "indices, axes and sizes must be integers, not {other}"))
        }
        None => Ok(()),
    }
}

/// The type of the first of `N` inputs, the others of which are integers.
fn indexed<const N: usize>(inputs: &[Type]) -> Result<Type> {
    let inputs = exactly::<N>(inputs)?;
    are_integers(&inputs[1..]).map(|()| inputs[0])
}

fn native_float(element: Type) -> Result<Type> {
    ensure!(element.is_native_float(), Unsupported, "it takes f32 or f16, not {element}");
    Ok(element)
}
