//! Reads one TOML file as a [`Layer`], with every mistake in it gathered on the way.

mod build_section;
mod constraint;
mod parser;
mod pyproject;
mod rule;
mod section;
mod target_section;

use std::ops::Range;
use std::sync::Arc;

use toml::de::DeTable;

use self::parser::{Item, Parser, one_or_many, too_deep};
pub(crate) use self::pyproject::{PYPROJECT, pyproject_has_profile};
use super::diagnostic::{Mistake, Source};
use super::loader::FileLoader;
use super::merged::NamedTarget;
use super::requirement::Requirement;
use super::rule::Rule;
use crate::backend::{self, BACKENDS};

/// The version of the profile format that this release reads.
const SCHEMA: u64 = 1;
/// The keys at the top of a profile, besides those of the backends.
const TOP_KEYS: [&str; 11] = [
    "schema",
    "gpugate",
    "description",
    "extends",
    "backends",
    "metadata",
    "host",
    "program",
    "python",
    "command",
    "lock",
];

/// What one file says, before `extends` is followed.
#[derive(Default)]
pub(super) struct Layer {
    pub description: Option<String>,
    /// The name of each parent, with its place in the text.
    pub extends: Vec<(String, Range<usize>)>,
    pub backends: Option<Backends>,
    pub host_rules: Vec<Rule>,
    pub targets: Vec<NamedTarget>,
    /// What it asks of each backend, with the place of that section's name.
    pub requirements: Vec<(Requirement, Range<usize>)>,
    pub misspellings: Vec<Mistake>,
    /// Whether a mistake kept some of the file from being read, so that it may have more rules than are here.
    pub partial: bool,
}

/// The value of `backends`: whether one of the named backends has to pass, or all of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Backends {
    Any,
    All,
}

/// Reads `source`, and adds what is wrong with it to `mistakes` in the order of the text.
pub(super) fn parse(source: &Arc<Source>, loader: &dyn FileLoader, mistakes: &mut Vec<Mistake>) -> Layer {
    let mut parser =
        Parser { source, loader, mistakes: Vec::new(), misspellings: Vec::new(), targets: Vec::new() };
    let (document, errors) = DeTable::parse_recoverable(&source.text);
    let mut layer = Layer::default();
    let profile = parser.profile_in(document.get_ref());
    if profile.is_none_or(|profile| parser.is_for_this_release(profile)) {
        // The syntax errors are put before all other mistakes, where `drop_echoes_of` expects them.
        let earlier = std::mem::take(&mut parser.mistakes);
        errors.iter().for_each(|error| parser.syntax_error(error));
        let syntax_error_count = parser.mistakes.len();
        parser.mistakes.extend(earlier);
        layer = profile.map(|profile| parser.layer(profile)).unwrap_or_default();
        parser.drop_echoes_of(syntax_error_count);
    }
    layer.misspellings = parser.misspellings;
    layer.targets = parser.targets;
    layer.partial = !parser.mistakes.is_empty();
    parser.mistakes.sort_by_key(|mistake| mistake.place.as_ref().map(|(_, span)| span.start));
    mistakes.append(&mut parser.mistakes);
    layer
}

impl Parser<'_> {
    /// Checks `gpugate` and `schema`. That is done first and alone, since to an older release a newer profile is full
    /// of false mistakes.
    fn is_for_this_release(&mut self, document: &DeTable<'_>) -> bool {
        let this_release = env!("CARGO_PKG_VERSION");
        let mut suits = true;
        if let Some(item) = document.get("gpugate")
            && let Some(text) = self.string(item)
        {
            match (semver::VersionReq::parse(text), semver::Version::parse(this_release)) {
                (Ok(wanted), Ok(version)) if wanted.matches(&version) => {}
                (Ok(_), _) => {
                    let message = format!("this profile needs gpugate {text}, and this is {this_release}");
                    self.report(item.span(), Mistake::new(message).help("upgrade gpugate"));
                    suits = false;
                }
                (Err(error), _) => {
                    let mistake = Mistake::new(format!("not a version requirement: {error}"));
                    self.report(item.span(), mistake.help("write it like `\">= 0.1\"`"));
                }
            }
        }
        if let Some(item) = document.get("schema")
            && let Some(schema) = self.count(item)
            && schema != SCHEMA
        {
            let message = format!("this profile has schema {schema}, and this gpugate reads schema {SCHEMA}");
            self.report(item.span(), Mistake::new(message).help("upgrade gpugate"));
            suits = false;
        }
        suits
    }

    /// Reports an error of the TOML parser, with advice if the line has characters that an editor put there.
    fn syntax_error(&mut self, error: &toml::de::Error) {
        let span = error.span().unwrap_or(0..0);
        let (_, line, _) = self.source.excerpt(&span);
        let mistake = if error.message().contains("recurs") {
            too_deep()
        } else if line.contains(['“', '”', '‘', '’', '„']) {
            Mistake::new(error.message()).help("TOML needs straight quotes (\"), not typographic ones")
        } else if line.contains('\u{a0}') {
            Mistake::new(error.message())
                .help("this line has a non-breaking space: replace it with a plain one")
        } else {
            Mistake::new(error.message())
        };
        self.report(span, mistake);
    }

    /// Keeps one mistake of each line that has a syntax error: the TOML parser guesses on past an error, so only the
    /// first is real. `self.mistakes` starts with the syntax errors, of which there are `syntax_error_count`.
    fn drop_echoes_of(&mut self, syntax_error_count: usize) {
        let line_of =
            |mistake: &Mistake| mistake.place.as_ref().map(|(source, span)| source.line_of(span.start));
        let mut others = self.mistakes.split_off(syntax_error_count);
        let mut broken_lines = std::collections::HashSet::new();
        self.mistakes.retain(|syntax_error| broken_lines.insert(line_of(syntax_error)));
        others.retain(|mistake| !broken_lines.contains(&line_of(mistake)));
        self.mistakes.append(&mut others);
    }

    fn layer(&mut self, document: &DeTable<'_>) -> Layer {
        let mut layer = Layer::default();
        for (key, item) in document {
            match key.get_ref().as_ref() {
                "schema" | "gpugate" | "metadata" => {}
                "description" => layer.description = self.string(item).map(str::to_owned),
                "extends" => {
                    let parent = |item: &Item<'_>| Some((self.string(item)?.to_owned(), item.span()));
                    layer.extends = one_or_many(item).iter().filter_map(parent).collect();
                }
                "backends" => {
                    let choices = [("any", Backends::Any), ("all", Backends::All)];
                    // A misspelt value falls back to `all`, so that the key is not also reported as missing.
                    layer.backends = self.choice(item, &choices).or(Some(Backends::All));
                }
                "host" => layer.host_rules = self.host_section(item),
                "program" => one_or_many(item).iter().for_each(|section| self.program_section(section)),
                "python" => one_or_many(item).iter().for_each(|section| self.python_section(section)),
                "command" => one_or_many(item).iter().for_each(|section| self.command_section(section)),
                "lock" => one_or_many(item).iter().for_each(|section| self.lock_section(section)),
                name => match backend::find(name) {
                    Some(backend) => {
                        layer.requirements.push((self.backend_section(backend, key, item), key.span()))
                    }
                    None => {
                        let backend_keys = BACKENDS.iter().map(|backend| backend.key);
                        let known: Vec<&str> = TOP_KEYS.into_iter().chain(backend_keys).collect();
                        self.unknown_key(key, &known);
                    }
                },
            }
        }
        layer
    }
}
