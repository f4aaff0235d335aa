//! Calls HIP's runtime API, looking each function up by its name, so that one binary serves HIP 5, 6 and 7.

#![allow(unsafe_code, reason = "calls into HIP's runtime")]

use std::ffi::{CStr, c_char};
use std::path::PathBuf;

use super::properties::{self, Properties};
use crate::model::{DriverError, Version};
use crate::worker::Loaded;

/// The names of the runtime's library, with the newest first. PyTorch's wheels have only the name without a number, and
/// AMD's own wheels lack that one.
const NAMES: &[&str] = if cfg!(windows) {
    &["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"]
} else {
    &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"]
};

/// Calls a function of the runtime, as in `call!(api, "hipSetDevice", 0 => i32)`. A missing function is an error.
///
/// Must be used in an `unsafe` block whose author has checked the types against `hip_runtime_api.h`.
macro_rules! call {
    ($api:expr, $name:expr $(, $argument:expr => $type:ty)*) => {
        match $api.library.function::<unsafe extern "C" fn($($type),*) -> u32>($name) {
            Some(function) => $api.result($name, function($($argument),*)),
            None => Err($crate::model::DriverError::message(format!("HIP's runtime has no {}", $name))),
        }
    };
}
pub(super) use call;

/// The loaded runtime. A method that returns an `Option` gives `None` if the call is missing, fails or answers nonsense.
pub(super) struct RuntimeApi {
    pub library: Loaded,
}

impl RuntimeApi {
    /// Loads the runtime, or says why that failed. `before_loading` is told each name, should loading it crash.
    ///
    /// What the loader finds comes first. Then ROCm's folder is tried, since programs that hipcc links name it
    /// themselves, so it need not be on the loader's path.
    pub fn open(mut before_loading: impl FnMut(&str)) -> Result<Self, String> {
        let mut failures = Vec::new();
        for name in NAMES.iter().map(|name| (*name).to_owned()).chain(libraries_in_rocm_folder()) {
            before_loading(&name);
            match Loaded::open(&name) {
                Ok(library) => return Ok(Self { library }),
                Err(reason) => failures.push((name, reason)),
            }
        }
        // The first reason that starts with another name than the one tried is preferred. It is about a library that
        // the runtime needs, and so tells more.
        let of_dependency = failures.iter().find(|(name, reason)| !reason.starts_with(name));
        let most_telling = of_dependency.or(failures.first());
        Err(most_telling.map(|(_, reason)| reason.clone()).unwrap_or_default())
    }

    /// Turns the `code` that the function named `call` returned into a result.
    pub fn result(&self, call: &str, code: u32) -> Result<(), DriverError> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: the type is that of `hip_runtime_api.h`, and the runtime hands back a static C string.
        let name = unsafe {
            let lookup =
                self.library.function::<unsafe extern "C" fn(u32) -> *const c_char>("hipGetErrorName");
            let name = lookup.map(|lookup| lookup(code)).filter(|name| !name.is_null());
            name.map(|name| CStr::from_ptr(name).to_string_lossy().into_owned())
        };
        Err(DriverError::new(
            call,
            code.into(),
            name.unwrap_or("a code that the runtime cannot name".to_owned()),
        ))
    }

    /// Reads the runtime's version, which HIP packs as 10⁷ × major + 10⁵ × minor + build.
    pub fn version(&self) -> Option<Version> {
        let mut packed = 0;
        // SAFETY: the types are those of `hip_runtime_api.h`.
        unsafe { call!(self, "hipRuntimeGetVersion", &mut packed => *mut i32) }.ok()?;
        let packed = u64::try_from(packed).ok().filter(|packed| *packed >= 10_000_000)?;
        Some(Version::new(&[packed / 10_000_000, packed / 100_000 % 100, packed % 100_000]))
    }

    pub fn device_count(&self) -> Result<i32, DriverError> {
        let mut count = -1;
        // SAFETY: the types are those of `hip_runtime_api.h`.
        unsafe { call!(self, "hipGetDeviceCount", &mut count => *mut i32) }.map(|()| count)
    }

    pub fn has_function(&self, function: &str) -> bool {
        // SAFETY: the address is only looked up, never called.
        unsafe { self.library.function::<*const u8>(function) }.is_some()
    }

    /// Reads a device's `hipDeviceProp_t`. Gives `None` if the runtime has no call for that.
    pub fn properties(&self, device: i32) -> Option<Result<Properties, DriverError>> {
        let layout = properties::LAYOUTS.iter().find(|layout| self.has_function(layout.function))?;
        let mut properties = Properties::empty(layout);
        // SAFETY: the types are those of `hip_runtime_api.h`, and the buffer is aligned and longer than either struct.
        let called = unsafe { call!(self, layout.function, properties.buffer() => *mut u8, device => i32) };
        Some(called.map(|()| properties))
    }

    /// Reads a device's UUID, which is the runtime's own text for it, without the `GPU-` in front.
    pub fn uuid(&self, device: i32) -> Option<[u8; 16]> {
        let mut uuid = [0; 16];
        // SAFETY: the types are those of `hip_runtime_api.h`.
        unsafe { call!(self, "hipDeviceGetUuid", &mut uuid => *mut [u8; 16], device => i32) }
            .ok()
            .map(|()| uuid)
    }

    pub fn free_memory(&self, device: i32) -> Option<u64> {
        let (mut free, mut total) = (0usize, 0usize);
        // SAFETY: the types are those of `hip_runtime_api.h`.
        unsafe {
            call!(self, "hipSetDevice", device => i32).ok()?;
            call!(self, "hipMemGetInfo", &mut free => *mut usize, &mut total => *mut usize).ok()?;
        }
        (total > 0).then_some(free as u64)
    }
}

/// Lists the paths of the runtime's libraries in the installation that `ROCM_PATH` or `HIP_PATH` names, or in `/opt/rocm`.
fn libraries_in_rocm_folder() -> Vec<String> {
    let (variable, folder) = if cfg!(windows) { ("HIP_PATH", "bin") } else { ("ROCM_PATH", "lib") };
    let named = std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let Some(home) = named.or_else(|| cfg!(unix).then(|| "/opt/rocm".into())) else { return Vec::new() };
    let paths = NAMES.iter().map(|name| home.join(folder).join(name));
    paths.filter(|path| path.exists()).map(|path| path.display().to_string()).collect()
}
