//! What is known of a value's shape before a run.

use crate::array::Shape;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Outline {
    #[default]
    Unknown,
    Rank(usize),
    /// The shape if open dimensions have their usual lengths. Only its rank is certain, and the rest
    /// may guide choices of speed.
    Usual(Shape),
    Exact(Shape),
}

impl Outline {
    pub(crate) fn rank(&self) -> Option<usize> {
        match self {
            Self::Rank(rank) => Some(*rank),
            _ => self.usual().map(<[usize]>::len),
        }
    }

    pub(crate) fn usual(&self) -> Option<&[usize]> {
        match self {
            Self::Usual(shape) | Self::Exact(shape) => Some(shape),
            _ => None,
        }
    }

    pub(crate) fn exact(&self) -> Option<&[usize]> {
        self.usual().filter(|_| matches!(self, Self::Exact(_)))
    }

    /// The number of elements, if it is certain.
    pub(crate) fn count(&self) -> Option<usize> {
        self.exact().map(|shape| shape.iter().product())
    }

    /// The rank that all of them broadcast to.
    pub(crate) fn joint_rank(all: &[&Self]) -> Option<usize> {
        all.iter().try_fold(0, |rank, outline| Some(outline.rank()?.max(rank)))
    }
}
