//! Reports mistakes in profiles as a compiler would, with the file, the line and a suggestion. A
//! profile is a file of rules that a machine must meet.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::backend;
use crate::model::{Author, Table};
use crate::text::{closest, counted, printable};

/// How many mistakes are printed. A file of nothing but mistakes would otherwise take minutes to print.
pub(super) const MOST_SHOWN: usize = 100;

/// The text of a profile, or of a rule on the command line.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: Arc<str>,
    pub text: String,
    /// Whether `name` is a path that an editor or a CI system can open.
    pub is_file: bool,
    /// Who wrote it, and so the advice in the `hint` of each of its rules.
    pub author: Author,
    /// The offset at which each line starts.
    line_starts: Vec<usize>,
}

impl Source {
    /// A text that a user wrote.
    pub fn new(name: &str, text: String, is_file: bool) -> Arc<Self> {
        Self::by_author(name, text, is_file, Author::User)
    }

    /// The text of a built-in profile.
    pub fn builtin(name: &str, text: &str) -> Arc<Self> {
        Self::by_author(name, text.to_owned(), false, Author::BuiltinProfile)
    }

    fn by_author(name: &str, text: String, is_file: bool, author: Author) -> Arc<Self> {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Arc::new(Self { name: name.into(), text, is_file, author, line_starts })
    }

    /// The file and line of an offset, if the text is a file.
    pub fn origin(&self, offset: usize) -> Option<Origin> {
        self.is_file.then(|| Origin { file: Arc::clone(&self.name), line: self.line_of(offset) })
    }

    /// The number of the line that holds `offset`, counted from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// The number and the text of the line where `span` starts, and the range of that line which `span` covers.
    pub fn excerpt(&self, span: &Range<usize>) -> (usize, &str, Range<usize>) {
        let number = self.line_of(span.start);
        let start = self.line_starts[number - 1];
        let line = self.text[start..].lines().next().unwrap_or("");
        let within = |offset: usize| crate::text::boundary_from(line, offset.saturating_sub(start));
        (number, line, within(span.start)..within(span.end.max(span.start)))
    }
}

/// The line of a profile that a rule comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub file: Arc<str>,
    pub line: usize,
}

/// One thing that is wrong with a profile.
#[derive(Clone, Debug)]
pub(crate) struct Mistake {
    pub message: String,
    /// The text that has the mistake, and the range of bytes to underline.
    pub place: Option<(Arc<Source>, Range<usize>)>,
    /// How to correct it.
    pub help: Option<String>,
}

impl Mistake {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None, help: None }
    }

    pub fn at(self, source: &Arc<Source>, span: Range<usize>) -> Self {
        Self { place: Some((Arc::clone(source), span)), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Suggests the nearest of `candidates`, or else lists them.
    pub fn suggest(self, typed: &str, candidates: &[&str]) -> Self {
        match closest(typed, candidates.iter().copied()) {
            Some(meant) => self.help(format!("did you mean `{meant}`?")),
            None => self.help(format!("expected one of `{}`", candidates.join("`, `"))),
        }
    }

    pub fn origin(&self) -> Option<Origin> {
        self.place.as_ref().and_then(|(source, span)| source.origin(span.start))
    }

    /// Builds the title, excerpt and help that `annotate_snippets` prints for this mistake.
    fn group(&self) -> Group<'_> {
        let mut group = Group::with_title(Level::ERROR.primary_title(printable(&self.message)));
        if let Some((source, span)) = &self.place {
            let (number, line, span) = source.excerpt(span);
            let snippet = Snippet::source(line).line_start(number).path(printable(&source.name));
            group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
        }
        group.elements(self.help.as_deref().map(|help| Level::HELP.message(printable(help))))
    }
}

/// Everything that is wrong with a profile. It prints each mistake with its file, line and fix.
#[derive(Debug)]
pub struct ProfileError {
    mistakes: Vec<Mistake>,
}

impl ProfileError {
    pub(crate) fn new(mistakes: Vec<Mistake>) -> Self {
        Self { mistakes }
    }

    /// The mistakes of several profiles as one error, if there are any.
    pub(crate) fn join(errors: Vec<Self>) -> Result<(), Self> {
        let mistakes: Vec<Mistake> = errors.into_iter().flat_map(|error| error.mistakes).collect();
        if mistakes.is_empty() { Ok(()) } else { Err(Self::new(mistakes)) }
    }

    /// The mistakes with colours, for a stream that strips them where they are unwanted.
    pub(crate) fn styled(&self) -> String {
        self.render(&Renderer::styled())
    }

    /// The mistakes to print, which are at most the first `MOST_SHOWN`.
    pub(crate) fn shown(&self) -> impl Iterator<Item = &Mistake> {
        self.mistakes.iter().take(MOST_SHOWN)
    }

    fn render(&self, renderer: &Renderer) -> String {
        let mut parts: Vec<String> =
            self.shown().map(|mistake| renderer.render(&[mistake.group()])).collect();
        if self.mistakes.len() > MOST_SHOWN {
            parts.push(format!("and {}", counted(self.mistakes.len() - MOST_SHOWN, "more mistake")));
        }
        parts.join("\n\n")
    }
}

impl From<Mistake> for ProfileError {
    fn from(mistake: Mistake) -> Self {
        Self::new(vec![mistake])
    }
}

impl fmt::Display for ProfileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for ProfileError {}

/// The mistake of naming a fact that `table` lacks.
pub(super) fn unknown_fact(table: &Table, typed: &str) -> Mistake {
    let mistake = Mistake::new(format!("`{typed}` is not a fact of `{}`", table.scope));
    let keys = || table.facts.iter().map(|fact| fact.key);
    // The key may belong to another table of the same backend, such as its platform's.
    let sibling = backend::tables()
        .find(|other| backend::owner_of(other) == backend::owner_of(table) && other.find(typed).is_some());
    // A name such as `global_memory` or `svm` is too far from any key to count as a typo, so also
    // suggest the keys that it ends with or is a part of.
    let related =
        keys().filter(|key| typed.len() >= 3 && (typed.ends_with(&format!("_{key}")) || key.contains(typed)));
    let nearest = closest(typed, keys());
    let meant: Vec<&str> =
        nearest.into_iter().chain(related.filter(|key| Some(*key) != nearest)).take(4).collect();
    match sibling {
        Some(other) => mistake.help(format!("did you mean `{}.{typed}`?", other.scope)),
        None if meant.is_empty() => mistake.help(format!("`gpugate facts {}` lists them", table.scope)),
        None => mistake.help(format!("did you mean `{}`?", meant.join("` or `"))),
    }
}
