//! The library's two exports, and the factory through which the runtime makes providers.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use ort_sys::{
    OrtApiBase, OrtEpDevice, OrtErrorCode, OrtHardwareDevice, OrtHardwareDeviceType,
    OrtKeyValuePairs, OrtLogger, OrtSessionOptions, OrtStatusPtr,
};

use crate::provider::{Provider, name, release};
use crate::runtime::{
    Connection, Logger, abi, check, connect, function, guard, provider_api, slice_of,
};
use crate::settings::Settings;

const OK: OrtStatusPtr = OrtStatusPtr(ptr::null_mut());

/// Called by ONNX Runtime when the library is registered.
///
/// # Safety
///
/// The arguments must be as `onnxruntime_ep_c_api.h` describes them.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn CreateEpFactories(
    _registered_name: *const c_char,
    base: *const OrtApiBase,
    _logger: *const OrtLogger,
    factories: *mut *mut c_void,
    room: usize,
    count: *mut usize,
) -> OrtStatusPtr {
    // SAFETY: `base` is the runtime's, and every version of it has `CreateStatus` in its first table.
    let refuse = |message: &CStr| unsafe {
        ((*((*base).GetApi)(1)).CreateStatus)(OrtErrorCode::ORT_FAIL, message.as_ptr())
    };
    // SAFETY: the runtime unloads us before itself.
    match unsafe { connect(base) } {
        Connection::TooOld => return refuse(c"isolane: ONNX Runtime must be 1.23 or later"),
        Connection::Taken => return refuse(c"isolane: another ONNX Runtime has loaded this file"),
        Connection::Made if room == 0 => return refuse(c"isolane: there is no room for a factory"),
        Connection::Made => {}
    }
    let factory = abi::Factory {
        version: abi::VERSION,
        name,
        vendor,
        supported_devices,
        create_provider,
        release_provider,
        vendor_id,
        release: version,
        validate_compiled_model: None,
        create_allocator: create_nothing,
        release_allocator,
        create_data_transfer,
        is_stream_aware,
        create_stream: create_nothing,
    };
    // SAFETY: there is room for one factory, and for the count.
    unsafe {
        factories.write(Box::into_raw(Box::new(factory)).cast());
        count.write(1);
    }
    OK
}

/// Called by ONNX Runtime when the library is unregistered.
///
/// # Safety
///
/// `factory` must come from [`CreateEpFactories`], and must not be used again.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn ReleaseEpFactory(factory: *mut c_void) -> OrtStatusPtr {
    // SAFETY: the caller vouches for it.
    unsafe { release(factory.cast::<abi::Factory>()) };
    OK
}

extern "system" fn vendor(_: *const abi::Factory) -> *const c_char {
    c"isolane".as_ptr()
}

extern "system" fn vendor_id(_: *const abi::Factory) -> u32 {
    0
}

extern "system" fn version(_: *const abi::Factory) -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Offers the first CPU. One provider serves them all.
unsafe extern "system" fn supported_devices(
    this: *mut abi::Factory,
    devices: *const *const OrtHardwareDevice,
    device_count: usize,
    offers: *mut *mut OrtEpDevice,
    room: usize,
    offer_count: *mut usize,
) -> OrtStatusPtr {
    // SAFETY: the devices are live, and an offer is written only if there is room for it.
    guard(|| unsafe {
        let is_cpu = |device: &&_| {
            function!(HardwareDevice_Type)(**device)
                == OrtHardwareDeviceType::OrtHardwareDeviceType_CPU
        };
        offer_count.write(0);
        if let Some(&cpu) = slice_of(devices, device_count).iter().find(is_cpu).filter(|_| room > 0)
        {
            check((provider_api().create_device)(this, cpu, ptr::null(), ptr::null(), offers))?;
            offer_count.write(1);
        }
        Ok(())
    })
}

unsafe extern "system" fn create_provider(
    _: *mut abi::Factory,
    _: *const *const OrtHardwareDevice,
    _: *const *const OrtKeyValuePairs,
    _: usize,
    options: *const OrtSessionOptions,
    logger: *const OrtLogger,
    provider: *mut *mut abi::Provider,
) -> OrtStatusPtr {
    // SAFETY: the options are live, the logger outlives the provider, and there is room for the pointer.
    guard(|| unsafe {
        let made = Provider::new(Settings::read(options)?, Logger::new(logger));
        provider.write(Box::into_raw(Box::new(made)).cast());
        Ok(())
    })
}

unsafe extern "system" fn release_provider(_: *mut abi::Factory, provider: *mut abi::Provider) {
    // SAFETY: the runtime hands back, once, what `create_provider` gave it.
    unsafe { release(provider.cast::<Provider>()) }
}

// Tensors lie in the runtime's own memory, so we have no allocator, transfer or stream.

unsafe extern "system" fn create_nothing(
    _: *mut abi::Factory,
    _: *const c_void,
    _: *const c_void,
    made: *mut *mut c_void,
) -> OrtStatusPtr {
    // SAFETY: the runtime gives room for the pointer.
    unsafe { made.write(ptr::null_mut()) };
    OK
}

unsafe extern "system" fn create_data_transfer(
    this: *mut abi::Factory,
    made: *mut *mut c_void,
) -> OrtStatusPtr {
    // SAFETY: the runtime gives room for the pointer.
    unsafe { create_nothing(this, ptr::null(), ptr::null(), made) }
}

extern "system" fn release_allocator(_: *mut abi::Factory, _: *mut c_void) {}

extern "system" fn is_stream_aware(_: *const abi::Factory) -> bool {
    false
}
