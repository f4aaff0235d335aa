//! The causes that only OpenCL has: a constant for each row of `data/causes/opencl.toml`.

use crate::data;
use crate::model::CauseKind;

data::constants!("causes/opencl", CauseKind);
