//! A model's inputs and outputs, as it declares them.

use std::ffi::{CString, c_char};
use std::ptr;

use isolane_graph::{Dimension, Port, Type};

use super::dense::MODEL_TYPES;
use crate::call::text;
use crate::fields::{flag, growable, unused};
use crate::operators::array::{MOST_AXES, first};
use crate::status::{Result, c_string};

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawPort {
    pub(crate) size: usize,
    pub(crate) name: *const c_char,
    pub(crate) rank: usize,
    pub(crate) shape: [usize; MOST_AXES],
    pub(crate) open: [*const c_char; MOST_AXES],
    pub(crate) r#type: i32,
    pub(crate) any_rank: i32,
}
growable!(RawPort, first ended with any_rank: i32);

impl RawPort {
    /// Its axes, unless even their number is open.
    pub(crate) unsafe fn dimensions(&self) -> Result<Option<Vec<Dimension>>> {
        let any_rank = flag("port.any_rank", self.any_rank)?;
        if any_rank {
            unused("port.rank", self.rank, "with any_rank")?;
        }
        let rank = ("port.rank", self.rank);
        first(rank, ("port.open", &self.open.map(<*const _>::addr)))?;
        let axes = first(rank, ("port.shape", &self.shape))?.iter().zip(self.open);
        let dimensions = axes.map(|(&len, name)| {
            if name.is_null() {
                return Ok(Dimension::Fixed(len));
            }
            unused("port.shape", len, "for an open dimension")?;
            // SAFETY: the caller keeps the header's rules for pointers.
            Ok(Dimension::Open(unsafe { text("port.open", name) }?.to_owned()))
        });
        (!any_rank).then(|| dimensions.collect()).transpose()
    }
}

/// A port with strings that C can read.
pub(super) struct DescribedPort {
    name: CString,
    element: Type,
    /// The length of each axis, and its name if it is open.
    axes: Option<Vec<(usize, Option<CString>)>>,
}

impl DescribedPort {
    pub(super) fn new(port: &Port) -> Self {
        let axis = |dimension: &Dimension| match dimension {
            Dimension::Fixed(len) => (*len, None),
            Dimension::Open(name) => (0, Some(c_string(name))),
        };
        // A file may declare more axes for an output than any run can give it.
        let shape = port.shape().filter(|shape| shape.len() <= MOST_AXES);
        let axes = shape.map(|shape| shape.iter().map(axis).collect());
        Self { name: c_string(port.name()), element: port.element_type(), axes }
    }

    pub(super) fn lend(&self) -> RawPort {
        let axes = self.axes.as_deref().unwrap_or_default();
        let (mut shape, mut open) = ([0; MOST_AXES], [ptr::null(); MOST_AXES]);
        for (axis, (len, name)) in axes.iter().enumerate() {
            shape[axis] = *len;
            open[axis] = name.as_ref().map_or(ptr::null(), |name| name.as_ptr());
        }
        RawPort {
            size: 0,
            name: self.name.as_ptr(),
            rank: axes.len(),
            shape,
            open,
            r#type: MODEL_TYPES.of(self.element).1,
            any_rank: self.axes.is_none().into(),
        }
    }
}
