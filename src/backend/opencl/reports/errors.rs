//! OpenCL's errors in pasted reports: the table `data/errors/opencl.toml`, and the imports of what its rows name.

use crate::backend::opencl::causes::*;
use crate::data;
use crate::model::cause::*;
use crate::paste::{ErrorLine, is_raised};

pub(super) const ERRORS: &[ErrorLine] = data::rows!("errors/opencl", ErrorLine);
