//! OpenCL's rows of the table of errors. Names are those of `cl.h`; PyOpenCL leaves out their `CL_`.

use crate::backend::opencl::causes;
use crate::model::cause;
use crate::paste::Blame::{Driver, Program};
use crate::paste::{ErrorLine, is_raised};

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
    // A program asks each platform in turn, and one without devices says this.
    ErrorLine {
        kind: "opencl-no-device", blame: Program, cause: Some(cause::GPU_UNUSED), confirm: is_raised,
        pattern: || regex!(r"CL_DEVICE_NOT_FOUND|failed: DEVICE_NOT_FOUND|clGetDeviceIDs(?:\(-1\)|(?: failed|\(\))? ?:? (?:error )?-1 )"),
        excuse: Some(|| regex!(r"Device (?:ID )?#[0-9]|Device (?:Name|Type)|CL_DEVICE_NAME|\[opencl_init\] device [0-9]|DEVICE: |CUDA Info")),
        example: "clGetDeviceIDs(): CL_DEVICE_NOT_FOUND",
        meaning: "the program found no OpenCL device",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "opencl-program-fault",
        pattern: || regex!(r"(?:CL_|failed: )(?:INVALID_(?:VALUE|ARG_(?:INDEX|VALUE|SIZE)|KERNEL_(?:ARGS|NAME)|MEM_OBJECT|HOST_PTR|EVENT|WORK_DIMENSION|GLOBAL_OFFSET|SAMPLER)|MEM_COPY_OVERLAP|PROFILING_INFO_NOT_AVAILABLE)"),
        example: "clSetKernelArg(): CL_INVALID_ARG_SIZE",
        meaning: "the program made a wrong call, which says nothing about the requirements",
        ..ErrorLine::PLAIN
    },
    // Drivers say that they are out of resources or host memory for all kinds of reasons.
    ErrorLine {
        kind: "opencl-other-error",
        pattern: || regex!(concat!(
            r"(?:(?-u:\b)CL_|failed: )(?:INVALID_[A-Z_]{3,40}|OUT_OF_(?:RESOURCES|HOST_MEMORY)|(?:BUILD_PROGRAM|COMPILE_PROGRAM|LINK_PROGRAM|MAP)_FAILURE|(?:DEVICE|COMPILER|LINKER)_NOT_AVAILABLE",
            r"|IMAGE_FORMAT_(?:MISMATCH|NOT_SUPPORTED)|MISALIGNED_SUB_BUFFER_OFFSET|EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST|DEVICE_PARTITION_FAILED|MAX_SIZE_RESTRICTION_EXCEEDED|UNKNOWN_ERROR)",
        )),
        example: "clBuildProgram(): CL_BUILD_PROGRAM_FAILURE",
        meaning: "OpenCL gave an error that may come from the machine or from the program",
        ..ErrorLine::GENERAL
    },
    ErrorLine {
        kind: "opencl-other-failure",
        pattern: || regex!(concat!(
            r"(?-u:\b)cl(?:Build|Compile|Link|Create|Enqueue|Finish|Flush|Wait|GetDeviceIDs|GetPlatformIDs)[A-Za-z]{0,30}(?:\(\))?(?: failed| ?:? (?:returned |error )?\(?-[0-9]{1,4}\)?|\(-[0-9]{1,4}\))",
            r"|(?i-u:opencl (?:error|failure)(?:(?::|:? code ?[:=]?)? \(?-?[0-9]{1,4}\)?|: ?[a-z]+(?: [a-z]+){0,9})|(?:failed to|unable to|could not|cannot) (?:initiali[sz]e|create) (?:the |an )?opencl)",
            r"|\[opencl_[a-z_]{3,30}\] (?:could not (?:build|create)|failed to compile) [a-z]+|\.cl build fail(?:ed|ure)|kernel self-test failed",
        )),
        example: "OpenCL error: -9999",
        meaning: "a call to OpenCL failed, for a reason that may lie in the machine or in the program",
        ..ErrorLine::GENERAL
    },
];
