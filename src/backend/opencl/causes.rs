//! The causes that only OpenCL has.

use crate::model::cause::cause_kinds;

cause_kinds! {
    ICD_MISSING "icd-missing"
        "An OpenCL driver is not registered with the loader."
        "Install the OpenCL package for the GPU, which puts a file in `/etc/OpenCL/vendors`; `pocl-opencl-icd` runs on the CPU."
    ICD_DANGLING "icd-dangling"
        "An `.icd` file names a library that cannot be loaded."
        "Reinstall that driver, fix the file so that it holds just the library's name, or delete it."
    ICD_CONFLICT "icd-conflict"
        "OpenCL drivers that work alone fail in one process, often over their copies of LLVM."
        "Copy the `.icd` files of the drivers that you need to a new folder, and set `OCL_ICD_VENDORS` to it, with a final slash."
    ICD_VENDORS_FILE "icd-vendors-file"
        "`OCL_ICD_VENDORS` names a file, which the Khronos loader does not accept."
        "Put the file in a folder of its own, and set `OCL_ICD_VENDORS` to the folder, with a final slash."
    ICD_VENDORS_SLASH "icd-vendors-slash"
        "`OCL_ICD_VENDORS` lacks the final slash that the CUDA toolkit's OpenCL loader needs."
        "End the value of `OCL_ICD_VENDORS` with `/`."
    LOADER_SHADOWED "loader-shadowed"
        "The OpenCL loader itself fails, typically an SDK's private copy found before the system's."
        "Take that folder out of `LD_LIBRARY_PATH` and `/etc/ld.so.conf.d`, so that the system's `libOpenCL.so.1` is used."
    RUSTICL_DISABLED "rusticl-disabled"
        "Mesa's rusticl lists no devices until they are enabled."
        "Set `RUSTICL_ENABLE` to `radeonsi` (AMD), `iris` (Intel) or `llvmpipe` (CPU) where the program runs."
    CACHE_UNWRITABLE "cache-unwritable"
        "PoCL lists no devices when it cannot create its cache folder, as with a read-only home."
        "Set `POCL_CACHE_DIR` to a writable folder where the program runs."
    DUPLICATE_DEVICE "duplicate-device"
        "One GPU is listed by two OpenCL platforms, and counts once."
        "If one of the two is stale, remove its file from `/etc/OpenCL/vendors`."
}
