//! A remark is a sentence that a person, the probe or a reader of reports has to say about a machine.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::anonymizer::Anonymizer;
use crate::text::clipped;

/// How many characters of a line a remark quotes.
const LONGEST_QUOTE: usize = 100;

/// A sentence about a machine. In JSON it is a string.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct MachineRemark {
    text: String,
    /// What an anonymous snapshot says instead, if `text` quotes the user's input.
    #[serde(skip)]
    public_text: Option<String>,
}

impl MachineRemark {
    /// Makes a remark that quotes a line of the user's text, which may hold anything.
    /// `sentence` puts the quote in its place.
    pub fn quoting(line: &str, sentence: impl Fn(&str) -> String) -> Self {
        Self::with_private_details(sentence(&clipped(line, LONGEST_QUOTE)), &sentence("[a hidden line]"))
    }

    /// Makes a remark that says `text`, or `public_text` once it is anonymized.
    pub fn with_private_details(text: String, public_text: &str) -> Self {
        Self { text, public_text: Some(public_text.to_owned()) }
    }

    pub fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        self.text = anonymizer.message(self.public_text.take().as_ref().unwrap_or(&self.text));
    }
}

/// Only the texts are compared, so that a remark equals itself after it has been stored, which drops `public_text`.
impl PartialEq for MachineRemark {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl From<String> for MachineRemark {
    fn from(text: String) -> Self {
        Self { text, public_text: None }
    }
}

impl From<&str> for MachineRemark {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Deref for MachineRemark {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}
