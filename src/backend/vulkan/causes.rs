//! The causes that only Vulkan has: a constant for each row of `data/causes/vulkan.toml`.

use crate::data;
use crate::model::CauseKind;

data::constants!("causes/vulkan", CauseKind);

pub(crate) use self::{
    CONTAINER_WITHOUT_GRAPHICS as NO_GRAPHICS_CAPABILITY, DRIVER_VARIABLE as BAD_VARIABLE,
    FEATURE_MISSING as UNSUPPORTED, VULKAN_DRIVER_MISSING as DRIVER_MISSING, WSL_WITHOUT_VULKAN as WSL,
};
