//! Facts about the operating system of the machine that gpugate runs on.

mod bus;
mod cgroup;
pub(crate) mod evidence;
pub(crate) mod facts;
mod processor;
