//! Calls the CUDA driver API, looking each function up by its name.
//!
//! cudarc's loader would prefer a toolkit's stub `libcuda.so` to the driver, panics on a missing
//! symbol, and has a closed enum for results that newer drivers overflow.

#![allow(unsafe_code, reason = "calls into the CUDA driver")]

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::CUdevice_attribute;

use crate::model::{DriverError, Value, Version};
use crate::worker::Loaded;

/// The name by which programs load the driver.
pub(super) const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The driver's handle for a device, which `cuda.h` calls `CUdevice`.
pub(super) type Ordinal = i32;

/// Calls a driver function, as in `call!(api, "cuInit", 0 => u32)`. It gives `None` if the driver lacks the function.
///
/// Must be used in an `unsafe` block whose author has checked the types against `cuda.h`.
macro_rules! call {
    ($api:expr, $name:expr $(, $argument:expr => $type:ty)*) => {
        $api.library
            .function::<unsafe extern "system" fn($($type),*) -> u32>($name)
            .map(|function| $api.result($name, function($($argument),*)))
    };
}
pub(super) use call;

/// The result of a call, or `None` if the driver lacks the function.
pub(super) type Called<T> = Option<Result<T, DriverError>>;

/// The loaded driver. A method that returns an `Option` gives `None` if the call is missing, fails or answers nonsense.
pub(super) struct DriverApi {
    pub library: Loaded,
}

impl DriverApi {
    /// Turns the `code` that the function named `call` returned into a result.
    pub fn result(&self, call: &str, code: u32) -> Result<(), DriverError> {
        if code == 0 { Ok(()) } else { Err(DriverError::new(call, code.into(), self.error_name(code))) }
    }

    /// Names an error code. A stub cannot name even its own error, so the codes that matter at start-up are listed here.
    fn error_name(&self, code: u32) -> String {
        let known = match code {
            1 => "CUDA_ERROR_INVALID_VALUE",
            2 => "CUDA_ERROR_OUT_OF_MEMORY",
            3 => "CUDA_ERROR_NOT_INITIALIZED",
            34 => "CUDA_ERROR_STUB_LIBRARY",
            46 => "CUDA_ERROR_DEVICE_UNAVAILABLE",
            100 => "CUDA_ERROR_NO_DEVICE",
            101 => "CUDA_ERROR_INVALID_DEVICE",
            102 => "CUDA_ERROR_DEVICE_NOT_LICENSED",
            304 => "CUDA_ERROR_OPERATING_SYSTEM",
            802 => "CUDA_ERROR_SYSTEM_NOT_READY",
            803 => "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
            804 => "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
            999 => "CUDA_ERROR_UNKNOWN",
            _ => {
                return self
                    .error_name_from_driver(code)
                    .unwrap_or_else(|| "a code that the driver cannot name".to_owned());
            }
        };
        known.to_owned()
    }

    fn error_name_from_driver(&self, code: u32) -> Option<String> {
        let mut name: *const c_char = std::ptr::null();
        // SAFETY: the type is that of `cuda.h`, and the driver hands back a static C string.
        unsafe {
            let lookup: unsafe extern "system" fn(u32, *mut *const c_char) -> u32 =
                self.library.function("cuGetErrorName")?;
            (lookup(code, &mut name) == 0 && !name.is_null())
                .then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }

    pub fn init(&self) -> Result<(), DriverError> {
        // SAFETY: the types are those of `cuda.h`.
        unsafe { call!(self, "cuInit", 0 => u32) }
            .unwrap_or_else(|| Err(DriverError::message(format!("{LIBRARY} has no cuInit"))))
    }

    /// Returns the driver's CUDA version in packed form, such as `12040` for CUDA 12.4.
    pub fn version(&self) -> Option<i32> {
        let mut version = 0;
        // SAFETY: the types are those of `cuda.h`.
        unsafe { call!(self, "cuDriverGetVersion", &mut version => *mut i32) }?.ok().map(|()| version)
    }

    pub fn device_count(&self) -> Called<i32> {
        let mut count = -1;
        // SAFETY: the types are those of `cuda.h`.
        Some(unsafe { call!(self, "cuDeviceGetCount", &mut count => *mut i32) }?.map(|()| count))
    }

    pub fn device(&self, index: i32) -> Called<Ordinal> {
        let mut device = index;
        // SAFETY: the types are those of `cuda.h`.
        Some(unsafe { call!(self, "cuDeviceGet", &mut device => *mut i32, index => i32) }?.map(|()| device))
    }

    pub fn name(&self, device: Ordinal) -> Option<String> {
        let mut bytes = [0u8; 256];
        // SAFETY: the types are those of `cuda.h`, and the buffer is as long as the call is told.
        unsafe { call!(self, "cuDeviceGetName", bytes.as_mut_ptr() => *mut u8, 256 => i32, device => i32) }?
            .ok()?;
        let name = CStr::from_bytes_until_nul(&bytes).ok()?.to_str().ok()?.trim();
        (!name.is_empty()).then(|| name.to_owned())
    }

    /// Reads a UUID with the function named `call`, which is `cuDeviceGetUuid` or `cuDeviceGetUuid_v2`.
    pub fn uuid(&self, call: &str, device: Ordinal) -> Option<[u8; 16]> {
        let mut uuid = [0; 16];
        // SAFETY: both calls have these types in `cuda.h`.
        unsafe { call!(self, call, &mut uuid => *mut [u8; 16], device => i32) }?.ok().map(|()| uuid)
    }

    pub fn total_memory(&self, device: Ordinal) -> Option<u64> {
        let mut bytes = 0usize;
        // SAFETY: the types are those of `cuda.h`.
        unsafe { call!(self, "cuDeviceTotalMem_v2", &mut bytes => *mut usize, device => i32) }?.ok()?;
        (bytes > 0).then_some(bytes as u64)
    }

    /// Reads an attribute of a device. None that gpugate reads is negative, so a negative one was never written.
    pub fn attribute(&self, device: Ordinal, attribute: CUdevice_attribute) -> Option<u32> {
        let mut value = -1;
        // SAFETY: the types are those of `cuda.h`.
        unsafe {
            call!(self, "cuDeviceGetAttribute", &mut value => *mut i32, attribute as i32 => i32, device => i32)
        }?
        .ok()?;
        value.try_into().ok()
    }

    /// Tells whether `device` can reach the memory of `peer` directly.
    pub fn can_access_peer(&self, device: Ordinal, peer: Ordinal) -> Option<bool> {
        // The answer stays negative if the driver does not write it.
        let mut answer = -1;
        // SAFETY: the types are those of `cuda.h`.
        unsafe { call!(self, "cuDeviceCanAccessPeer", &mut answer => *mut i32, device => i32, peer => i32) }?
            .ok()?;
        (answer >= 0).then_some(answer > 0)
    }
}

/// Unpacks a version that CUDA has packed as 1000 × major + 10 × minor.
pub(super) fn unpack_version(packed: i32) -> Option<Value> {
    let packed = u64::try_from(packed).ok().filter(|packed| *packed >= 1000)?;
    Some(Value::Version(Version::new(&[packed / 1000, packed % 1000 / 10])))
}
