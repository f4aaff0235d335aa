//! A reason whose figures (its counts and sizes) may differ among the devices or machines that share it.

use crate::eval::{Figures, Finding};
use crate::model::Value;
use crate::text::clipped;

/// A text that can be merged with others which differ from it only in their figures.
#[derive(Clone, Default)]
pub(super) struct Phrase {
    /// The text, with a [`Figures::PLACE`] for each figure. Phrases can be merged if their patterns are equal.
    pattern: String,
    /// The least and the greatest of each figure.
    spans: Vec<[Value; 2]>,
    /// The exact words of the first phrase that was merged, if there are figures.
    exact: Option<String>,
}

impl Phrase {
    /// A phrase with no figures.
    pub fn plain(text: &str) -> Self {
        Self { pattern: text.replace(Figures::PLACE, r"\u{0}"), ..Self::default() }
    }

    /// A finding's message.
    pub fn of(finding: &Finding) -> Self {
        let Some(figures) = &finding.figures else { return Self::plain(&finding.message) };
        Self {
            pattern: figures.pattern.clone(),
            spans: figures.values.iter().map(|value| [value.clone(), value.clone()]).collect(),
            exact: Some(finding.message.clone()),
        }
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// About how many bytes it takes in memory.
    pub fn size(&self) -> usize {
        self.pattern.len() + self.exact.as_ref().map_or(0, String::len) + size_of_val(&self.spans[..])
    }

    /// Widens the span of each figure to include that of `other`, which has the same pattern.
    pub fn merge(&mut self, other: Self) {
        for ([least, most], [low, high]) in self.spans.iter_mut().zip(other.spans) {
            if low.magnitude() < least.magnitude() {
                *least = low;
            }
            if high.magnitude() > most.magnitude() {
                *most = high;
            }
        }
    }

    /// The phrase without a full stop, and with no more than `longest` characters. If it has to be changed, its figures
    /// become plain text.
    pub fn shortened(self, longest: usize) -> Self {
        match self.exact {
            Some(_) if self.pattern.len() <= longest && !self.pattern.ends_with('.') => self,
            _ => Self::plain(&clipped(self.text().trim_end_matches('.'), longest)),
        }
    }

    /// This phrase, then `separator`, then `other`.
    pub fn join(mut self, separator: &str, other: Self) -> Self {
        if self.exact.is_some() || other.exact.is_some() {
            self.exact = Some([self.text(), other.text()].join(separator));
        }
        self.pattern.extend([separator, &other.pattern]);
        self.spans.extend(other.spans);
        self
    }

    /// The words, with a span for each figure that differs, as in "uncorrected_errors is 4 to 11, needs 0".
    pub fn text(&self) -> String {
        let Some(exact) = &self.exact else { return self.pattern.clone() };
        let spans: Vec<[String; 2]> =
            self.spans.iter().map(|ends| ends.each_ref().map(Value::to_string)).collect();
        if spans.iter().all(|[least, most]| least == most) {
            return exact.clone();
        }
        let mut figures = spans
            .into_iter()
            .map(|[least, most]| if least == most { least } else { format!("{least} to {most}") });
        let pieces = self.pattern.split(Figures::PLACE);
        pieces.map(|piece| piece.to_owned() + &figures.next().unwrap_or_default()).collect()
    }
}
