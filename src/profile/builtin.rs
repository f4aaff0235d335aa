//! The profiles in `requirements/`, embedded by `build.rs`.

/// Name and text, sorted by name.
static PROFILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    PROFILES.iter().map(|(name, _)| *name)
}

pub(crate) fn text(name: &str) -> Option<&'static str> {
    PROFILES.iter().find(|(own, _)| *own == name).map(|(_, text)| *text)
}
