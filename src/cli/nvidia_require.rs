//! The constraints of NVIDIA's container images, such as `cuda>=12.4 brand=tesla,driver>=470`, as rules.
//!
//! The grammar is that of libnvidia-container: a space is OR, a comma is AND and binds tighter, and
//! empty parts are skipped. Unlike there, every term is checked for mistakes.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::cuda;
use crate::model::{FactRef, Level, Table, Version};
use crate::profile::{Condition, Constraint, Mistake, Operator, ProfileError, Rule, Source};

/// Each key of the grammar, with the table and the fact that it stands for.
static KEYS: [(&str, &Table, &str); 4] = [
    ("cuda", &cuda::PLATFORM, "cuda_version"),
    ("driver", &cuda::PLATFORM, "driver_version"),
    ("arch", &cuda::DEVICE, "compute_capability"),
    ("brand", &cuda::DEVICE, "brand"),
];

impl Rule {
    /// Reads `expression` as the rule `id`, which every GPU must meet. An empty expression gives no rule.
    pub(crate) fn from_nvidia_require(id: &str, expression: &str) -> Result<Option<Self>, ProfileError> {
        let source = Source::new(id, expression.to_owned(), false);
        let (mut alternatives, mut mistakes, mut offset) = (Vec::new(), Vec::new(), 0);
        for alternative in expression.split(|c: char| c.is_ascii_whitespace()) {
            let mut terms = Vec::new();
            for text in alternative.split(',') {
                if !text.is_empty() {
                    match term(&source, offset..offset + text.len()) {
                        Ok(term) => terms.push(term),
                        Err(mistake) => mistakes.push(mistake),
                    }
                }
                // Each separator takes one byte.
                offset += text.len() + 1;
            }
            if !terms.is_empty() {
                alternatives.push(Condition::all(terms));
            }
        }
        if !mistakes.is_empty() {
            return Err(ProfileError::new(mistakes));
        }
        if alternatives.is_empty() {
            return Ok(None);
        }
        let (when, require) = (None, Condition::any(alternatives));
        let every_device = Condition::All(Vec::new());
        Ok(Some(Self {
            every: Some(every_device),
            ..Self::new(id.to_owned(), when, require, Level::Platform)
        }))
    }
}

/// Reads the one comparison at `span`, such as `cuda>=12.4`.
fn term(source: &Arc<Source>, span: Range<usize>) -> Result<Condition, Mistake> {
    let text = &source.text[span.clone()];
    let mistake = |message: &str| Mistake::new(message).at(source, span.clone());
    let (key, rest) = text.split_at(text.find(['<', '>', '=', '!']).unwrap_or(text.len()));
    let Some((_, table, fact)) = KEYS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(key)) else {
        return Err(mistake(&format!("unknown key `{key}`")).suggest(key, &KEYS.map(|(known, ..)| known)));
    };
    let Some((operator, value)) = Operator::split(rest).filter(|_| !rest.starts_with("==")) else {
        return Err(mistake("expected one of `=`, `!=`, `<`, `<=`, `>`, `>=` and a value")
            .help("a term has no spaces: `cuda>=12.4`"));
    };
    let subject = FactRef::new(table, fact);
    let is_word = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let constraint = match (*fact, operator) {
        ("brand", Operator::Equal | Operator::Unequal) if is_word => {
            Constraint::word(value, operator == Operator::Equal)
        }
        ("brand", _) => return Err(mistake("`brand` takes `=` or `!=` and a name, such as `brand=tesla`")),
        _ if Version::parse(value).is_none() => {
            return Err(mistake(&format!("`{value}` is not a version of digits and dots")));
        }
        _ => Constraint::parse(subject.fact, rest).map_err(|fix| mistake(&fix))?,
    };
    Ok(Condition::Fact(subject, constraint))
}
