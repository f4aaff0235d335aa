//! The causes that only Vulkan has: a constant for each row of `data/causes/vulkan.toml`.

use crate::data;
use crate::model::CauseKind;

data::constants!("causes/vulkan", CauseKind);
