//! Old path, until its users import from `libraries`.

pub(super) use super::libraries::{FunctionTable, parse_function_table as parse};
