//! The causes that only CUDA has: a constant for each row of `data/causes/cuda.toml`.

use crate::data;
use crate::model::CauseKind;

data::constants!("causes/cuda", CauseKind);
