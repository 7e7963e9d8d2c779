//! What `ort-sys` lacks of `onnxruntime_ep_c_api.h`, as of version 23.

use std::ffi::{c_char, c_void};

use ort_sys::{
    OrtEpDevice, OrtGraph, OrtHardwareDevice, OrtKernelContext, OrtKeyValuePairs, OrtLogger,
    OrtNode, OrtSessionOptions, OrtStatusPtr as Status,
};

/// The runtime reads no field that is newer.
pub(crate) const VERSION: u32 = 23;

/// A function that we neither provide nor call.
type Unused = Option<unsafe extern "system" fn()>;

/// `OrtEpFactory`.
#[repr(C)]
pub(crate) struct Factory {
    pub(crate) version: u32,
    pub(crate) name: extern "system" fn(*const Self) -> *const c_char,
    pub(crate) vendor: extern "system" fn(*const Self) -> *const c_char,
    pub(crate) supported_devices: unsafe extern "system" fn(
        *mut Self,
        *const *const OrtHardwareDevice,
        usize,
        *mut *mut OrtEpDevice,
        usize,
        *mut usize,
    ) -> Status,
    pub(crate) create_provider: unsafe extern "system" fn(
        *mut Self,
        *const *const OrtHardwareDevice,
        *const *const OrtKeyValuePairs,
        usize,
        *const OrtSessionOptions,
        *const OrtLogger,
        *mut *mut Provider,
    ) -> Status,
    pub(crate) release_provider: unsafe extern "system" fn(*mut Self, *mut Provider),
    pub(crate) vendor_id: extern "system" fn(*const Self) -> u32,
    pub(crate) release: extern "system" fn(*const Self) -> *const c_char,
    pub(crate) validate_compiled_model: Unused,
    pub(crate) create_allocator: CreateFor,
    pub(crate) release_allocator: extern "system" fn(*mut Self, *mut c_void),
    pub(crate) create_data_transfer:
        unsafe extern "system" fn(*mut Self, *mut *mut c_void) -> Status,
    pub(crate) is_stream_aware: extern "system" fn(*const Self) -> bool,
    pub(crate) create_stream: CreateFor,
}

/// Makes something for a device, with options.
type CreateFor = unsafe extern "system" fn(
    *mut Factory,
    *const c_void,
    *const c_void,
    *mut *mut c_void,
) -> Status;

/// `OrtEp`.
#[repr(C)]
pub(crate) struct Provider {
    pub(crate) version: u32,
    pub(crate) name: extern "system" fn(*const Self) -> *const c_char,
    pub(crate) capability:
        unsafe extern "system" fn(*mut Self, *const OrtGraph, *mut c_void) -> Status,
    pub(crate) compile: unsafe extern "system" fn(
        *mut Self,
        *const *const OrtGraph,
        *const *const OrtNode,
        usize,
        *mut *mut Kernel,
        *mut *mut OrtNode,
    ) -> Status,
    pub(crate) release_kernels: unsafe extern "system" fn(*mut Self, *const *mut Kernel, usize),
    /// From `GetPreferredDataLayout` to `GetCompiledModelCompatibilityInfo`.
    pub(crate) optional: [Unused; 8],
}

/// `OrtNodeComputeInfo`.
#[repr(C)]
pub(crate) struct Kernel {
    pub(crate) version: u32,
    pub(crate) create_state:
        unsafe extern "system" fn(*mut Self, *mut c_void, *mut *mut c_void) -> Status,
    pub(crate) compute:
        unsafe extern "system" fn(*mut Self, *mut c_void, *mut OrtKernelContext) -> Status,
    pub(crate) release_state: extern "system" fn(*mut Self, *mut c_void),
}

/// `OrtNodeFusionOptions`.
#[repr(C)]
pub(crate) struct FusionOptions {
    pub(crate) version: u32,
    pub(crate) drop_constant_initializers: bool,
}

/// The start of `OrtEpApi`.
#[repr(C)]
pub(crate) struct ProviderApi {
    pub(crate) create_device: unsafe extern "system" fn(
        *mut Factory,
        *const OrtHardwareDevice,
        *const OrtKeyValuePairs,
        *const OrtKeyValuePairs,
        *mut *mut OrtEpDevice,
    ) -> Status,
    release_device: Unused,
    pub(crate) add_nodes_to_fuse: unsafe extern "system" fn(
        *mut c_void,
        *const *const OrtNode,
        usize,
        *const FusionOptions,
    ) -> Status,
}
