//! OpenCL's rows of the table of errors.

use crate::backend::opencl::causes;
use crate::model::cause;
use crate::paste::Blame::{Driver, Program};
use crate::paste::ErrorLine;

#[rustfmt::skip]
pub(super) const ERRORS: &[ErrorLine] = &[
    ErrorLine {
        kind: "opencl-no-platform", blame: Driver, cause: Some(causes::ICD_MISSING),
        pattern: || regex!(r"(?:CL_)?PLATFORM_NOT_FOUND_KHR|\[opencl_init\] (?:could not get platforms|no opencl platform available)|clGetPlatformIDs(?: failed|\(\))?:? (?:error )?-1001|No OpenCL(?:, [A-Za-z, ]{1,30} or CUDA| or CUDA)?[ -]compatible platform found"),
        example: "clGetPlatformIDs(): CL_PLATFORM_NOT_FOUND_KHR",
        meaning: "there is no OpenCL platform, so probably no driver is registered",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "opencl-no-loader", blame: Driver, cause: Some(cause::NO_DRIVER),
        pattern: || regex!(r"libOpenCL\.so\.1: cannot open shared object file|no working opencl library found|could not find working opencl runtime library|Cannot find an OpenCL ICD loader library"),
        example: "libOpenCL.so.1: cannot open shared object file",
        meaning: "the OpenCL loader is not installed, or cannot be loaded",
        hint: Some("Install the loader (Debian: `ocl-icd-libopencl1`; Fedora: `ocl-icd`) and the OpenCL package for the GPU. On Windows, the GPU's driver brings both."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "opencl-no-context", blame: Driver, cause: Some(cause::DRIVER_FAILED),
        pattern: || regex!(r"clCreateContext\(\): CL_[A-Z_]{3,40} |clCreateContext failed: [A-Z_]{3,40} |\*? ?could not create context (?:\*|for device|CL_)"),
        example: "clCreateContext(): CL_OUT_OF_RESOURCES",
        meaning: "the driver lists a device, and cannot open it",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "opencl-unused", blame: Program, cause: Some(cause::GPU_UNUSED),
        pattern: || regex!(r"FINALLY: opencl (?:PREFERENCE=[A-Z]+ )?is NOT AVAILABLE|No devices found/left"),
        example: "[opencl_init] FINALLY: opencl is NOT AVAILABLE on this system.",
        meaning: "the program found no OpenCL device that it can use",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "opencl-out-of-memory",
        pattern: || regex!(r"MEM_OBJECT_ALLOCATION_FAILURE"),
        example: "clEnqueueNDRangeKernel(): CL_MEM_OBJECT_ALLOCATION_FAILURE",
        meaning: "the program ran out of GPU memory, which says nothing about the requirements",
        ..ErrorLine::PLAIN
    },
];
