//! The profiles in `requirements/`, which the build script embeds.

/// The name and the text of each built-in profile, sorted by name.
static PROFILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    PROFILES.iter().map(|(name, _)| *name)
}

pub(crate) fn text(name: &str) -> Option<&'static str> {
    PROFILES.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}
