//! Reference material made from the tables, so that it cannot fall behind them.

mod pages;
mod schema;

pub(crate) use pages::{causes_page, describe_fact, facts_page};
pub(crate) use schema::profile_schema;
