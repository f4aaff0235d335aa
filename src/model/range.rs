//! What is known of a fact that a report only rounds or implies.

use std::fmt;

use super::value::Value;

/// A number, size or version lies in it, ends included.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValueRange {
    pub least: Value,
    pub most: Option<Value>,
}

impl fmt::Display for ValueRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.most {
            None => write!(f, "at least {}", self.least),
            Some(most) if *most == self.least => write!(f, "implied to be {most}"),
            Some(most) => write!(f, "between {} and {most}", self.least),
        }
    }
}
