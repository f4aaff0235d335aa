//! The causes that only HIP has: a constant for each row of `data/causes/hip.toml`.

use crate::data;
use crate::model::CauseKind;

data::constants!("causes/hip", CauseKind);
