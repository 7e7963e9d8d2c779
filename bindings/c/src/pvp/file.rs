//! An open weight file.

use std::ffi::c_char;
use std::mem;
use std::path::Path;

use isolane::codec::Rounding;
use isolane::pvp::{Conversion, Draft, Encoding, Options, WeightFile};

use super::geometry::{Layers, RawGeometry, part};
use crate::call::{destroy, file_name, handle, handle_mut, read};
use crate::codec::Range;
use crate::fields::{Choices, growable, store};
use crate::status::{Failure, Result, Status, enter};

type Opener = fn(&Path) -> isolane::pvp::Result<File>;

pub(crate) const MODES: Choices<Opener> = Choices(&[
    ("ISOLANE_PVP_READ", 0, |path| Options::new().open(path).map(File::InPlace)),
    ("ISOLANE_PVP_EDIT", 1, |path| Options::new().edit(path).map(File::InPlace)),
    ("ISOLANE_PVP_CREATE", 2, |path| Options::new().create(path).map(File::Draft)),
    ("ISOLANE_PVP_EDIT_COPY", 3, |path| Options::new().edit_copy(path).map(File::Draft)),
]);

pub(crate) const ENCODINGS: Choices<Encoding> = Choices(&[
    ("ISOLANE_PVP_F32", 0, Encoding::F32),
    ("ISOLANE_PVP_U8", 1, Encoding::U8(Rounding::Nearest)),
    ("ISOLANE_PVP_U8_FLOOR", 2, Encoding::U8(Rounding::Floor)),
]);

pub(crate) enum File {
    InPlace(WeightFile),
    Draft(Draft),
    /// The handle outlives a commit, so that every path through a caller ends in one close.
    Committed,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct FileInfo {
    pub(crate) size: usize,
    pub(crate) frames: usize,
    pub(crate) torn_bytes: u64,
}
growable!(FileInfo, first ended with torn_bytes: u64);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct FrameInfo {
    pub(crate) size: usize,
    pub(crate) shape: [usize; 7],
    pub(crate) value_count: u64,
    pub(crate) timestamp: f64,
    pub(crate) range: Range,
    pub(crate) shared: i32,
    pub(crate) compressed: i32,
}
growable!(FrameInfo, first ended with compressed: i32);

fn already_committed() -> Failure {
    Failure::argument("file", "past its commit", "open")
}

pub(super) unsafe fn reader<'a>(file: *const File) -> Result<&'a WeightFile> {
    // SAFETY: the caller keeps the header's rules for pointers.
    match unsafe { handle("file", file) }? {
        File::InPlace(file) => Ok(file),
        File::Draft(draft) => Ok(draft),
        File::Committed => Err(already_committed()),
    }
}

pub(super) unsafe fn writer<'a>(file: *mut File) -> Result<&'a mut WeightFile> {
    // SAFETY: the caller keeps the header's rules for pointers.
    match unsafe { handle_mut("file", file) }? {
        File::InPlace(file) => Ok(file),
        File::Draft(draft) => Ok(draft),
        File::Committed => Err(already_committed()),
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_open(
    path: *const c_char,
    mode: i32,
    file: *mut *mut File,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let file = call.out_handle("file", file)?;
        file.give(MODES.get("mode", mode)?(file_name("path", path)?)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_commit(file: *mut File) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|_| unsafe {
        let file = handle_mut("file", file)?;
        match mem::replace(file, File::Committed) {
            File::Draft(draft) => Ok(draft.commit()?),
            File::Committed => Err(already_committed()),
            in_place @ File::InPlace(_) => {
                *file = in_place;
                let needed = "opened with ISOLANE_PVP_CREATE or ISOLANE_PVP_EDIT_COPY";
                Err(Failure::argument("file", "open in place", needed))
            }
        }
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_close(file: *mut File) {
    // SAFETY: the caller keeps the header's rules for pointers.
    unsafe { destroy(file) }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_get_info(
    file: *const File,
    info: *mut FileInfo,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let file = reader(file)?;
        let (frames, torn_bytes) = (file.frame_count(), file.torn_tail().unwrap_or(0));
        store(call, "info", info, FileInfo { size: 0, frames, torn_bytes })
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_get_frame_info(
    file: *const File,
    frame: isize,
    info: *mut FrameInfo,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let frame = reader(file)?.frame(frame)?;
        let found = FrameInfo {
            size: 0,
            shape: frame.shape(),
            value_count: frame.value_count(),
            timestamp: frame.timestamp(),
            range: frame.range().into(),
            shared: frame.is_shared().into(),
            compressed: frame.is_compressed().into(),
        };
        store(call, "info", info, found)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_get_geometry(
    file: *const File,
    frame: isize,
    layers: *const Layers,
    geometry: *mut RawGeometry,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let Layers { pre, post } = read("layers", layers)?;
        store(call, "geometry", geometry, reader(file)?.frame(frame)?.geometry(pre, post)?.into())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_decode(
    file: *const File,
    frame: isize,
    start: u64,
    values: *mut f32,
    values_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let values = call.slice_mut("values", values, values_len)?;
        Ok(reader(file)?.decode_into(frame, start, values)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_read(
    file: *const File,
    frame: isize,
    geometry: *const RawGeometry,
    values: *mut f32,
    values_len: usize,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let part = part(geometry)?;
        reader(file)?.read(frame, &part, call.slice_mut("values", values, values_len)?)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_append(
    file: *mut File,
    geometry: *const RawGeometry,
    values: *const f32,
    values_len: usize,
    timestamp: f64,
    encoding: i32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let values = call.slice("values", values, values_len)?;
        let encoding = ENCODINGS.get("encoding", encoding)?;
        Ok(writer(file)?.append(&part(geometry)?, values, timestamp, encoding)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_rewrite(
    file: *mut File,
    frame: isize,
    geometry: *const RawGeometry,
    values: *const f32,
    values_len: usize,
    timestamp: f64,
    encoding: i32,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|call| unsafe {
        let values = call.slice("values", values, values_len)?;
        let encoding = ENCODINGS.get("encoding", encoding)?;
        Ok(writer(file)?.rewrite(frame, &part(geometry)?, values, timestamp, encoding)?)
    })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_trim(file: *mut File) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|_| unsafe { Ok(writer(file)?.trim()?) })
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn isolane_pvp_convert(
    input: *const c_char,
    output: *const c_char,
    encoding: i32,
    layers: *const Layers,
) -> Status {
    // SAFETY: the caller keeps the header's rules for pointers.
    enter(|_| unsafe {
        let mut conversion = Conversion::to(ENCODINGS.get("encoding", encoding)?);
        if !layers.is_null() {
            let Layers { pre, post } = read("layers", layers)?;
            conversion = conversion.layers(pre, post);
        }
        let (input, output) = (file_name("input", input)?, file_name("output", output)?);
        Ok(Options::new().convert(input, output, conversion, |_| {})?)
    })
}
