//! Facts and evidence about the operating system of the machine that gpugate runs on.
//!
//! A function that takes `root` looks for `/proc`, `/sys`, `/dev` and `/etc` under that folder. Evidence comes from
//! the folder in `GPUGATE_SYSROOT` if that is set. Facts decide verdicts, so they always come from `/`.

mod bus;
mod cgroup;
pub(crate) mod evidence;
pub(crate) mod facts;
mod shared_memory;
