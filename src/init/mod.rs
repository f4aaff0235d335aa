//! `init`: the highest requirements that known-good machines all meet, as the text of a profile.

mod broken;
mod build;
mod entry;
mod links;
mod pin;
mod survey;

pub(crate) use broken::Broken;
pub(crate) use build::BuildSections;
pub(crate) use survey::Survey;
