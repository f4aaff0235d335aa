//! Reads `label value` reports by their labels instead of their lines, which a paste may have lost.

use aho_corasick::{AhoCorasick, MatchKind};

use super::report_text::{GAP, ReportText};
use crate::model::{Cost, Fact, Level, ReportFormat, Table};

/// The labels of one kind of report, and a search for all of them at once.
pub(crate) struct Dictionary {
    finder: AhoCorasick,
    /// For each of the finder's patterns, the labels with that text. They stand under different headings.
    meanings: Vec<Vec<Label>>,
    colon: Colon,
}

/// Whether a colon or an equals sign must follow a label.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Colon {
    /// Labels as plain as `Name` count only before a colon. The facts with these keys are the exception: the
    /// label of each is a heading with lines under it.
    Required(&'static [&'static str]),
    /// A label counts whatever follows it.
    Optional,
}

/// Words that a report prints before a value, and the facts that the value states.
pub(crate) struct Label {
    pub text: &'static str,
    /// The heading that it must stand under.
    heading: Option<&'static str>,
    /// Whether its facts are a platform's or a device's. A label that only gives the report its structure has none.
    pub level: Option<Level>,
    pub facts: Vec<&'static Fact>,
}

/// The facts that `format` prints, each with its label. A derived fact is left out, since its label only names
/// the command to run.
pub(crate) fn labelled(
    table: &'static Table,
    format: ReportFormat,
) -> impl Iterator<Item = (&'static str, &'static Fact)> {
    table.facts.iter().filter(|fact| fact.cost != Cost::Derived).flat_map(move |fact| {
        fact.labels
            .iter()
            .filter(move |(labelled_in, _)| *labelled_in == format)
            .map(move |(_, label)| (*label, fact))
    })
}

impl Dictionary {
    /// Gathers the labels that `tables` give for `format`. `markers` are further labels that state no fact, and
    /// only end the value before them.
    pub fn new(
        format: ReportFormat,
        tables: [&'static Table; 2],
        markers: &[&'static str],
        colon: Colon,
    ) -> Self {
        Self::with_implied(format, tables, markers, colon, |_| None)
    }

    /// Like [`Self::new`], but `implied` gives a label that a fact has in this format without listing it.
    pub fn with_implied(
        format: ReportFormat,
        tables: [&'static Table; 2],
        markers: &[&'static str],
        colon: Colon,
        implied: fn(&Fact) -> Option<&'static str>,
    ) -> Self {
        let mut dictionary: Vec<Vec<Label>> = Vec::new();
        for table in tables {
            for (label, fact) in labelled(table, format)
                .chain(table.facts.iter().filter_map(|fact| Some((implied(fact)?, fact))))
            {
                // `HEADING > TEXT` is a label that counts only under that heading.
                match label.split_once(" > ") {
                    Some((heading, text)) => {
                        find_or_add(&mut dictionary, None, heading);
                        find_or_add(&mut dictionary, Some(heading), text).add_fact(table.level, fact);
                    }
                    None => find_or_add(&mut dictionary, None, label).add_fact(table.level, fact),
                }
            }
        }
        for marker in markers {
            find_or_add(&mut dictionary, None, marker);
        }
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(dictionary.iter().map(|labels| labels[0].text))
            .expect("a few hundred short labels");
        Self { finder, meanings: dictionary, colon }
    }

    /// Looks up the label whose text is exactly `text`.
    pub fn label(&self, text: &str) -> Option<&Label> {
        let found = self.finder.find(text).filter(|found| found.len() == text.len())?;
        self.meanings[found.pattern()].first()
    }

    /// Finds each label in `report` with the value that follows it.
    pub fn fields<'a>(&'a self, report: ReportText<'a>) -> impl Iterator<Item = Field<'a>> {
        let gaps = report.text.matches(GAP).count();
        report.stretches().enumerate().flat_map(move |(number, stretch)| {
            self.unbroken_fields(stretch).enumerate().map(move |(position, field)| Field {
                after_gap: number > 0 && position == 0,
                // A blank line ends the field's lines before the gap can.
                before_gap: number < gaps && field.is_last && !field.lines.contains("\n\n"),
                ..field
            })
        })
    }

    /// Finds the fields of a stretch that has no gap.
    fn unbroken_fields<'a>(&'a self, report: ReportText<'a>) -> impl Iterator<Item = Field<'a>> {
        let text = report.text;
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut heading = None;
        // Each label that counts, with its start and the start of its value.
        let labels = self.finder.find_iter(text).filter_map(move |found| {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            if before.ends_with(is_word) || after.starts_with(is_word) {
                return None;
            }
            let meanings = &self.meanings[found.pattern()];
            let label = meanings.iter().find(|label| label.heading.is_none() || label.heading == heading)?;
            let value = after.strip_prefix(' ').unwrap_or(after).strip_prefix([':', '=']);
            if let (None, Colon::Required(headings)) = (value, self.colon)
                && !after.starts_with('\n')
                && !label.facts.iter().all(|fact| headings.contains(&fact.key))
            {
                return None;
            }
            if label.heading.is_none() {
                heading = Some(label.text);
            }
            Some((label, found.start(), text.len() - value.unwrap_or(after).len()))
        });
        let mut labels = labels.peekable();
        let mut line_is_shared = false;
        std::iter::from_fn(move || {
            let (label, start, value_start) = labels.next()?;
            let next = labels.peek().map(|(_, next, _)| *next);
            let lines = &text[value_start..next.unwrap_or(text.len()).max(value_start)];
            let line = lines.split_once('\n').map(|(line, _)| line);
            let shares_line = line_is_shared;
            // If no line break comes before the next label, that label is on this line too.
            line_is_shared = line.is_none();
            let value = line.unwrap_or(lines).trim();
            Some(Field {
                label,
                before: &text[..start],
                value,
                lines,
                is_last: next.is_none(),
                may_be_cut: (report.may_be_cut && next.is_none() && line.is_none()) || value.ends_with("..."),
                shares_line,
                after_gap: false,
                before_gap: false,
            })
        })
    }
}

/// Returns the label with this heading and text, which is added if it is new.
fn find_or_add<'a>(
    dictionary: &'a mut Vec<Vec<Label>>,
    heading: Option<&'static str>,
    text: &'static str,
) -> &'a mut Label {
    let index = dictionary.iter().position(|labels| labels[0].text == text).unwrap_or_else(|| {
        dictionary.push(Vec::new());
        dictionary.len() - 1
    });
    let labels = &mut dictionary[index];
    let index = labels.iter().position(|label| label.heading == heading).unwrap_or_else(|| {
        labels.push(Label { text, heading, level: None, facts: Vec::new() });
        labels.len() - 1
    });
    &mut labels[index]
}

impl Label {
    fn add_fact(&mut self, level: Level, fact: &'static Fact) {
        self.level = Some(level);
        self.facts.push(fact);
    }
}

/// One label in a report, with its value.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub label: &'a Label,
    /// All text before the label.
    pub before: &'a str,
    /// The text after the label, up to the end of the line or the next label.
    pub value: &'a str,
    /// The text after the label, up to the next label.
    pub lines: &'a str,
    /// Whether no label follows before the next gap or the end of the report.
    pub is_last: bool,
    /// Whether the value may be cut: the text stops inside its line, or it ends in dots.
    pub may_be_cut: bool,
    /// Whether another label comes before it on its line.
    pub shares_line: bool,
    /// Whether it is the first after a gap, and so may be about another device than the field before.
    pub after_gap: bool,
    /// Whether a gap ends its lines, so that a list in them may be cut.
    pub before_gap: bool,
}

impl<'a> Field<'a> {
    /// Makes a field of a value that came with its end marked, as in JSON.
    pub fn delimited(label: &'a Label, value: &'a str) -> Self {
        Self {
            label,
            before: "",
            value,
            lines: value,
            is_last: false,
            may_be_cut: false,
            shares_line: false,
            after_gap: false,
            before_gap: false,
        }
    }

    /// Whether its value is that of the fact with this key.
    pub fn states(&self, key: &str) -> bool {
        self.label.facts.iter().any(|fact| fact.key == key)
    }

    /// The value, unless it may be cut. Use it for a name or list, of which any part could be missing.
    pub fn whole(&self) -> Option<&'a str> {
        (!self.may_be_cut).then_some(self.value)
    }

    /// The value as far as it is surely not cut. Use it for a number or a single word.
    pub fn scalar(&self) -> Option<&'a str> {
        /// A value that ends in one of these is whole.
        const ENDINGS: [&str; 6] = [")", "MiB", "bytes", "Yes", "Enabled", "Disabled"];
        /// No such value has more words than this.
        const MOST_WORDS: usize = 8;
        if !self.may_be_cut || ENDINGS.iter().any(|ending| self.value.ends_with(ending)) {
            return Some(self.value);
        }
        // In collapsed text, what follows the report runs into its last value. The cut is then far from the value.
        let (all_but_last_word, _) = self.value.rsplit_once(' ')?;
        let has_run_on = all_but_last_word.split(' ').nth(MOST_WORDS).is_some();
        has_run_on.then_some(all_but_last_word)
    }
}
