//! The four calls of OpenCL that list and describe platforms and devices.
//!
//! opencl3 is not used for these: it allocates whatever size a driver claims, which aborts on an
//! absurd one, and cannot tell an answer of zero from no answer.

#![allow(unsafe_code, reason = "calls into the OpenCL loader")]

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::{
    CL_DEVICE_EXECUTION_CAPABILITIES, CL_DEVICE_NOT_FOUND, CL_DEVICE_TYPE_ALL, CL_PLATFORM_NOT_FOUND_KHR,
    CL_SUCCESS,
};
use opencl3::error_codes::error_text;

use crate::model::{DriverError, MAX_DEVICES};
use crate::worker::Loaded;

/// The name of the loader's library on the system that gpugate runs on.
pub(super) const LOADER: &str = if cfg!(windows) {
    "OpenCL.dll"
} else if cfg!(target_os = "macos") {
    "/System/Library/Frameworks/OpenCL.framework/OpenCL"
} else {
    "libOpenCL.so.1"
};

/// A `cl_platform_id` or a `cl_device_id`.
pub(super) type Handle = *mut c_void;
/// The type of `clGetPlatformIDs`.
type PlatformIds = unsafe extern "system" fn(u32, *mut Handle, *mut u32) -> i32;
/// The type of `clGetDeviceIDs`.
type DeviceIds = unsafe extern "system" fn(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
/// The type of `clGetPlatformInfo` and `clGetDeviceInfo`.
type Info = unsafe extern "system" fn(Handle, u32, usize, *mut c_void, *mut usize) -> i32;

/// The error code with which a loader says that it has no usable driver.
pub(super) const NO_PLATFORMS: i32 = CL_PLATFORM_NOT_FOUND_KHR;
/// The most bytes that an answer may have. The longest real ones, versioned extension lists, are a few KiB.
const MAX_ANSWER: usize = 1 << 20;
/// The byte that fills a buffer before a call, to tell when a driver reports success and writes nothing.
const UNWRITTEN: u8 = 0xa5;

/// The loader's functions. A broken loader may lack any of them.
pub(super) struct LoaderApi {
    platform_ids: Option<PlatformIds>,
    device_ids: Option<DeviceIds>,
    platform_info: Option<Info>,
    device_info: Option<Info>,
}

impl LoaderApi {
    pub fn new(loader: &Loaded) -> Self {
        // SAFETY: the types are those of `CL/cl.h`.
        unsafe {
            Self {
                platform_ids: loader.function("clGetPlatformIDs"),
                device_ids: loader.function("clGetDeviceIDs"),
                platform_info: loader.function("clGetPlatformInfo"),
                device_info: loader.function("clGetDeviceInfo"),
            }
        }
    }

    /// Lists the platforms of all drivers.
    pub fn platforms(&self) -> Result<Vec<Handle>, DriverError> {
        let call =
            self.platform_ids.ok_or_else(|| DriverError::message("the loader has no clGetPlatformIDs"))?;
        // SAFETY: `list_handles` passes room for as many entries as it says.
        list_handles("clGetPlatformIDs", |room, list, count| unsafe { call(room, list, count) })
    }

    /// Lists a platform's devices of every type. Gives `None` if the loader lacks the call.
    pub fn devices(&self, platform: Handle) -> Option<Result<Vec<Handle>, DriverError>> {
        let call = self.device_ids?;
        // SAFETY: the platform came from this loader, and `list_handles` passes as much room as it says.
        let listed = list_handles("clGetDeviceIDs", |room, list, count| unsafe {
            call(platform, CL_DEVICE_TYPE_ALL, room, list, count)
        });
        Some(listed.or_else(|error| {
            if error.code == Some(CL_DEVICE_NOT_FOUND.into()) { Ok(Vec::new()) } else { Err(error) }
        }))
    }

    /// Asks a platform for a parameter, and gives the answer's bytes.
    pub fn platform_info(&self, platform: Handle, param: u32) -> Option<Vec<u8>> {
        read_answer(self.platform_info?, platform, param)
    }

    /// Asks a device for a parameter, and gives the answer's bytes.
    pub fn device_info(&self, device: Handle, param: u32) -> Option<Vec<u8>> {
        read_answer(self.device_info?, device, param)
    }
}

/// Calls the function of this name twice: first for the number of handles, and then for the handles.
fn list_handles(
    name: &str,
    call: impl Fn(u32, *mut Handle, *mut u32) -> i32,
) -> Result<Vec<Handle>, DriverError> {
    let checked = |code: i32| {
        if code == CL_SUCCESS { Ok(()) } else { Err(DriverError::new(name, code.into(), error_text(code))) }
    };
    let mut count = 0;
    checked(call(0, null_mut(), &mut count))?;
    if count as usize > MAX_DEVICES {
        return Err(DriverError::message(format!("{name} claims {count} entries")));
    }
    let mut list = vec![null_mut(); count as usize];
    if count > 0 {
        checked(call(count, list.as_mut_ptr(), null_mut()))?;
    }
    list.retain(|handle| !handle.is_null());
    Ok(list)
}

/// Asks how many bytes the answer for a parameter has. Gives `None` if the driver fails, or claims an absurd size.
fn answer_size(call: Info, handle: Handle, param: u32) -> Option<usize> {
    // Wine's OpenCL.dll edits this answer in place, and crashes if there is no buffer.
    if param == CL_DEVICE_EXECUTION_CAPABILITIES {
        return Some(size_of::<opencl_sys::cl_device_exec_capabilities>());
    }
    // If the driver writes no size, this one fails the check below.
    let mut size = usize::MAX;
    // SAFETY: the handle came from this loader, and with no buffer the call only writes the size.
    let code = unsafe { call(handle, param, 0, null_mut(), &mut size) };
    (code == CL_SUCCESS && size <= MAX_ANSWER).then_some(size)
}

/// Asks for a parameter. Gives `None` if the driver fails, or writes nothing.
fn read_answer(call: Info, handle: Handle, param: u32) -> Option<Vec<u8>> {
    let size = answer_size(call, handle, param)?;
    // The spare room is for drivers that write a whole value after claiming a part of one.
    let mut bytes = vec![UNWRITTEN; size + 64];
    // SAFETY: the buffer has more room than the call is told.
    if size > 0 && unsafe { call(handle, param, size, bytes.as_mut_ptr().cast(), null_mut()) } != CL_SUCCESS {
        return None;
    }
    bytes.truncate(size);
    (size == 0 || bytes.iter().any(|byte| *byte != UNWRITTEN)).then_some(bytes)
}
