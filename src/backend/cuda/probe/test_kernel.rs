//! Runs a small kernel on a CUDA device, for `--verify`. It needs no toolkit, since the driver compiles the PTX.

#![allow(unsafe_code, reason = "calls into the CUDA driver")]

use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
use cudarc::driver::sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};

use super::api::{Called, DriverApi, LIBRARY, call};
use crate::backend::test_kernel::{DevicePlace, TestKernel, Tested, WORDS, check_words};
use crate::worker::Loaded;

/// CUDA's one test, which every device runs.
pub(super) const KERNELS: &[TestKernel] = &[TestKernel { title: "a small kernel", claims: &[], run }];

/// The driver's handle for a context, a module or a function.
type Handle = *mut c_void;

/// The kernel's PTX after its version and target. It computes `out[i] = i * i + 7`.
const BODY: &str = "
.address_size 64
.visible .entry fill(.param .u64 out)
{
    .reg .u32 %index, %word;
    .reg .u64 %base, %offset;
    ld.param.u64 %base, [out];
    cvta.to.global.u64 %base, %base;
    mov.u32 %index, %tid.x;
    mad.lo.u32 %word, %index, %index, 7;
    mul.wide.u32 %offset, %index, 4;
    add.u64 %base, %base, %offset;
    st.global.u32 [%base], %word;
    ret;
}
";

fn run(place: &DevicePlace) -> Tested {
    let api = DriverApi { library: Loaded::open(LIBRARY)? };
    api.init().map_err(|error| error.to_string())?;
    let device = require_success(api.device(place.device as i32))?;
    place.check_name(api.name(device).as_deref())?;

    let mut context: Handle = null_mut();
    // SAFETY: the types are those of `cuda.h`. The runtime API, and so most programs, use the primary context.
    unsafe {
        require_success(call!(api, "cuDevicePrimaryCtxRetain", &mut context => *mut Handle, device => i32))?;
        require_success(call!(api, "cuCtxSetCurrent", context => Handle))?;
    }
    let is_fermi = api.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) == Some(2);
    let function = compile(&api, if is_fermi { "sm_20" } else { "sm_30" })?;
    check_words(&launch(&api, function)?)?;
    let left_untested = None;
    Ok(left_untested)
}

/// Has the driver compile the kernel, and returns the handle of its function.
fn compile(api: &DriverApi, target: &str) -> Result<Handle, String> {
    // PTX ISA 3.0 came with CUDA 4.1, and drivers take every older ISA.
    let ptx =
        CString::new(format!(".version 3.0\n.target {target}{BODY}")).map_err(|error| error.to_string())?;
    let mut log = [0u8; 4096];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER as u32, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES as u32];
    let mut values: [Handle; 2] = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
    let (mut module, mut function): (Handle, Handle) = (null_mut(), null_mut());
    // SAFETY: the types are those of `cuda.h`, the strings end in NUL, and the log is as long as it is said to be.
    unsafe {
        let loaded = call!(api, "cuModuleLoadDataEx", &mut module => *mut Handle, ptx.as_ptr() => *const c_char,
            2 => u32, options.as_mut_ptr() => *mut u32, values.as_mut_ptr() => *mut Handle);
        require_success(loaded)
            .map_err(|error| format!("{error} {}", String::from_utf8_lossy(&log).trim_end_matches('\0')))?;
        let found = call!(api, "cuModuleGetFunction", &mut function => *mut Handle, module => Handle,
            c"fill".as_ptr() => *const c_char);
        require_success(found)?;
    }
    Ok(function)
}

/// Runs the kernel in one block of [`WORDS`] threads, and returns what it wrote.
fn launch(api: &DriverApi, function: Handle) -> Result<[u32; WORDS], String> {
    let mut words = [0u32; WORDS];
    let size = size_of_val(&words);
    let mut buffer = 0u64;
    // SAFETY: the types are those of `cuda.h`; the kernel writes `WORDS` words, which both buffers hold.
    unsafe {
        require_success(call!(api, "cuMemAlloc_v2", &mut buffer => *mut u64, size => usize))?;
        // Fresh device memory may still hold an earlier run's right answer.
        require_success(
            call!(api, "cuMemcpyHtoD_v2", buffer => u64, words.as_ptr() => *const u32, size => usize),
        )?;
        let mut arguments: [Handle; 1] = [(&raw mut buffer).cast()];
        let launched = call!(api, "cuLaunchKernel", function => Handle,
            1 => u32, 1 => u32, 1 => u32, // The size of the grid.
            WORDS as u32 => u32, 1 => u32, 1 => u32, // The size of the block.
            0 => u32, null_mut() => Handle, arguments.as_mut_ptr() => *mut Handle, null_mut() => *mut Handle);
        require_success(launched)?;
        require_success(call!(api, "cuCtxSynchronize"))?;
        require_success(
            call!(api, "cuMemcpyDtoH_v2", words.as_mut_ptr() => *mut u32, buffer => u64, size => usize),
        )?;
    }
    Ok(words)
}

/// Turns a missing function or a failed call into the test's message.
fn require_success<T>(called: Called<T>) -> Result<T, String> {
    called.ok_or("the driver lacks a call that every CUDA program needs")?.map_err(|error| error.to_string())
}
