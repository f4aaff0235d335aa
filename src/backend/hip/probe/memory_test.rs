//! Tests a HIP device for `--verify`, by copying to its memory and having it fill that memory.
//!
//! It runs no kernel of gpugate's: that would need code for each target, or a compiler that the runtime need not have.

#![allow(unsafe_code, reason = "calls into HIP's runtime")]

use super::api::{RuntimeApi, call};
use crate::backend::test_kernel::{DevicePlace, TestKernel, Tested, WORDS, check_words, expected};
use crate::model::DriverError;

/// HIP's one test, which every device runs.
pub(super) const KERNELS: &[TestKernel] = &[TestKernel { title: "a test of its memory", claims: &[], run }];

// The directions of a copy, from `hipMemcpyKind`.
const TO_DEVICE: u32 = 1;
const TO_HOST: u32 = 2;

/// The byte with which the device fills its memory.
const FILLING: u8 = 0xa5;

/// What was read back from the device's memory.
struct ReadBack {
    /// The words after the host had copied the expected ones there.
    copied: [u32; WORDS],
    /// The words after the device had then overwritten them with [`FILLING`].
    filled: [u32; WORDS],
}

fn run(place: &DevicePlace) -> Tested {
    let api = RuntimeApi::open(|_| {})?;
    let device = place.device as i32;
    let properties = api.properties(device).transpose().map_err(|error| error.to_string())?;
    place.check_name(properties.as_ref().and_then(|properties| properties.name()))?;
    let ReadBack { copied, filled } = copy_and_fill(&api, device).map_err(|error| error.to_string())?;
    check_words(&copied)?;
    match filled.iter().find(|word| word.to_ne_bytes() != [FILLING; 4]) {
        Some(word) => {
            Err(format!("wrong answer: memory that was filled with {FILLING:#x} holds {word:#010x}"))
        }
        None => Ok(Some("it compiled no kernel")),
    }
}

/// Copies words to the device's memory, then has the device fill that memory, and reads it back after each step.
fn copy_and_fill(api: &RuntimeApi, device: i32) -> Result<ReadBack, DriverError> {
    let words: [u32; WORDS] = std::array::from_fn(expected);
    let (mut filled, mut copied) = ([0; WORDS], [0; WORDS]);
    let size = size_of_val(&words);
    let mut buffer: *mut u32 = std::ptr::null_mut();
    // SAFETY: the types are those of `hip_runtime_api.h`, and every buffer has `size` bytes.
    unsafe {
        call!(api, "hipSetDevice", device => i32)?;
        call!(api, "hipMalloc", &mut buffer => *mut *mut u32, size => usize)?;
        call!(api, "hipMemcpy", buffer => *mut u32, words.as_ptr() => *const u32, size => usize, TO_DEVICE => u32)?;
        call!(api, "hipMemcpy", copied.as_mut_ptr() => *mut u32, buffer => *const u32, size => usize, TO_HOST => u32)?;
        // The runtime fills with a kernel of its own, so the GPU has to run code. The copy waits for it.
        call!(api, "hipMemset", buffer => *mut u32, FILLING.into() => i32, size => usize)?;
        call!(api, "hipMemcpy", filled.as_mut_ptr() => *mut u32, buffer => *const u32, size => usize, TO_HOST => u32)?;
    }
    Ok(ReadBack { copied, filled })
}
