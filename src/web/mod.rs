//! The functions that the page in `bindings/web` calls in the WebAssembly module. Both directions go through one
//! buffer, as JSON whose shapes are in `bindings/web/src/types.ts`.
//!
//! This is no public API: the page is always built together with it.

#![allow(unsafe_code, reason = "exporting a name counts as unsafe")]

mod answer;
mod profiles;

use std::cell::RefCell;

thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

/// Makes the buffer this long, keeping what it holds, and gives its address.
#[unsafe(no_mangle)]
extern "C" fn gpugate_buffer(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(length, 0);
        buffer.as_mut_ptr()
    })
}

/// Puts the catalog of backends and built-in profiles in the buffer, and gives its length.
#[unsafe(no_mangle)]
extern "C" fn gpugate_catalog() -> usize {
    reply(&profiles::catalog())
}

/// Replaces a request in the buffer with its answer, and gives the length of that. A request is a line
/// of JSON, and then the bytes of each file that it lists.
#[unsafe(no_mangle)]
extern "C" fn gpugate_answer() -> usize {
    let buffer = BUFFER.take();
    let (line, files) = buffer.split_at(memchr::memchr(b'\n', &buffer).expect("the page ends the line") + 1);
    reply(&answer::answer(&serde_json::from_slice(line).expect("the page writes the request"), files))
}

/// Puts `value` in the buffer, and gives its length.
fn reply(value: &serde_json::Value) -> usize {
    BUFFER.set(value.to_string().into_bytes());
    BUFFER.with_borrow(Vec::len)
}
