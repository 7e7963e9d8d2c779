//! A model's inputs and outputs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::array::{Layout, Shape};
use crate::error::{Quoted, ensure};
use crate::ops::Outline;
use crate::{Result, Type};

/// What an open dimension is taken to be, if it is not the first and no usual shape is given.
const USUAL_LENGTH: usize = 512;

/// An input or an output, as the model declares it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    pub(crate) name: String,
    pub(crate) element: Type,
    pub(crate) shape: Option<Vec<Dimension>>,
}

/// The length of a [`Port`]'s axis.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dimension {
    /// Always this.
    Fixed(usize),
    /// Any. Its name may be empty.
    Open(String),
}

impl From<usize> for Dimension {
    fn from(len: usize) -> Self {
        Self::Fixed(len)
    }
}

impl Port {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn element_type(&self) -> Type {
        self.element
    }

    /// Its axes, unless even their number is open.
    pub fn shape(&self) -> Option<&[Dimension]> {
        self.shape.as_deref()
    }

    pub(crate) fn check_shape(&self, shape: &[usize]) -> Result<()> {
        let allows = |(dimension, len): (&Dimension, &usize)| match dimension {
            Dimension::Fixed(fixed) => fixed == len,
            Dimension::Open(_) => true,
        };
        let fits =
            |own: &[Dimension]| own.len() == shape.len() && own.iter().zip(shape).all(allows);
        let name = Quoted(&self.name);
        ensure!(
            self.shape().is_none_or(fits),
            Invalid,
            "input {name} has shape {shape:?}, but must be {self}"
        );
        Ok(())
    }

    /// Only its declaration is certain.
    pub(crate) fn outline(&self, usual: Option<&[usize]>) -> Result<Outline> {
        usual.map_or(Ok(()), |usual| self.check_shape(usual))?;
        let Some(own) = self.shape() else { return Ok(Outline::Unknown) };
        let lengths = own.iter().enumerate().map(|(axis, dimension)| match (dimension, usual) {
            (Dimension::Fixed(len), _) => *len,
            // The batch must not decide bits.
            _ if axis == 0 && own.len() > 1 => 1,
            (_, Some(usual)) => usual[axis],
            _ => USUAL_LENGTH,
        });
        let shape: Shape = lengths.collect();
        if own.iter().all(|dimension| matches!(dimension, Dimension::Fixed(_))) {
            Layout::dense(&shape)
                .map_err(|error| error.at(format_args!("input {}", Quoted(&self.name))))?;
            return Ok(Outline::Exact(shape));
        }
        crate::limits::check("an input's axes", own.len(), crate::limits::AXES)?;
        Ok(if Layout::dense(&shape).is_ok() {
            Outline::Usual(shape)
        } else {
            Outline::Rank(own.len())
        })
    }
}

/// Its type and shape, such as `f32 [batch, 3, 224, 224]`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(shape) = self.shape() else { return write!(f, "{} of any shape", self.element) };
        let lengths = shape.iter().map(|dimension| match dimension {
            Dimension::Fixed(len) => len.to_string(),
            Dimension::Open(name) if name.is_empty() => "?".to_owned(),
            Dimension::Open(name) => name.escape_debug().to_string(),
        });
        write!(f, "{} [{}]", self.element, lengths.collect::<Vec<_>>().join(", "))
    }
}
