//! Opens Vulkan's loader, and creates an instance that sees every device.

#![allow(unsafe_code, reason = "calls into the Vulkan loader")]

use std::ffi::{CStr, c_void};
use std::sync::Mutex;

use ash::{ext, khr, vk};

use crate::backend::vulkan::evidence::MOST_MESSAGES;
use crate::backend::vulkan::libraries::LOADER;
use crate::backend::vulkan::registry::REGISTRY;
use crate::model::{DriverError, Library};
use crate::text::clipped;
use crate::worker::Loaded;

/// The highest version of Vulkan that gpugate's registry describes.
const NEWEST: u32 = vk::make_api_version(0, 1, 4, 0);
/// The bits of a packed version that hold its patch number.
const PATCH_BITS: u32 = 0xfff;
/// The most characters that are kept of one message of the loader.
const LONGEST_MESSAGE: usize = 400;

/// The distinct errors that the loader has reported to [`record_message`].
static MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Vulkan's loader, which stays loaded until the process ends.
pub(super) struct Loader {
    entry: ash::Entry,
    /// The description of the loader's file, for the evidence.
    pub library: Option<Library>,
}

/// A Vulkan instance. It is never destroyed, because the process ends without a teardown.
pub(super) struct Instance {
    pub api: ash::Instance,
    /// The loader's version, packed.
    pub version: u32,
    /// The version that the instance was created for, which is the highest whose structs may be used.
    pub requested_version: u32,
    /// The names of the instance's extensions, sorted.
    pub extensions: Vec<String>,
    /// The calls that take a chain of structs, which are found under their core names or their extension's.
    pub chained: Option<khr::get_physical_device_properties2::InstanceFn>,
    /// The call that lists a device's cooperative matrices, if some driver has it.
    pub matrices: Option<khr::cooperative_matrix::Instance>,
}

/// Returns a function that turns a result code of the named call into an error.
pub(super) fn to_error(call: &'static str) -> impl Fn(vk::Result) -> DriverError {
    move |result| {
        let word = REGISTRY.enumeration("VkResult").word(result.as_raw().into());
        let name = word.map_or("an unknown error".to_owned(), |word| format!("VK_{}", word.to_uppercase()));
        DriverError::new(call, result.as_raw().into(), name)
    }
}

/// Sorts the names of extensions or layers, and drops those that are repeated or unreadable.
pub(super) fn sorted_names<'a, E>(names: impl Iterator<Item = Result<&'a CStr, E>>) -> Vec<String> {
    let mut names: Vec<String> = names.flatten().map(|name| name.to_string_lossy().into_owned()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Returns the errors that the loader has reported so far.
pub(super) fn loader_messages() -> Vec<String> {
    MESSAGES.lock().map(|messages| messages.clone()).unwrap_or_default()
}

/// The callback through which the loader reports errors while it creates the instance.
unsafe extern "system" fn record_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the loader passes a valid struct, whose message is null or ends in a NUL.
    let message = unsafe { data.as_ref().and_then(|data| data.message_as_c_str()) };
    if let (Some(message), Ok(mut messages)) = (message, MESSAGES.lock()) {
        let message = clipped(message.to_string_lossy().trim(), LONGEST_MESSAGE).into_owned();
        if messages.len() < MOST_MESSAGES && !messages.contains(&message) {
            messages.push(message);
        }
    }
    vk::FALSE
}

impl Loader {
    pub fn open() -> Result<Self, String> {
        const ENTRY: &str = "vkGetInstanceProcAddr";
        let loaded = Loaded::open(LOADER)?;
        // SAFETY: the field has the function's type.
        let get_instance_proc_addr =
            unsafe { loaded.function(ENTRY) }.ok_or(format!("{LOADER} has no {ENTRY}"))?;
        // SAFETY: the library stays loaded.
        let entry = unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }) };
        Ok(Self { entry, library: loaded.describe(ENTRY) })
    }

    /// Lists the names of the layers that are installed.
    pub fn layers(&self) -> Option<Vec<String>> {
        // SAFETY: it takes no argument.
        let layers = unsafe { self.entry.enumerate_instance_layer_properties() }.ok()?;
        Some(sorted_names(layers.iter().map(vk::LayerProperties::layer_name_as_c_str)))
    }

    /// Creates an instance that also lists the devices which implement only a part of Vulkan.
    pub fn create_instance(&self) -> Result<Instance, DriverError> {
        // SAFETY: neither takes a pointer of ours.
        let (version, offered) = unsafe {
            (
                self.entry.try_enumerate_instance_version(),
                self.entry.enumerate_instance_extension_properties(None),
            )
        };
        let version = version.map_err(to_error("vkEnumerateInstanceVersion"))?.unwrap_or(vk::API_VERSION_1_0);
        let offered = offered.map_err(to_error("vkEnumerateInstanceExtensionProperties"))?;
        let extensions = sorted_names(offered.iter().map(vk::ExtensionProperties::extension_name_as_c_str));
        let is_offered =
            |name: &CStr| extensions.iter().any(|extension| extension.as_bytes() == name.to_bytes());

        let (portability, chains) =
            (khr::portability_enumeration::NAME, khr::get_physical_device_properties2::NAME);
        let wanted = [portability, chains, ext::debug_utils::NAME];
        let enabled: Vec<_> = wanted.into_iter().filter(|name| is_offered(name)).map(CStr::as_ptr).collect();
        // It asks for the loader's version without the patch number, and not simply for the newest. A 1.0 loader
        // refuses the newest, and SwiftShader then drops out of the list.
        let requested_version = (version & !PATCH_BITS).min(NEWEST);
        let application =
            vk::ApplicationInfo::default().application_name(c"gpugate").api_version(requested_version);
        let mut messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL)
            .pfn_user_callback(Some(record_message));
        let mut info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&enabled);
        if is_offered(portability) {
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }
        if is_offered(ext::debug_utils::NAME) {
            info = info.push_next(&mut messenger);
        }
        // SAFETY: all that `info` points to outlives the call.
        let api = unsafe { self.entry.create_instance(&info, None) }.map_err(to_error("vkCreateInstance"))?;

        // From Vulkan 1.1 on, the extension's functions have core names without `KHR`.
        let find_function = |name: &CStr| {
            let core = name.to_bytes().strip_suffix(b"KHR").filter(|_| version >= vk::API_VERSION_1_1);
            let name = [core.unwrap_or(name.to_bytes()), b"\0"].concat();
            // SAFETY: the instance is valid, and the name ends in a NUL.
            let function = unsafe { self.entry.get_instance_proc_addr(api.handle(), name.as_ptr().cast()) };
            function.map_or(std::ptr::null(), |function| function as *const c_void)
        };
        let chained = (version >= vk::API_VERSION_1_1 || is_offered(chains))
            .then(|| khr::get_physical_device_properties2::InstanceFn::load(find_function));
        let lists_matrices = c"vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
        // SAFETY: the instance is valid, and the name ends in a NUL.
        let function = unsafe { self.entry.get_instance_proc_addr(api.handle(), lists_matrices.as_ptr()) };
        let matrices = function.map(|_| khr::cooperative_matrix::Instance::new(&self.entry, &api));
        Ok(Instance { api, version, requested_version, extensions, chained, matrices })
    }
}

impl Instance {
    pub fn devices(&self) -> Result<Vec<vk::PhysicalDevice>, DriverError> {
        // SAFETY: the instance is valid.
        unsafe { self.api.enumerate_physical_devices() }.map_err(to_error("vkEnumeratePhysicalDevices"))
    }
}
