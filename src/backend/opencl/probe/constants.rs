//! The names of the OpenCL headers, core and extensions, for the rows of the fact table.

pub(crate) use opencl_sys::*;
