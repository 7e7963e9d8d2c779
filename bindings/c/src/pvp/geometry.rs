//! The connection that a frame belongs to.

use isolane::pvp::{Geometry, Part};

use crate::fields::{flag, growable, load};
use crate::status::{Failure, Result, Status, enter};

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Layers {
    pub(crate) pre: [usize; 2],
    pub(crate) post: [usize; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawGeometry {
    pub(crate) size: usize,
    pub(crate) pre: [usize; 3],
    pub(crate) post: [usize; 3],
    pub(crate) patch: [usize; 2],
    pub(crate) arbors: u32,
    pub(crate) shared: i32,
}
growable!(RawGeometry, first ended with shared: i32);

impl From<Geometry> for RawGeometry {
    fn from(geometry: Geometry) -> Self {
        let [nxp, nyp, _] = geometry.patch();
        Self {
            size: 0,
            pre: geometry.pre(),
            post: geometry.post(),
            patch: [nxp, nyp],
            arbors: u32::try_from(geometry.arbors()).expect("it fits a header"),
            shared: geometry.is_shared().into(),
        }
    }
}

pub(super) unsafe fn checked(geometry: *const RawGeometry) -> Result<Geometry> {
    // SAFETY: the caller keeps the header's rules for pointers.
    let RawGeometry { pre, post, patch, arbors, shared, .. } =
        unsafe { load("geometry", geometry) }?;
    let new =
        if flag("geometry.shared", shared)? { Geometry::shared } else { Geometry::non_shared };
    let geometry = new(pre, post, patch).and_then(|one| one.with_arbors(arbors as usize));
    geometry.map_err(Failure::about("geometry"))
}

pub(super) unsafe fn part(geometry: *const RawGeometry) -> Result<Part> {
    // SAFETY: the caller keeps the header's rules for pointers.
    Ok(Part::whole(unsafe { checked(geometry) }?)?)
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_value_count(
    geometry: *const RawGeometry,
    count: *mut usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let part = part(geometry)?;
        call.out("count", count).map(|count| count.set(part.value_count()))
    })
}
