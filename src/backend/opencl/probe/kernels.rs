//! The OpenCL kernels that `--verify` compiles and runs. SVM stands for shared virtual memory.
//!
//! Nothing is released. opencl3's destructors panic when a driver's release call fails, and the child
//! process ends without tidying up anyway.

#![allow(unsafe_code, reason = "kernels take raw memory")]

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use opencl_sys as cl;
use opencl3::command_queue::{CommandQueue, create_command_queue};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{ClError, error_text};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, ClMem, svm_alloc};
use opencl3::program::{Program, build_program};

use super::api::{Handle, LOADER, LoaderApi};
use super::decode;
use crate::backend::opencl::facts::DEVICE;
use crate::backend::test_kernel::{DevicePlace, TestKernel, Tested, WORDS, check_words};
use crate::worker::Loaded;

pub(super) const KERNELS: &[TestKernel] = &[
    TestKernel { title: "a small kernel", claims: &[], run: |place| test_buffer(place, PLAIN) },
    TestKernel {
        title: "a double precision kernel",
        claims: &["fp64", "cl_khr_fp64"],
        run: |place| test_buffer(place, DOUBLE),
    },
    TestKernel {
        title: "a kernel on a fine-grained SVM buffer",
        claims: &["svm_fine_grain_buffer"],
        run: test_svm_buffer,
    },
    TestKernel { title: "a kernel on system SVM", claims: &["svm_fine_grain_system"], run: test_system_svm },
    TestKernel { title: "a kernel with SVM atomics", claims: &["svm_atomics"], run: test_svm_atomics },
];

/// The buffer before a kernel runs. The kernels add to the 7, which shows that the host's writes reached the device.
const START: [u32; WORDS] = [7; WORDS];
/// The kernel that every device can run.
const PLAIN: &str =
    "__kernel void run(__global uint *words) { uint i = get_global_id(0); words[i] += i * i; }";
/// A kernel that needs double precision. Single precision would lose the small term.
const DOUBLE: &str = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__kernel void run(__global uint *words) {
    uint i = get_global_id(0);
    double sum = 1.0 + (words[i] + i * i) * 0x1p-40;
    words[i] = (uint)((sum - 1.0) * 0x1p40);
}";
/// How often each work-item of [`SHARED_COUNTER`] adds 1.
const ADDITIONS: u32 = 1000;
/// A kernel whose work-items all add to one counter, which the host adds to as well.
const SHARED_COUNTER: &str = "__kernel void run(volatile __global atomic_uint *counter) {
    for (int i = 0; i < ADDITIONS; i++)
        atomic_fetch_add_explicit(counter, 1u, memory_order_relaxed, memory_scope_all_svm_devices);
}";
/// A kernel in which each work-item counts alone, because OpenCL promises `atomic_inc` only within a work-group.
const SEPARATE_COUNTERS: &str = "__kernel void run(volatile __global uint *words) {
    uint i = get_global_id(0);
    for (uint k = 0; k < i * i; k++) atomic_inc(words + i);
}";
/// The feature for atomics that are shared with the host. OpenCL C 3.0 makes it optional even with SVM atomics.
const WIDEST_SCOPE: &str = "__opencl_c_atomic_scope_all_devices";

/// The result of a test that gave the right answer, and left nothing untested.
const PASSED: Tested = Ok(None);

/// A device that has been found again in the child process.
struct FoundDevice {
    handle: Handle,
    /// The compiler's option that selects a version of OpenCL C whose atomics are shared with the host, if the device
    /// has such a version. It is never the default.
    shared_atomics_option: Option<&'static CStr>,
}

/// A compiled kernel, with the context and queue in which it is ready to be launched.
struct CompiledKernel {
    context: ManuallyDrop<Context>,
    queue: ManuallyDrop<CommandQueue>,
    kernel: ManuallyDrop<Kernel>,
}

/// Compiles the plain kernel, and asks which multiple of work-group sizes the device prefers for it.
pub(super) fn work_group_size_multiple(device: Handle) -> Option<u64> {
    let compiled = CompiledKernel::new(device, PLAIN, c"").ok()?;
    let multiple = compiled.kernel.get_work_group_size_multiple(device).ok()?;
    Some(multiple as u64)
}

/// Finds the device at `place`, and checks that it is still the one that was probed.
fn find_device(place: &DevicePlace) -> Result<FoundDevice, String> {
    let api = LoaderApi::new(&Loaded::open(LOADER)?);
    let platform = api.platforms().ok().and_then(|platforms| platforms.get(place.platform).copied());
    let device = platform.and_then(|platform| api.devices(platform)?.ok()?.get(place.device).copied());
    let device = device.ok_or("the device is no longer listed")?;
    let keys = ["name", "version", "extensions", "opencl_c_version", "opencl_c_features"];
    let facts =
        decode::read_facts(&DEVICE, keys.map(|key| DEVICE.row(key)), &|param| api.device_info(device, param));
    place.check_name(facts.text("name"))?;
    let shared_atomics_option = match facts.version("opencl_c_version").map(|version| version.part(0)) {
        Some(3..) if facts.has("opencl_c_features", WIDEST_SCOPE) == Some(true) => Some(c"-cl-std=CL3.0"),
        Some(2) => Some(c"-cl-std=CL2.0"),
        _ => None,
    };
    Ok(FoundDevice { handle: device, shared_atomics_option })
}

/// Returns a function that words an error code of the named call.
fn describe_error(call: &'static str) -> impl Fn(ClError) -> String {
    move |ClError(code)| format!("{call} returned {code} ({})", error_text(code))
}

/// Keeps the object that the named call made from ever being released, or words the call's error.
fn never_release<T>(call: &'static str, result: Result<T, ClError>) -> Result<ManuallyDrop<T>, String> {
    result.map(ManuallyDrop::new).map_err(describe_error(call))
}

impl CompiledKernel {
    /// Compiles the function `run` in `source` for a device.
    fn new(device: Handle, source: &str, options: &CStr) -> Result<Self, String> {
        let context = never_release("clCreateContext", Context::from_device(&Device::new(device)))?;
        // `CommandQueue::create` is avoided, because it also asks the device for its number of work-item dimensions
        // and does not check the size of the answer. Nothing here uses that number, so the queue is simply given 1.
        // SAFETY: the context was made for this device.
        #[allow(deprecated, reason = "the newer call does not exist before OpenCL 2.0")]
        let queue = unsafe { create_command_queue(context.get(), device, 0) };
        let queue = never_release(
            "clCreateCommandQueue",
            queue.map(|queue| CommandQueue::new(queue, 1)).map_err(ClError),
        )?;
        let program =
            never_release("clCreateProgramWithSource", Program::create_from_source(&context, source))?;
        // `Program::build` would go on to ask for the kernels' names, which drivers before OpenCL 1.2 refuse.
        if let Err(code) = build_program(program.get(), &[device], options, None, null_mut()) {
            let log = program.get_build_log(device).unwrap_or_default();
            return Err(format!("{} {log}", describe_error("clBuildProgram")(ClError(code))));
        }
        let kernel = never_release("clCreateKernel", Kernel::create(&program, "run"))?;
        Ok(Self { context, queue, kernel })
    }

    /// Starts one work-item for each word.
    ///
    /// # Safety
    /// The kernel's argument must be set, to memory that stays valid until [`Self::finish`].
    unsafe fn start(&self) -> Result<ManuallyDrop<Event>, String> {
        // SAFETY: the sizes are of one dimension, and the caller vouches for the memory.
        let started =
            unsafe { self.queue.enqueue_nd_range_kernel(self.kernel.get(), 1, null(), &WORDS, null(), &[]) };
        let event = never_release("clEnqueueNDRangeKernel", started)?;
        self.queue.flush().map_err(describe_error("clFlush"))?;
        Ok(event)
    }

    /// Waits until the kernel has ended. The parent's deadline bounds this wait.
    fn finish(&self) -> Result<(), String> {
        self.queue.finish().map_err(describe_error("clFinish"))
    }

    /// Starts the kernel with `shared` as its argument.
    ///
    /// # Safety
    /// `shared` must be SVM of the size that the kernel uses, and never be freed.
    unsafe fn start_on(&self, shared: *mut c_void) -> Result<ManuallyDrop<Event>, String> {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            self.kernel.set_arg_svm_pointer(0, shared).map_err(describe_error("clSetKernelArgSVMPointer"))?;
            self.start()
        }
    }

    /// Allocates fine-grained SVM for the words, to be read and written, with any `extra_flags` besides.
    fn allocate_svm(&self, extra_flags: u64) -> Result<*mut c_void, String> {
        let flags = cl::CL_MEM_READ_WRITE | cl::CL_MEM_SVM_FINE_GRAIN_BUFFER | extra_flags;
        // SAFETY: the context is live.
        unsafe { svm_alloc(self.context.get(), flags, size_of_val(&START), 0) }
            .map_err(|_| "clSVMAlloc gave no memory".to_owned())
    }

    /// Runs the kernel on `shared` and checks its answer. It neither maps nor copies, which is what fine-grained
    /// sharing promises.
    ///
    /// # Safety
    /// `shared` must be SVM that is never freed.
    unsafe fn run_in_place(&self, shared: *mut [u32; WORDS]) -> Result<(), String> {
        // SAFETY: the caller vouches for the memory, which the device does not use before or after.
        unsafe {
            shared.write_volatile(START);
            self.start_on(shared.cast())?;
            self.finish()?;
            check_words(&shared.read_volatile())
        }
    }
}

/// Runs a kernel on an ordinary buffer, which is copied to the device and back.
fn test_buffer(place: &DevicePlace, source: &str) -> Tested {
    let compiled = CompiledKernel::new(find_device(place)?.handle, source, c"")?;
    let mut words = START;
    let flags = cl::CL_MEM_READ_WRITE | cl::CL_MEM_COPY_HOST_PTR;
    // SAFETY: `words` is as long as the buffer, the argument is one `cl_mem`, and the read blocks.
    unsafe {
        let buffer = Buffer::<u32>::create(&compiled.context, flags, WORDS, words.as_mut_ptr().cast());
        let buffer = never_release("clCreateBuffer", buffer)?;
        compiled.kernel.set_arg(0, &buffer.get()).map_err(describe_error("clSetKernelArg"))?;
        compiled.start()?;
        never_release(
            "clEnqueueReadBuffer",
            compiled.queue.enqueue_read_buffer(&buffer, cl::CL_TRUE, 0, &mut words, &[]),
        )?;
    }
    check_words(&words)?;
    PASSED
}

/// Runs the plain kernel on memory that the driver allocates for sharing.
fn test_svm_buffer(place: &DevicePlace) -> Tested {
    let compiled = CompiledKernel::new(find_device(place)?.handle, PLAIN, c"")?;
    // SAFETY: the allocation holds the words and is never freed.
    unsafe { compiled.run_in_place(compiled.allocate_svm(0)?.cast()) }?;
    PASSED
}

/// Runs the plain kernel on memory from the host's ordinary allocator.
fn test_system_svm(place: &DevicePlace) -> Tested {
    let compiled = CompiledKernel::new(find_device(place)?.handle, PLAIN, c"")?;
    // SAFETY: the device claims that any allocation is SVM, and this one is never freed.
    unsafe { compiled.run_in_place(Box::into_raw(Box::new(START))) }?;
    PASSED
}

/// Has host and device add to one counter at the same time. Without real atomics, additions are lost.
fn test_svm_atomics(place: &DevicePlace) -> Tested {
    const MOST_HOST_ROUNDS: u32 = 100_000;
    let FoundDevice { handle: device, shared_atomics_option } = find_device(place)?;
    let Some(option) = shared_atomics_option else {
        let compiled = CompiledKernel::new(device, SEPARATE_COUNTERS, c"")?;
        // SAFETY: the allocation holds the words and is never freed.
        unsafe { compiled.run_in_place(compiled.allocate_svm(cl::CL_MEM_SVM_ATOMICS)?.cast()) }?;
        return Ok(Some("its OpenCL C has no atomics that are shared with the host, so the two took turns"));
    };
    let compiled =
        CompiledKernel::new(device, &format!("#define ADDITIONS {ADDITIONS}\n{SHARED_COUNTER}"), option)?;
    let shared = compiled.allocate_svm(cl::CL_MEM_SVM_ATOMICS)?;
    // SAFETY: SVM is aligned for any type and never freed here, and both sides use it atomically.
    let counter = unsafe { AtomicU32::from_ptr(shared.cast()) };
    counter.store(0, Ordering::SeqCst);
    // SAFETY: the kernel uses one word of the allocation.
    let event = unsafe { compiled.start_on(shared) }?;
    let mut expected = WORDS as u32 * ADDITIONS;
    for _ in 0..MOST_HOST_ROUNDS {
        for _ in 0..100 {
            counter.fetch_add(1, Ordering::Relaxed);
            expected += 1;
        }
        if !is_unfinished(&event) {
            break;
        }
    }
    compiled.finish()?;
    match counter.load(Ordering::SeqCst) {
        sum if sum == expected => PASSED,
        sum => Err(format!("wrong answer: {expected} additions by host and device summed to {sum}")),
    }
}

/// Tells whether a command is still queued, submitted or running. Those statuses are greater than `CL_COMPLETE`, and
/// that of a command which has failed is negative.
fn is_unfinished(event: &Event) -> bool {
    event.command_execution_status().is_ok_and(|status| status.0 > cl::CL_COMPLETE)
}
