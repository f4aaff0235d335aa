//! What the page knows before it is given anything: the backends and the built-in profiles.

use std::sync::LazyLock;

use serde_json::{Value, json};
use toml::de::DeTable;

use crate::backend::BACKENDS;
use crate::load::MAX_BYTES;
use crate::model::Vendor;
use crate::profile::{Profile, builtin};
use crate::question::Question;

/// The page lists them to ask which would run, whatever stopped the program in a report.
pub(super) static BUILTINS: LazyLock<Vec<Question>> = LazyLock::new(|| {
    let open =
        |name| Question::of_rules(Profile::builtin(name).expect("the tests open each")).choosing_build();
    builtin::names().map(open).collect()
});

pub(super) fn catalog() -> Value {
    let backends = BACKENDS.iter().map(|backend| {
        let vendor = backend.outline.vendor.map(Vendor::title_of);
        json!({
            "key": backend.key,
            "title": backend.title,
            "command": backend.listed_by,
            "windows_command": backend.listed_on_windows_by,
            "vendor": vendor,
        })
    });
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "most_bytes": MAX_BYTES,
        "backends": Vec::from_iter(backends),
        "profiles": Vec::from_iter(BUILTINS.iter().map(entry)),
    })
}

/// Only the profile of a program has `[metadata]`.
fn entry(Question { profile, .. }: &Question) -> Value {
    let text = builtin::text(&profile.name).unwrap_or_default();
    let (document, _) = DeTable::parse_recoverable(text);
    let metadata = document.get_ref().get("metadata");
    let unchecked = metadata.and_then(|own| own.get_ref().get("unchecked")?.get_ref().as_array());
    let unchecked = unchecked.into_iter().flatten().filter_map(|item| item.get_ref().as_str());
    json!({
        "name": profile.name,
        "description": profile.description,
        "text": text,
        "is_program": metadata.is_some(),
        "unchecked": Vec::from_iter(unchecked),
    })
}
