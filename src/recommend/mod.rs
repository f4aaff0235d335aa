//! Recommends the builds of Python packages that run on one machine, or on a whole fleet.

// Each group imports only from those above it.
mod answer;
mod fleet;

mod refusal;

mod request;

pub use answer::{Recommendation, RecommendedBuild};
pub(crate) use fleet::Fleet;
pub(crate) use request::Request;
