//! How a model is planned.

use std::ffi::c_char;

use isolane_graph::{Numerics, Options};

use crate::backend;
use crate::call::{Call, text};
use crate::fields::{Choices, flag, growable, load};
use crate::operators::array::{MOST_AXES, first};
use crate::status::{Failure, Result};

pub(crate) const NUMERICS: Choices<Numerics> = Choices(&[
    ("ISOLANE_NUMERICS_FAST", 0, Numerics::Fast),
    ("ISOLANE_NUMERICS_LITERAL", 1, Numerics::Literal),
]);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct UsualShape {
    pub(crate) input: *const c_char,
    pub(crate) rank: usize,
    pub(crate) shape: [usize; MOST_AXES],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawOptions {
    pub(crate) size: usize,
    pub(crate) backend: *const c_char,
    pub(crate) usual_shapes: *const UsualShape,
    pub(crate) usual_shape_count: usize,
    pub(crate) memory_limit: u64,
    pub(crate) trip_limit: u64,
    pub(crate) numerics: i32,
    pub(crate) no_winograd: i32,
}
growable!(RawOptions, first ended with no_winograd: i32);

impl UsualShape {
    unsafe fn add_to(&self, options: Options) -> Result<Options> {
        // SAFETY: the caller keeps the header's rules for pointers.
        let input = unsafe { text("input", self.input) }?;
        Ok(options.usual_shape(input, first(("rank", self.rank), ("shape", &self.shape))?))
    }
}

/// The options that the caller describes. Null is the defaults.
pub(crate) unsafe fn read_options(call: &mut Call, raw: *const RawOptions) -> Result<Options> {
    const USUAL_SHAPES: &str = "options.usual_shapes";
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe {
        if raw.is_null() {
            return Ok(Options::new().backend(backend::by_name(std::ptr::null())?));
        }
        let raw = load("options", raw)?;
        let mut options = Options::new()
            .backend(backend::by_name(raw.backend)?)
            .numerics(NUMERICS.get("options.numerics", raw.numerics)?)
            .winograd(!flag("options.no_winograd", raw.no_winograd)?);
        if raw.memory_limit > 0 {
            options = options.memory_limit(raw.memory_limit);
        }
        if raw.trip_limit > 0 {
            options = options.trip_limit(raw.trip_limit);
        }
        let shapes = call.slice(USUAL_SHAPES, raw.usual_shapes, raw.usual_shape_count)?;
        shapes.iter().enumerate().try_fold(options, |options, (index, usual)| {
            usual.add_to(options).map_err(Failure::about_entry(USUAL_SHAPES, index))
        })
    }
}
