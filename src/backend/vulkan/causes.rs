//! The causes that only Vulkan has.

use crate::model::cause::cause_kinds;
use crate::model::{DriverAction, DriverOwner, DriverStep};

cause_kinds! {
    DRIVER_MISSING "vulkan-driver-missing"
        "A GPU has no Vulkan driver, so programs find no device or only the CPU's llvmpipe."
        "Install the GPU's Vulkan driver (AMD and Intel: `mesa-vulkan-drivers`), or a newer one."
    NO_GRAPHICS_CAPABILITY "container-without-graphics"
        "A container has NVIDIA's GPU, but not the graphics libraries that Vulkan needs."
        "Start the container with `-e NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics`; add `display` to show windows."
    MANIFEST_MISSING "manifest-missing"
        "A Vulkan driver is not registered with the loader."
        "Install the driver's package, which puts a file in `/usr/share/vulkan/icd.d`."
    MANIFEST_DANGLING "manifest-dangling"
        "A Vulkan driver's manifest cannot be read, or names a library that cannot be loaded or started."
        "Install the library that is missing, reinstall that driver, or delete its manifest."
    BAD_VARIABLE "driver-variable"
        "`VK_DRIVER_FILES` or `VK_ICD_FILENAMES` is empty, or names a file that does not exist."
        "Unset the variable, or correct its path."
    LAYER_FAULT "layer-fault"
        "A Vulkan layer that is loaded into every program crashes or hangs."
        "Update or uninstall the layer, or set `VK_LOADER_LAYERS_DISABLE` to its name."
    WSL "wsl-without-vulkan"
        "WSL has no conformant Vulkan driver for the GPU."
        "Run the program on Windows itself, or use its CUDA build. Mesa's Dozen driver reaches the GPU, but is not conformant."
    UNSUPPORTED "feature-missing"
        "A Vulkan device lacks a version, extension, feature or limit that a shader or Khronos profile needs."
        (DriverStep::new(DriverAction::Update, DriverOwner::MakerOfGpu, "the GPU's driver")
            .with_ending(", or use a build that needs less."))
}
