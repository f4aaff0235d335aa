//! Old path, until its users import from `gpu_code`.

pub(crate) use super::gpu_code::{Layout, Optional};
