//! Vulkan's errors in pasted reports: the table `data/errors/vulkan.toml`, and the imports of the causes that it names.

use crate::backend::vulkan::causes::*;
use crate::data;
use crate::model::cause::*;
use crate::paste::ErrorLine;

pub(super) const ERRORS: &[ErrorLine] = data::rows!("errors/vulkan", ErrorLine);
